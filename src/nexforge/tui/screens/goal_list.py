"""F9: the project's goals, and what can be done with each."""

import asyncio
from collections.abc import Callable

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.content import Content
from textual.widgets import Static

from nexforge.base.text import one_line
from nexforge.base.wording import t
from nexforge.display.figures import duration, short_id
from nexforge.display.goal_text import STEP_KEYS, aligned, cells_of, headings, keys_line, next_steps
from nexforge.events import GoalSummary
from nexforge.tui.screens.live_list import LiveList
from nexforge.tui.widgets.endings import goal_row
from nexforge.tui.widgets.plain import plain

MAX_GOALS, MAX_ROWS = 200, 12


def _steps_for(goal: GoalSummary) -> list[str]:
    if goal.status == "running":
        return ["diff", "continue", "pause", "stop"]
    if not goal.archive:
        return ["diff", "resume", "stop"]
    return next_steps(goal) or (["resume"] if goal.status != "achieved" else [])


class GoalList(LiveList[tuple[str, str] | None]):
    """It gives what to do, with the goal's id: the word of a goal command, or `new`."""

    BINDINGS = [
        Binding("escape,f9,q,ctrl+c", "dismiss(None)", priority=True),
        Binding("n", "dismiss(('new', ''))"),
        Binding("b", "dismiss(('detach', ''))"),
        *(Binding(key, f"step('{step}')") for step, key in STEP_KEYS.items()),
    ]

    def __init__(self, goals: list[GoalSummary], load: Callable[[], list[GoalSummary]], chosen_id: str) -> None:
        super().__init__()
        self._goals, self._load, self._chosen_id = goals[:MAX_GOALS], load, chosen_id
        self._heading = Static(classes="hint")
        self._drawn: list[tuple[str, str]] | None = None  # each row with its goal's id

    def compose(self) -> ComposeResult:
        with Vertical() as box:
            box.border_title, box.border_subtitle = plain(t("app.goals")), plain(t("app.goals_keys"))
            yield from (self._heading, self._options, self._details)

    def on_option_list_option_selected(self) -> None:
        if goal := self._chosen:
            self.dismiss(("attach", goal.id))

    def action_step(self, step: str) -> None:
        if (goal := self._chosen) and step in _steps_for(goal):
            self.dismiss((step, goal.id))

    @property
    def _chosen(self) -> GoalSummary | None:
        return self._goals[self._options.highlighted or 0] if self._goals else None

    async def _read_again(self) -> None:
        self._goals = (await asyncio.to_thread(self._load))[:MAX_GOALS]
        self._draw()

    def _draw(self) -> None:
        width = min(96, int(self.app.size.width * 0.96)) - 7
        heading, *rows = aligned(
            [headings(), *([*cells_of(each), each.text or each.reason] for each in self._goals)], width
        )
        ids = [each.id for each in self._goals]
        if (drawn := list(zip(rows, ids, strict=True))) != self._drawn:
            chosen_id = self._drawn[self._options.highlighted or 0][1] if self._drawn else self._chosen_id
            self._drawn = drawn
            self._heading.update(plain(f" {heading}" if rows else f" {t('away.no_goals')}"))
            self._options.set_options([goal_row(row, goal) for row, goal in zip(rows, self._goals, strict=True)])
            self._options.styles.height = min(len(rows), MAX_ROWS)
            if rows:
                self._options.highlighted = ids.index(chosen_id) if chosen_id in ids else 0
        self._draw_details()

    def _draw_details(self) -> None:
        self._details.display = bool(self._goals)
        if not (goal := self._chosen):
            return
        happening = goal.reason
        if goal.status == "running" and goal.stage != "approval" and goal.last_event:
            happening = t("away.last_event", age=duration(max(goal.last_event_age or 0, 1)), event=goal.last_event)
        place = f"{short_id(goal.id)} · {goal.branch or t('app.in_checkout')}"
        lines = [plain(place, "$quiet"), plain(one_line(happening, 200)), plain(keys_line(_steps_for(goal)), "$accent")]
        self._details.update(Content("\n").join(lines))
