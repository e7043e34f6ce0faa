"""Tries an archived goal's proof again on today's files, with no model and no key."""

import asyncio

from msgspec.structs import replace

from nexforge.config.loading import Config
from nexforge.events import Emit, ProofTried, ProtectedTouched
from nexforge.goal.proof.check_runner import CheckRunner
from nexforge.goal.proof.descriptions import failure_text
from nexforge.goal.proof.protection import Protection
from nexforge.goal.proof.reruns import Reruns, final_verdict
from nexforge.goal.proof.sandbox import confine, sandbox_for
from nexforge.goal.store.lock import Slot
from nexforge.goal.stored import past_goal
from nexforge.tools.workspace import Workspace
from nexforge.wording import t


async def verify_goal(config: Config, archive: str | None, emit: Emit) -> ProofTried:
    slot = Slot(config.places)
    with slot.claimed():
        goal = past_goal(config.places, archive, kept_first=False)
        state, sandbox = goal.state, sandbox_for(config)
        confine(sandbox, config, state)
        slot.mark_as_run_here(state.start.id)
        workspace = Workspace(config.places, config.keys, state.start.id, sandbox)
        protection = await asyncio.to_thread(Protection, state, goal.snapshots, state.origin.snapshot)
        checker = CheckRunner(workspace, goal.snapshots, state, protection, config.settings.goal.check_timeout, emit)
        # A check that nobody approved is a model's command. The system's programs have been the user's to upgrade.
        commands, snapshot = state.checks if state.approved else (), await checker.take()
        checked_round, results = await final_verdict(checker, commands, snapshot, trusts_system=True, reruns=Reruns())
        if checked_round.touched:
            emit(ProtectedTouched(checked_round.touched))

    failing = ", ".join(failure_text(result) for result in results if not result.passed)
    if failing:
        reason = t("verify.fails", checks=failing)
    elif state.proof == "none":
        reason = t("verify.never_proved" if state.checks else "verify.no_checks")
    elif state.proof == "proved" and replace(state, latest=results).proof != "proved":
        reason = t("verify.weaker")
    else:
        return ProofTried(True, state.proof, t("verify.holds"), goal.folder.name)
    return ProofTried(False, "none", reason, goal.folder.name)
