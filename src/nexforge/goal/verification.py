"""Tries an archived goal's proof again on today's files, with no model and no key."""

import asyncio

from msgspec.structs import replace

from nexforge.config.loading import Config
from nexforge.events import Emit, ProofTried, ProtectedTouched
from nexforge.goal.checks import failure_text
from nexforge.goal.confinement import confine, sandbox_for
from nexforge.goal.hindsight import past_goal
from nexforge.goal.proof.bench import Bench
from nexforge.goal.proof.protection import Protection
from nexforge.goal.proof.reruns import Reruns, final_verdict
from nexforge.goal.slot import Slot
from nexforge.tools.workspace import Workspace
from nexforge.wording import t


async def verify_goal(config: Config, archive: str | None, emit: Emit) -> ProofTried:
    slot = Slot(config.places)
    with slot.claimed():
        goal = past_goal(config.places, archive, kept_first=False)
        state, sandbox = goal.state, sandbox_for(config)
        confine(sandbox, config, state)
        slot.adopt(state.start.id)
        workspace = Workspace(config.places, config.keys, state.start.id, sandbox)
        protection = await asyncio.to_thread(Protection, state, goal.snapshots, state.origin.snapshot)
        bench = Bench(workspace, goal.snapshots, state, protection, config.settings.goal.check_timeout, emit)
        # A check that nobody approved is a model's command. The system's programs have been the user's to upgrade.
        commands, snapshot = state.checks if state.approved else (), await bench.take()
        judged, results = await final_verdict(bench, commands, snapshot, trusts_system=True, reruns=Reruns())
        if judged.touched:
            emit(ProtectedTouched(judged.touched))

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
