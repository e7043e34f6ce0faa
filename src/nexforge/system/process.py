"""Runs a command with no terminal and no input, and leaves none of its processes behind."""

import asyncio
import contextlib
import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from typing import IO, Any

from nexforge.base.clock import LONGEST_STEP, AwakeClock
from nexforge.system.output import Collector, Finished
from nexforge.system.process_tree import MARK_VARIABLE, ProcessTree
from nexforge.system.project import Project
from nexforge.system.sandbox import around_view, can_trace_writes, in_view
from nexforge.system.shells import Launch, launch_for
from nexforge.system.worktree_mount import worktree_variables
from nexforge.system.write_log import current_log

KEPT_BYTES = 1_000_000  # of the output's head, and again of its tail
# Into a pipe, Python on Windows would write in the old code page, and fail on a character outside it.
_WINDOWS_DEFAULTS = {"PYTHONIOENCODING": "utf-8"} if sys.platform == "win32" else {}


async def run_process(
    project: Project,
    command: str | Sequence[str],
    timeout: float | None,
    variables: Mapping[str, str | None] | None = None,
    *,
    stdin: IO[bytes] | None = None,
    kept_bytes: int = KEPT_BYTES,
    collector: Collector | None = None,
    apart: bool = False,
    view: Sequence[str] = (),
) -> Finished:
    """A string goes through the shell; a list is a program with its arguments. Errors are part of the output.

    Whoever passes the collector can read the output while the command runs, and have the errors `apart`.
    `view` is bubblewrap's words for a private view of the project. A variable that is None is taken away.
    """
    mark = f"{project.owner}:{os.urandom(6).hex()}"
    sandbox = project.active_sandbox
    environment = await _environment(project, {**(variables or {}), MARK_VARIABLE: mark})
    with _launch(command) as launch:
        words = launch.words
        if sandbox and isinstance(words, list):
            words = await asyncio.to_thread(sandbox.around, words, view)
        elif (view or project.places.is_mounted) and isinstance(words, list):
            words = in_view(words, await asyncio.to_thread(around_view, project.places, view))
        if log := current_log.get():
            if sandbox and isinstance(words, list) and await asyncio.to_thread(can_trace_writes):
                words = log.traced(words, project.root_for_commands)
            else:
                text = project.keys.mask(command if isinstance(command, str) else " ".join(command))
                log.note_untraced(text)
                await asyncio.to_thread(log.copy_ahead, text)
        options = {
            "cwd": project.root,
            "env": environment | launch.variables,
            "stdin": stdin or subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE if apart else subprocess.STDOUT,
        }
        tree = ProcessTree(mark, is_short_lived=bool(timeout))
        return await _run(words, options | tree.start_options, tree, collector or Collector(kept_bytes), timeout)


async def _environment(project: Project, variables: Mapping[str, str | None]) -> dict[str, str]:
    wanted: dict[str, str | None] = {**_WINDOWS_DEFAULTS, **project.keys.environment(), "GIT_TERMINAL_PROMPT": "0"}
    sandbox = project.active_sandbox
    if sandbox:
        wanted.update(await asyncio.to_thread(sandbox.variables))
    wanted.update(worktree_variables(project.places))
    wanted.update(variables)
    if sandbox and "/" not in sandbox.readable:
        wanted["DBUS_SESSION_BUS_ADDRESS"] = None  # it may name a socket that is no file, which no mount hides
    return {name: value for name, value in wanted.items() if value is not None}


def _launch(command: str | Sequence[str]) -> contextlib.AbstractContextManager[Launch]:
    if isinstance(command, str):
        return launch_for(command)
    return contextlib.nullcontext(Launch([*command]))


async def _run(
    words: list[str] | str, options: dict[str, Any], tree: ProcessTree, output: Collector, timeout: float | None
) -> Finished:
    loop = asyncio.get_running_loop()
    if isinstance(words, str):
        start = loop.create_task(loop.subprocess_shell(lambda: output, words, **options))
    else:
        start = loop.create_task(loop.subprocess_exec(lambda: output, *words, **options))
    try:
        # Cancelled in mid-start, asyncio would kill the command alone and leave its children.
        transport, _ = await asyncio.shield(start)
        tree.adopt(transport.get_pid())
        has_slept = await _wait(output.exited, timeout)
        exit_code = transport.get_returncode()
    finally:
        while not start.done():
            with contextlib.suppress(asyncio.CancelledError):  # the first one is still on its way up
                await asyncio.wait([start])
        transport, _ = start.result()
        left_running = tree.end(transport.get_pid())
        try:
            await _wait(output.exited, 2)
            await _wait(output.drained, 1)
        finally:
            transport.close()
    return Finished(exit_code, output.data, left_running, has_slept)


async def _wait(event: asyncio.Event, seconds: float | None) -> bool:
    """For so many seconds awake. Returns whether the machine slept meanwhile."""
    if seconds is None:
        await event.wait()
        return False
    clock = AwakeClock()
    while (left := seconds - clock.read()) > 0 and not event.is_set():
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(min(left, LONGEST_STEP / 4)):
                await event.wait()
    return clock.has_slept
