"""Finds and ends all the processes of one command, even those whose parent is gone."""

import contextlib
import os
import signal
import subprocess
import sys
from typing import TYPE_CHECKING, Any, cast

if TYPE_CHECKING:
    import psutil

# Inherited by every descendant, so it finds those that left the process group.
MARK_VARIABLE = "NEXFORGE_COMMAND"
SWEEPS = 10  # a process can fork between being listed and being frozen

if sys.platform == "win32":

    class ProcessTree:
        """A job object. Windows ends its processes when its last handle closes, and so when NexForge is killed, too."""

        _CREATE_SUSPENDED = 4

        def __init__(self, mark: str, is_short_lived: bool) -> None:
            import win32job

            self._job = cast(Any, win32job).CreateJobObject(None, "")  # its stub says that it returns nothing
            limits = win32job.QueryInformationJobObject(self._job, win32job.JobObjectExtendedLimitInformation)
            limits["BasicLimitInformation"]["LimitFlags"] = win32job.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
            win32job.SetInformationJobObject(self._job, win32job.JobObjectExtendedLimitInformation, limits)

        @property
        def start_options(self) -> dict[str, Any]:
            """It starts suspended, so that it has no child before it is in the job."""
            flags = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP | self._CREATE_SUSPENDED
            return {"creationflags": flags}

        def adopt(self, leader: int) -> None:
            import psutil
            import win32api
            import win32con
            import win32job

            try:
                handle = win32api.OpenProcess(win32con.PROCESS_SET_QUOTA | win32con.PROCESS_TERMINATE, False, leader)
                win32job.AssignProcessToJobObject(self._job, handle)
                psutil.Process(leader).resume()
            except (win32api.error, psutil.Error) as error:
                raise OSError(str(error)) from None

        def end(self, leader: int) -> int:
            """Returns how many were still running."""
            import psutil
            import win32job

            running = []
            for pid in win32job.QueryInformationJobObject(self._job, win32job.JobObjectBasicProcessIdList):
                with contextlib.suppress(psutil.Error, OSError):
                    process = psutil.Process(pid)
                    if not _is_helper(process):
                        running.append(process)
            win32job.TerminateJobObject(self._job, 1)
            self._job.Close()
            psutil.wait_procs(running, 2)  # until then they hold their files
            return len(running)

else:

    class ProcessTree:
        """A process group, and whatever carries the command's mark."""

        def __init__(self, mark: str, is_short_lived: bool) -> None:
            import psutil

            self._mark = mark
            self._older = (
                set(psutil.pids()) if is_short_lived else set()
            )  # in a long life, process ids come round again

        @property
        def start_options(self) -> dict[str, Any]:
            return {"start_new_session": True}

        def adopt(self, leader: int) -> None:
            """It began in a group of its own."""

        def end(self, leader: int) -> int:
            """Returns how many were still running."""
            # Frozen first: a shell whose child dies before it would go on to its next command.
            _signal_group(leader, signal.SIGSTOP)
            count = _kill_marked(self._mark, spared=self._older)
            _signal_group(leader, signal.SIGKILL)
            return count

    def _signal_group(leader: int, number: signal.Signals) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(leader, number)


def kill_leftover_processes(owner: str) -> int:
    """Ends what a killed NexForge left running."""
    return _kill_marked(f"{owner}:", spared={os.getpid()})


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
        with contextlib.suppress(psutil.Error, OSError):
            ended += not _is_helper(process)
        with contextlib.suppress(psutil.Error):
            process.kill()
    return ended


def _is_helper(process: "psutil.Process") -> bool:
    """The sandbox's own processes and a console's are not the command's."""
    words = process.cmdline()
    is_tracer = "".join(words[4:5]).endswith("write_tracer.py")
    return is_tracer or "".join(words[:1]).lower().endswith(("bwrap", "conhost.exe"))
