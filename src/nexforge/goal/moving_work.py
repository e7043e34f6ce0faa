"""The steps of a move that touch the files. `machine/moving.py` has its rules."""

import contextlib
import re

from nexforge.base.prompts import prompt
from nexforge.base.text import clip, fenced, listed
from nexforge.base.threads import finish_in_thread
from nexforge.config.places import Places
from nexforge.goal.evidence.delivery import Label
from nexforge.goal.evidence.gathering import Evidence
from nexforge.goal.machine.facts import Moved, WorkApplied
from nexforge.goal.machine.state import State
from nexforge.goal.output.commit_message import commit_message
from nexforge.goal.worktree.applying import Applied, apply_work, check_out_for_trial, move_branch
from nexforge.goal.worktree.environment import make_own_repository
from nexforge.goal.worktree.submodules import fetch_submodule_commits
from nexforge.snapshots.authorship import Authorship
from nexforge.system.git import git

MAX_NOTE_CHARACTERS = 8000
MAX_NAMED = 30

_MARKER = re.compile(rb"^(?:<{7} HEAD|>{7} \w+(?:\.\.\.)? \(?your work\)?)", re.MULTILINE)


def go_to_new_start(places: Places, move: Moved) -> None:
    """Blocking."""
    check_out_for_trial(places, move.onto)
    fetch_submodule_commits(places)


async def put_work_back(places: Places, state: State, evidence: Evidence, authorship: Authorship) -> WorkApplied:
    """The snapshots record it as the developer's work, which it is."""
    assert state.move and places.worktree
    move = state.move
    # The set-up or a check may have rewritten a tracked file.
    await finish_in_thread(git, places.worktree, "reset", "--hard", "--quiet", "--no-recurse-submodules", move.onto)
    authorship.watch = await evidence.watch(state)
    try:
        async with authorship.writing(untraced="git cherry-pick"):
            applied = await finish_in_thread(apply_work, places, move.since, move.work)
    finally:
        authorship.end_turn()
    await finish_in_thread(move_branch, places, move, applied.tree, commit_message(state, Label("unchecked")))
    if places.is_mounted:
        await finish_in_thread(make_own_repository, places)
    snapshot = await evidence.snapshot(state)
    return WorkApplied(snapshot, applied.conflicts, _note(move, applied), prompt("moved/instruction"))


def refusal_for_markers(places: Places, state: State) -> str:
    """No check may read the file that still has them, as with a README. Blocking."""
    marked = []
    for name in state.conflicts:
        assert places.worktree
        file = places.worktree / name
        with contextlib.suppress(OSError):
            if file.is_file() and _MARKER.search(file.read_bytes()):
                marked.append(name)
    return prompt("moved/markers", names=listed(marked, MAX_NAMED)) if marked else ""


def _note(move: Moved, applied: Applied) -> str:
    parts = [prompt("moved/note", target=move.target)]
    if applied.conflicts:
        complaints = applied.complaints or "\n".join(applied.conflicts)
        parts.append(prompt("moved/conflicts", conflicts=fenced(clip(complaints, MAX_NOTE_CHARACTERS))))
    elif move.failure:
        parts.append(prompt("moved/failure", failure=clip(move.failure, MAX_NOTE_CHARACTERS)))
    return "\n\n".join(parts)
