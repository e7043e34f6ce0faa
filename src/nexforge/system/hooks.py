"""Hooks: commands of the user's or the team's, which run when something happens and can refuse it."""

import asyncio
import fnmatch
import tempfile
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
from msgspec.structs import replace

from nexforge.base.errors import UserError
from nexforge.base.text import clip, command_in_one_line, decode, last_line, listed
from nexforge.base.wording import t
from nexforge.config.claude_settings import ClaudeHook
from nexforge.config.settings import Hook, HookEvent
from nexforge.events import Emit, Notice
from nexforge.system.claude_calls import as_own_arguments
from nexforge.system.claude_hooks import inputs_for, variables_for
from nexforge.system.hook_answers import HookAnswer, answer_in
from nexforge.system.hook_scripts import edited_scripts
from nexforge.system.output import Finished, OutputAndErrors
from nexforge.system.process import run_process
from nexforge.system.project import Project
from nexforge.system.sandbox import Sandbox

REFUSING_EXIT_CODE = 2
KEPT_BYTES, MAX_TOLD_CHARACTERS = 100_000, 10_000
_DID_NOT_START = (126, 127)  # the shell's codes
_CAN_OBJECT = ("before_tool", "after_tool", "prompt", "turn_end")


def fits(pattern: str, tool: str) -> bool:
    return fnmatch.fnmatchcase(tool.lower(), pattern.lower())


def place_for_hook(project: Project, command: str) -> tuple[Project, str]:
    """Where a command of the user's runs, and what to tell them if that is the sandbox. Blocking."""
    edited = edited_scripts(project.places, command)
    if not edited:
        return replace(project, sandbox=None), ""
    sandbox = project.sandbox or Sandbox(project.places)
    warning = t("hooks.edited", command=command_in_one_line(command, 100), names=listed(edited, 5))
    return replace(project, sandbox=sandbox.switched_on()), project.keys.mask(warning)


