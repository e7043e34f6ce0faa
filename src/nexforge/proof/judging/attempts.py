"""Judges one run of a check: whether its exit code can be believed, and which of its tests count against it."""

import asyncio
import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from nexforge.events import FailedTest
from nexforge.proof.check_result import CheckResult, Objection, result_of
from nexforge.proof.judging.baseline import (
    as_it_ended,
)
from nexforge.proof.judging.flaky import without_chance
from nexforge.proof.judging.old_tests import MAX_LISTED_ALLOWED, MAX_LISTED_TESTS, OldTests
from nexforge.proof.judging.tally import shortfall
from nexforge.proof.protection.conventions import is_code, role_of
from nexforge.proof.protection.edited_tests import is_a_file
from nexforge.proof.protection.overlays import Overlays, added_lines
from nexforge.proof.running.check_runner import CheckRunner, Run
from nexforge.proof.test_results.report import Report, ReportedTest, is_named
from nexforge.proof.test_runners import CACHE_FOLDERS, any_pattern
from nexforge.proof.test_runners.interface import FileRole
from nexforge.snapshots.swap import Overlay

_DID_NOT_RUN = "did not run"
_SKIPS = any_pattern(lambda patterns: patterns.skip)


@dataclass(frozen=True)
class Attempt:
    """One run of a check, judged against its baseline."""

    result: CheckResult
    run: Run
    shortfall: str = ""  # in the runner's own count, whatever the exit code
    contradicted: Sequence[str] = ()  # old tests that fail as approved, and that the director has named
    unbuilt: Sequence[ReportedTest] = ()  # old tests that did not run, because something failed to load or to build


