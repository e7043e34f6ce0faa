"""What a backlog gives a goal whose work is to land, and what it gets back."""

from collections.abc import Sequence
from dataclasses import dataclass

from msgspec import Struct

from nexforge.goal.machine.facts import Moved


class Shown(Struct, frozen=True):
    """What shows that a landed ticket works."""

    witnesses: tuple[str, ...] = ()
    own_checks: tuple[str, ...] = ()  # that run those of them which the backlog's checks do not


@dataclass(frozen=True)
class Branch:
    """A branch as it stands, with all that must pass on it."""

    name: str
    tip: str
    checks: Sequence[str]
    landed: dict[str, Shown]  # by the goal's id


@dataclass(frozen=True)
class Landing:
    """One commit on top of the branch, on which all has passed."""

    commit: str
    shown: Shown
    keeps_proof: bool
    retired: frozenset[str]  # earlier witnesses that the goal has changed or removed, with its director's leave


@dataclass(frozen=True)
class Misfit:
    """Why the work cannot land."""

    reason: str  # for the user
    move: Moved
    was_tried: bool  # its developer has had the work on this very commit already
