"""The background jobs of one chat or one developer turn."""

import asyncio
import subprocess
import sys

from msgspec import Struct

from nexforge.system.output import Collector, Finished
from nexforge.tools.browser_session import BrowserSession
from nexforge.tools.tool import ToolError

# Its input closes when this program dies, even by `kill -9`.
_WATCHDOG = (
    "import sys; sys.stdin.read();"
    " from nexforge.system.process_tree import kill_leftover_processes; kill_leftover_processes(sys.argv[1])"
)


class Job(Struct):
    """One command that runs in the background."""

    command: str
    task: asyncio.Task[Finished]
    output: Collector

    def so_far(self) -> Finished:
        return Finished(None, self.output.data, 0)

    @property
    def state(self) -> str:
        if not self.task.done():
            return "running"
        if self.task.cancelled():
            return "stopped"
        if error := self.task.exception():
            return f"not started ({error})"
        return f"exit code {self.task.result().exit_code}"

    async def stop(self) -> None:
        self.task.cancel()
        await asyncio.wait([self.task])


class JobTable:
    """The jobs of one chat or one goal."""

    def __init__(self) -> None:
        self.jobs: dict[int, Job] = {}
        self.browser: BrowserSession | None = None  # it ends with the jobs, but writes no file, so it is none
        self._watchdog: subprocess.Popen[bytes] | None = None

    @property
    def running(self) -> list[Job]:
        return [job for job in self.jobs.values() if not job.task.done()]

    def add(self, job: Job, owner: str, environment: dict[str, str]) -> int:
        if not self._watchdog and sys.platform != "win32":  # Windows itself ends a command's processes with ours
            self._watchdog = subprocess.Popen(
                [sys.executable, "-P", "-c", _WATCHDOG, owner],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env=environment,
                start_new_session=True,
            )
        self.jobs[len(self.jobs) + 1] = job
        return len(self.jobs)

    def find(self, job_id: int) -> Job:
        if job_id not in self.jobs:
            raise ToolError(f"There is no job {job_id}. list_jobs shows them.")
        return self.jobs[job_id]

    async def end_all(self) -> None:
        await asyncio.gather(*(job.stop() for job in self.running))
        if self.browser:
            await self.browser.stop()
        if watchdog := self._watchdog:
            self._watchdog = None
            watchdog.kill()
            watchdog.communicate()
