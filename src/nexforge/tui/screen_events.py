"""Events of the app's own. They share a queue with the program's, so that all is shown in order."""

from nexforge.display.figures import Meter
from nexforge.events import Event, GoalSummary, Measured
from nexforge.providers.messages import Message


class UserWrote(Event, frozen=True):
    text: str


class GoalOpened(Event, frozen=True):
    text: str


class EarlierMeasurements(Event, frozen=True):
    """For the chart of a goal that was not watched from its start."""

    points: tuple[Measured, ...]


class GoalsEndedElsewhere(Event, frozen=True):
    """The endings of goals that are not in the panes."""

    goals: tuple[GoalSummary, ...]


class ChatOpened(Event, frozen=True):
    pass


class ChatShown(Event, frozen=True):
    """A chat that takes the place of the one on the screen."""

    session_id: str
    title: str
    messages: tuple[Message, ...]
    spent: Meter


class ScreenCleared(Event, frozen=True):
    pass


class ChatTurn(Event, frozen=True):
    running: bool


class Listing(Event, frozen=True):
    title: str
    text: str


class QuestionWaits(Event, frozen=True):
    """A sign that an approval is held back while the user writes."""
