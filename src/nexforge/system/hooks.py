"""`[[hooks]]`: the user's own commands, which run when something happens and can refuse it."""

import asyncio
import fnmatch
import tempfile
from collections.abc import Mapping, Sequence

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from nexforge.base.errors import UserError
from nexforge.base.text import clip, command_in_one_line, last_line, listed
from nexforge.base.wording import t
from nexforge.config.settings import Hook, HookEvent
from nexforge.events import Emit, Notice
from nexforge.system.hook_scripts import edited_scripts
from nexforge.system.output import Finished, OutputAndErrors
from nexforge.system.process import run_process
from nexforge.system.project import Project
from nexforge.system.sandbox import Sandbox

REFUSING_EXIT_CODE = 2
KEPT_BYTES, MAX_TOLD_CHARACTERS = 100_000, 10_000
_CAN_OBJECT = ("before_tool", "after_tool", "prompt", "turn_end")


class HookAnswer(Struct, frozen=True):
    """What the hooks of one event have said."""

    objection: str = ""
    printed: str = ""  # on stdout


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

    async def run(self, event: HookEvent, details: Mapping[str, object], tool: str = "") -> HookAnswer:
        """In their order, until one objects. The details go in on stdin, so no model's words are part of a command."""
        printed = []
        for hook in self.of(event, tool):
            told = {"event": event, "project": str(self._project.root_for_commands), **details}
            answer = await self._run_one(hook, self._project.keys.mask_json(msgspec.json.encode(told)))
            if answer.objection:
                return answer
            printed.append(answer.printed)
        return HookAnswer(printed="\n".join(filter(None, printed)))

    async def check_prompt(self, text: str) -> str:
        """Raises `UserError` if a hook refuses the user's message. Returns what they printed."""
        answer = await self.run("prompt", {"text": text})
        if answer.objection:
            raise UserError(t("hooks.prompt_refused", why=answer.objection))
        return answer.printed

    async def _run_one(self, hook: Hook, event_json: bytes) -> HookAnswer:
        output, mask = OutputAndErrors(KEPT_BYTES), self._project.keys.mask
        name = mask(command_in_one_line(hook.command, 100))
        try:
            project, warning = await asyncio.to_thread(place_for_hook, self._project, hook.command)
            if warning and warning not in self._told:
                self._told.add(warning)
                self._emit(Notice(warning, "warning"))
            with tempfile.TemporaryFile() as stdin:
                stdin.write(event_json + b"\n")
                stdin.seek(0)
                finished = await run_process(
                    project, hook.command, hook.timeout, stdin=stdin, collector=output, apart=True
                )
        except (OSError, ValueError) as error:
            return self._failed(hook, name, str(error))
        printed, errors = (
            clip(mask(each.for_model).strip(), MAX_TOLD_CHARACTERS)
            for each in (finished, Finished(None, output.errors.data, 0))
        )
        if finished.exit_code == 0:
            return HookAnswer(printed=printed)
        if finished.exit_code == REFUSING_EXIT_CODE and hook.event in _CAN_OBJECT:
            return HookAnswer(errors or printed or f"`{name}` gave no reason.")
        if finished.exit_code is None:
            return self._failed(hook, name, t("hooks.timed_out", seconds=f"{hook.timeout:g}"))
        cause = t("hooks.exit_code", code=finished.exit_code, line=last_line(errors or printed, 200))
        return self._failed(hook, name, cause.strip())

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
