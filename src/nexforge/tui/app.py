"""The app: set-up if it is needed, then the main screen, with the user's keys passed to its context."""

from __future__ import annotations

import asyncio
import importlib
import os
import signal
import sys
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from textual import events
from textual.app import App
from textual.binding import Binding
from textual.geometry import Size
from textual.worker import WorkerFailed

from nexforge.base.errors import UserError
from nexforge.base.wording import t
from nexforge.chat.typed import is_command, own_command_in
from nexforge.config.loading import Config
from nexforge.events import Notice
from nexforge.providers.endpoint import developer_endpoint
from nexforge.tui.garbage import put_off_full_collections
from nexforge.tui.line_breaks import break_between_wide_characters
from nexforge.tui.screens.large_editor import LargeEditor
from nexforge.tui.screens.leaving import Leaving
from nexforge.tui.screens.main import MainScreen
from nexforge.tui.terminal import drawing_on_stdout
from nexforge.tui.theme import THEMES
from nexforge.tui.widgets.editor import Editor

if TYPE_CHECKING:
    from nexforge.tui.app_context import AppContext

SMALLEST_LAYOUT = Size(20, 1)  # a narrower terminal shows its left part. Text cannot be wrapped to a width of 0
# They load in a thread, once the prompt is on the screen and takes keys.
_LOADED_LATER = ("nexforge.tui.slash_commands", "nexforge.tui.markdown_lines", "httpcore", "pygments.lexers.python")


