"""The way into chat for the app, the REPL and an editor. Each of them fills in how things are shown and asked."""

import asyncio
import contextlib
import functools
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Awaitable, Callable, Coroutine, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from nexforge.agent.extensions.command_files import custom_name
from nexforge.agent.extensions.registry import Extensions
from nexforge.agent.toolbox import Proposal
from nexforge.agent.turn import TurnFailure
from nexforge.base.errors import UserError
from nexforge.base.text import one_line
from nexforge.base.threads import run_in_daemon_thread
from nexforge.base.wording import t
from nexforge.chat.approval_question import Choice, ask_until_answered
from nexforge.chat.approvals import Answer
from nexforge.chat.attachments import Attachment
from nexforge.chat.command_table import Command, run_command
from nexforge.chat.conversation import Chat
from nexforge.chat.session import Session
from nexforge.chat.session_store import SessionStore
from nexforge.chat.typed import is_command, own_command_in
from nexforge.chat.voice.speaker import Speaker
from nexforge.config.layer import read_checked
from nexforge.config.loading import Config, merged
from nexforge.config.places import Places
from nexforge.config.settings import Mode, Settings
from nexforge.config.toml_files import save_values
from nexforge.config.trust import grant, remove_untrusted, trust_of
from nexforge.display.figures import Meter
from nexforge.events import Event, Notice, Replied, Role, TextPiece, Usage
from nexforge.plugin import Prompt
from nexforge.providers.endpoint import developer_endpoint, require_usable
from nexforge.system.log import explain
from nexforge.system.sandbox import available_sandbox

if TYPE_CHECKING:
    from nexforge.snapshots.diffs import FileDiff


