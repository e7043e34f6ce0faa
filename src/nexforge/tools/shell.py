"""Tools that run a command: to its end, or in the background as a job."""

import asyncio
import contextlib
import re
from typing import Annotated

from msgspec import Meta

from nexforge.base.text import decode, lines_of, one_line
from nexforge.system.live_output import watched
from nexforge.system.output import Collector, Finished
from nexforge.system.process import KEPT_BYTES, run_process
from nexforge.tools.editing import refuse_mask
from nexforge.tools.job_table import Job
from nexforge.tools.tool import MAX_RESULT_CHARACTERS, Access, ToolError, tool
from nexforge.tools.workspace import Workspace

Timeout = Annotated[float, Meta(gt=0, le=86_400)]
MAX_WORDS_LOOKED_AT = 20
MAX_RUNNING = 32
KEPT_BYTES_OF_JOB = 200_000
TAIL_LINES = 40
FIRST_LOOK_SECONDS = 0.3  # a command that fails at once is told at once, which saves a request
UNBUFFERED = {"PYTHONUNBUFFERED": "1"}  # into a pipe, Python would hold back the line that somebody waits for


@tool(Access.RUN)
async def run_shell(workspace: Workspace, command: str, timeout: Timeout = 60) -> str:
    """Run a shell command in the project's root, with no terminal or input. timeout is in seconds.
    It needs no `2>&1` or `| tail`: you get both streams, capped. Its background processes end with it."""
    refuse_mask(command, "")
    collector = watched(Collector(KEPT_BYTES))
    finished = await run_process(workspace, command, timeout, UNBUFFERED, collector=collector)
    output = await asyncio.to_thread(_read_output, workspace, command, finished)
    if finished.exit_code is None:
        raise ToolError(f"Killed after {timeout:g} s. Pass a longer timeout if it needs one.\n{output}".rstrip())
    if finished.left_running:
        output += f"\n[Ended {finished.left_running} background process(es). For a server, use run_background.]"
    if finished.exit_code:
        raise ToolError(f"Exit code {finished.exit_code}.\n{output}".rstrip())
    return output or "Exit code 0, no output."


def words_of(command: str) -> list[str]:
    """Its first words, some of which may be paths."""
    words = re.findall(r"""'([^']+)'|"([^"]+)"|([^\s;&|<>()]+)""", command[:2000])
    return ["".join(word) for word in words[:MAX_WORDS_LOOKED_AT]]


def _read_output(workspace: Workspace, command: str, finished: Finished) -> str:
    """A file that the command names and prints whole, as `cat` does, counts as read."""
    for word in words_of(command):
        with contextlib.suppress(ToolError, OSError):
            file = workspace.file(word)
            if 0 < file.stat().st_size <= min(len(finished.data), MAX_RESULT_CHARACTERS):
                data = file.read_bytes()
                if decode(data) in finished.output:
                    workspace.seen.note(workspace.name_of(file), data)
    return finished.for_model.rstrip()


@tool(Access.RUN)
async def run_background(workspace: Workspace, command: str) -> str:
    """Start a server or long command as a job, without `&`."""
    refuse_mask(command, "")
    if len(workspace.jobs.running) >= MAX_RUNNING:
        raise ToolError(f"{MAX_RUNNING} jobs are running. Stop one first.")
    collector = Collector(KEPT_BYTES_OF_JOB)
    task = asyncio.create_task(run_process(workspace, command, None, UNBUFFERED, collector=collector))
    job = Job(command, task, collector)
    job_id = workspace.jobs.add(job, workspace.owner, workspace.keys.environment())
    await asyncio.wait([task], timeout=FIRST_LOOK_SECONDS)
    return report(job_id, job)


@tool(Access.WAIT)
async def job_output(workspace: Workspace, job_id: int, tail_lines: Annotated[int, Meta(ge=1)] = TAIL_LINES) -> str:
    """A job's state and last lines."""
    return report(job_id, workspace.jobs.find(job_id), tail_lines)


@tool(Access.WAIT)
async def wait_for_job(workspace: Workspace, job_id: int, timeout: Timeout = 600) -> str:
    """Wait until a job ends."""
    job = workspace.jobs.find(job_id)
    watched(job.output)
    await asyncio.wait([job.task], timeout=timeout)
    return report(job_id, job)


@tool(Access.WAIT)
async def stop_job(workspace: Workspace, job_id: int) -> str:
    """End a job and its children."""
    job = workspace.jobs.find(job_id)
    await job.stop()
    return report(job_id, job, 5)


@tool(Access.WAIT)
async def list_jobs(workspace: Workspace) -> str:
    """List the jobs."""
    jobs = workspace.jobs.jobs
    return (
        "\n".join(f"{number}: {job.state}: {one_line(job.command, 120)}" for number, job in jobs.items()) or "No jobs."
    )


def report(job_id: int, job: Job, tail_lines: int = TAIL_LINES) -> str:
    lines = lines_of(job.so_far().for_model)
    told = [f"Job {job_id}: {job.state}."]
    if job.state.startswith("exit") and job.task.result().left_running:
        told.append("[It left processes in the background, which were ended. Run it in the foreground.]")
    if len(lines) > tail_lines:
        told.append(f"[{len(lines) - tail_lines:,} earlier lines]")
    return "\n".join([*told, *lines[-tail_lines:]])