class NexForgeApp(App[UserError]):
    """The full-screen app. Its return value is the error that kept it from starting, if any."""

    TITLE = "NexForge"
    ENABLE_COMMAND_PALETTE = False
    BINDINGS = [] if sys.platform == "win32" else [Binding("ctrl+z", "go_to_shell", priority=True)]

    def __init__(self, config: Config, login: bool = False, ends_after_login: bool = False) -> None:
        super().__init__()
        self._config, self._login, self._ends_after_login = config, login, ends_after_login
        self.context: AppContext | None = None
        self._has_context = asyncio.Event()
        break_between_wide_characters()
        for theme in THEMES.values():
            self.register_theme(theme)
        self.theme = THEMES[config.settings.ui.theme].name

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Resize):
            event.size = event.virtual_size = event.container_size = Size(*map(max, event.size, SMALLEST_LAYOUT))
        is_input = isinstance(event, events.Key | events.Paste) and not event.is_forwarded
        # Here keys are still in their order, and none has been handed to a screen that is about to close.
        takes = getattr(self.screen, "takes", None) if is_input else None  # `Approval` is loaded later
        if not (takes and takes(event)):
            await super().on_event(event)

    def _print_error_renderables(self) -> None:
        """Textual would print a traceback with every local variable, keys among them. `run_app` raises instead."""
        if not self._exception:
            super()._print_error_renderables()

    @property
    def crash(self) -> BaseException | None:
        return self._exception.error if isinstance(self._exception, WorkerFailed) else self._exception

    def on_mount(self) -> None:
        self.run_worker(self._start())

    async def _start(self) -> None:
        config = self._config
        try:
            if self._login or developer_endpoint(config).lacks_key:
                from nexforge.tui.screens.setup import Setup

                choices = await self.push_screen_wait(Setup(config))
                if self._ends_after_login:  # an editor reads from the exit code whether there is a key now
                    return self.exit(return_code=int(choices is None))
                if choices is None:
                    return self.exit()
                config = config.reloaded(choices)
            screen = MainScreen(self._meanings, config.places.project)
            await self.push_screen(screen)
            self._close_on_signals()
            self.context = await _open_context(config, screen)
        except UserError as error:
            return self.exit(error)
        self.context.refresh()
        source = config.keys.source_of(config.settings.models.provider)
        if self._login and source not in ("", str(config.places.key_file)):
            screen.emit(Notice(t("setup.outranked", source=source), "warning"))
        greeting = self._guarded(_greet, self.context)
        self._has_context.set()
        return await greeting  # it picks the goal up before any key that was waiting is acted on

    def _close_on_signals(self) -> None:
        if sys.platform != "win32" and not self.is_headless:
            for number in (signal.SIGTERM, signal.SIGHUP):
                asyncio.get_running_loop().add_signal_handler(number, self._act, _close)

    def _meanings(self) -> dict[str, str]:
        return self.context.meanings() if self.context else {}

    def on_editor_submitted(self, event: Editor.Submitted) -> None:
        async def submit(context: AppContext) -> None:
            try:
                if context.goal.is_on and own_command_in(event.text):
                    raise UserError(t("app.no_own_command"))
                await context.submit(event.text)
            except UserError:
                if not context.screen.prompt.text and not is_command(event.text):
                    context.screen.prompt.fill(event.text)
                raise

        self._act(submit)

    def action_command(self, text: str) -> None:
        self._act(lambda context: context.submit(text))

    def action_toggle_goal(self) -> None:
        if self.context and self.context.goal.is_on:
            self._act(lambda context: context.goal.leave())
        else:
            self.action_command("/goal")

    def action_next_mode(self) -> None:
        async def switch(context: AppContext) -> None:
            context.next_mode()
            hint = t("app.plan_on" if context.chat.plan_mode else f"app.mode_{context.chat.mode}")
            context.screen.activity.flash(hint)

        self._act(switch)

    def action_go_to_shell(self) -> None:
        """The whole process group stops, as at a terminal's own Ctrl+Z, so a launcher such as `uvx` does too."""
        if sys.platform != "win32" and not self.is_headless:
            if os.getpgrp() != os.getsid(0):
                os.killpg(os.getpgrp(), signal.SIGTSTP)
            elif self.context:  # nothing could bring it back
                self.context.tell(t("app.no_shell_behind"))

    def action_edit_large(self) -> None:
        async def edit(context: AppContext) -> None:
            prompt = context.screen.prompt
            text, send = await self.push_screen_wait(LargeEditor(prompt.whole_text))
            prompt.fill(text)
            if send and text.strip():
                prompt.submit()

        self._act(edit)

    def action_edit_outside(self) -> None:
        async def edit(context: AppContext) -> None:
            from nexforge.tui.outside_editor import edited_outside

            context.screen.prompt.fill(await edited_outside(self, context.screen.prompt.whole_text))

        self._act(edit)

    def action_escape(self) -> None:
        if self.context and self.context.screen.completions.chosen:
            self.context.screen.completions.hide()
        else:
            self._act(_escape)

    def action_interrupt(self) -> None:
        if selected := self.screen.get_selected_text() or (self.context and self.context.screen.prompt.selected_text):
            self.copy_to_clipboard(selected)
            self.screen.clear_selection()
        else:
            self._act(_escape)

    async def action_quit(self) -> None:
        if not self.context:
            self.exit()
        elif not isinstance(self.screen, Leaving):
            self._act(lambda context: context.quit())

    def _act(self, action: Callable[[AppContext], Awaitable[None]]) -> None:
        """Runs it beside the screen. A failure is shown, and never ends the app."""

        async def once_loaded() -> None:
            await self._has_context.wait()
            assert self.context
            await self._guarded(action, self.context)

        self.run_worker(once_loaded())

    async def _guarded(self, action: Callable[[AppContext], Awaitable[None]], context: AppContext) -> None:
        try:
            await action(context)
        except Exception as error:
            context.tell_failure(error)


async def _open_context(config: Config, screen: MainScreen) -> AppContext:
    drawn = asyncio.Event()
    screen.call_after_refresh(drawn.set)
    await drawn.wait()
    await asyncio.to_thread(lambda: [importlib.import_module(name) for name in _LOADED_LATER])
    from nexforge.tui.app_context import AppContext
    from nexforge.tui.slash_commands import COMMANDS

    return AppContext(config, screen, COMMANDS)


async def _escape(context: AppContext) -> None:
    await context.escape()


async def _close(context: AppContext) -> None:
    await context.close()


async def _greet(context: AppContext) -> None:
    context.goal.pick_up()
    context.screen.app.run_worker(context.goal_watcher.watch())
    await context.chat.client.balance()


def run_app(config: Config, login: bool, ends_after_login: bool = False) -> int:
    app = NexForgeApp(config, login, ends_after_login)
    put_off_full_collections()
    with drawing_on_stdout():
        error = app.run() or app.crash
    if error:
        raise error
    return app.return_code or 0
