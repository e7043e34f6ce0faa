"""The main screen. It shows events, and decides nothing."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from textual.app import ComposeResult
from textual.binding import Binding
from textual.message import Message
from textual.screen import Screen

from nexforge import __version__, events
from nexforge.figures import APP_COMMAND, result_lines
from nexforge.tui import screen_events
from nexforge.tui.widgets.activity import Activity
from nexforge.tui.widgets.completions import Completions
from nexforge.tui.widgets.goal_view import GoalView
from nexforge.tui.widgets.note import Note
from nexforge.tui.widgets.prompt import Prompt
from nexforge.tui.widgets.status_bar import StatusBar
from nexforge.tui.widgets.transcript import Transcript
from nexforge.wording import t


@dataclass
class Happened(Message, bubble=False):
    event: events.Event


class MainScreen(Screen[None]):
    BINDINGS = [
        Binding("escape", "app.escape", priority=True),
        Binding("ctrl+c", "app.interrupt", priority=True),
        Binding("f1", "app.command('/help')", priority=True),
        Binding("f8", "app.toggle_goal", priority=True),
        Binding("f6", "zoom", priority=True),
        Binding("ctrl+o", "unfold", priority=True),
        Binding("pageup", "page(-1)", priority=True),
        Binding("pagedown", "page(1)", priority=True),
    ]

    def __init__(self, commands: Mapping[str, str], project: str) -> None:
        super().__init__()
        self._project = project
        self.chat, self.goal = Transcript("chat"), GoalView()
        self.completions = Completions(commands)
        self.prompt = Prompt(self.completions)
        self.activity, self.status_bar = Activity(), StatusBar()

    def compose(self) -> ComposeResult:
        yield from (self.chat, self.goal, self.activity, self.completions, self.prompt, self.status_bar)

    async def on_mount(self) -> None:
        await self._open_chat(cleared=True)

    def emit(self, event: events.Event) -> None:
        self.post_message(Happened(event))

    def action_zoom(self) -> None:
        self.goal.zoom()

    def action_unfold(self) -> None:
        unfolded = not self.chat.unfolded
        for transcript in self.query(Transcript):
            transcript.unfold_all(unfolded)

    def action_page(self, direction: int) -> None:
        for pane in (self.goal.director, self.goal.developer) if self.goal.display else (self.chat,):
            pane.scroll_relative(y=direction * max(pane.size.height - 1, 1), animate=False)

    async def on_happened(self, message: Happened) -> None:
        front = self.goal.director if self.goal.display else self.chat
        match event := message.event:
            case events.Usage() | events.Balance():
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
            case screen_events.UserWrote(text):
                await front.add(Note(text, "user"))
                front.follow()
            case screen_events.Listing(title, text):
                await front.add(Note(text, "card", title))
                front.follow()
            case screen_events.ChatOpened(cleared):
                await self._open_chat(cleared)
            case screen_events.ChatTurn(running=True):
                self.activity.busy(t("activity.working"))
            case screen_events.ChatTurn():
                await self.chat.settle()
                self.activity.rest()
            case screen_events.GoalOpened(text):
                self.chat.display, self.goal.display = False, True
                await self.goal.open(text)
            case events.GoalResult():
                await self._end_goal(event)
            case _:
                await self.goal.show(event)
                if isinstance(event, events.Progress):
                    self._show_stage(event)

    async def _open_chat(self, cleared: bool) -> None:
        self.chat.display, self.goal.display = True, False
        self.prompt.placeholder = t("app.ask")
        self.activity.rest()
        if cleared:
            await self.chat.clear()
            welcome = f"{self._project}\n\n{t('app.welcome')}"
            await self.chat.add(Note(welcome, "card gold", title=f"NexForge {__version__}"))

    def _show_stage(self, progress: events.Progress) -> None:
        if progress.stage != "approval":
            self.activity.busy(t(f"stage.{progress.stage}"))
        elif progress.unanswered:
            self.activity.busy(t("activity.answering"))
        else:
            self.activity.rest(t("activity.approve"))
        self.prompt.placeholder = t("app.tell_director")

    async def _end_goal(self, result: events.GoalResult) -> None:
        await self.goal.director.settle()
        await self.goal.developer.settle()
        paused = result.status == "paused"
        headline, *details = result_lines(result, APP_COMMAND)
        for pane in (self.goal.director,) if paused else (self.goal.director, self.chat):
            await pane.add(Note("\n".join(details), f"card {result.status}", headline))
            pane.follow()
        self.goal.show_both()
        ended = "activity.achieved" if result.status == "achieved" else "activity.ended"
        self.activity.rest(t("activity.paused" if paused else ended))
        self.prompt.placeholder = t("app.tell_director" if paused else "app.ask")
