"""Carries out one tool call: parse it, get it approved, run it, cap the result. The model is always told."""

import asyncio
import contextlib
import inspect
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextvars import ContextVar
from pathlib import Path
from typing import Any, Protocol

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from nexforge.agent.call_guards import GuardedCall
from nexforge.base.errors import UserError
from nexforge.base.line_diff import with_huge_lines_abridged
from nexforge.base.text import characters_in_bytes, clip, one_line
from nexforge.base.threads import finish_in_thread
from nexforge.events import Emit, Notice, Role, ToolFinished, ToolPrinted, ToolStarted
from nexforge.providers.messages import ToolCall, ToolMessage, ToolSchema
from nexforge.system.claude_calls import as_claude_tool
from nexforge.system.hooks import Hooks
from nexforge.system.live_output import watching
from nexforge.system.log import debug, explain
from nexforge.tools.browsing import browser, browsing_in_words
from nexforge.tools.builtin import ALL_TOOLS, COMMAND_TOOLS, ESSENTIAL_TOOLS
from nexforge.tools.chat_sandbox import ChatSandbox
from nexforge.tools.kept_files import OUTPUTS, keep_file
from nexforge.tools.patching import apply_patch, plain_calls
from nexforge.tools.tool import MAX_RESULT_CHARACTERS, Access, Plan, Result, Subject, Tool, ToolError, call_text
from nexforge.tools.workspace import Workspace

INTERRUPTED = "Error: this call was interrupted. It may or may not have taken effect; check before you repeat it."
NOBODY_TO_ASK = "Refused: a rule or a hook wants the user's approval for this, and nobody can be asked. Tell them."
running_call = ContextVar("running_call", default="")  # its id, for a tool that makes calls of its own
_decode_arguments = msgspec.json.Decoder(dict[str, Any]).decode
_SUBJECTS = (
    *("host", "command", "pattern", "path", "query", "url", "source", "destination"),
    *("until", "target", "job_id", "title", "action", "service", "domain", "question"),
)


class Declined(ToolError):
    """A call that did not get its approval."""


class Proposal(Struct, frozen=True):
    """What a call is about to do: a diff for a write, the command for a run."""

    subject: Subject
    detail: str
    always_covers: str  # what an "always" would cover; empty if there can be none
    is_contained: bool = False  # an edit that can be undone, or a command in the sandbox
    must_ask: bool = False  # a rule or a hook wants the user's answer, whatever the mode


class _Asker(Protocol):
    async def __call__(
        self, subject: Subject, detail: str, always_covers: str = "", can_be_undone: bool = False
    ) -> None: ...


# Returns None to allow it, or what the model is told instead.
Approver = Callable[[Proposal], Awaitable[str | None]]
# Is entered around each call that may change the project, with the paths if they are known, or else the call's words.
WriteObserver = Callable[[Sequence[Path], str], contextlib.AbstractAsyncContextManager[object]]


def unobserved(paths: Sequence[Path], words: str) -> contextlib.AbstractAsyncContextManager[object]:
    return contextlib.nullcontext()


def arguments_of(call: ToolCall) -> dict[str, Any] | None:
    try:
        return _decode_arguments(call.arguments.strip() or "{}")
    except (ValueError, RecursionError):
        return None


