"""A goal that has ended goes on from another commit. No I/O: the machine calls these.

    Moved -> SET_UP, at that commit -> BASELINE -> APPLY_WORK -> READY -> an ordinary round

It keeps its plan, its requirements and both roles' histories. All that was measured or proved is of other files.
"""

from msgspec.structs import replace

from nexforge.goal.machine.facts import Moved, WorkApplied
from nexforge.goal.machine.number import Number
from nexforge.goal.machine.state import Span, Stage, State


def moved(state: State, move: Moved) -> State:
    """It gets as many rounds again as it began with."""
    number = state.number and Number(state.number.measure, state.number.target)
    # What the director froze on the way was the developer's own work, which the new start does not have.
    rules = tuple(replace(rule, snapshot=0) for rule in state.rules if rule.by_user or rule.snapshot == 0)
    state = replace(
        state,
        ending=None,
        move=move,
        moved_onto=move.onto,
        max_rounds=state.max_rounds and max(state.max_rounds, state.round + state.start.max_rounds, state.round + 1),
        checks=tuple(dict.fromkeys(state.checks + move.checks)),
        user_checks=tuple(dict.fromkeys(state.user_checks + move.checks)),
        rules=rules,
        number=number,
        latest=(),
        findings=None,
        verdicts="",
        judged=(),
        sent_back=0,
        is_sent_back=False,
        touched=(),
        saved=(),
        rollback=None,
        idle_rounds=0,
        developer_failures=0,
        director_failures=0,
    )
    return from_the_beginning(state)


def from_the_beginning(state: State) -> State:
    """Of a move. Between two runs the worktree holds the work as it was, so a resumed move begins again."""
    return replace(state, stage=Stage.BASELINE, is_set_up=False, baseline=(), revision=state.revision + 1)


def applied(state: State, fact: WorkApplied) -> State:
    """The last round now stands for all the work so far."""
    return replace(
        state,
        move=None,
        conflicts=fact.conflicts,
        snapshot=fact.snapshot,
        spans={**state.spans, state.round: Span(state.origin.snapshot, fact.snapshot)},
        rollback_note=fact.note,
        instruction=fact.instruction,
    )
