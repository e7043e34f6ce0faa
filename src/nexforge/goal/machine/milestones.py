"""A plan's milestones, and the rules that keep their states true. No I/O: the machine calls these."""

import re
from collections.abc import Iterable

from msgspec.structs import replace

from nexforge.goal.machine.facts import Mark, Milestone
from nexforge.goal.machine.state import State

MAX_MILESTONES = 100


def planned(state: State, marks: Iterable[Mark]) -> tuple[Milestone, ...]:
    """A new plan replaces the last one's milestones, and builds on those that came with the goal."""
    earlier = state.start.earlier.milestones if state.start.earlier else ()
    known = {each.number: each for each in earlier}
    for mark in marks:
        old = known.get(mark.number)
        if old and (mark.text in ("", old.title) or (mark.state and not mark.verified_by)):
            known[old.number] = _changed(replace(old, verified_by=mark.verified_by or old.verified_by), mark, state)
        elif mark.text:
            _add(known, mark, state)
    return _consistent_with_checks(known.values(), state)


def reviewed(state: State, marks: Iterable[Mark]) -> tuple[Milestone, ...]:
    """What was approved keeps its title and its way of being verified. A new one must say how it is verified."""
    known = {each.number: each for each in state.milestones}
    for mark in marks:
        if old := known.get(mark.number):
            known[old.number] = _changed(old, mark, state)
        elif mark.text and mark.verified_by and mark.text not in (each.title for each in known.values()):
            _add(known, mark, state)
    return _consistent_with_checks(known.values(), state)


def rechecked(state: State) -> State:
    return replace(state, milestones=_consistent_with_checks(state.milestones, state))


def rolled_back(state: State, target: str) -> tuple[Milestone, ...]:
    """What was finished after that round is gone with its files."""
    standing = []
    for each in state.milestones:
        is_undone = each.state == "done" and target.isdecimal() and each.round > int(target)
        standing.append(_reopened(each) if is_undone else each)
    return tuple(standing)


def as_shown(state: State) -> tuple[Milestone, ...]:
    """As they are shown and counted. A plan that names none has one, which is done when the goal is."""
    if state.milestones or not state.plan:
        return state.milestones
    if state.ending and state.ending.status == "achieved":
        return (Milestone(1, "", state="done", round=state.round),)
    return (Milestone(1, ""),)


def count_done(milestones: Iterable[Milestone]) -> int:
    return sum(each.state == "done" for each in milestones)


def checks_of(milestone: Milestone, state: State) -> list[str]:
    """Those of the goal's checks by which it says that it is verified."""
    named = {milestone.verified_by, *(span.strip() for span in re.findall("`([^`]+)`", milestone.verified_by))}
    return [command for command in state.checks if command in named]


def _add(known: dict[int, Milestone], mark: Mark, state: State) -> None:
    number = mark.number or max(known, default=0) + 1
    if number in known or len(known) < MAX_MILESTONES:
        known[number] = _changed(Milestone(number, mark.text, mark.verified_by), replace(mark, text=""), state)


def _changed(old: Milestone, mark: Mark, state: State) -> Milestone:
    if not mark.state or mark.state == old.state == "done":
        return old
    note = mark.text if mark.state in ("done", "blocked") and mark.text != old.title else ""
    return replace(old, state=mark.state, note=note, round=state.round if mark.state == "done" else 0)


def _consistent_with_checks(milestones: Iterable[Milestone], state: State) -> tuple[Milestone, ...]:
    """No word makes a milestone done, or keeps it so, while its check fails."""
    passes = {result.command: result.passed for result in state.baseline + state.latest}
    standing = []
    for milestone in sorted(milestones, key=lambda each: each.number):
        still_passes = all(passes.get(command, True) for command in checks_of(milestone, state))
        is_broken = milestone.state == "done" and not still_passes
        standing.append(_reopened(milestone) if is_broken else milestone)
    return tuple(standing)


def _reopened(milestone: Milestone) -> Milestone:
    return replace(milestone, state="ready", note="", round=0)
