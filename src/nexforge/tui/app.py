"""The app: set-up if it is needed, then the main screen, with the user's keys passed to the session."""

import asyncio
import signal
import sys
from collections.abc import Awaitable, Callable

from textual.app import App

from nexforge.chat.commands.table import is_command, run_command, with_plugins
from nexforge.chat.desk import own_command_in
from nexforge.config.loading import Config
from nexforge.errors import UserError
from nexforge.events import Notice
from nexforge.providers.endpoint import developer_endpoint
from nexforge.tui.commands import COMMANDS
from nexforge.tui.line_breaks import break_between_wide_characters
from nexforge.tui.outside_editor import edited_outside
from nexforge.tui.screens.large_editor import LargeEditor
from nexforge.tui.screens.main import MainScreen
from nexforge.tui.screens.setup import Setup
from nexforge.tui.session import Session
from nexforge.tui.terminal import drawing_on_stdout
from nexforge.tui.theme import THEMES
from nexforge.tui.widgets.editor import Editor
from nexforge.wording import t


class NexForgeApp(App[UserError]):
    """Its return value is the error that kept it from starting, if any."""

    TITLE = "NexForge"
    ENABLE_COMMAND_PALETTE = False

    def __init__(self, config: Config, login: bool = False) -> None:
        super().__init__()
        self._config, self._login = config, login
        self.session: Session | None = None
        break_between_wide_characters()
        for theme in THEMES.values():
            self.register_theme(theme)
        self.theme = THEMES[config.settings.ui.theme].name

    def on_mount(self) -> None:
        self.run_worker(self._start())

    async def _start(self) -> None:
        config = self._config
        try:
            if self._login or developer_endpoint(config).lacks_key:
                if (choices := await self.push_screen_wait(Setup(config))) is None:
                    return self.exit()
                config = config.reloaded(choices)
            screen = MainScreen(self._meanings, config.places.project)
            await self.push_screen(screen)
            self.session = Session(config, screen, [each.name for each in COMMANDS])
        except UserError as error:
            return self.exit(error)
        self.session.refresh()
        source = config.keys.source_of(config.settings.models.provider)
        if self._login and source not in ("", str(config.places.key_file)):
            screen.emit(Notice(t("setup.outranked", source=source), "warning"))
        if sys.platform != "win32" and not self.is_headless:
            for number in (signal.SIGTERM, signal.SIGHUP):
                asyncio.get_running_loop().add_signal_handler(number, self._act, Session.close)
        return self._act(_greet)

    def _meanings(self) -> dict[str, str]:
        return {
            each.name: each.meaning for each in (with_plugins(COMMANDS, self.session) if self.session else COMMANDS)
        }

    def on_editor_submitted(self, event: Editor.Submitted) -> None:
        async def submit(session: Session) -> None:
            try:
                if is_command(event.text):
                    await run_command(COMMANDS, session, event.text)
                elif session.goal.is_on and own_command_in(event.text):
                    raise UserError(t("app.no_own_command"))
                else:
                    await session.send(event.text)
            except UserError:
                if not session.screen.prompt.text and not is_command(event.text):
                    session.screen.prompt.fill(event.text)
                raise

        self._act(submit)

    def action_command(self, text: str) -> None:
        self._act(lambda session: run_command(COMMANDS, session, text))

    def action_toggle_goal(self) -> None:
        if self.session and self.session.goal.is_on:
            self._act(lambda session: session.goal.leave())
        else:
            self.action_command("/goal")

    def action_edit_large(self) -> None:
        async def edit(session: Session) -> None:
            prompt = session.screen.prompt
            text, send = await self.push_screen_wait(LargeEditor(prompt.text))
            prompt.fill(text)
            if send and text.strip():
                prompt.submit()

        self._act(edit)

    def action_edit_outside(self) -> None:
        async def edit(session: Session) -> None:
            session.screen.prompt.fill(await edited_outside(self, session.screen.prompt.text))

        self._act(edit)

    def action_escape(self) -> None:
        if self.session and self.session.screen.completions.chosen:
            self.session.screen.completions.hide()
        else:
            self._act(Session.escape)

    def action_interrupt(self) -> None:
        if selected := self.screen.get_selected_text() or (self.session and self.session.screen.prompt.selected_text):
            self.copy_to_clipboard(selected)
            self.screen.clear_selection()
        else:
            self._act(Session.escape)

    async def action_quit(self) -> None:
        if self.session:
            self._act(Session.close)
        else:
            self.exit()

    def _act(self, action: Callable[[Session], Awaitable[None]]) -> None:
        """Runs it beside the screen. A failure is shown, and never ends the app."""

        async def guarded(session: Session) -> None:
            try:
                await action(session)
            except Exception as error:
                session.tell_failure(error)

        if self.session:
            self.run_worker(guarded(self.session))


async def _greet(session: Session) -> None:
    session.goal.pick_up()
    await session.chat.client.balance()


def run_app(config: Config, login: bool) -> int:
    app = NexForgeApp(config, login)
    with drawing_on_stdout():
        error = app.run()
    if error:
        raise error
    return app.return_code or 0
