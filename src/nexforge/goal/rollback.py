"""Putting back the files that a goal changed, as they were after one of its rounds."""

import os
import re
import unicodedata

from nexforge.errors import UserError
from nexforge.goal.facts import RolledBack
from nexforge.goal.state import State
from nexforge.goal.tree.restoring import restore, to_restore
from nexforge.goal.tree.snapshots import Difference, Snapshots
from nexforge.prompts import prompt
from nexforge.text import listed
from nexforge.wording import t

MAX_NAMED_FILES = 20


def target_named(state: State, typed: str) -> str:
    """A round's number, or `u1`, `u2` … for the files as they stood before each rollback. `undo` is the last."""
    name = unicodedata.normalize("NFKC", typed).strip().lower()
    name = f"u{len(state.saved)}" if name == "undo" else re.sub(r"^0+(?=\d)", "", name)
    if name not in _targets(state):
        if typed.strip().lower() == "undo":
            raise UserError(t("rollback.nothing_to_undo"))
        raise UserError(t("rollback.no_such_round", text=typed[:40], last=state.round))
    return name


def rollback_changes(state: State, snapshots: Snapshots, target: str, present: int) -> list[Difference]:
    """Only among the files that some round changed, so that what the user did before, between or since stays."""
    wanted = _targets(state)[target]
    if not snapshots.has(present if wanted is None else wanted):
        raise UserError(t("rollback.no_snapshots"))
    spans = [(span.start, present if span.end is None else span.end) for number, span in state.spans.items() if number]
    names = {each.name for start, end in spans for each in snapshots.differences(start, end)}
    changes = to_restore(snapshots, present, present if wanted is None else wanted, names)
    lost = {name: spare for name, spare in snapshots.spares().items() if not os.path.lexists(snapshots.root / name)}
    return changes + [Difference(name, None, lost[name]) for name in sorted(lost.keys() - {e.name for e in changes})]


def roll_back(snapshots: Snapshots, changes: list[Difference], target: str, by_user: bool) -> RolledBack:
    restored = restore(snapshots, changes)
    where = "before an earlier rollback" if target[0] == "u" else f"after round {target}"
    who, files = "The user" if by_user else "The director", listed(restored.names, MAX_NAMED_FILES) or "none differed"
    note = prompt("rolled_back", who=who, where="before the work" if target == "0" else where, files=files)
    left = tuple(map(snapshots.mask, restored.left[:MAX_NAMED_FILES]))
    return RolledBack(target, len(restored.names), left, snapshots.mask(note), by_user)


def _targets(state: State) -> dict[str, int | None]:
    """None for a round that a kill cut short."""
    rounds = {str(number): span.end for number, span in state.spans.items()}
    return rounds | {f"u{number}": snapshot for number, snapshot in enumerate(state.saved, 1)}