class Toolbox(Struct, frozen=True):
    """The tools of one role, with what is needed to approve, run and report a call."""

    tools: Sequence[Tool]
    workspace: Workspace
    role: Role
    emit: Emit
    approver: Approver | None = None
    has_small_window: bool = False
    writing: WriteObserver = unobserved
    hooks: Hooks | None = None
    chat_sandbox: ChatSandbox | None = None
    show_plan: Callable[[Plan], None] | None = None  # before its approval, for a face that draws whole files

    @property
    def schemas(self) -> list[ToolSchema]:
        sandbox = self.chat_sandbox
        return [
            ToolSchema(tool.name, tool.description, sandbox.parameters_of(tool) if sandbox else tool.parameters)
            for tool in self._shown
        ]

    @property
    def _shown(self) -> list[Tool]:
        """A small window leaves out only built-in tools. One that a rule denies would cost tokens for nothing."""
        left_out = []
        if self.has_small_window:
            left_out = [tool for tool in ALL_TOOLS if tool not in ESSENTIAL_TOOLS]
        is_denied = self.workspace.permissions.denial_of_tool
        return [tool for tool in self.tools if tool not in left_out and not is_denied(as_claude_tool(tool.name))]

    def only_reads(self, call: ToolCall) -> bool:
        return any(tool.name == call.name and tool.access.only_reads for tool in self.tools)

    async def run(
        self,
        call: ToolCall,
        cut_off: bool = False,
        room: int = sys.maxsize,
        if_interrupted: Callable[[ToolMessage], None] | None = None,
    ) -> ToolMessage:
        """`room` is how many bytes of result the model's window can take.

        If it is cancelled when a command has printed something, `if_interrupted` gets that as the call's result.
        """
        keys = self.workspace.keys
        self.emit(ToolStarted(self.role, call.id, call.name, keys.mask(subject_of(call))))
        running_call.set(call.id)  # each call is a task of its own
        with watching(keys, lambda lines: self.emit(ToolPrinted(self.role, call.id, lines))) as live:
            try:
                ok, result = await self._try(call, cut_off)
            except asyncio.CancelledError:
                printed = self._capped(live.so_far, call.name, room)
                self.emit(ToolFinished(self.role, call.id, call.name, False, printed))
                if printed and if_interrupted:
                    if_interrupted(ToolMessage(call.id, f"{INTERRUPTED} It had printed:\n{printed}", is_error=True))
                raise
        output = self._capped(keys.mask(result.text), call.name, room)
        diff = clip(result.diff, MAX_RESULT_CHARACTERS)
        self.emit(ToolFinished(self.role, call.id, call.name, ok, output, diff))
        outcome = f"{self.role}: {call.name} {'succeeded' if ok else 'failed'}"
        debug(self.workspace.places, keys, outcome, output.partition("\n")[0])
        return ToolMessage(call.id, output, is_error=not ok, seen=self.workspace.seen.take_news(), images=result.images)

    async def _try(self, call: ToolCall, cut_off: bool) -> tuple[bool, Result]:
        """Whether it succeeded, and its result or its error."""
        given = arguments_of(call)
        try:
            if given is None and cut_off:
                raise ToolError("The call was cut off at the output limit and did not run. Do it in smaller pieces.")
            if given is None:
                raise ToolError("The arguments are not one JSON object, so the call did not run. Send it again.")
            return True, await self._perform(self._find(call.name), given)
        except ToolError as error:
            return False, Result(f"Error: {error}")
        except Exception as error:  # one tool's failure must not end the turn
            if not isinstance(error, OSError | UserError):
                self.emit(Notice(explain(error, self.workspace.places, self.workspace.keys), "warning"))
            return False, Result(f"Error: {type(error).__name__}: {error}")

    def _find(self, name: str) -> Tool:
        """The only way to a tool, so a role cannot run what it was not offered."""
        for tool in self.tools:
            if tool.name == name:
                return tool
        offered = ", ".join(tool.name for tool in self._shown) or "none"
        raise ToolError(f"You have no tool named {one_line(name, 80)!r}. Your tools: {offered}.")

    async def _perform(self, tool: Tool, given: dict[str, Any]) -> Result:
        """A call that a rule or a hook refuses is not put to the user."""
        call = GuardedCall(tool, dict(given), self.role, self.workspace, self.hooks)
        workspace, leaves = self.workspace, False
        if self.chat_sandbox:
            workspace, leaves = self.chat_sandbox.place(tool, given, workspace)
        arguments, as_given = tool.parse(given), call.arguments
        await call.clear()
        if call.arguments is not as_given:
            arguments = tool.parse(call.own_arguments)
        ask = self._asker(workspace, leaves, call.must_ask)
        if call.must_ask and not _is_always_proposed(tool):
            await ask("call", call_text(tool.name, call.arguments))
            ask = self._asker(workspace, leaves, must_ask=False)
        try:
            result = await self._approve_and_run(tool, arguments, workspace, ask)
        except Declined:
            raise
        except ToolError as error:
            raise ToolError(await self._with_remarks(call, workspace, False, str(error))) from None
        return replace(result, text=await self._with_remarks(call, workspace, True, result.text))

    def _asker(self, workspace: Workspace, leaves_sandbox: bool, must_ask: bool) -> _Asker:
        async def ask(subject: Subject, detail: str, always_covers: str = "", can_be_undone: bool = False) -> None:
            mask, is_confined = workspace.keys.mask, bool(workspace.active_sandbox)
            subject = "outside" if leaves_sandbox and subject == "command" else subject
            covered = "" if subject == "edit" or must_ask else mask(always_covers or detail)
            is_contained = is_confined if subject in ("command", "browser") else can_be_undone
            if self.approver:
                refusal = await self.approver(Proposal(subject, mask(detail), covered, is_contained, must_ask))
            else:
                refusal = NOBODY_TO_ASK if must_ask else None
            if refusal:
                raise Declined(refusal)

        return ask

    async def _approve_and_run(
        self, tool: Tool, arguments: dict[str, Any], workspace: Workspace, ask: _Asker
    ) -> Result:
        if tool.asks_itself:
            arguments = {**arguments, "ask": ask}
        elif tool.access is Access.RUN:
            await ask("command", arguments["command"])
        starts_process = tool in (*COMMAND_TOOLS, browser)  # which is accounted for as it starts
        may_write = tool.access is Access.RUN or starts_process
        words = "" if starts_process else f"{tool.name} {arguments}"
        async with self.writing((), words) if may_write else contextlib.nullcontext():
            if inspect.iscoroutinefunction(tool.function):
                result = await tool.function(workspace, **arguments)
            else:
                result = await asyncio.to_thread(tool.function, workspace, **arguments)
        if not isinstance(result, Plan):
            return result if isinstance(result, Result) else Result(result)
        if self.show_plan:
            self.show_plan(result)
        diff = with_huge_lines_abridged(workspace.keys.mask(result.shown))
        await ask("edit", diff, can_be_undone=result.can_be_undone)
        async with self.writing(result.paths, ""):
            return Result(await finish_in_thread(result.carry_out), diff=diff)

    async def _with_remarks(self, call: GuardedCall, workspace: Workspace, ok: bool, output: str) -> str:
        """The result of a call that has run, with what the sandbox and the hooks say of it."""
        is_confined = self.chat_sandbox and workspace.sandbox and call.tool in COMMAND_TOOLS
        advice = self.chat_sandbox.advice_after(output) if self.chat_sandbox and is_confined else ""
        if call.has_hooks_after:
            async with contextlib.nullcontext() if call.tool.access.only_reads else self.amending_edits():
                output = await call.run_hooks_after(ok, output)
        return call.with_remarks(output + advice)

    @contextlib.asynccontextmanager
    async def amending_edits(self) -> AsyncIterator[None]:
        """Around hooks. What a formatter does to an edit belongs to that edit."""
        undo = self.workspace.undo
        async with self.writing((), ""):
            with undo.amending() if undo else contextlib.nullcontext():
                yield

    def _capped(self, output: str, name: str, room: int) -> str:
        limit = min(MAX_RESULT_CHARACTERS, characters_in_bytes(output, room))
        if len(output) <= limit:
            return output
        hint = "ask for a smaller part"
        # A read can be repeated for another part; a command may not be safe to run twice.
        if any(tool.name == name and tool.access is not Access.READ for tool in self.tools):
            with contextlib.suppress(OSError):
                name_of_file = keep_file(self.workspace, OUTPUTS, output.encode(), ".txt")
                hint = f"read or search them in {name_of_file}"
        return clip(output, limit, hint)


def _is_always_proposed(tool: Tool) -> bool:
    """As a diff or a command, which says more than its arguments do."""
    return tool.access is Access.WRITE or (tool.access is Access.RUN and not tool.asks_itself)


def subject_of(call: ToolCall) -> str:
    """What a call is about, for its line on the screen."""
    given = arguments_of(call) or {}
    if call.name == browser.name:
        return " · ".join(browsing_in_words(given))
    edits = given.get("edits")
    if call.name == apply_patch.name:
        edits = [arguments for _, arguments in plain_calls(call.name, given) if "path" in arguments]
    if isinstance(edits, list):
        return ", ".join(dict.fromkeys(str(edit.get("path")) for edit in edits if isinstance(edit, dict)))
    named = [given[name] for name in _SUBJECTS if given.get(name)]
    others = [
        name if value is True else one_line(str(value), 60) for name, value in given.items() if value is not False
    ]
    return "  ".join(map(str, named or others[:3]))
