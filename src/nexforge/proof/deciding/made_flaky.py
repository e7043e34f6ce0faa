"""Tells a test that the change has made flaky from one that was so before, by running it often on both sides."""

import asyncio
from collections.abc import Sequence

from msgspec.structs import replace

from nexforge.events import CheckStarted, FailedTest
from nexforge.proof.change.starting_code import change_since_start
from nexforge.proof.check_result import CheckResult, Objection
from nexforge.proof.judging.check_round import Pass
from nexforge.proof.running.check_runner import CheckRunner, Run
from nexforge.proof.test_results.report import ReportedTest
from nexforge.snapshots.swap import Overlay

# The failure that raised the suspicion is not counted, or every flaky test would start with one against it.
RUNS_ON_NEW_CODE, FAILURES_NEEDED, RUNS_ON_STARTING_CODE = 10, 2, 20
SLOW_SECONDS = 20  # a slower run is made half as often


async def with_new_flakiness(checker: CheckRunner, result: CheckResult, passed: Pass, snapshot: int) -> CheckResult:
    """Of a check that passes. It fails after all if an old test keeps failing, but never on the starting code."""
    scope, start = passed.attempts.scope, passed.attempts.old.start
    suspected = dict.fromkeys([*checker.earlier.flaky, *result.flaky])
    tests = [start.tests[each] for each in suspected if start.passes(each)]
    if scope.command in suspected:  # a runner with no report counts as one test
        tests = [ReportedTest(scope.command, "passed")]
    if not tests:
        return result
    change = await asyncio.to_thread(change_since_start, checker.protection, scope, snapshot)
    if not change.original:
        return result
    checker.emit(CheckStarted(result.command, "deciding"))
    failing = await _failing(checker, passed, {}, tests, RUNS_ON_NEW_CODE, FAILURES_NEEDED)
    failing_before = await _failing(checker, passed, change.original, failing, RUNS_ON_STARTING_CODE, 1)
    made_flaky = [test for test in failing if test not in failing_before]
    if made_flaky:
        listed = tuple(FailedTest(test.id, "fails now and then") for test in made_flaky)
        result = replace(result, objection=Objection("made_flaky"), failing=listed, failing_count=len(listed), flaky=())
    return checker.told(result)


async def _failing(
    checker: CheckRunner, passed: Pass, overlay: Overlay, tests: Sequence[ReportedTest], runs: int, needed: int
) -> list[ReportedTest]:
    """Those that fail so many times within so many runs."""
    scope, failures = passed.attempts.scope, dict.fromkeys(tests, 0)
    while runs > 0:
        undecided = [test for test in tests if failures[test] < needed]
        if not undecided:
            break
        is_whole = undecided[0].id == scope.command
        run = await checker.run(scope, overlay, chosen=() if is_whole else undecided, only_tests=not is_whole)
        for test in undecided:
            failures[test] += not _passes(test, run, is_whole)
        runs -= 2 if run.seconds > SLOW_SECONDS else 1
    return [test for test in tests if failures[test] >= needed]


def _passes(test: ReportedTest, run: Run, is_whole: bool) -> bool:
    return run.exit_code == 0 if is_whole else bool(run.report and run.report.passes(test.id))
