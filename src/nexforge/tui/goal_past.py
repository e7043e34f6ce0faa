"""What the panes show of a goal's past, when the app begins to watch it."""

from msgspec.structs import replace

from nexforge import events
from nexforge.base.wording import t
from nexforge.display.figures import short_id
from nexforge.events import Event
from nexforge.goal.service import Goal
from nexforge.tui.screen_events import EarlierMeasurements

SHOWN_EVENTS = 24  # each costs a widget, and an attach should feel instant


def past_of(goal: Goal, with_events: bool = True) -> tuple[list[Event], int]:
    """Its plan, its last events and its progress. Also the `seq` after which to follow it."""
    recent = goal.recent_events(SHOWN_EVENTS + 1) if with_events else []
    is_cut, recent = len(recent) > SHOWN_EVENTS, recent[-SHOWN_EVENTS:]
    plan = events.Replied("director", goal.plan, final=True)
    has_plan = any(isinstance(event, events.Replied) and event.text == plan.text for event in recent)
    past: list[Event] = [plan] if plan.text and not has_plan else []
    if is_cut:
        past.append(events.Notice(t("away.earlier", id=short_id(goal.id))))
    # The round decides in which pane a check is shown.
    progress, rounds = goal.progress, [event.round for event in recent if isinstance(event, events.RoundStarted)]
    shown: list[Event] = [replace(progress, round=rounds[0] - 1 if rounds else progress.round)]
    for event in (*past, *recent):
        is_over = isinstance(event, events.Retrying | events.OffPeakWait) and event is not recent[-1]
        if isinstance(event, events.Replied):
            shown.append(events.TextPiece(event.role, event.text))
        if not (is_over or isinstance(event, events.GoalResult)):
            shown.append(event)
    return [*shown, EarlierMeasurements(tuple(goal.measurements)), progress], recent[-1].seq if recent else 0
