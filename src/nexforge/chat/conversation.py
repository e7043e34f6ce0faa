"""A conversation between the user and one model: the app's chat, the REPL's, and the one-shot."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Literal

import msgspec
from msgspec.structs import replace

from nexforge.agent.context_guard import ContextGuard, with_jobs
from nexforge.agent.context_usage import CARRIED_SHARE, context_event
from nexforge.agent.history import files_seen_in
from nexforge.agent.system_prompt import project_rules, system_prompt
from nexforge.agent.toolbox import Proposal, Toolbox
from nexforge.agent.turn import Agent, TurnFailure
from nexforge.chat.allowed import Allowed
from nexforge.chat.attachments import with_attachments
from nexforge.chat.handoffs import save_handoff
from nexforge.chat.session import Planned, Session, Withdrawn
from nexforge.chat.typed import OWN_CALL
from nexforge.config.loading import Config
from nexforge.config.settings import Mode
from nexforge.errors import UserError
from nexforge.events import ContextFilled, Emit, Event, HandedOff, Notice, Usage
from nexforge.extensions.registry import Extensions
from nexforge.prompts import prompt
from nexforge.providers.client import ModelClient
from nexforge.providers.endpoint import developer_endpoint
from nexforge.providers.failures import ModelError
from nexforge.providers.messages import AssistantMessage, ToolCall, UserMessage
from nexforge.text import clip, fenced, listed
from nexforge.tools.builtin import ALL_TOOLS, OPS_TOOLS
from nexforge.tools.shell import run_shell
from nexforge.tools.undo import UndoLog, Undone
from nexforge.tools.workspace import Workspace
from nexforge.wording import t

PATIENCE = 65  # seconds: somebody is waiting, but a rate limit's minute should pass
MAX_MESSAGE_CHARACTERS = 2_000_000
MAX_FOCUS_CHARACTERS = 4000
OWN_COMMAND_SECONDS = 86_400  # Esc ends it sooner

Answer = Literal["yes", "always", "no", "nobody"]
_REFUSALS = {
    "no": "The user declined this. Do not try it another way; ask what they want instead.",
    "nobody": "Refused: this needs the user's approval (--auto), and nobody can be asked. Say what you would do.",
}


class Chat:
    """A conversation with one model: its modes, its session and its tools."""

    def __init__(
        self,
        config: Config,
        emit: Emit,
        ask: Callable[[Proposal], Awaitable[Answer]],
        session: Session,
        extensions: Extensions,
    ) -> None:
        self.mode: Mode = config.settings.ui.mode
        self.ops_mode = config.settings.ui.ops_mode
        self.plan_mode = self.json_mode = False
        self.session, self.extensions = session, extensions
        self.allowed = Allowed(config.places)
        self._emit, self._ask = emit, ask
        self._asking = asyncio.Lock()
        self._news: list[str] = []
        self.client, self._context = self._client_for(config), config.settings.context
        self.workspace = Workspace(config.places, config.keys, web=config.settings.web)
        self._take_up(session)
        self._rules = project_rules(self.workspace, emit)

    @property
    def modes(self) -> list[str]:
        switches = {"plan": self.plan_mode, "json": self.json_mode}
        return [self.mode, *(name for name, is_on in switches.items() if is_on)]

    @property
    def last_answer(self) -> str:
        answers = (each.text for each in reversed(self.session.messages) if isinstance(each, AssistantMessage))
        return next(filter(str.strip, answers), "")

    @property
    def filled(self) -> ContextFilled:
        """Without the system prompt and the tools, until the provider has counted them."""
        return context_event("assistant", self.session, self.client.window)

    async def reconfigure(self, config: Config) -> None:
        """Between turns. If the new model cannot be used, nothing changes."""
        old, self.client = self.client, self._client_for(config)
        self._context = config.settings.context
        self.workspace = replace(self.workspace, keys=config.keys, web=config.settings.web)
        self.session.keys = config.keys
        await old.close()

    def switch_to(self, session: Session) -> None:
        self.session.release()
        self._take_up(session)

    def _take_up(self, session: Session) -> None:
        self.session, session.keys = session, self.workspace.keys
        self.workspace = replace(self.workspace, seen=files_seen_in(session.messages))

    def _compose(self, text: str, piped: str = "") -> UserMessage:
        """Mentions count in `text` only: piped input is not the user's own typing."""
        if len(text) + len(piped) > MAX_MESSAGE_CHARACTERS:
            raise UserError(t("turn.message_too_long", limit=f"{MAX_MESSAGE_CHARACTERS:,}"))
        message, names = with_attachments(text, self.workspace)
        if names:
            self._emit(Notice(t("attach.done", names=", ".join(names))))
        whole = "\n\n".join(part for part in (text, piped) if part.strip())
        return UserMessage(self.workspace.keys.mask(whole), message.attached, message.images)

    async def send(self, text: str, piped: str = "") -> AssistantMessage | TurnFailure:
        message, session, is_planning = self._compose(text, piped), self.session, self.plan_mode
        self._add_news()
        session.add(message)
        session.request = message
        try:
            await self.client.ask_window()
            outcome = await self._agent().take_turn(session)
        finally:
            session.request = None
        if isinstance(outcome, AssistantMessage) and is_planning:
            session.store(Planned())
        for _ in range(session.unanswered(message)):
            session.store(Withdrawn())  # it may be what the provider refused, and would be refused ever after
        self._add_news()
        return outcome

    def learn(self, news: str, is_busy: bool) -> None:
        """The model reads it with the next message, and is not called now. It must not come between a turn's steps."""
        self._news.append(self.workspace.keys.mask(news))
        if not is_busy:
            self._add_news()

    def _add_news(self) -> None:
        while self._news:
            self.session.add(UserMessage("", self._news.pop(0)))

    async def compact(self, focus: str) -> None:
        guard = self._agent().context_guard_for(self.session)
        guard.start_afresh(self.session, await self._handoff(guard, "The user wants your context emptied.", focus))

    async def pause_work(self, focus: str) -> str:
        """Returns the file's name. The chat itself stays as it is."""
        guard = self._agent().context_guard_for(self.session)
        if self.session.handoff and not (self.session.has_replies or focus):
            handoff = self.session.handoff
        else:
            handoff = await self._handoff(guard, "The user pauses the work.", focus)
            self._emit(HandedOff("assistant", handoff))
        carried = self.session.background(self.client.window.tokens * CARRIED_SHARE)
        return save_handoff(self.workspace, carried + prompt("context/taken_over", handoff=handoff))

    async def _handoff(self, guard: ContextGuard, why: str, focus: str) -> str:
        """Nothing forces this one, so without the model's own nothing changes."""
        if not self.session.has_replies:
            raise UserError(t("context.nothing_yet"))
        try:
            handoff = await guard.write_handoff(why, self.workspace.keys.mask(clip(focus, MAX_FOCUS_CHARACTERS)))
        except ModelError as error:
            raise UserError(t("context.not_written", cause=error.cause)) from None
        if not handoff:
            raise UserError(t("context.not_written", cause=t("turn.empty")))
        return with_jobs(handoff, self.workspace.jobs)

    async def run_command(self, command: str) -> None:
        """The user's own. The model reads its output with the next message, and is not called now."""
        arguments = msgspec.json.encode({"command": command, "timeout": OWN_COMMAND_SECONDS}).decode()
        toolbox = Toolbox([run_shell], self.workspace, "assistant", self._emit)
        result = await toolbox.run(ToolCall(OWN_CALL, run_shell.name, arguments))
        told = prompt("own_command", output=fenced(result.text))
        self.session.add(UserMessage(self.workspace.keys.mask(f"!{command}"), told))

    def undo(self) -> Undone | None:
        undone = UndoLog(self.workspace.places, self.session.id).undo()
        if undone and undone.restored:
            self.session.add(UserMessage("", prompt("undone", names=listed(undone.restored, 50))))
        return undone

    async def aclose(self) -> None:
        await self.workspace.jobs.end_all()
        await self.client.close()
        self.session.release()

    def _client_for(self, config: Config) -> ModelClient:
        patience = min(config.settings.network.patience, PATIENCE)
        return ModelClient(config, developer_endpoint(config), "assistant", self._on_event, patience)

    def _on_event(self, event: Event) -> None:
        if isinstance(event, Usage):
            self.session.store(event)
        self._emit(event)

    def _agent(self) -> Agent:
        tools = [*ALL_TOOLS, *self.extensions.tools(), *(OPS_TOOLS if self.ops_mode else ())]
        if self.mode == "safe" or self.plan_mode:
            tools = [tool for tool in tools if tool.access.only_reads]
        modes = {"plan_mode": self.plan_mode, "safe_mode": self.mode == "safe", "json_mode": self.json_mode}
        modes["ops_mode"] = OPS_TOOLS[0] in tools
        workspace = replace(self.workspace, undo=UndoLog(self.workspace.places, self.session.id))
        parts = ["chat", "working", *(name for name, is_on in modes.items() if is_on)]
        system = partial(system_prompt, workspace, self._rules, parts)
        toolbox = Toolbox(tools, workspace, "assistant", self._emit, self._approve)
        return Agent(self.client, toolbox, system, self._context, json_reply=self.json_mode)

    async def _approve(self, proposal: Proposal) -> str | None:
        """Looks at the mode on each call, so that a change in mid-turn holds at once."""
        async with self._asking:
            if (self.mode == "safe" or self.plan_mode) and proposal.subject != "address":
                return "The user switched to a read-only mode. Say what you would do instead."
            if self.mode == "auto" or self.allowed.covers(proposal):
                return None
            answer = await self._ask(proposal)
            if answer == "always" and proposal.always_covers:
                self.allowed.add(proposal)
            return _REFUSALS.get(answer)
