"""A check's run before the work, and what any run says by itself, with nothing to compare it with."""

import asyncio
import dataclasses

import msgspec
from msgspec.structs import replace

from nexforge.base.text import clip
from nexforge.events import CheckStarted
from nexforge.proof.check_result import CheckResult, Objection, Tally
from nexforge.proof.judging.old_tests import MAX_LISTED_ALLOWED, OldTests
from nexforge.proof.judging.tally import tally_of
from nexforge.proof.running.check_runner import CheckRunner, Run
from nexforge.proof.running.fingerprints import fingerprints, missing_program
from nexforge.proof.running.pipes import has_pipe_behind
from nexforge.proof.running.reporting import readable
from nexforge.proof.scope import CheckScope
from nexforge.proof.test_results.report import Report
from nexforge.snapshots.swap import Overlay

MAX_OUTPUT_CHARACTERS = 4000


async def take_baseline(
    checker: CheckRunner,
    scope: CheckScope,
    *,
    timeout: float | None = None,
    overlay: Overlay | None = None,
    may_be_guard: bool = False,
) -> CheckResult:
    """A command that `may_be_guard` can become one of the terms' guards later, so its failures do not end it."""
    checker.emit(CheckStarted(scope.command, "plain" if overlay is None else "base"))
    may_allow = may_be_guard or bool(checker.terms.allow_failing) or scope.command in checker.terms.guards
    run = await checker.run(scope, overlay, timeout=timeout, allows_all=may_allow)
    if run.exit_code == 0 and run.report and run.report.failing and has_pipe_behind(scope.command, scope.text):
        run = dataclasses.replace(run, exit_code=1)  # else the failures that a pipe hides would count as allowed

    def stored() -> CheckResult:
        result = replace(as_it_ended(checker, scope, run), runners=fingerprints(checker.project.root, scope))
        if run.report and run.report.problem and run.exit_code == 0:
            result = replace(result, objection=Objection(run.report.problem, run.report.cause))
        if run.report and run.report.failing and not run.report.is_forgiving and run.has_rest_passed is None:
            result = replace(result, is_cut_short=scope.has_steps_after_tests)
        if run.report and run.report.tests:
            result = replace(result, report=checker.snapshots.keep(msgspec.json.encode(run.report)))
        return with_failures_sorted(checker, result)

    return checker.told(await asyncio.to_thread(stored))


def with_failures_sorted(checker: CheckRunner, baseline: CheckResult) -> CheckResult:
    """Into those that must pass and those that are allowed, by the terms as they now stand. Blocking."""
    old = OldTests.of(checker.terms, baseline, checker.stored_report(baseline))
    failing = old.failing_in(old.start)
    allowed = tuple(test.id for test in old.start.failing if test.id in old.allowed)[:MAX_LISTED_ALLOWED]
    return replace(baseline, failing=old.listed(failing), failing_count=len(failing), allowed=allowed)


def as_it_ended(checker: CheckRunner, scope: CheckScope, run: Run) -> CheckResult:
    shown = clip(readable(run.output).strip(), MAX_OUTPUT_CHARACTERS)
    tally = None if scope.only_inspects else tally_of(run.output, scope) or _tally_from(run.report)
    missing = ""
    if run.exit_code:
        missing = missing_program(scope.command, run.exit_code, run.output, checker.project.root)
    return CheckResult(scope.command, run.exit_code, shown, tally, missing)


def _tally_from(report: Report | None) -> Tally | None:
    if not (report and report.tests):
        return None
    ran = sum(test.ran for test in report.tests.values())
    return Tally(ran, ran, len(report.failing), sum(test.outcome == "skipped" for test in report.tests.values()))
