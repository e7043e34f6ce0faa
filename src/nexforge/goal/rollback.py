"""Putting back the files that a goal changed, as they were after one of its rounds."""

import os
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass

from nexforge.errors import UserError
from nexforge.goal.machine.facts import RolledBack
from nexforge.goal.machine.state import State
from nexforge.prompts import prompt
from nexforge.snapshots.restoring import restore_as_agent
from nexforge.snapshots.scanning import Watch
from nexforge.snapshots.store import NOW, Difference, is_same
from nexforge.snapshots.taking import Snapshots
from nexforge.text import first_of, listed
from nexforge.wording import t

MAX_NAMED_FILES = 20


def target_named(state: State, typed: str) -> str:
    """A round's number, or `u1`, `u2` … for the files as they stood before each rollback. `undo` is the last."""
    name = unicodedata.normalize("NFKC", typed).strip().lower()
    name = f"u{len(state.saved)}" if name == "undo" else re.sub(r"^0+(?=\d)", "", name)
    if name not in _targets(state):
        if typed.strip().lower() == "undo":
            raise UserError(t("rollback.nothing_to_undo"), "not_found")
        raise UserError(t("rollback.no_such_round", text=typed[:40], last=state.round), "not_found")
    return name


@dataclass(frozen=True)
class RollbackPlan:
    """What going back to one target would do."""

    target: str
    changes: list[Difference]  # from the present to what is wanted
    edited_since: list[str]  # those of them that someone else has changed after the goal did
    not_the_goals: list[str]  # these differ from the target too, and stay as they are
    never_kept: tuple[str, ...]


def plan_rollback(state: State, snapshots: Snapshots, target: str, present: int) -> RollbackPlan:
    """Each file goes back to what it was before the goal first changed it after the target, so others' work stays."""
    since = _targets(state)[target]
    return plan_return(state, snapshots, present if since is None else since, present, target)


def plan_return(state: State, snapshots: Snapshots, since: int, present: int, target: str = "") -> RollbackPlan:
    """The same, to any snapshot."""
    if not snapshots.has(since):
        raise UserError(t("rollback.no_snapshots"), "no_snapshots")
    # A store of an earlier release takes all for the goal's work, so there only the rounds tell.
    spans = [(span.start, NOW if span.end is None else span.end) for number, span in state.spans.items() if number]
    in_rounds = {each.name for start, end in spans for each in snapshots.changes_by_agent(start, end)}
    changes, edited_since, by_goal = [], [], snapshots.changes_by_agent(since, NOW)
    for work in (each for each in by_goal if each.name in in_rounds):
        now = snapshots.version(work.name, NOW, with_backups=True)
        is_made_again = now and now.ignored and not work.after  # as a `.env` that the user has typed in again
        if not (is_same(now, work.before) or is_made_again):
            changes.append(Difference(work.name, now, work.before))
            if not is_same(now, work.after):
                edited_since.append(work.name)
    planned = {each.name for each in changes}
    for name, backup in snapshots.backups_of_an_earlier_release().items():
        if name not in planned and not os.path.lexists(snapshots.root / name):
            changes.append(Difference(name, None, backup))
    differing = {each.name for each in snapshots.differences(since, present)} - planned
    not_the_goals = [name for name in snapshots.changed_by_others(since, NOW) if name in differing]
    return RollbackPlan(target, changes, edited_since, not_the_goals, state.origin.not_kept)


def roll_back(snapshots: Snapshots, watch: Watch, plan: RollbackPlan, by_user: bool) -> RolledBack:
    """Call it once the present is saved."""
    restored = restore_as_agent(snapshots, watch, plan.changes)

    def shown(names: Iterable[str]) -> tuple[str, ...]:
        return tuple(map(snapshots.mask, first_of(list(names), MAX_NAMED_FILES)))

    target = plan.target
    where = {"0": "before the work", "u": "before an earlier rollback"}.get(target[0], f"after round {target}")
    who, files = "The user" if by_user else "The director", listed(restored.names, MAX_NAMED_FILES) or "none differed"
    note = prompt("rolled_back", who=who, where=where, files=files)
    if not_put_back := [*restored.left, *restored.failed]:
        note += f" These could not be put back: {listed(not_put_back, MAX_NAMED_FILES)}."
    return RolledBack(
        target,
        len(restored.names),
        shown(restored.left),
        snapshots.mask(note),
        by_user,
        failed=shown(f"{name} ({reason})" for name, reason in restored.failed.items()),
        edited_since=shown(name for name in plan.edited_since if name in restored.names),
        not_the_goals=shown(plan.not_the_goals),
        never_kept=shown(name for name in plan.never_kept if name not in restored.left),
        is_saved=bool(plan.changes),
        snapshot=snapshots.newest,
    )


def _targets(state: State) -> dict[str, int | None]:
    """None for a round that a kill cut short."""
    rounds = {str(number): span.end for number, span in state.spans.items()}
    return rounds | {f"u{number}": snapshot for number, snapshot in enumerate(state.saved, 1)}
