"""One open chat in an editor: how its commands show things and ask questions there."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextvars import ContextVar
from typing import Any, Literal

import msgspec
from acp import schema
from msgspec.structs import replace

from nexforge import events
from nexforge.acp import options
from nexforge.acp.buffers import EditorBuffers
from nexforge.acp.editor import Editor, Update
from nexforge.acp.goal_view import ThreadGoalView
from nexforge.acp.numbered_lists import MAX_LISTED, NumberedLists
from nexforge.acp.prompt_content import Block, Typed, read_prompt
from nexforge.acp.questions import Options, approve_call, ask
from nexforge.acp.thread_view import ThreadView
from nexforge.acp.turns import Turns
from nexforge.agent.toolbox import Proposal, arguments_of, running_call
from nexforge.agent.turn import TurnFailure
from nexforge.base.errors import UserError
from nexforge.base.text import clip, fenced, first_of, listed
from nexforge.base.wording import language, own_language, t
from nexforge.chat.approval_question import Choice
from nexforge.chat.command_context import CommandContext
from nexforge.chat.command_table import Command
from nexforge.chat.session import Session
from nexforge.chat.typed import own_command_in
from nexforge.config.loading import Config
from nexforge.display.blocks import Code, Items
from nexforge.display.markdown import as_markdown, text_as_markdown
from nexforge.goal.service import FileDiff
from nexforge.providers.messages import AssistantMessage

MAX_DIFFED_FILES, MAX_DIFF_CHARACTERS = 100, 100_000  # the second is of one file
# The editor does these itself, or must not be given a key. Each says what to do instead.
NOT_OFFERED = ("/new", "/clear", "/sessions", "/delete", "/quit", "/copy", "/key")

_is_from_menu = ContextVar("is_from_menu", default=False)  # which shows the outcome itself


class EditorChat(CommandContext):
    """The `CommandContext` behind one of the editor's threads."""

    def __init__(self, config: Config, commands: Sequence[Command[Any]], editor: Editor, saved_id: str | None) -> None:
        """Without `saved_id` it is a new chat."""
        self.editor, self.view, self.language = editor, ThreadView(editor), language()
        self._saved_id, self._lists, self.typed = saved_id, NumberedLists(), Typed("")
        self._failures: list[TurnFailure] = []  # of the running prompt
        self._announced: dict[type, Update] = {}
        self._goals_cost, self._has_told_of_goals = 0.0, False
        super().__init__(config, commands)
        editor.session_id = editor.session_id or self.chat.session.id
        self._buffers = EditorBuffers(editor, config.places.project)
        if editor.files.read_text_file or editor.files.write_text_file:
            self.chat.workspace = replace(self.chat.workspace, buffers=self._buffers)
        self.chat.show_plan = lambda plan: self.view.calls[running_call.get()].plan(plan, self.config.keys.mask)
        self.goal = ThreadGoalView(self, editor, self.view, lambda: self.typed, self.warn_of_unsaved)
        self.goal_session = self.goal.session
        self.turns = Turns(self, self.view, self.goal)

    @property
    def is_working(self) -> bool:
        """A slash command runs as the turn itself, and is not in its own way."""
        return self._work not in (None, asyncio.current_task())

    async def answer(self, blocks: Sequence[Block]) -> Literal["end_turn", "cancelled"] | TurnFailure:
        failures: list[TurnFailure] = []

        async def perform() -> None:
            self._failures = failures
            if not self._has_told_of_goals:
                self._has_told_of_goals = True
                await self.goal.tell_of_others()
            self.typed = read_prompt(blocks, self.config.places.project, self.is_command)
            self._buffers.note_use(self.typed.files)
            await self.submit(self._lists.begin(self.typed.text))

        return next(iter(failures), "end_turn") if await self.turns.run(perform) else "cancelled"

    async def set_option(self, menu: str, value: str) -> None:
        _is_from_menu.set(True)  # each request is a task of its own
        await options.choose(self, menu, value)

    def menus(self) -> list[Any]:
        return options.menus_of(self)

    def settings_to_offer(self) -> dict[str, Any]:
        """For the answer that opens the chat. Then the editor knows these, and nothing else of it."""
        with own_language(self.language):
            modes, menus = options.modes_of(self), options.menus_of(self)
        self._announced.clear()
        self._announced[schema.CurrentModeUpdate] = schema.CurrentModeUpdate(current_mode_id=modes.current_mode_id)
        self._announced[schema.ConfigOptionUpdate] = schema.ConfigOptionUpdate(config_options=[*menus])
        return {"modes": modes, "config_options": menus}

    async def show_history(self) -> None:
        self.view.show_history(self.chat.session.messages)
        if not self.turns.is_running:
            self.view.open(is_after_text=True)
            self._has_told_of_goals = True
            await self.goal.tell_of_others(self.chat.session.goal_id)
            self.view.close()
        if self.chat.session.messages:
            self._show_usage(self.chat.filled)

    async def warn_of_unsaved(self) -> None:
        try:
            if names := await asyncio.to_thread(self._buffers.unsaved_names, self.chat.workspace):
                self.emit(events.Notice(t("editor.unsaved", names=listed(names, 20)), "warning"))
        except OSError as error:
            self.emit(events.Notice(t("editor.unsaved_unknown", error=error.strerror or error), "warning"))

    def first_session(self) -> Session:
        return self.sessions.new() if self._saved_id is None else self.sessions.open(self._saved_id)

    def show(self, event: events.Event) -> None:
        match event:
            case events.ToolStarted(_, call_id, tool, subject):
                has_place = not (event.id and self.goal.attached and self.goal.attached.is_in_worktree)
                arguments = None if event.id else self._arguments_of(call_id)
                self._buffers.note_use(self.view.start_call(call_id, tool, subject, arguments, has_place=has_place))
            case events.ContextFilled("assistant"):
                self._show_usage(event)
            case events.Usage() if event.id:
                self._goals_cost += event.cost_usd or 0
                self._show_usage(self.chat.filled)
            case events.Notice(level="info") if _is_from_menu.get():
                pass
            case _:
                self.view.show(event)

    def show_list(self, title: str, text: str) -> None:
        self.view.say(f"**{text_as_markdown(title)}**" if title else "")
        self.view.say(fenced(text) if text else "")

    def show_session(self, session: Session) -> None:
        """The protocol cannot clear a thread."""

    def refresh(self) -> None:
        """Tells the editor whatever has changed of its menus, the commands and the title."""
        with own_language(self.language):
            updates: list[Update] = [
                schema.AvailableCommandsUpdate(available_commands=options.commands_of(self._offered_commands)),
                schema.CurrentModeUpdate(current_mode_id=options.modes_of(self).current_mode_id),
                schema.ConfigOptionUpdate(config_options=[*options.menus_of(self)]),
            ]
            if self.chat.session.messages:
                updates.append(schema.SessionInfoUpdate(title=self.chat.session.title))
        for update in updates:
            if self._announced.get(type(update)) != update:
                self._announced[type(update)] = update
                self.editor.update(update)

    def tell_failed_turn(self, failure: TurnFailure) -> None:
        """It also becomes the prompt's error, of which some editors show only that there was one."""
        super().tell_failed_turn(failure)
        self._failures.append(failure)

    async def confirm(self, title: str, question: str, is_wide: bool = False) -> bool:
        self.view.say(fenced(question) if is_wide else text_as_markdown(question))
        choices: Options = {"yes": (t("approval.yes"), "allow_once"), "no": (t("approval.no"), "reject_once")}
        return await ask(self.editor, title, "", choices) == "yes"

    async def pick(self, title: str, labels: list[str], current: int = 0) -> int | None:
        if (picked := self._lists.answer_to(labels)) is None:
            rows = [f"{number:>2}  {label}" for number, label in enumerate(first_of(labels, MAX_LISTED), 1)]
            self.show_list(title, "\n".join(rows))
            self.tell(t("editor.pick"))
        return picked

    async def ask_secret(self, title: str, question: str) -> str:
        raise UserError(t("editor.no_keys_here"))

    async def ask_line(self, title: str, question: str, value: str = "") -> str:
        """No choice that leads here is offered."""
        return ""

    async def approve(self, proposal: Proposal) -> Choice:
        return await approve_call(self.editor, self.view.calls[running_call.get()], proposal)

    async def show_diff(self, files: list[FileDiff]) -> None:
        for file in files[:MAX_DIFFED_FILES]:
            self.view.say(fenced(clip(await asyncio.to_thread(file.text), MAX_DIFF_CHARACTERS), "diff"))
        more = [file.name for file in files[MAX_DIFFED_FILES:]]
        if more:
            self.tell(t("editor.more_files", names=listed(more, 50)))

    def fill_prompt(self, text: str) -> None:
        self.show_list(t("editor.to_send_again"), text)

    async def send(self, text: str) -> None:
        if self.goal.attached and own_command_in(text):
            raise UserError(t("app.no_own_command"))
        if self.goal.attached:
            await self.goal.say(self.typed.for_goal(self.chat.instructions_for(text) or text))
        else:
            await self.chat.extensions.wait_for_tools()
            await self.take_turn(self.typed.for_chat(text), self.typed.given)

    async def quit(self) -> None:
        raise UserError(t("editor.own_threads"))

    async def show_help(self) -> None:
        rows = [(Code(command.usage), f" {command.meaning}") for command in self._offered_commands]
        self.view.say(as_markdown([Items("", rows)]))

    async def keep_busy(self, work: Callable[[], Awaitable[None]]) -> None:
        await work()

    async def browse_sessions(self, query: str) -> None:
        raise UserError(t("editor.own_threads"))

    async def switch_to(self, session_id: str | None) -> None:
        """A thread stays with its chat. One in which nothing was said is as good as a new one."""
        if session_id or self.chat.session.messages:
            raise UserError(t("editor.own_threads"))

    def copy_by_terminal(self, text: str) -> None:
        raise UserError(t("editor.own_copying"))

    async def stop_work(self) -> None:
        """Only a switch of chat asks for it."""

    def require_idle(self) -> None:
        if self.is_working:
            raise UserError(t("editor.busy"))

    def require_chat(self) -> None:
        if self.goal.attached:
            raise UserError(t("editor.with_goal"))

    async def aclose(self) -> None:
        await self.turns.aclose()
        await super().aclose()

    @property
    def _offered_commands(self) -> list[Command[Any]]:
        return [each for each in self.commands if each.name not in NOT_OFFERED]

    def _arguments_of(self, call_id: str) -> dict[str, Any] | None:
        replies = (each for each in reversed(self.chat.session.messages) if isinstance(each, AssistantMessage))
        for call in next(replies, AssistantMessage("")).calls:
            if call.id == call_id and (arguments := arguments_of(call)):
                return msgspec.json.decode(self.config.keys.mask_json(msgspec.json.encode(arguments)), type=dict)
        return None

    def _show_usage(self, filled: events.ContextFilled) -> None:
        meter = self.chat.session.meter
        cost = None
        if not meter.unpriced:
            cost = schema.Cost(amount=meter.cost_usd + self._goals_cost, currency="USD")
        self.editor.update(schema.UsageUpdate(used=filled.tokens, size=filled.window, cost=cost))
