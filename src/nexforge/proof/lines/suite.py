"""The tests of one passing check, and their runs in a private view."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import partial

from nexforge.proof.running.check_runner import CheckRunner, Run, Seal
from nexforge.proof.scope import CheckScope
from nexforge.proof.test_results.report import Outcome, ReportedTest, short_reason
from nexforge.snapshots.swap import Overlay

BUILD_ERROR = re.compile(
    r"(?:^|: |fatal )error(?:\[E\d+\])?:|\bTS\d{4}\b|undefined reference|SyntaxError|\[build failed\]"
    r"|COMPILATION ERROR|Transform failed|ParseError|Parse error:",
    re.MULTILINE,
)
# In the output of a runner that has no report.
_CRASH = re.compile(r"^(?!Assertion)[\w.]+(?:Error|Exception)\b.*|Segmentation fault", re.MULTILINE)


class Suite:
    """A check whose runner gives no report counts as one test, `whole`."""

    def __init__(self, checker: CheckRunner, scope: CheckScope, plain: Run) -> None:
        """`plain` is its run on the files as they stand."""
        self.checker, self.scope, self.plain = checker, scope, plain
        self.whole = ReportedTest(scope.command, "passed")
        self.has_report = bool(plain.report and plain.report.tests)
        self.tests = plain.report.tests if plain.report and plain.report.tests else {self.whole.id: self.whole}
        self.passing = {id_: test for id_, test in self.tests.items() if test.outcome == "passed"}
        self.pass_when_sealed: frozenset[str] = frozenset()  # these have, in a cold run of them alone
        self.can_choose = True
        self.was_in_place = False

    async def run(
        self,
        overlay: Overlay,
        tests: Sequence[ReportedTest],
        timeout: float | None = None,
        seal: Seal | None = None,
        variables: Mapping[str, str] | None = None,
    ) -> Run:
        """Of these tests at least, or of all if there are none."""
        is_whole = self.whole.id in (test.id for test in tests)
        chosen = []
        if self.can_choose and not is_whole:
            chosen = [self.passing.get(test.id, test) for test in tests]
        only_tests = not (is_whole and self.has_report)
        run_check = partial(
            self.checker.run,
            self.scope,
            overlay,
            only_tests=only_tests,
            timeout=timeout,
            seal=seal,
            variables=variables,
        )
        run = await run_check(chosen=chosen)
        self.was_in_place |= run.was_in_place
        if chosen and run.exit_code == 0 and (seen := _count_in(run, chosen)) < len(chosen):
            whole = await run_check()
            self.can_choose = _count_in(whole, chosen) <= seen  # else the runner has not understood the choice
            return whole
        return run

    def outcome_in(self, run: Run, test: ReportedTest) -> ReportedTest | None:
        """None where the run says nothing of the test."""
        if run.exit_code is None:
            return ReportedTest(test.id, "unloaded", reason="timed out") if test.id == self.whole.id else None
        if test.id == self.whole.id:
            crash = _CRASH.search(run.output)
            outcome: Outcome = "failed"
            if run.exit_code == 0:
                outcome = "passed"
            elif BUILD_ERROR.search(run.output):
                outcome = "unloaded"
            return ReportedTest(test.id, outcome, reason=short_reason(crash[0]) if crash else "", crashed=bool(crash))
        if run.report and test.id in run.report.tests:
            return run.report.tests[test.id]
        is_broken_off = not run.report or run.report.problem or run.report.has_unloaded
        return ReportedTest(test.id, "unloaded", test.unit) if run.exit_code and is_broken_off else None

    def not_passing_in(self, run: Run, tests: Iterable[ReportedTest]) -> list[ReportedTest]:
        outcomes = ((test, self.outcome_in(run, test)) for test in tests)
        return [test for test, outcome in outcomes if not outcome or outcome.outcome != "passed"]


def _count_in(run: Run, tests: Iterable[ReportedTest]) -> int:
    if not run.report:
        return 0
    return sum(test.id in run.report.tests for test in tests)
