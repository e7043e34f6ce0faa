"""Finds one check's candidates for a witness: tests that fail on the starting code and pass now, twice alike."""

import asyncio
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, field

from nexforge.events import Lack, ProofStep
from nexforge.proof.change.starting_code import Change
from nexforge.proof.check_result import CheckResult
from nexforge.proof.judging.check_round import Pass
from nexforge.proof.lines.code import Code
from nexforge.proof.lines.suite import Suite
from nexforge.proof.protection.conventions import inline_tests_of, role_of
from nexforge.proof.protection.edited_tests import EditedFile, tests_held_by
from nexforge.proof.running.check_runner import Run, Seal
from nexforge.proof.running.stand_ins import git_sees_replaced_files
from nexforge.proof.scope import CheckScope
from nexforge.proof.test_results.report import ReportedTest
from nexforge.snapshots.swap import Overlay


@dataclass
class Candidates:
    """What the starting code showed of one check's tests."""

    approved: list[ReportedTest] = field(default_factory=list)  # not the developer's, and so witnesses as they are
    written: list[ReportedTest] = field(default_factory=list)  # the developer's, each with how it fails at the start
    failing_at_start: dict[str, ReportedTest] = field(default_factory=dict)  # new forms of old tests too
    unsteady: list[str] = field(default_factory=list)
    lack: tuple[Lack, Sequence[str]] = ("no_test", ())  # the reason, if there turns out to be no candidate


