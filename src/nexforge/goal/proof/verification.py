"""Tries an ended goal's proof again on today's files, with no model and no key."""

import asyncio
from typing import Literal

from msgspec.structs import replace

from nexforge.config.loading import Config
from nexforge.events import CheckStarted, Emit, ProofTried, ProtectedTouched
from nexforge.goal.machine.state import State, result_of
from nexforge.goal.proof.baseline import as_it_ended
from nexforge.goal.proof.check_runner import CheckRunner
from nexforge.goal.proof.descriptions import failure_text
from nexforge.goal.proof.old_tests import OldTests
from nexforge.goal.proof.protection import Protection
from nexforge.goal.proof.reruns import Reruns, final_verdict
from nexforge.goal.proof.sandbox import confine, sandbox_for
from nexforge.snapshots.taking import Snapshots
from nexforge.text import listed
from nexforge.tools.workspace import Workspace
from nexforge.wording import t


async def failing_checks(config: Config, state: State, snapshots: Snapshots, emit: Emit) -> list[str]:
    """On the files as they stand, with no protection: after a merge the tests are other people's work too."""
    checker, failing = await checker_for(config, state, snapshots, emit), []
    for command in state.checks if state.approved else ():
        emit(CheckStarted(command))
        scope, start = checker.protection.scopes[command], await asyncio.to_thread(checker.start_report, command)
        old = OldTests.of(state, result_of(command, state.baseline), start)
        run = await checker.run(scope, allowed=old.allowed)
        result = as_it_ended(checker, scope, run)
        if run.exit_code and run.report and run.report.failing:
            counted = old.failing_in(run.report)
            is_excused = not (counted or run.report.problem)
            result = replace(result, failing=old.listed(counted), failing_count=len(counted), is_excused=is_excused)
        if not checker.told(result).passed:
            failing.append(failure_text(result))
    return failing


async def checker_for(config: Config, state: State, snapshots: Snapshots, emit: Emit) -> CheckRunner:
    sandbox = sandbox_for(config)
    confine(sandbox, config, state)
    workspace = Workspace(config.places, config.keys, state.start.id, sandbox)
    protection = await asyncio.to_thread(Protection, state, snapshots, state.origin.snapshot)
    return CheckRunner(workspace, snapshots, state, protection, config.settings.goal.check_timeout, emit)


async def try_proof(checker: CheckRunner, archive: str, gain: str = "") -> ProofTried:
    """`gain` is the witness of a goal with a number, if fresh runs have confirmed it."""
    state, emit = checker.state, checker.emit
    commands = state.checks if state.approved else ()  # a check that nobody approved is a model's command
    snapshot = await checker.take()
    # The system's programs have been the user's to upgrade since.
    verdict = await final_verdict(checker, commands, snapshot, True, Reruns(), seeks_witnesses=bool(state.findings))
    results = verdict.results
    if verdict.checked.touched:
        emit(ProtectedTouched(verdict.checked.touched))
    if failing := ", ".join(failure_text(result) for result in results if not result.passed):
        return ProofTried(False, "none", t("verify.fails", checks=failing), archive, "checks_fail")
    if state.proof == "none":
        cause: Literal["never_proved", "no_checks"] = "never_proved" if state.checks else "no_checks"
        return ProofTried(False, "none", t(f"verify.{cause}"), archive, cause)
    if state.proof == "proved" and not state.findings and replace(state, latest=results).proof != "proved":
        return ProofTried(False, "none", t("verify.weaker"), archive, "weaker")
    if state.number and not gain:
        return ProofTried(False, "none", t("verify.no_gain"), archive, "weaker")
    today = (gain, *verdict.findings.witnesses) if verdict.findings else ()
    then = state.findings.witnesses if state.findings else ()
    if then and not {*then} & {*today}:
        return ProofTried(False, "none", t("verify.no_witness", tests=listed(then, 3)), archive, "weaker")
    return ProofTried(
        True, state.proof, t("verify.holds"), archive, witnesses=tuple(each for each in then if each in today)
    )