class CommandContext(ABC):
    """An open chat with all that a typed line can act on. It lives as long as its window does."""

    def __init__(self, config: Config, commands: Sequence[Command[Any]]) -> None:
        require_usable(config, developer_endpoint(config))
        self.config, self._commands = config, commands
        self._work: asyncio.Task[bool] | None = None
        self.bill: defaultdict[tuple[Role, str], Meter] = defaultdict(Meter)  # of this run, by role and model
        self.sessions = SessionStore(config.places, self.emit)
        self.speaker = Speaker(config.settings.voice, self.emit)
        self.waiting: list[str] = []  # typed during a turn, and not yet sent
        self._held: list[Notice] | None = None
        with self._notices_after():
            session = self.first_session()
            self.show_session(session)
        self.chat = Chat(config, self.emit, self._ask, session, self._load_extensions())
        self.chat.records_changes, self.chat.take_waiting = True, self.take_waiting
        self._tell_warnings()

    @abstractmethod
    def show(self, event: Event) -> None: ...

    @abstractmethod
    def show_list(self, title: str, text: str) -> None: ...

    @abstractmethod
    def show_session(self, session: Session) -> None: ...

    @abstractmethod
    def refresh(self) -> None:
        """A mode or a setting has changed."""

    @abstractmethod
    async def confirm(self, title: str, question: str, is_wide: bool = False) -> bool:
        """`is_wide` is for a text whose lines are broken already."""

    @abstractmethod
    async def pick(self, title: str, labels: list[str], current: int = 0) -> int | None: ...

    @abstractmethod
    async def ask_secret(self, title: str, question: str) -> str: ...

    @abstractmethod
    async def ask_line(self, title: str, question: str, value: str = "") -> str:
        """Nothing if the user cancels."""

    @abstractmethod
    async def approve(self, proposal: Proposal) -> Choice: ...

    @abstractmethod
    async def show_diff(self, files: "list[FileDiff]") -> None: ...

    @abstractmethod
    def fill_prompt(self, text: str) -> None:
        """For the user to edit and send."""

    @abstractmethod
    async def send(self, text: str) -> None:
        """A message, as if the user had typed it."""

    @abstractmethod
    async def quit(self) -> None: ...

    @abstractmethod
    async def show_help(self) -> None: ...

    @abstractmethod
    async def keep_busy(self, work: Callable[[], Awaitable[None]]) -> None:
        """Runs it as it would a turn: alone, and so that the user can cancel it."""

    @abstractmethod
    async def browse_sessions(self, query: str) -> None: ...

    @abstractmethod
    def copy_by_terminal(self, text: str) -> None: ...

    @abstractmethod
    async def stop_work(self) -> None:
        """Ends the turn or the goal."""

    @abstractmethod
    def require_idle(self) -> None:
        """Raises `UserError` while a model is at work."""

    @abstractmethod
    def require_chat(self) -> None:
        """Raises `UserError` in goal mode."""

    @property
    def commands(self) -> list[Command[Any]]:
        """The face's own, and those of plugins and files."""
        added: list[Command[Any]] = [
            Command(name, "[TEXT]", functools.partial(_run_plugin, function), one_line(function.__doc__ or name, 80))
            for name, function in self.chat.extensions.commands.items()
        ]
        added += [
            Command(name, file.argument, functools.partial(_send_typed, name), file.description)
            for name, file in self.chat.extensions.command_files.items()
        ]
        return [*self._commands, *added]

    @property
    def is_working(self) -> bool:
        return self._work is not None

    def is_command(self, text: str) -> bool:
        """A file's name may have any characters."""
        return is_command(text) or self.chat.extensions.has_command(_first_word(text))

    def first_session(self) -> Session:
        """The one to open with."""
        try:
            return self.sessions.last() or self.sessions.new()
        except (UserError, OSError) as error:
            self.emit(Notice(t("session.not_restored", cause=error), "warning"))
            return self.sessions.new()

    def take_waiting(self) -> str:
        """The next message for the running turn. A command waits for the turn's end, and so does all behind it."""
        if not self.waiting or own_command_in(self.waiting[0]):
            return ""
        is_for_model = not self.is_command(self.waiting[0]) or self.chat.instructions_for(self.waiting[0])
        return self.waiting.pop(0) if is_for_model else ""

    def set_mode(self, mode: Mode) -> None:
        has_no_sandbox = mode == "sandbox" and not available_sandbox()
        self.chat.mode = "edits" if has_no_sandbox else mode
        self.refresh()
        if has_no_sandbox:
            self.emit(Notice(t("app.no_sandbox"), "warning"))
        else:
            self.tell(t(f"app.mode_{mode}"))

    def next_mode(self) -> None:
        """Never to `auto`, in which a running turn could do anything while the key passes through."""
        self.require_chat()
        chat = self.chat
        following: dict[Mode, Mode] = {"review": "edits", **({"edits": "sandbox"} if available_sandbox() else {})}
        if chat.plan_mode or chat.mode in ("safe", "auto"):
            chat.mode, chat.plan_mode = "review", False
        else:
            chat.mode, chat.plan_mode = following.get(chat.mode, "review"), chat.mode not in following
        self.refresh()

    def show_markdown(self, text: str) -> None:
        self.emit(TextPiece("assistant", text))
        self.emit(Replied("assistant", text, final=True))

    async def submit(self, text: str) -> None:
        """A line that the user has typed: a slash command, or else a message."""
        if not self.is_command(text):
            await self.send(text)
            return
        name = _first_word(text)
        if self.chat.extensions.has_command(custom_name(name)):
            self.tell(t("plugin.renamed", name=name, custom=custom_name(name)))
        await run_command(self.commands, self, text)

    async def run_cancellable(self, work: Coroutine[Any, Any, bool]) -> bool:
        """Runs a turn so that `cancel_work` can end it, and then says so. False if it failed or was cancelled."""
        task = self._work = asyncio.create_task(work)
        try:
            await asyncio.wait([task])
        finally:
            task.cancel()
            self._work = None
        if task.cancelled():
            self.emit(Notice(t("turn.cancelled"), "warning"))
        return not task.cancelled() and task.result()

    def cancel_work(self) -> asyncio.Task[bool] | None:
        """Returns the task, which may take a moment to end."""
        if self._work:
            self._work.cancel()
        return self._work

    def emit(self, event: Event) -> None:
        if isinstance(event, Usage):
            self.bill[event.role, event.model].add(event)
        if isinstance(event, Notice) and self._held is not None:
            self._held.append(event)
        else:
            self.show(event)

    def tell(self, text: str) -> None:
        self.emit(Notice(text))

    def tell_failure(self, error: Exception) -> None:
        self.emit(Notice(explain(error, self.config.places, self.config.keys), "error"))

    def tell_failed_turn(self, failure: TurnFailure) -> None:
        self.emit(Notice(failure.cause, "error"))

    async def take_turn(self, text: str, given: Sequence[Attachment] = ()) -> bool:
        """A message, or a `!command`. False if it failed."""
        self.speaker.stop()
        if command := own_command_in(text):
            await self.chat.run_command(command)
        elif isinstance(outcome := await self.chat.send(text, given=given), TurnFailure):
            self.tell_failed_turn(outcome)
            return False
        else:
            self.speaker.speak(outcome.text)
        return True

    def toggle(self, table: str, key: str, value: object) -> None:
        """Holds at once, and in this project from now on."""
        settings = self.config.settings
        settings = replace(settings, **{table: replace(getattr(settings, table), **{key: value})})
        choices = merged([self.config.choices, {table: {key: value}}])
        self.config = replace(self.config, settings=settings, choices=choices)
        self.save(table, {key: value})
        self.refresh()

    def save(self, table: str, values: Mapping[str, object]) -> None:
        try:
            save_toggles(self.config.places, table, values)
        except (UserError, OSError) as error:
            self.emit(Notice(str(error), "warning"))

    async def use_config(self, config: Config) -> None:
        self.require_idle()  # a turn may have begun while the command waited for a server
        await self.chat.reconfigure(config)
        self.config = config
        self.refresh()

    async def reload(self) -> None:
        """Settings, plugins and MCP servers, as their files now stand."""
        before = self.config.settings.ui
        await self.use_config(self.config.reloaded())
        now = self.config.settings.ui
        if now.mode != before.mode:
            self.chat.mode = now.mode
        self.chat.ops_mode = now.ops_mode
        self.speaker.configure(self.config.settings.voice)
        await self.chat.extensions.aclose()
        self.chat.extensions = self._load_extensions()
        self.chat.read_rules()
        self._tell_warnings()
        self.refresh()

    async def switch_to(self, session_id: str | None) -> None:
        """None is a new chat."""
        if session_id == self.chat.session.id:
            return
        with self._notices_after():
            session = self.sessions.open(session_id) if session_id else self.sessions.new()
            await self.stop_work()
            self.speaker.stop()
            self.chat.switch_to(session)
            self.sessions.mark_as_last(session)
            self.show_session(session)
        self.refresh()

    async def aclose(self) -> None:
        await self.speaker.aclose()
        await self.chat.aclose()
        await self.chat.extensions.aclose()

    async def _ask(self, proposal: Proposal) -> Answer:
        answer = await ask_until_answered(proposal, self.approve, self.ask_line)
        if answer == "always" and proposal.subject == "edit":
            self.set_mode("edits")
        return answer

    @contextlib.contextmanager
    def _notices_after(self) -> Iterator[None]:
        """Showing a chat clears the screen, and would take with it what was said about opening it."""
        held: list[Notice] = []
        self._held = held
        try:
            yield
        finally:
            self._held = None
            for notice in held:
                self.show(notice)

    def _load_extensions(self) -> Extensions:
        return Extensions(self.config, self.emit, [each.name for each in self._commands])

    def _tell_warnings(self) -> None:
        for warning in self.config.notices("/trust"):
            self.emit(Notice(warning, "warning"))


def _first_word(text: str) -> str:
    return "".join(text.lower().split()[:1])


async def _send_typed(name: str, context: CommandContext, argument: str) -> None:
    await context.send(f"{name} {argument}".strip())


async def _run_plugin(function: Callable[[str], Any], context: CommandContext, argument: str) -> None:
    result = await run_in_daemon_thread(lambda: function(argument))
    if isinstance(result, Prompt):
        await context.send(result.text)
    elif result is not None:
        context.show_list("", context.config.keys.mask(str(result)))


def save_toggles(places: Places, table: str, values: Mapping[str, object]) -> None:
    """The user's own choice needs no trust, and gives none to the rest of the file."""
    from nexforge.goal.service import Goals  # a chat that switches nothing never loads the goal loop

    if places.local != places.home and not places.project_config.resolve().is_relative_to(places.project):
        raise UserError(t("config.behind_link", path=places.project_config))
    places.make_local()
    with Goals.for_face(places).changing_settings():
        save_values(places.project_config, table, values)
    waiting = remove_untrusted(read_checked(places.project_config, Settings, []), trust_of(places))
    names = {f"{table}.{key}" for key in values}
    own = [request for request in waiting if request.name in names]
    if own:
        grant(places, own)