class Attempts:
    """The attempts at one check, on one state of the files."""

    def __init__(self, checker: CheckRunner, command: str, overlays: Overlays) -> None:
        """Blocking."""
        self._checker, self.overlays, self.scope = checker, overlays, checker.protection.scopes[command]
        self._before = checker.earlier.baseline_of(command)
        self.old = OldTests.of(checker.terms, self._before, checker.start_report(command), overlays.edited)
        self._is_refrozen = any(rule.by_user and rule.snapshot for rule in checker.terms.rules)

    async def make(
        self,
        overlay: Overlay | None,
        *,
        retries: int = 0,
        chosen: Sequence[ReportedTest] = (),
        variables: Mapping[str, str] | None = None,
        has_held_out: bool = False,
    ) -> Attempt:
        """With no overlay it is on the files as they stand. `retries` is how often failing tests are run again."""
        checker, scope = self._checker, self.scope
        is_usual = not (chosen or variables or has_held_out)
        run = (is_usual and checker.remembered(scope.command, overlay)) or await checker.run(
            scope,
            overlay,
            chosen=chosen,
            only_tests=bool(chosen),
            allowed=self._forgiven(overlay is not None),
            variables=variables,
        )
        if retries and run.exit_code is not None:
            run = await self._retried(overlay, run, retries)
        if is_usual:
            checker.memory.append((scope.command, overlay, run))
        return await asyncio.to_thread(self._judged, run, overlay is not None, chosen, has_held_out)

    def may_change(self, test: ReportedTest) -> bool:
        rule = self._checker.protection.rule_for(test.unit) if test.unit else None
        is_users = self.overlays.has_touched_users_file or (rule and rule.by_user and rule.protects)
        return test.id in self.old.changeable and not is_users

    async def _retried(self, overlay: Overlay | None, run: Run, retries: int) -> Run:
        if run.report:
            failing = self._counted(run, is_as_approved=overlay is not None, has_held_out=False)
            earlier = result_of(self.scope.command, self._checker.earlier.latest) or self._before
            failed_earlier = earlier.failing if earlier else ()
            seen = {each.test for each in failed_earlier}
            if retries == 1 and any(test.id in seen for test in failing):  # it has failed twice already
                return run
            return await without_chance(self._checker, self.scope, overlay, self.old, run, failing, retries)
        was_green = self._before and self._before.passed and not self._before.report
        if run.exit_code and retries > 1 and was_green and overlay is None and not self.scope.only_inspects:
            again = await self._checker.run(self.scope)
            return dataclasses.replace(again, flaky=(self.scope.command,)) if again.exit_code == 0 else run
        return run

    def _judged(self, run: Run, is_as_approved: bool, chosen: Sequence[ReportedTest], has_held_out: bool) -> Attempt:
        result = replace(as_it_ended(self._checker, self.scope, run), flaky=run.flaky)
        if run.report or self.old.start.tests:
            attempt = self._judged_by_id(run, result, is_as_approved, chosen, has_held_out)
        else:
            attempt = self._judged_as_one_test(run, result, is_as_approved)
        result, short = attempt.result, ""
        # The summaries also count the tests of a second runner, which may have no report.
        is_short_by_id = run.report and (run.report.failing or self.old.missing_from(run.report))
        if not (is_short_by_id or attempt.contradicted):
            short = self._shortfall(result, run.output, has_held_out or self.overlays.freed or self._is_refrozen)
        rewritten = [name for name in run.rewritten if name not in self.overlays.ignored and not _is_cache(name)]
        if result.passed and (rewritten := list(filter(is_code, rewritten))):
            result = replace(result, objection=Objection("rewritten", self._checker.names(rewritten)))
        elif result.passed and short:
            result = replace(result, objection=Objection("unfinished", short))
        return dataclasses.replace(attempt, result=result, shortfall=short)

    def _judged_as_one_test(self, run: Run, result: CheckResult, is_as_approved: bool) -> Attempt:
        terms, command = self._checker.terms, self.scope.command
        is_reported_elsewhere = any(each.report for each in self._checker.earlier.baseline)
        if terms.junit and run.exit_code == 0 and not (self.scope.only_inspects or is_reported_elsewhere):
            return Attempt(replace(result, objection=Objection("report_missing", ", ".join(terms.junit))), run)
        names = [command, *(file.name for file in self.overlays.edited)]
        is_changeable = any(is_named(name, each.test) for name in names for each in terms.test_changes)
        has_passed = self._before and self._before.passed and not self.overlays.has_touched_users_file
        if is_as_approved and run.exit_code and is_changeable and has_passed:
            return Attempt(replace(result, is_excused=True), run, contradicted=[command])
        return Attempt(result, run)

    def _judged_by_id(
        self, run: Run, result: CheckResult, is_as_approved: bool, chosen: Sequence[ReportedTest], has_held_out: bool
    ) -> Attempt:
        report = run.report or Report(problem="report_missing")
        failing, missing = self._counted(run, is_as_approved, has_held_out), self._missing(report, chosen, has_held_out)
        contradicted = [test.id for test in report.failing if is_as_approved and self.may_change(test)]
        has_stopped = report.problem or failing or (contradicted and not all(map(self.may_change, missing)))
        unbuilt: list[ReportedTest] = []
        if run.exit_code and missing and has_stopped and not any(test.ran for test in failing):
            if all(self.old.start.passes(test.id) for test in missing):
                unbuilt = missing
        else:
            contradicted += [test.id for test in missing if is_as_approved and self.may_change(test)]
            missing = [] if self._may_be_renamed(report, is_as_approved) else missing
            missing = [test for test in missing if not self.may_change(test)]
        allowed = tuple(test.id for test in report.failing if test.id in self.old.allowed)[:MAX_LISTED_ALLOWED]
        result = replace(result, failing=self.old.listed(failing), failing_count=len(failing), allowed=allowed)
        if run.exit_code and not (failing or missing or report.problem):
            result = replace(result, is_excused=self._explains_exit_code(run, is_as_approved))
        else:
            result = _with_objection(result, report, missing)
        return Attempt(result, run, contradicted=contradicted, unbuilt=unbuilt)

    def _forgiven(self, is_as_approved: bool) -> frozenset[str]:
        """The failures that a runner may leave out of its exit code. They are judged here all the same."""
        if not is_as_approved:
            return self.old.allowed
        expected = (test.id for test in self.old.start.tests.values() if test.outcome == "skipped")
        return self.old.allowed.union(self.old.changeable, expected)

    def _explains_exit_code(self, run: Run, is_as_approved: bool) -> bool:
        """Of a run in which no failure counts. It does not if a changed script or setting has had no chance to run."""
        roles = {role_of(file.name, self.scope) for file in self.overlays.rewritten}
        may_be_cut_short = run.has_rest_passed is None and "&&" in self.scope.text
        if is_as_approved and FileRole.RUNNER_SETTINGS in roles and may_be_cut_short:
            return False
        return run.fails_only_by_tests(self.scope, self._forgiven(is_as_approved))

    def _counted(self, run: Run, is_as_approved: bool, has_held_out: bool) -> list[ReportedTest]:
        """As approved, a test is not held to a mark that says it must fail, nor to cases that it did not have."""
        failing = [test for test in self.old.failing_in(run.report or Report()) if test.id not in run.flaky]
        if not is_as_approved:
            return failing
        is_whole = self._before and self._before.passed and self.old.start.tests
        has_later_tests = has_held_out or self.overlays.has_frozen_tests or self._is_refrozen

        def is_excused(test: ReportedTest) -> bool:
            if self.may_change(test) or (
                self.old.outcome_at_start(test) == "skipped" and test.reason.startswith("[XPASS")
            ):
                return True
            return bool(is_whole and not has_later_tests and run.report and self.old.is_new_case(test, run.report))

        return [test for test in failing if not (test.ran and is_excused(test))]

    def _missing(self, report: Report, chosen: Sequence[ReportedTest], has_held_out: bool) -> list[ReportedTest]:
        """Where the user has replaced or freed test files, their tests may differ, so long as any test runs."""
        wanted = {test.id for test in chosen}
        missing = [test for test in self.old.missing_from(report) if not wanted or test.id in wanted]
        if not any(test.ran for test in report.tests.values()):
            return missing
        if self.overlays.freed:
            missing = [
                test for test in missing if is_a_file(test.unit) and not self._checker.protection.is_freed(test.unit)
            ]
        return [] if has_held_out or self._is_refrozen else missing

    def _may_be_renamed(self, report: Report, is_as_approved: bool) -> bool:
        """Then the run with the approved files decides."""
        before = sum(test.ran for test in self.old.start.tests.values())
        now = sum(test.ran for test in report.tests.values())
        return not is_as_approved and bool(self.overlays.edited) and now >= before

    def _shortfall(self, result: CheckResult, output: str, tests_may_differ: bool) -> str:
        if short := shortfall(
            self._before, result.tally, output, tests_may_differ, is_by_id=bool(self.old.start.tests)
        ):
            return short
        # A baseline that broke off does not say how many tests there are, so a skip from the source is looked for.
        skipped = result.tally.skipped if result.tally else 0
        skipped_before = self._before.tally.skipped if self._before and self._before.tally else 0
        is_more = skipped > skipped_before
        is_from_source = is_more and _SKIPS.search(added_lines(self._checker.snapshots, self.overlays.sources))
        return f"{skipped} skipped" if is_from_source else ""


def _with_objection(result: CheckResult, report: Report, missing: list[ReportedTest]) -> CheckResult:
    """None is needed where the check has failed by itself, and its tests or its output tell why."""
    if result.exit_code != 0 and (
        result.failing or report.problem in ("report_missing", "report_cut", "report_unreadable")
    ):
        return result
    if report.problem:
        return replace(result, objection=Objection(report.problem, report.cause))
    if result.failing:
        return replace(result, objection=Objection("unfinished", f"{result.failing_count} failed"))
    if missing and result.exit_code is not None:
        vanished = tuple(FailedTest(test.id, _DID_NOT_RUN) for test in missing[:MAX_LISTED_TESTS])
        return replace(result, objection=Objection("vanished"), failing=vanished, failing_count=len(missing))
    return result


def _is_cache(name: str) -> bool:
    return any(folder in name for folder in CACHE_FOLDERS)
