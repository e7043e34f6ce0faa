"""The developer's turn, taken by another program. Like our own, it ends in a report or in a failure with its cause."""

import asyncio
import contextlib
import os
import tempfile
import time
from pathlib import Path

import msgspec
from msgspec.structs import replace

from nexforge.base.prompts import prompt
from nexforge.base.text import one_line, visible
from nexforge.base.wording import t
from nexforge.config.credentials import logins_of
from nexforge.config.places import typed_path
from nexforge.display.figures import duration
from nexforge.events import Event, Notice, ToolStarted
from nexforge.goal.machine import facts
from nexforge.goal.machine.state import State
from nexforge.goal.roles.briefing import briefing, whole_background
from nexforge.goal.roles.developer import DeveloperSetup
from nexforge.goal.roles.outside import formats
from nexforge.goal.roles.outside.command import Command, command_of
from nexforge.goal.roles.outside.output import OutputReader
from nexforge.goal.roles.outside.presets import MINI_TASK, MINI_TRAJECTORY, PRESETS
from nexforge.providers.endpoint import director_endpoint
from nexforge.providers.messages import AssistantMessage
from nexforge.system.output import Finished
from nexforge.system.process import run_process
from nexforge.tools.workspace import Workspace

POLL_SECONDS = 0.25
GRACE_SECONDS = 2  # past the budget. A program that tells its cost at the end may still finish
MAX_TRAJECTORY_BYTES = 200_000_000


