"""Hands a goal's state to the proof, in the proof's own terms."""

import asyncio
from dataclasses import dataclass, field

from nexforge.config.loading import Config
from nexforge.events import Emit
from nexforge.goal.machine.state import State
from nexforge.proof.protection.protected_files import Protection
from nexforge.proof.running.check_runner import CheckRunner
from nexforge.proof.running.sandbox import confined_project
from nexforge.snapshots.taking import Snapshots


@dataclass(frozen=True)
class GoalChecker(CheckRunner):
    """A check runner, with the state of the goal that it was made for."""

    state: State = field(kw_only=True)


def protection_of(state: State, snapshots: Snapshots) -> Protection:
    """Of the files as they were approved. Blocking."""
    return Protection(state.proof_terms, state.earlier_runs, snapshots, state.origin.snapshot)


async def checker_for(config: Config, state: State, snapshots: Snapshots, emit: Emit) -> GoalChecker:
    """For a goal that is not running."""
    project = confined_project(config, state.proof_terms, state.start.id)
    protection = await asyncio.to_thread(protection_of, state, snapshots)
    return GoalChecker(project, protection, config.settings.goal.check_timeout, emit, state=state)
