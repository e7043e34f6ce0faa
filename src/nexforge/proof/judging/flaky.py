"""Runs failing tests again, so that one that fails by chance blocks nothing."""

import dataclasses

from nexforge.proof.judging.old_tests import OldTests
from nexforge.proof.running.check_runner import CheckRunner, Run
from nexforge.proof.scope import CheckScope
from nexforge.proof.test_results.report import ReportedTest
from nexforge.snapshots.swap import Overlay

MAX_RETRIED_TESTS = 20  # so many do not fail together by chance
MAX_WHOLE_RETRIES = 3


async def without_chance(
    checker: CheckRunner,
    scope: CheckScope,
    overlay: Overlay | None,
    old: OldTests,
    run: Run,
    failing: list[ReportedTest],
    tries: int,
) -> Run:
    """The run that counts. `failing` are first tried alone, which is quick, up to `tries` times.

    Passing alone is not enough, since a test can fail because of the ones before it. Each must pass in a whole run.
    """
    if not (run.report and 0 < len(failing) <= MAX_RETRIED_TESTS and all(test.ran for test in failing)):
        return run
    left = failing
    for _ in range(tries):
        alone = (await checker.run(scope, overlay or {}, chosen=left, only_tests=True)).report
        if alone:
            left = [test for test in left if not alone.passes(test.id)]
        if not left:
            break
    if left:
        return run
    flaky, never_passed = dict.fromkeys(test.id for test in failing), failing
    for tries_left in reversed(range(MAX_WHOLE_RETRIES)):
        again = await checker.run(scope, overlay, allowed=old.allowed)
        if not (report := again.report):
            return run
        never_passed = [test for test in never_passed if not report.passes(test.id)]
        others = [test.id for test in old.failing_in(report) if test.id in flaky or run.report.passes(test.id)]
        flaky |= dict.fromkeys(others)
        # Where a failure keeps the rest of the command from running, only a run with none will do.
        if not never_passed and not (others and (tries_left or "&&" in scope.text)):
            return dataclasses.replace(again, flaky=tuple(flaky))
    return run
