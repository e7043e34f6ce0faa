"""A conversation between the user and one model: the app's chat, the REPL's, and the one-shot."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from functools import partial

import msgspec
from msgspec.structs import replace

from nexforge.agent.context_guard import ContextGuard, with_jobs
from nexforge.agent.context_usage import CARRIED_SHARE, context_event
from nexforge.agent.extensions.command_files import custom_name
from nexforge.agent.extensions.registry import Extensions
from nexforge.agent.history import files_seen_in
from nexforge.agent.project_rules import ProjectRules
from nexforge.agent.second_context import with_explore
from nexforge.agent.system_prompt import system_prompt
from nexforge.agent.toolbox import Proposal, Toolbox, unobserved
from nexforge.agent.turn import Agent, TurnFailure
from nexforge.base.errors import UserError
from nexforge.base.prompts import prompt
from nexforge.base.text import clip, fenced, listed
from nexforge.base.threads import finish_in_thread
from nexforge.base.wording import t
from nexforge.chat.approvals import Answer, Approvals
from nexforge.chat.attachments import Attachment, with_attachments
from nexforge.chat.file_changes import FileChanges
from nexforge.chat.handoffs import save_handoff
from nexforge.chat.session import Checkpoint, Planned, Rewound, Session, Withdrawn
from nexforge.chat.typed import OWN_CALL
from nexforge.config.loading import Config
from nexforge.config.settings import Mode
from nexforge.events import ContextFilled, Emit, Event, HandedOff, Notice, Usage, UserSpoke
from nexforge.providers.client import ModelClient
from nexforge.providers.endpoint import developer_endpoint
from nexforge.providers.failures import ModelError
from nexforge.providers.messages import AssistantMessage, ToolCall, ToolMessage, UserMessage
from nexforge.system.hook_scripts import HookScripts
from nexforge.system.hooks import Hooks
from nexforge.system.permissions import Permissions
from nexforge.system.sandbox import Sandbox, available_sandbox
from nexforge.tools.builtin import ALL_TOOLS, OPS_TOOLS, usable
from nexforge.tools.chat_sandbox import ChatSandbox
from nexforge.tools.shell import run_shell
from nexforge.tools.tool import Plan
from nexforge.tools.undo import UndoLog, Undone
from nexforge.tools.workspace import Workspace

PATIENCE = 65  # seconds: somebody is waiting, but a rate limit's minute should pass
MAX_MESSAGE_CHARACTERS = 2_000_000
MAX_FOCUS_CHARACTERS = 4000
OWN_COMMAND_SECONDS = 86_400  # Esc ends it sooner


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
        self.records_changes = False  # for `/diff` and `/rewind`. A one-shot does not spend the time
        self.take_waiting: Callable[[], str] = str  # the next message that was typed in mid-turn, if there is one
        self.show_plan: Callable[[Plan], None] | None = None
        self._emit, self._approvals = emit, Approvals(config.places, ask)
        self.allowed = self._approvals.allowed
        self._news: list[str] = []
        self.client, self.workspace = self._client_for(config), Workspace(config.places, config.keys)
        self._configure(config)
        self._take_up(session)
        self.read_rules()
        if self.mode == "sandbox" and not self.is_sandboxed:
            emit(Notice(t("app.no_sandbox"), "warning"))

    @property
    def is_sandboxed(self) -> bool:
        return self._mode_in_force() == "sandbox" and bool(available_sandbox())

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
        self._configure(config)
        self._take_up(self.session)
        await old.close()

    def _configure(self, config: Config) -> None:
        settings = config.settings
        self._context = settings.context
        self._config = config
        self.workspace = replace(
            self.workspace,
            keys=config.keys,
            permissions=Permissions.of(config),
            web=settings.web,
            opened=settings.goal.sandbox_readable,
        )
        self._sandbox = Sandbox.of(config.places, settings.goal, active=True)
        self.hooks = Hooks(settings.hooks, replace(self.workspace, sandbox=self._sandbox), self._emit)
        self._hook_scripts = HookScripts(self._sandbox, settings)

    def read_rules(self) -> None:
        """Not at each turn, since a change would void the provider's cache of the whole chat."""
        self.rules = ProjectRules(self.workspace, self._config, self._emit)

    def switch_to(self, session: Session) -> None:
        self.session.release()
        self.changes.close()
        self._take_up(session)
        self.read_rules()

    def _take_up(self, session: Session) -> None:
        self.session, session.keys = session, self.workspace.keys
        self.workspace = replace(self.workspace, seen=files_seen_in(session.messages))
        self.changes = FileChanges(self.workspace, session.id, self._emit)

    def keep_only(self, count: int) -> None:
        """The conversation goes back to its first messages."""
        self.session.store(Rewound(kept_messages=count))
        self.workspace = replace(self.workspace, seen=files_seen_in(self.session.messages))

    def instructions_for(self, text: str) -> str:
        """What a command that is a file stands for, with its arguments filled in. Nothing for any other text."""
        if not text.startswith("/"):
            return ""
        name, *arguments = text.split(maxsplit=1)
        name, files = name.lower(), self.extensions.command_files
        command = files.get(name) or files.get(name.replace(custom_name(""), "/"))
        if command:
            return command.filled_with("".join(arguments), self.workspace.root_for_commands)
        return prompt("init") if name == "/init" else ""

    async def _compose(self, text: str, piped: str = "", given: Sequence[Attachment] = ()) -> UserMessage:
        """Mentions count in `text` only: piped input is not the user's own typing."""
        if len(text) + len(piped) > MAX_MESSAGE_CHARACTERS:
            raise UserError(t("turn.message_too_long", limit=f"{MAX_MESSAGE_CHARACTERS:,}"))
        instructions, mask = self.instructions_for(text), self.workspace.keys.mask
        attach = partial(with_attachments, f"{text}\n{instructions}", self.workspace, given)
        message, names = await asyncio.to_thread(attach) if self.workspace.buffers or "@" in text else attach()
        whole = "\n\n".join(part for part in (text, piped) if part.strip())
        from_hooks = await self.hooks.check_prompt(whole, is_first=not self.session.messages)
        if names:
            self._emit(Notice(t("attach.done", names=", ".join(names))))
        attached = "\n\n".join(filter(None, [mask(instructions), message.attached, from_hooks]))
        return UserMessage(mask(whole), attached, message.images)

    async def send(
        self, text: str, piped: str = "", given: Sequence[Attachment] = ()
    ) -> AssistantMessage | TurnFailure:
        message, session, is_planning = await self._compose(text, piped, given), self.session, self.plan_mode
        self._add_news()
        self.add_from_user(message)
        session.request = message
        try:
            await self.client.ask_window()
            if self.is_sandboxed:
                await finish_in_thread(self._hook_scripts.begin_watching)
            outcome = await self.agent().take_turn(session)
        finally:
            session.request = None
            if self._hook_scripts.is_watching:
                await finish_in_thread(self._hook_scripts.end_watching)
            await self.changes.end_turn()
        if isinstance(outcome, AssistantMessage) and is_planning:
            session.store(Planned())
        for _ in range(session.unanswered(message)):
            session.store(Withdrawn())  # it may be what the provider refused, and would be refused ever after
        self._add_news()
        return outcome

    def add_from_user(self, message: UserMessage) -> None:
        """`/rewind` can go back to it."""
        self._note_checkpoint()
        self.session.add(message)

    def learn(self, news: str, is_busy: bool) -> None:
        """The model reads it with the next message, and is not called now. It must not come between a turn's steps."""
        self._news.append(self.workspace.keys.mask(news))
        if not is_busy:
            self._add_news()

    def _add_news(self) -> None:
        while self._news:
            self.session.add(UserMessage("", self._news.pop(0)))

    async def compact(self, focus: str) -> None:
        guard = self.agent().context_guard_for(self.session)
        guard.start_afresh(self.session, await self._handoff(guard, "The user wants your context emptied.", focus))

    async def pause_work(self, focus: str) -> str:
        """Returns the file's name. The chat itself stays as it is."""
        guard = self.agent().context_guard_for(self.session)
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
        toolbox = Toolbox([run_shell], replace(self.workspace, permissions=Permissions()), "assistant", self._emit)

        def keep(result: ToolMessage) -> None:
            told = prompt("own_command", output=fenced(result.text))
            self.add_from_user(UserMessage(self.workspace.keys.mask(f"!{command}"), told))

        keep(await toolbox.run(ToolCall(OWN_CALL, run_shell.name, arguments), if_interrupted=keep))

    def undo(self) -> Undone | None:
        undone = UndoLog(self.workspace.places, self.session.id).undo()
        if undone and undone.restored:
            self.session.add(UserMessage("", prompt("undone", names=listed(undone.restored, 50))))
        return undone

    async def aclose(self) -> None:
        await self._approvals.aclose()
        await self.workspace.jobs.end_all()
        await self.client.close()
        await asyncio.to_thread(self.changes.close)
        self.session.release()

    def _client_for(self, config: Config) -> ModelClient:
        patience = min(config.settings.network.patience, PATIENCE)
        return ModelClient(config, developer_endpoint(config), "assistant", self._on_event, patience)

    def _on_event(self, event: Event) -> None:
        if isinstance(event, Usage):
            self.session.store(event)
        self._emit(event)

    def agent(self) -> Agent:
        """For one turn, in the modes as they stand."""
        workspace = replace(self.workspace, undo=UndoLog(self.workspace.places, self.session.id))
        confined = replace(workspace, sandbox=self._sandbox) if self.is_sandboxed else workspace
        tools = [*usable(ALL_TOOLS, confined), *self.extensions.tools(), *(OPS_TOOLS if self.ops_mode else ())]
        if self._mode_in_force() == "safe":
            tools = [tool for tool in tools if tool.access.only_reads]
        modes = {"plan_mode": self.plan_mode, "safe_mode": self.mode == "safe", "json_mode": self.json_mode}
        modes |= {"ops_mode": OPS_TOOLS[0] in tools, "sandbox_mode": self.is_sandboxed}
        parts = ["chat", "working", *(name for name, is_on in modes.items() if is_on)]
        toolbox = Toolbox(
            tools,
            workspace,
            "assistant",
            self._emit,
            partial(self._approvals.refusal_of, self._mode_in_force, self.hooks),
            writing=self.changes.writing if self.records_changes else unobserved,
            hooks=self.hooks,
            chat_sandbox=ChatSandbox(self._sandbox, lambda: self.is_sandboxed),
            show_plan=self.show_plan,
        )
        agent = Agent(
            self.client,
            toolbox,
            partial(system_prompt, workspace, self.rules.text, parts),
            self._context,
            json_reply=self.json_mode,
            interjections=self._waiting_messages,
            rules=self.rules,
            runs_turn_end_hooks=True,
        )
        return with_explore(agent)

    def _mode_in_force(self) -> Mode:
        return "safe" if self.plan_mode else self.mode

    async def _waiting_messages(self) -> AsyncIterator[UserMessage]:
        """What the user has typed since the last step. One that is refused does not end the turn."""
        while text := self.take_waiting():
            self._emit(UserSpoke(self.workspace.keys.mask(text)))
            try:
                message = await self._compose(text)
            except UserError as error:
                self._emit(Notice(str(error), "error"))
            else:
                self._note_checkpoint()
                yield message

    def _note_checkpoint(self) -> None:
        if snapshot := self.changes.newest:
            self.session.store(Checkpoint(snapshot))
