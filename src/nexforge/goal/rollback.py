"""Putting back the files that a goal changed, as they were after one of its rounds."""

import os
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, replace

from nexforge.base.errors import UserError
from nexforge.base.prompts import prompt
from nexforge.base.text import first_of, listed
from nexforge.base.wording import t
from nexforge.goal.machine.facts import RolledBack
from nexforge.goal.machine.state import State
from nexforge.snapshots.rescuing import Rescue, plan_rescue
from nexforge.snapshots.restoring import restore_as_agent, without_rescued
from nexforge.snapshots.scanning import Watch
from nexforge.snapshots.store import NOW, Difference, is_same
from nexforge.snapshots.taking import Snapshots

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
    uncertain: list[str]  # these stay too, since they may be the user's
    rescue: Rescue

    @property
    def has_effect(self) -> bool:
        return bool(self.changes or self.rescue)


def plan_rollback(
    state: State, snapshots: Snapshots, target: str, present: int, with_uncertain: bool = False
) -> RollbackPlan:
    """Each file goes back to what it was before the goal first changed it after the target, so others' work stays."""
    since = _targets(state)[target]
    since = present if since is None else since
    plan = plan_return(state, snapshots, since, present, with_uncertain)
    rescue = plan_rescue(snapshots, since)
    changes = without_rescued(plan.changes, rescue)
    uncertain = plan.uncertain
    if not with_uncertain:
        rescue.leave_uncertain()
        uncertain = sorted({*uncertain, *rescue.uncertain})
    return replace(
        plan,
        target=target,
        changes=changes,
        edited_since=sorted({*plan.edited_since, *filter(rescue.holds, rescue.edited_since)}),
        never_kept=tuple(name for name in plan.never_kept if not rescue.holds(name.rstrip("/"))),
        uncertain=uncertain,
        rescue=rescue,
    )


def plan_return(
    state: State, snapshots: Snapshots, since: int, present: int, with_uncertain: bool = False
) -> RollbackPlan:
    """The same for the files alone, and to any snapshot."""
    if not snapshots.has(since):
        raise UserError(t("rollback.no_snapshots"), "no_snapshots")
    # A store of an earlier release takes all for the goal's work, so there only the rounds tell.
    spans = [(span.start, NOW if span.end is None else span.end) for number, span in state.spans.items() if number]
    in_rounds = {each.name for start, end in spans for each in snapshots.changes_by_agent(start, end)}
    changes, edited_since, by_goal = [], [], snapshots.changes_by_agent(since, NOW)
    doubted = set() if with_uncertain else snapshots.uncertain_since(since)
    uncertain = []
    for work in (each for each in by_goal if each.name in in_rounds):
        now = snapshots.version(work.name, NOW, with_backups=True)
        is_made_again = now and now.ignored and not work.after  # as a `.env` that the user has typed in again
        if is_same(now, work.before) or is_made_again:
            continue
        if now and work.name in doubted:  # bringing a deleted file back takes nothing from anybody
            uncertain.append(work.name)
            continue
        changes.append(Difference(work.name, now, work.before))
        if not is_same(now, work.after):
            edited_since.append(work.name)
    planned = {each.name for each in changes}
    for name, backup in snapshots.backups_of_an_earlier_release().items():
        if name not in planned and not os.path.lexists(snapshots.root / name):
            changes.append(Difference(name, None, backup))
    differing = {each.name for each in snapshots.differences(since, present)} - planned - {*uncertain}
    not_the_goals = [name for name in snapshots.changed_by_others(since, NOW) if name in differing]
    return RollbackPlan("", changes, edited_since, not_the_goals, state.origin.not_kept, uncertain, Rescue())


def roll_back(snapshots: Snapshots, watch: Watch, plan: RollbackPlan, by_user: bool) -> RolledBack:
    """Call it once the present is saved."""
    restored = restore_as_agent(snapshots, watch, plan.changes, plan.rescue)

    def shown(names: Iterable[str]) -> tuple[str, ...]:
        return tuple(map(snapshots.mask, first_of(list(names), MAX_NAMED_FILES)))

    target = plan.target
    where = {"0": "before the work", "u": "before an earlier rollback"}.get(target[0], f"after round {target}")
    who, files = "The user" if by_user else "The director", listed(restored.names, MAX_NAMED_FILES) or "none differed"
    note = prompt("rolled_back", who=who, where=where, files=files)
    if restored.git:
        note += f" In git, these are as they were then: {listed(restored.git, MAX_NAMED_FILES)}."
    if not_put_back := [*restored.left, *restored.failed, *plan.uncertain]:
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
        uncertain=shown(plan.uncertain),
        git=shown(restored.git),
        is_saved=plan.has_effect,
        snapshot=snapshots.newest,
    )


def _targets(state: State) -> dict[str, int | None]:
    """None for a round that a kill cut short. The files of a round before a move belong to another commit."""
    start = state.origin.snapshot
    rounds = {str(number): span.end for number, span in state.spans.items() if span.end is None or span.end >= start}
    return rounds | {f"u{number}": snapshot for number, snapshot in enumerate(state.saved, 1)}