class CheckTrials:
    """The runs of one passing check that find its candidates, each in a private view."""

    def __init__(self, suite: Suite, result: CheckResult, passed: Pass, change: Change) -> None:
        self._checker, self.suite, self.result, self.passed, self.change = suite.checker, suite, result, passed, change
        self.scope, self._old = passed.attempts.scope, passed.attempts.old
        self._before = suite.checker.earlier.baseline_of(result.command)
        for test_id in result.flaky:
            suite.passing.pop(test_id, None)
        self.passing, self.has_report, self._whole = self.suite.passing, self.suite.has_report, self.suite.whole
        self.found = Candidates()
        self._new: list[ReportedTest] = []

    @property
    def likeliest(self) -> list[ReportedTest]:
        """The tests that are likeliest to notice a break."""
        tests = [*self.found.written, *self.found.approved] or self._new
        return [test for test in tests if test.id in self.passing]

    @property
    def runs_tests(self) -> bool:
        return self.has_report or bool(self.result.tally and self.result.tally.ran)

    async def find_failing_at_start(self) -> None:
        found, change = self.found, self.change
        if not change.original:
            found.lack = ("no_change", ())
            return
        old = self._old_failures()
        new = _without(await asyncio.to_thread(self._suspects), old)
        if git_sees_replaced_files(self.scope):
            old, new = _without(old, [self._whole]), _without(new, [self._whole])
        self._new = new
        if old or new:
            self._checker.emit(ProofStep("starting_code", self.result.command, len(old) + len(new)))
        found.approved = await self._failing(change.original, old, times=1 if self._before else 2)
        found.unsteady += _ids(filter(self._failed_before, _without(old, found.approved)))
        found.lack = ("no_change", ()) if not change.with_new_tests else found.lack
        failing = await self._failing(change.with_new_tests, new, times=2) if change.with_new_tests else []
        found.failing_at_start = {test.id: test for test in failing}
        found.written = await asyncio.to_thread(lambda: [test for test in failing if test.ran or self._is_edited(test)])
        if change.with_new_tests and (edited := await asyncio.to_thread(lambda: list(filter(self._is_edited, new)))):
            found.lack = ("passes_before", _ids(edited))

    async def keep_those_that_pass_again(self, known: Container[str]) -> None:
        """Sealed in a view, and with other text in the code: else a break would be noticed whatever it did.

        The `known` ones have done so already.
        """
        found, suite = self.found, self.suite
        tests = found.approved + found.written
        if all(test.id in known for test in tests):
            return
        overlay = Code(self.change.sources if found.written else [], {}, self.change.modes).with_breaks([])
        for can_choose in (True, False) if suite.can_choose else (False,):  # some pass only after the tests before them
            suite.can_choose = can_choose
            run = await suite.run(overlay, tests, seal=Seal() if found.written else None)
            failing = suite.not_passing_in(run, tests)
            if len(failing) < len(tests) or not self.has_report:
                break
        if found.written and not failing:
            suite.pass_when_sealed = frozenset(_ids(tests))
        found.unsteady += _ids(failing)
        found.approved = _without(found.approved, failing)
        found.written = _without(found.written, failing)

    def _old_failures(self) -> list[ReportedTest]:
        """Those that pass now with no line of the developer's tests."""
        approved = self.passed.approved
        if not approved or (not self._before and (self.change.tests or self.change.settings)):
            return []
        if not self._old.start.failing and not (self._before and self._before.passed):
            return [] if self.result.flaky else [self._whole]
        tests = approved.report.tests.values() if approved.report else ()
        did_not_pass = [test for test in tests if self._old.outcome_at_start(test) not in ("", "passed")]
        return [self.passing[test.id] for test in did_not_pass if test.outcome == "passed" and test.id in self.passing]

    def _failed_before(self, test: ReportedTest) -> bool:
        return self._old.outcome_at_start(test) == "failed" or (test is self._whole and bool(self._before))

    def _suspects(self) -> list[ReportedTest]:
        """The tests that may be new or changed."""
        tests = list(self.passing.values())
        if not self.has_report:
            has_new_tests = self.change.tests or self.change.settings or self.result.basis != "approved"
            return tests if has_new_tests and not self.scope.only_inspects else []
        held = tests_held_by([file for file in self.change.tests if file.after], tests)
        wanted = {*_ids(tests if held is None else held), *self.passed.contradicted}
        return [test for test in tests if test.id in wanted or (self._old.start.tests and self._is_new(test))]

    def _is_new(self, test: ReportedTest) -> bool:
        return not self._old.start.passes(test.id)

    def _is_edited(self, test: ReportedTest) -> bool:
        """A file that does not load takes its unchanged tests with it, and those say nothing of the change."""
        if not self.has_report or (self._old.start.tests and self._is_new(test)):
            return True
        test = self.passing[test.id]
        files = (_tests_alone(file, self.scope) for file in self.change.tests)
        return any(file.has_edited(test) or file.has_edited_helper_of(test) for file in files)

    async def _failing(self, overlay: Overlay, tests: list[ReportedTest], times: int) -> list[ReportedTest]:
        """Each as it fails with this overlay."""
        for time in range(times):
            if not tests:
                break
            run = await self.suite.run(overlay, tests)
            outcomes = await asyncio.to_thread(self._outcomes_at_start, run, tests)
            failing = [
                each
                for each in outcomes
                if each.fails or (each.outcome == "skipped" and self._was_skipped(each, overlay))
            ]
            if time:
                self.found.unsteady += _ids(_without(tests, failing))
            tests = failing
            if overlay is self.change.with_new_tests and not any(test.ran for test in tests):
                break  # what does not load or build does so no better a second time
        return tests

    def _was_skipped(self, test: ReportedTest, overlay: Overlay) -> bool:
        """An old test that was expected to fail still counts as skipped on the starting code."""
        return overlay is self.change.original and self._old.outcome_at_start(test) == "skipped"

    def _outcomes_at_start(self, run: Run, tests: list[ReportedTest]) -> list[ReportedTest]:
        """A test inside a new source file cannot be there at all, which is a failed build."""
        added = [file for file in self.change.sources if self.change.original[file.name] is None]
        outcomes = []
        for test in tests:
            outcome = self.suite.outcome_in(run, test)
            if not outcome and run.exit_code is not None and any(file.holds(self.passing[test.id]) for file in added):
                outcome = ReportedTest(test.id, "unloaded", test.unit)
            if outcome:
                outcomes.append(outcome)
        return outcomes


def _tests_alone(file: EditedFile, scope: CheckScope) -> EditedFile:
    """Where tests lie beside the code, a function of that code is no helper of theirs."""
    inline = inline_tests_of(file.name)
    if not inline or role_of(file.name, scope):
        return file
    return EditedFile(file.name, inline.text_of(file.before), inline.text_of(file.after))


def _ids(tests: Iterable[ReportedTest]) -> list[str]:
    return [test.id for test in tests]


def _without(tests: list[ReportedTest], others: list[ReportedTest]) -> list[ReportedTest]:
    left_out = set(_ids(others))
    return [test for test in tests if test.id not in left_out]
