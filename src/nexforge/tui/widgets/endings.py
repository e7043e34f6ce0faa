"""Several goals that have ended out of sight, as one list."""

from collections.abc import Sequence

from textual.content import Content

from nexforge.base.wording import t
from nexforge.display.goal_text import aligned, cells_of, headings, state_of
from nexforge.events import GoalSummary
from nexforge.tui.widgets.fitted import Fitted
from nexforge.tui.widgets.plain import plain

_COLOURS = {"running": "$primary", "achieved": "$success", "failed": "$error", "stopped": "$quiet"}


class Endings(Fitted):
    DEFAULT_CSS = """
    Endings {
        margin-top: 1;
        background: $surface;
        padding: 0 1;
        border-left: outer $secondary;
        text-wrap: nowrap;
        text-overflow: ellipsis;
    }
    """

    def __init__(self, goals: Sequence[GoalSummary]) -> None:
        super().__init__()
        self._goals = goals

    def drawn(self) -> Content:
        heading, *rows = aligned([headings(), *([*cells_of(each), each.text] for each in self._goals)], self.room)
        lines = [plain(t("app.ended_while_away", count=len(rows)), "bold"), plain(heading, "$quiet")]
        lines += map(goal_row, rows, self._goals)
        return Content("\n").join([*lines, plain(t("app.how_to_see_endings"), "$accent")])


def goal_row(row: str, goal: GoalSummary) -> Content:
    state = state_of(goal)
    colour = "bold $warning" if state == t("away.needs_you") else _COLOURS.get(goal.status, "$warning")
    return plain(state, colour) + plain(row[len(state) :])