class OutsideDeveloper:
    """A `Developer` that is another program. It is started anew for each turn."""

    client = None

    def __init__(self, setup: DeveloperSetup) -> None:
        self._config, self._workspace, self._history = setup.config, setup.workspace, setup.history
        self._emit, self._authorship = setup.emit, setup.authorship
        self._reason_not_to_spend, self._guidance = setup.reason_not_to_spend, setup.take_guidance
        self._told: list[str] = []
        self._hooks = setup.hooks
        if self._hooks.of("before_tool") or self._hooks.of("after_tool"):
            self._emit(Notice(t("hooks.outside_developer"), "warning"))
        if self._workspace.permissions.rules:
            self._emit(Notice(t("team.outside_developer"), "warning"))

    async def work(self, state: State) -> facts.Fact:
        async with self._authorship.writing():
            fact = await self._take_turn(state)
            if isinstance(fact, facts.Reported):
                self._authorship.note_untraced(fact.report)
            if isinstance(fact, facts.Reported | facts.DeveloperFailed):
                ok, text = (True, fact.report) if isinstance(fact, facts.Reported) else (False, fact.cause)
                details = {"role": "developer", "ok": ok, "text": text, "sent_back": 0}
                # Another program cannot be sent back into its turn, so the director gets the objection.
                if (objection := (await self._hooks.run("turn_end", details)).objection) and ok:
                    return facts.Reported(f"{text}\n\n[A hook of the user's objects: {objection}]")
            return fact

    async def _take_turn(self, state: State) -> facts.Fact:
        was_interrupted = self._history.round == state.round
        if was_interrupted and isinstance(last := self._history.messages[-1], AssistantMessage) and not last.calls:
            return facts.Reported(last.text)  # killed between the report and its fact
        task, self._told = briefing(state, whole_background(state, self._workspace)), [self._guidance()]
        while not (objection := self._reason_not_to_spend()):
            parts = [prompt("developer"), task, prompt("interrupted") if was_interrupted else "", *self._told]
            instruction, was_interrupted = "\n\n".join(filter(None, parts)), True
            self._history.brief(state.round, instruction, fresh=True)
            with tempfile.TemporaryDirectory(prefix="nf-", ignore_cleanup_errors=True) as folder:
                fact = await self._run(state.developer, instruction, Path(folder))
            if isinstance(fact, facts.Reported):
                self._history.add(AssistantMessage(fact.report))
            if not isinstance(fact, facts.GuidancePassed):
                return fact
        return facts.Halted("limit", objection, "budget")

    async def _run(self, typed: str, instruction: str, folder: Path) -> facts.Fact:
        sandbox = self._workspace.sandbox
        command = command_of(typed, is_sandboxed=bool(sandbox and sandbox.active))
        reader = OutputReader(command.name, command.preset.format, self._config.keys.mask, self._emit_and_note)
        running = asyncio.create_task(self._start(command, instruction, folder, reader))
        try:
            if interruption := await self._watch(running, reader, command.name):
                return interruption
        finally:
            running.cancel()
            await asyncio.wait([running])
            self._read_trajectory(folder / MINI_TRAJECTORY, reader)
            reader.finish()
        if (code := running.result().exit_code) or reader.error:
            told = one_line(reader.error or reader.last_words[-600:], 600)
            return facts.DeveloperFailed(t("outside.failed", name=command.name, code=code, told=told).rstrip())
        if not reader.report:
            return facts.DeveloperFailed(t("outside.no_report", name=command.name))
        return facts.Reported(reader.report)

    def _emit_and_note(self, event: Event) -> None:
        if isinstance(event, ToolStarted):
            self._authorship.note_untraced(event.subject)
        self._emit(event)

    async def _start(self, command: Command, instruction: str, folder: Path, reader: OutputReader) -> Finished:
        file = folder / "instruction.md"
        file.write_bytes(f"{instruction}\n".encode())
        if command.preset is PRESETS["mini"]:  # JSON is YAML, which allows no control codes
            (folder / MINI_TASK).write_bytes(msgspec.json.encode({"run": {"task": visible(instruction)}}))
        arguments = [word.replace("{file}", str(file)).replace("{folder}", str(folder)) for word in command.words[1:]]
        words = [command.program(self._workspace.root_for_commands), *arguments]
        variables = {"PYTHONUNBUFFERED": "1", "PYTHONIOENCODING": "utf-8"} | self._keys_for(command) | command.variables
        is_named = any(str(folder) in word for word in arguments)
        with Path(os.devnull if is_named else file).open("rb") as stdin:
            workspace = self._with_home_of(command)
            return await run_process(workspace, words, None, variables, stdin=stdin, collector=reader, apart=True)

    async def _watch(self, running: asyncio.Task[Finished], reader: OutputReader, name: str) -> facts.Fact | None:
        limit, affordable_at = self._config.settings.goal.developer_silence, time.monotonic()
        while not (await asyncio.wait([running], timeout=POLL_SECONDS))[0]:
            reader.flush()
            if guidance := self._guidance():  # a running program cannot be told, so it is started again
                self._told.append(guidance)
                self._emit(Notice(t("outside.restarted", name=name)))
                return facts.GuidancePassed()
            if reader.silence.read() > limit:
                return facts.DeveloperFailed(t("outside.silent", name=name, limit=duration(limit)))
            if not (objection := self._reason_not_to_spend()):
                affordable_at = time.monotonic()
            elif time.monotonic() - affordable_at > GRACE_SECONDS:
                return facts.Halted("limit", objection, "budget")
        return None

    def _keys_for(self, command: Command) -> dict[str, str]:
        """Its maker's key, or else each provider's but the director's. Only from the environment, never a saved one."""
        if own := command.preset.key_variable:
            return {own: os.environ[own]} if own in os.environ else {}
        names = {provider.key_variable for provider in self._config.providers.values()}
        directors = director_endpoint(self._config).key
        return {name: value for name, value in os.environ.items() if name in names and value.strip() != directors}

    def _with_home_of(self, command: Command) -> Workspace:
        """The agent's own folder is open to its turn alone, and never to a check."""
        preset, sandbox = command.preset, self._workspace.sandbox
        if not (sandbox and sandbox.active):
            return self._workspace
        sandbox = sandbox.opened(logins_of(Path(command.words[0]).name))
        if not preset.home:
            return replace(self._workspace, sandbox=sandbox)
        home = typed_path({**os.environ, **command.variables}.get(preset.home_variable) or preset.home)
        home.mkdir(parents=True, exist_ok=True)
        frozen = tuple(home / name for name in preset.settings)
        return replace(self._workspace, sandbox=sandbox.widened(home, frozen))

    def _read_trajectory(self, file: Path, reader: OutputReader) -> None:
        with contextlib.suppress(OSError, ValueError, RecursionError):
            if file.is_file() and not file.is_symlink() and file.stat().st_size <= MAX_TRAJECTORY_BYTES:
                text = self._config.keys.mask(file.read_text(encoding="utf-8"))
                reader.take(formats.mini_trajectory(msgspec.json.decode(text)))
