"""Runs a command with no terminal and no input, and leaves none of its processes behind."""

import asyncio
import contextlib
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from typing import IO, Any

from nexforge.clock import LONGEST_STEP, AwakeClock
from nexforge.tools.output import Collector, Finished
from nexforge.tools.sandbox import around_view, in_view
from nexforge.tools.workspace import Workspace
from nexforge.tools.worktree_mount import worktree_variables

# Inherited by every descendant, so it finds those that left the process group.
MARK_VARIABLE = "NEXFORGE_COMMAND"
SWEEPS = 10  # a process can fork between being listed and being frozen
KEPT_BYTES = 1_000_000  # of the output's head, and again of its tail


def shell_path() -> str:
    if sys.platform == "win32":
        return os.environ.get("COMSPEC", "cmd.exe")
    return shutil.which("bash") or "/bin/sh"


def has_bash() -> bool:
    return shell_path().endswith("/bash")


async def run_process(
    workspace: Workspace,
    command: str | Sequence[str],
    timeout: float | None,
    variables: Mapping[str, str] | None = None,
    *,
    stdin: IO[bytes] | None = None,
    kept_bytes: int = KEPT_BYTES,
    collector: Collector | None = None,
    apart: bool = False,
    view: Sequence[str] = (),
) -> Finished:
    """A string goes through the shell; a list is a program with its arguments. Errors are part of the output.

    Whoever passes the collector can read the output while the command runs, and have the errors `apart`.
    `view` is bubblewrap's words for a private view of the project.
    """
    import psutil

    mark = f"{workspace.owner}:{os.urandom(6).hex()}"
    sandbox = workspace.sandbox if workspace.sandbox and workspace.sandbox.active else None
    own = {
        "GIT_TERMINAL_PROMPT": "0",
        **(sandbox.variables() if sandbox else {}),
        **worktree_variables(workspace.places),
    }
    options: dict[str, Any] = {
        "cwd": workspace.root,
        "env": {**workspace.keys.environment(), **own, **(variables or {}), MARK_VARIABLE: mark},
        "stdin": stdin or subprocess.DEVNULL,
        "stdout": subprocess.PIPE,
        "stderr": subprocess.PIPE if apart else subprocess.STDOUT,
    }
    if sys.platform == "win32":
        options["creationflags"] = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
    else:
        options["start_new_session"] = True

    words = [shell_path(), "-c", command] if isinstance(command, str) else [*command]
    if sandbox:
        command = await asyncio.to_thread(sandbox.around, words, view)
    elif view or workspace.places.is_mounted:
        command = in_view(words, await asyncio.to_thread(around_view, workspace.places, view))

    older = set(psutil.pids()) if timeout else set()  # over a job's life, process ids come round again
    output = collector or Collector(kept_bytes)
    loop = asyncio.get_running_loop()
    if isinstance(command, str):
        start = loop.create_task(loop.subprocess_shell(lambda: output, command, executable=shell_path(), **options))
    else:
        start = loop.create_task(loop.subprocess_exec(lambda: output, *command, **options))
    try:
        # Cancelled in mid-start, asyncio would kill the command alone and leave its children.
        transport, _ = await asyncio.shield(start)
        has_slept = await _wait(output.exited, timeout)
        exit_code = transport.get_returncode()
    finally:
        while not start.done():
            with contextlib.suppress(asyncio.CancelledError):  # the first one is still on its way up
                await asyncio.wait([start])
        transport, _ = start.result()
        # Frozen first: a shell whose child dies before it would go on to its next command.
        _signal_group(transport.get_pid(), "SIGSTOP")
        left_running = _kill_marked(mark, spared=older)
        _signal_group(transport.get_pid(), "SIGKILL")
        try:
            await _wait(output.exited, 2)
            await _wait(output.drained, 1)
        finally:
            transport.close()
    return Finished(exit_code, output.data, left_running, has_slept)


def kill_leftover_processes(owner: str) -> int:
    """Ends what a killed NexForge left running."""
    return _kill_marked(f"{owner}:", spared={os.getpid()})


def _signal_group(leader: int, name: str) -> None:
    if sys.platform != "win32":
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(leader, signal.Signals[name])


def _kill_marked(mark: str, spared: set[int]) -> int:
    import psutil

    to_remove: set[psutil.Process] = set()
    looked_at = set(spared)
    for _ in range(SWEEPS):
        count = len(to_remove)
        for pid in set(psutil.pids()) - looked_at:
            looked_at.add(pid)
            with contextlib.suppress(psutil.Error, OSError):
                process = psutil.Process(pid)
                if process.environ().get(MARK_VARIABLE, "").startswith(mark):
                    to_remove.add(process)
                    process.suspend()
                    to_remove.update(process.children(recursive=True))
        if len(to_remove) == count:
            break
    ended = 0
    for process in to_remove:
        with contextlib.suppress(psutil.Error):
            ended += process.name() != "bwrap"  # the sandbox's own process is not the command's
            process.kill()
    return ended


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
