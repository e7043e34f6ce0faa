"""How the app's commands and keys show things and ask questions."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from copy import copy

from rich.text import Text

from nexforge import events
from nexforge.agent.toolbox import Proposal
from nexforge.base.errors import UserError
from nexforge.base.prompts import prompt
from nexforge.base.text import listed, one_line, visible
from nexforge.base.wording import t
from nexforge.chat import session as saved
from nexforge.chat.approval_question import Choice
from nexforge.chat.command_context import CommandContext
from nexforge.chat.command_table import Table
from nexforge.chat.commands import chats
from nexforge.config.loading import Config
from nexforge.display.figures import short_id, spoken_result
from nexforge.goal.service import FileDiff, GoalDiff
from nexforge.tui.chat_driver import ChatDriver
from nexforge.tui.goal_mode import GoalMode
from nexforge.tui.goal_watcher import GoalWatcher
from nexforge.tui.screen_events import ChatShown, Listing
from nexforge.tui.screens.ask import Ask
from nexforge.tui.screens.confirm import Confirm
from nexforge.tui.screens.diff import DiffScreen
from nexforge.tui.screens.help import Help
from nexforge.tui.screens.main import MainScreen
from nexforge.tui.screens.picker import Picker
from nexforge.tui.screens.sessions import Sessions
from nexforge.tui.theme import THEMES


class AppContext(CommandContext):
    """The app's `CommandContext`: the open chat, goal mode, and the main screen that shows both."""

    _plan_before_goal = ""  # the chat's

    def __init__(self, config: Config, screen: MainScreen, commands: "Table[AppContext]") -> None:
        self.screen, self._app = screen, screen.app
        super().__init__(config, commands)
        self.chat_driver = ChatDriver(self, screen)
        self.goal = GoalMode(self, screen, self.chat_driver.require_idle)
        self.goal_session = self.goal.session
        self.goal_watcher = GoalWatcher(self.goal, screen)

    def meanings(self) -> dict[str, str]:
        return {each.name: each.meaning for each in self.commands}

    async def show_help(self) -> None:
        await self._app.push_screen(Help({each.usage: each.meaning for each in self.commands}))

    def show(self, event: events.Event) -> None:
        self.screen.emit(event)
        if isinstance(event, events.Progress | events.PlanProposed | events.HandedOff):
            self.refresh()
        elif isinstance(event, events.GoalResult) and event.cause not in ("user_stopped", "user_paused"):
            self.speaker.speak(spoken_result(event))

    def show_list(self, title: str, text: str) -> None:
        self.screen.emit(Listing(title, text))

    def show_session(self, session: saved.Session) -> None:
        self.screen.emit(ChatShown(session.id, session.title, tuple(session.messages), copy(session.meter)))

    def refresh(self) -> None:
        chat, in_goal = self.chat, self.goal.is_on
        modes = ["auto"] if in_goal else chat.modes
        self.screen.status_bar.set_modes(chat.client.endpoint.model, modes, in_goal, chat.ops_mode and not in_goal)
        self.screen.status_bar.show(chat.filled)
        self.screen.plan_panel.show(self._plan_to_show())
        self._app.theme = THEMES[self.config.settings.ui.theme].name

    def _plan_to_show(self) -> str:
        """A goal's stays after its ending, until plan mode gives a newer one."""
        own = self.chat.session.plan
        if self.goal.is_on:
            self._plan_before_goal = own
            return self.goal.plan
        if own and own != self._plan_before_goal:
            return own
        return self.goal.plan or own

    async def confirm(self, title: str, question: str, is_wide: bool = False) -> bool:
        dialog = Confirm(title, question).set_class(not is_wide, "brief").set_class(is_wide, "wide")
        return await self._app.push_screen_wait(dialog) == "yes"

    async def pick(self, title: str, labels: list[str], current: int = 0) -> int | None:
        return await self._app.push_screen_wait(Picker(title, labels, current))

    async def ask_secret(self, title: str, question: str) -> str:
        return await self._app.push_screen_wait(Ask(title, question, secret=True))

    async def approve(self, proposal: Proposal) -> Choice:
        return await self.chat_driver.approve(proposal)

    async def ask_line(self, title: str, question: str, value: str = "") -> str:
        return await self._app.push_screen_wait(Ask(title, question, value, selects=False))

    async def show_diff(self, files: list[FileDiff]) -> None:
        await self._app.push_screen(DiffScreen(GoalDiff(None, 0, files), None))

    def fill_prompt(self, text: str) -> None:
        self.screen.prompt.fill(text)

    def take_waiting(self) -> str:
        if text := super().take_waiting():
            self.chat_driver.show_waiting()
        return text

    async def send(self, text: str) -> None:
        if self.goal.is_on:
            await self.goal.say(self.chat.instructions_for(text) or text)
        else:
            await self.chat_driver.send(text)

    async def keep_busy(self, work: Callable[[], Awaitable[None]]) -> None:
        await self.chat_driver.keep_busy(work)

    async def browse_sessions(self, query: str) -> None:
        """After a renaming or a deletion the list comes back."""
        while True:
            summaries = await asyncio.to_thread(self.sessions.summaries)
            screen = Sessions(summaries, self.chat.session.id, query)
            if (picked := await self._app.push_screen_wait(screen)) is None:
                return None
            chosen, query = summaries[picked], screen.typed
            if screen.verb == "rename":
                if title := await self._app.push_screen_wait(Ask(t("session.rename"), "", chosen.title)):
                    chats.rename(self, chosen.id, title)
            elif screen.verb == "delete":
                await chats.delete(self, chosen.id, chosen.title)
            elif screen.verb == "export":
                return chats.export(self, self.sessions.read(chosen.id))
            else:
                return await self.switch_to(chosen.id)

    def copy_by_terminal(self, text: str) -> None:
        self._app.copy_to_clipboard(text)

    async def stop_work(self) -> None:
        await self.chat_driver.stop()
        if self.goal.is_on and not self.goal.is_own:
            await self.goal.detach()
        elif self.goal.is_on:
            await self.goal.leave()
            self.tell(t("session.left_goal"))

    def require_idle(self) -> None:
        self.chat_driver.require_idle()
        if self.goal.running:
            raise UserError(t("app.goal_busy"))

    def require_chat(self) -> None:
        if self.goal.is_on:
            raise UserError(t("app.not_in_goal_mode"))

    async def escape(self) -> None:
        """Stops whatever is going on, and when nothing is, offers to quit."""
        if self.speaker.is_speaking:
            self.speaker.stop()
        elif self.is_working:
            await self.chat_driver.stop()
        elif self.goal.is_on:
            await self.goal.leave()
        elif await self.confirm(t("app.quit"), t("app.quit_question")):
            await self.quit()

    async def quit(self) -> None:
        if await self.goal.settle_before_quitting():
            await self.close()

    async def close(self) -> None:
        """Without a question, as at a hang-up. Goals run on."""
        await self.chat_driver.stop()
        await self.goal.stop_following()
        farewell = self._farewell()
        await self.aclose()
        self._app.exit(message=Text(visible(farewell)) if farewell else None)

    def _farewell(self) -> str:
        """What goes on without the app, and what ends with it. It is printed in the shell."""
        lines = []
        with contextlib.suppress(UserError, OSError):
            for goal in self.goal.goals.open_goals():
                if goal.has_worker:
                    lines += [t("away.detached", id=short_id(goal.id)), t("away.how_to_watch", id=short_id(goal.id))]
        if jobs := [one_line(job.command, 80) for job in self.chat.workspace.jobs.running]:
            lines.append(t("app.jobs_ended", commands=self.config.keys.mask(listed(jobs, 5))))
            self.chat.learn(prompt("jobs_ended"), is_busy=False)
        return "\n".join(lines)
