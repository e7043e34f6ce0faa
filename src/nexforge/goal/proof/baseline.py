"""A check's run before the work, and what any run says by itself, with nothing to compare it with."""

import asyncio
import dataclasses

import msgspec
from msgspec.structs import replace

from nexforge.events import CheckStarted
from nexforge.goal.machine.facts import CheckResult, Objection, Tally
from nexforge.goal.proof.check_runner import CheckRunner, Run
from nexforge.goal.proof.fingerprints import fingerprints, missing_program
from nexforge.goal.proof.old_tests import MAX_LISTED_ALLOWED, OldTests
from nexforge.goal.proof.pipes import has_pipe_behind
from nexforge.goal.proof.reporting import readable
from nexforge.goal.proof.results.report import Report
from nexforge.goal.proof.scope import CheckScope
from nexforge.goal.proof.tally import tally_of
from nexforge.snapshots.swap import Overlay
from nexforge.text import clip

MAX_OUTPUT_CHARACTERS = 4000


async def take_baseline(
    checker: CheckRunner, scope: CheckScope, timeout: float | None = None, overlay: Overlay | None = None
) -> CheckResult:
    checker.emit(CheckStarted(scope.command, "plain" if overlay is None else "base"))
    state = checker.state
    may_allow = bool(state.allow_failing) or scope.command in (*state.guards, *state.start.survey)
    run = await checker.run(scope, overlay, timeout=timeout, allows_all=may_allow)
    if run.exit_code == 0 and run.report and run.report.failing and has_pipe_behind(scope.command, scope.text):
        run = dataclasses.replace(run, exit_code=1)  # else the failures that a pipe hides would count as allowed

    def stored() -> CheckResult:
        result = replace(as_it_ended(checker, scope, run), runners=fingerprints(checker.workspace.root, scope))
        if run.report and run.report.problem and run.exit_code == 0:
            result = replace(result, objection=Objection(run.report.problem))
        if run.report and run.report.failing and not run.report.is_forgiving and run.has_rest_passed is None:
            result = replace(result, is_cut_short=scope.has_steps_after_tests)
        if run.report and run.report.tests:
            result = replace(result, report=checker.snapshots.keep(msgspec.json.encode(run.report)))
        return with_failures_sorted(checker, result)

    return checker.told(await asyncio.to_thread(stored))


def with_failures_sorted(checker: CheckRunner, baseline: CheckResult) -> CheckResult:
    """Into those that must pass and those that are allowed, by the terms as they now stand. Blocking."""
    old = OldTests.of(checker.state, baseline, checker.stored_report(baseline))
    failing = old.failing_in(old.start)
    allowed = tuple(test.id for test in old.start.failing if test.id in old.allowed)[:MAX_LISTED_ALLOWED]
    return replace(baseline, failing=old.listed(failing), failing_count=len(failing), allowed=allowed)


def as_it_ended(checker: CheckRunner, scope: CheckScope, run: Run) -> CheckResult:
    shown = clip(readable(run.output).strip(), MAX_OUTPUT_CHARACTERS)
    tally = None if scope.only_inspects else tally_of(run.output, scope) or _tally_from(run.report)
    missing = missing_program(scope.command, run.exit_code, run.output, checker.workspace.root) if run.exit_code else ""
    return CheckResult(scope.command, run.exit_code, shown, tally, missing)


def _tally_from(report: Report | None) -> Tally | None:
    if not (report and report.tests):
        return None
    ran = sum(test.ran for test in report.tests.values())
    return Tally(ran, ran, len(report.failing), sum(test.outcome == "skipped" for test in report.tests.values()))
