"""The main screen. It shows events, and decides nothing."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Container
from textual.message import Message
from textual.screen import Screen
from textual.widget import Widget

from nexforge import events
from nexforge.base.text import one_line
from nexforge.base.wording import t
from nexforge.chat.completion import FileNames
from nexforge.display.figures import APP_COMMAND, ending_title, off_peak_line
from nexforge.display.goal_text import keys_line, next_steps
from nexforge.display.reports.ending import result_lines
from nexforge.providers.messages import UserMessage
from nexforge.tui import screen_events
from nexforge.tui.garbage import collect_unless_typing
from nexforge.tui.widgets.activity import Activity
from nexforge.tui.widgets.completions import Completions
from nexforge.tui.widgets.endings import Endings
from nexforge.tui.widgets.goal_view import SIDE_BY_SIDE_COLUMNS, GoalView
from nexforge.tui.widgets.note import Note
from nexforge.tui.widgets.plan_panel import PlanPanel
from nexforge.tui.widgets.prompt import Prompt
from nexforge.tui.widgets.status_bar import StatusBar
from nexforge.tui.widgets.transcript import Transcript
from nexforge.tui.widgets.user_message import UserMessageCard
from nexforge.tui.widgets.waiting import Waiting
from nexforge.version import __version__


@dataclass
class Happened(Message, bubble=False):
    event: events.Event


class MainScreen(Screen[None]):
    DEFAULT_CSS = """
    MainScreen.wide #body { layout: horizontal; }
    MainScreen.wide PlanPanel { width: 35%; }
    MainScreen.narrow PlanPanel.over-goal { dock: top; height: 100%; background: $background; }
    """
    HORIZONTAL_BREAKPOINTS = [(0, "narrow"), (SIDE_BY_SIDE_COLUMNS, "wide")]
    BINDINGS = [
        Binding("escape", "app.escape", priority=True),
        Binding("ctrl+c", "app.interrupt", priority=True),
        Binding("f1", "app.command('/help')", priority=True),
        Binding("f2", "app.edit_large"),
        Binding("f3", "app.edit_outside"),
        Binding("f4", "app.command('/copy')", priority=True),
        Binding("f7", "app.command('/ops')", priority=True),
        Binding("ctrl+s", "app.command('/sessions')", priority=True),
        Binding("shift+tab", "app.next_mode", priority=True),
        Binding("ctrl+b", "plan", priority=True),
        Binding("ctrl+l", "clear", priority=True),
        Binding("f8", "app.toggle_goal", priority=True),
        Binding("f9", "app.command('/goal list')", priority=True),
        Binding("f6", "zoom", priority=True),
        Binding("ctrl+o", "unfold", priority=True),
        Binding("pageup", "page(-1)", priority=True),
        Binding("pagedown", "page(1)", priority=True),
    ]

    def __init__(self, commands: Callable[[], Mapping[str, str]], project: Path) -> None:
        super().__init__()
        self._project = project
        self.chat, self.goal = Transcript("chat"), GoalView()
        self.completions, self.plan_panel = Completions(), PlanPanel()
        self.prompt = Prompt(self.completions, commands, FileNames(project))
        self.activity, self.status_bar = Activity(), StatusBar()
        self.waiting = Waiting()

    def compose(self) -> ComposeResult:
        yield Container(self.chat, self.goal, self.plan_panel, id="body")
        yield from (self.waiting, self.activity, self.completions, self.prompt, self.status_bar)

    def emit(self, event: events.Event) -> None:
        self.post_message(Happened(event))

    def action_zoom(self) -> None:
        self.goal.zoom()

    def action_plan(self) -> None:
        self.plan_panel.toggle()

    def action_clear(self) -> None:
        self.emit(screen_events.ScreenCleared())

    def action_unfold(self) -> None:
        unfolded = not self.chat.unfolded
        for transcript in self.query(Transcript):
            transcript.unfold_all(unfolded)

    def action_page(self, direction: int) -> None:
        can_plan_scroll = self.plan_panel.display and self.plan_panel.max_scroll_y
        # A hidden pane would stop following its end, and open at its start.
        panes = [self.plan_panel] if can_plan_scroll else [pane for pane in self._panes if pane.display]
        for pane in panes:
            pane.scroll_relative(y=direction * max(pane.size.height - 1, 1), animate=False)

    @property
    def _panes(self) -> tuple[Transcript, ...]:
        return (self.goal.director, self.goal.developer) if self.goal.display else (self.chat,)

    async def on_happened(self, message: Happened) -> None:
        front = self.goal.director if self.goal.display else self.chat
        self.activity.note_event()
        collect_unless_typing(self.prompt.last_key_at)
        match event := message.event:
            case events.Usage() | events.Balance() | events.ContextFilled():
                self.status_bar.show(event)
            case events.RoleEvent(role):
                pane = {"assistant": self.chat, "director": self.goal.director, "developer": self.goal.developer}[role]
                await pane.show(event)
                if isinstance(event, events.Retrying):
                    self.activity.count_down(event.seconds, event.cause)
                    if event.attempt == 1:
                        text = t("turn.retrying", cause=event.cause, seconds=math.ceil(event.seconds))
                        await pane.add(Note(text, "warning"))
            case events.Notice(text, level):
                await front.add(Note(text, level))
            case screen_events.UserWrote(text) | events.UserSpoke(text):
                await front.add(UserMessageCard(text))
                front.follow()
            case screen_events.Listing(title, text):
                await front.add(Note(text, "card", title))
                front.follow()
            case screen_events.ChatOpened():
                self._open_chat()
            case screen_events.ChatShown():
                await self._show_chat(event)
            case screen_events.ScreenCleared():
                for pane in self._panes:
                    await pane.clear_finished()
                self.refresh(layout=True)
            case screen_events.ChatTurn(running=True):
                self.activity.busy(t("activity.working"))
            case screen_events.ChatTurn():
                self.chat.settle()
                self.activity.rest()
            case screen_events.QuestionWaits():
                self.activity.rest(t("activity.question_waits"))
            case screen_events.GoalOpened(text):
                self.chat.display, self.goal.display = False, True
                self.plan_panel.add_class("over-goal")
                await self.goal.open(text)
            case events.OffPeakWait(_, seconds):
                self.activity.count_down(seconds)
                if seconds:
                    await front.add(Note(f"{off_peak_line(event)}\n{t('goal.off_peak_skip_app')}"))
            case screen_events.GoalsEndedElsewhere(goals):
                for pane in dict.fromkeys((front, self.chat)):
                    card = _ending_card(goals[0], goals[0].text) if len(goals) == 1 else Endings(goals)
                    card.styles.margin = (1, 0)  # it may come between the steps of a turn
                    await pane.add(card)
            case events.GoalResult():
                await self._end_goal(event)
            case _:
                await self.goal.show(event)
                if isinstance(event, events.Progress):
                    self._show_stage(event)

    def on_editor_submitted(self) -> None:
        self._uncover_goal()

    def _uncover_goal(self) -> None:
        """In a narrow window the plan would hide an answer or an ending."""
        if self.has_class("narrow") and self.goal.display:
            self.plan_panel.display = False

    def on_prompt_folded(self) -> None:
        self.activity.flash(t("app.paste_hint"))

    def on_transcript_left_the_end(self) -> None:
        self.activity.rest(t("activity.approve_scroll"))

    def _open_chat(self) -> None:
        self.chat.display, self.goal.display = True, False
        self.plan_panel.remove_class("over-goal")
        self.prompt.placeholder = t("app.ask")
        self.activity.rest()

    async def _show_chat(self, shown: screen_events.ChatShown) -> None:
        from nexforge.tui.widgets.history import widgets_for  # not before the prompt takes keys

        self._open_chat()
        self.status_bar.open_chat(shown.session_id, shown.spent)
        await self.chat.clear()
        self.prompt.seed_history([each.text for each in shown.messages if isinstance(each, UserMessage) and each.text])
        home, project = Path.home(), self._project
        folder = Path("~") / project.relative_to(home) if project.is_relative_to(home) else project
        entries: list[Widget] = [
            Note(f"{folder}\n\n{t('app.welcome')}", "card gold attached", f"NexForge {__version__}")
        ]
        if shown.messages:
            entries += [*widgets_for(shown.messages), Note(t("session.continued", title=shown.title))]
        await self.chat.entries.mount_all(entries)
        self.chat.follow()

    def _show_stage(self, progress: events.Progress) -> None:
        if progress.stage != "approval":
            self.activity.busy(t(f"stage.{progress.stage}"))
        elif progress.unanswered:
            self.activity.busy(t("activity.answering"))
        else:
            self.activity.rest(t("activity.approve"))
        self.prompt.placeholder = t("app.tell_director")

    async def _end_goal(self, result: events.GoalResult) -> None:
        self.goal.director.settle()
        self.goal.developer.settle()
        paused = result.status == "paused"
        panes = (self.goal.director,) if paused else (self.goal.director, self.chat)
        for pane in panes:
            await pane.add(_ending_card(result))
            pane.follow()
        self._uncover_goal()
        self.goal.show_ending(is_final=not paused)
        if result.status == "achieved":  # a long ending pushes its headline out of a small pane
            self.activity.rest(t("activity.achieved", ending=ending_title(result.status, result.proof)))
        elif result.cause == "requirements_open":
            self.activity.rest(t("activity.requirements_open"))
        else:
            self.activity.rest(t("activity.paused" if paused else "activity.ended"))
        self.prompt.placeholder = t("app.tell_director" if paused else "app.ask")


def _ending_card(result: events.GoalResult, goal: str = "") -> Note:
    headline, *details = result_lines(result, APP_COMMAND)
    if steps := next_steps(result):
        details += [t("app.next_keys", keys=keys_line(steps)), t("app.next_commands", steps=" | ".join(steps))]
    is_unproved = result.status == "achieved" and result.proof not in ("proved", "preserved")
    kind = "unproved" if is_unproved else result.status
    return Note("\n".join([one_line(goal, 200), *details] if goal else details), f"card {kind}", headline)
