"""What a `GoalSession` needs of a face: to show things, to ask, and to watch a goal."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from nexforge.base.errors import UserError
from nexforge.commands import Pause, Stop, Terms
from nexforge.display.blocks import Block
from nexforge.events import Event, GoalSummary
from nexforge.goal.service import Goal, GoalDiff, Goals

if TYPE_CHECKING:
    from nexforge.backlog.events import BacklogStatus


@dataclass(frozen=True)
class Halt:
    """A pause or a stop that has been carried out."""

    goal: Goal
    command: Pause | Stop
    was_attached: bool
    had_worker: bool  # then its own events tell of it
    last_seq: int  # before it
    answer: str


class GoalView(ABC):
    """One face's side of the goal commands."""

    command_name: str  # how advice names a goal command there
    stays_open = True  # and so watches its goals in workers, where a shell's command runs them itself
    pauses_for_rollback = True  # else a goal that another process runs is left alone, and the rollback is refused

    @property
    @abstractmethod
    def goals(self) -> Goals: ...

    @abstractmethod
    def emit(self, event: Event) -> None:
        """A warning, or the progress of a command."""

    @abstractmethod
    def tell(self, text: str) -> None:
        """A command's answer, in a sentence."""

    @abstractmethod
    def show_list(self, title: str, text: str) -> None:
        """A command's answer, in lines."""

    @abstractmethod
    def show_report(self, report: list[Block]) -> None:
        """A command's answer, whose first block is its headline."""

    @abstractmethod
    async def show_goals(self, goals: list[GoalSummary]) -> None: ...

    @abstractmethod
    async def show_backlog(self, status: "BacklogStatus") -> None: ...

    @abstractmethod
    async def show_diff_of(self, goal: Goal, diff: GoalDiff) -> None: ...

    @abstractmethod
    async def show_halt(self, halt: Halt) -> None: ...

    @abstractmethod
    async def confirm(self, title: str, question: str) -> bool: ...

    @abstractmethod
    async def delivers_failing_work(self, title: str, refusal: UserError) -> bool:
        """Whether the user wants the step although the checks fail."""

    @abstractmethod
    async def resolves_conflict(self, title: str, refusal: UserError) -> bool:
        """Whether the user wants the goal's developer to resolve it."""

    @abstractmethod
    async def attach(self, goal: Goal) -> None:
        """Shows its last events, and watches it from then on."""

    # The rest is for a face that stays open. A shell's command has ended before any of it matters.

    async def confirm_wide(self, title: str, question: str) -> bool:
        """For a text whose lines are broken already."""
        return await self.confirm(title, question)

    def is_attached_to(self, goal: Goal) -> bool:
        """Whether the user's messages go to it."""
        return False

    def require_idle(self) -> None:
        """Raises `UserError` while the chat's own model is at work."""

    def tell_model(self, text: str) -> None:
        """So that the chat's model knows what has happened to the files."""

    def save_max_rounds(self, max_rounds: int) -> None:
        """For the goals to come."""

    def expect_events(self, goal: Goal) -> None:
        """It was sent a command, and will answer in its events."""

    async def detach(self) -> None:
        """The user's messages go to the chat again, and the goal runs on."""

    async def terms_for_new_goal(self, text: str, follows: Goal | None) -> Terms | None:
        """None if the user backs out."""
        return Terms(text=text)

    async def agrees_to_resume(self, goal: Goal) -> bool:
        return True

    async def watch_new_run(self, opening: Awaitable[Goal]) -> Goal:
        return await opening

    async def catch_up(self) -> None:
        """Returns when the last events of a run that has ended are on the screen."""