class Hooks:
    """The hooks in force. They are the user's, so they run outside the sandbox while their scripts are too."""

    def __init__(self, hooks: Sequence[Hook], project: Project, emit: Emit) -> None:
        self.all, self._emit = hooks, emit
        self._project = project
        self._told: set[str] = set()

    def of(self, event: HookEvent, tool: str = "") -> list[Hook]:
        of_event = (hook for hook in self.all if hook.event == event)
        return [hook for hook in of_event if _is_for(hook, tool)]

    async def run(
        self, event: HookEvent, details: Mapping[str, Any], tool: str = "", is_first_prompt: bool = False
    ) -> HookAnswer:
        """In their order, until one objects. The details go in on stdin, so no model's words are part of a command."""
        so_far = HookAnswer()
        for hook in self.of(event, tool):
            for told in await self._inputs_for(hook, details, is_first_prompt):
                answer = await self._run_one(hook, told)
                if answer.for_user:
                    self._emit(Notice(t("hooks.says", text=answer.for_user)))
                if answer.new_arguments is not None and event == "before_tool":
                    answer = _with_own_arguments(answer, hook, details, told)
                if answer.objection and hook.event in _CAN_OBJECT and not _is_session_start(hook):
                    return replace(answer, new_output=so_far.new_output)
                so_far = _joined(so_far, answer)
        return so_far

    async def check_prompt(self, text: str, is_first: bool = False) -> str:
        """Raises `UserError` if a hook refuses the user's message. Returns what they printed."""
        answer = await self.run("prompt", {"text": text}, is_first_prompt=is_first)
        if answer.objection:
            raise UserError(t("hooks.prompt_refused", why=answer.objection))
        return answer.printed

    async def _inputs_for(self, hook: Hook, details: Mapping[str, Any], is_first_prompt: bool) -> list[dict[str, Any]]:
        if isinstance(hook, ClaudeHook):
            return await asyncio.to_thread(inputs_for, hook, details, self._project, is_first_prompt)
        return [{"event": hook.event, "project": str(self._project.root_for_commands), **details}]

    async def _run_one(self, hook: Hook, told: dict[str, Any]) -> HookAnswer:
        output, mask = OutputAndErrors(KEPT_BYTES), self._project.keys.mask
        name = mask(command_in_one_line(hook.command, 100))
        try:
            finished = await self._start(hook, told, output)
        except (OSError, ValueError) as error:
            return self._failed(hook, name, str(error))
        if finished.exit_code is None:
            return self._failed(hook, name, t("hooks.timed_out", seconds=f"{hook.timeout:g}"))
        printed = clip(mask(finished.for_model).strip(), MAX_TOLD_CHARACTERS)
        errors = clip(mask(Finished(None, output.errors.data, 0).for_model).strip(), MAX_TOLD_CHARACTERS)
        no_reason = f"`{name}` gave no reason."
        answer = answer_in(mask(decode(finished.data)), hook.event, errors or no_reason)
        if answer:
            answer = _clipped(answer)
        is_claudes = isinstance(hook, ClaudeHook)
        if answer and answer.objection:
            return answer
        if finished.exit_code == REFUSING_EXIT_CODE and hook.event in _CAN_OBJECT and not _is_session_start(hook):
            return HookAnswer(errors or printed or no_reason)
        if answer and (finished.exit_code == 0 or is_claudes):
            return answer
        if finished.exit_code == 0:
            return HookAnswer(printed=printed if hook.event == "prompt" else "")
        cause = t("hooks.exit_code", code=finished.exit_code, line=last_line(errors or printed, 200))
        failure = self._failed(hook, name, cause.strip())
        # To Claude Code such a code is only a warning, and hooks are written so. One that did not start is broken.
        return HookAnswer() if is_claudes and finished.exit_code not in _DID_NOT_START else failure

    async def _start(self, hook: Hook, told: dict[str, Any], output: OutputAndErrors) -> Finished:
        project, warning = await asyncio.to_thread(place_for_hook, self._project, hook.command)
        if warning and warning not in self._told:
            self._told.add(warning)
            self._emit(Notice(warning, "warning"))
        variables = variables_for(hook, project) if isinstance(hook, ClaudeHook) else {}
        with tempfile.TemporaryFile() as stdin:
            stdin.write(project.keys.mask_json(msgspec.json.encode(told)) + b"\n")
            stdin.seek(0)
            return await run_process(
                project, hook.command, hook.timeout, variables, stdin=stdin, collector=output, apart=True
            )

    def _failed(self, hook: Hook, name: str, cause: str) -> HookAnswer:
        """A guard that is broken must not let everything through."""
        self._emit(Notice(t("hooks.failed", event=hook.event, command=name, cause=cause), "warning", "hook_failed"))
        if hook.event != "before_tool":
            return HookAnswer()
        return HookAnswer(f"The hook `{name}` itself failed ({cause}). Only the user can mend that; tell them.")


def _is_for(hook: Hook, tool: str) -> bool:
    if not (tool and hook.tools):
        return True
    return any(fits(pattern, tool) for pattern in hook.tools)


def _is_session_start(hook: Hook) -> bool:
    """It runs with the first prompt, and cannot refuse that."""
    return isinstance(hook, ClaudeHook) and hook.claude_event == "SessionStart"


def _clipped(answer: HookAnswer) -> HookAnswer:
    return replace(
        answer,
        objection=clip(answer.objection, MAX_TOLD_CHARACTERS),
        printed=clip(answer.printed, MAX_TOLD_CHARACTERS),
        for_user=clip(answer.for_user, MAX_TOLD_CHARACTERS),
    )


def _joined(earlier: HookAnswer, later: HookAnswer) -> HookAnswer:
    return HookAnswer(
        printed="\n".join(filter(None, [earlier.printed, later.printed])),
        wants_approval=earlier.wants_approval or later.wants_approval,
        new_arguments=later.new_arguments or earlier.new_arguments,
        new_output=earlier.new_output if later.new_output is None else later.new_output,
    )


def _with_own_arguments(answer: HookAnswer, hook: Hook, details: Mapping[str, Any], told: dict[str, Any]) -> HookAnswer:
    """A change that cannot be carried over refuses the call, since the hook did not want it as it was."""
    if not isinstance(hook, ClaudeHook):
        return answer
    if answer.new_arguments == told["tool_input"]:
        return replace(answer, new_arguments=None)
    arguments = as_own_arguments(details["tool"], answer.new_arguments or {}, details["arguments"])
    if arguments is None:
        wanted = msgspec.json.encode(answer.new_arguments).decode()
        return HookAnswer(f"It wants this instead: {clip(wanted, MAX_TOLD_CHARACTERS)}")
    return replace(answer, new_arguments=arguments)
