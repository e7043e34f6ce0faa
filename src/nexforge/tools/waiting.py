"""Tools that wait, so that the model need not poll: waiting costs no tokens."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import Annotated

import httpx
from msgspec import Meta

from nexforge.base.text import clip, decode
from nexforge.system.live_output import watched
from nexforge.system.process import run_process
from nexforge.tools.addresses import clear_host, parse_url, require_network
from nexforge.tools.shell import Timeout, report
from nexforge.tools.tool import Access, Ask, ToolError, tool
from nexforge.tools.web import Browser
from nexforge.tools.workspace import Workspace

SHOWN_CHARACTERS = 1500
LONGEST_REQUEST = 10
TAIL_BYTES = 5_000_000  # of a file that is watched for a text

# Given the seconds that are left: whether the condition holds, and what was seen.
Probe = Callable[[float], Awaitable[tuple[bool, str]]]


@tool(Access.WAIT)
async def wait(workspace: Workspace, seconds: Annotated[float, Meta(ge=0, le=86_400)], reason: str = "") -> str:
    """Sleep. Prefer wait_until."""
    await asyncio.sleep(seconds)
    return f"Waited {seconds:g} s."


@tool(Access.WAIT)
async def wait_until(
    workspace: Workspace,
    until: str,
    target: str | int,
    expect: str | int = "",
    timeout: Timeout = 300,
    interval: Annotated[float, Meta(ge=0, le=86_400)] = 1,
    *,
    ask: Ask,
) -> str:
    """Wait at no cost until a `port` opens, a `url` answers, a `file` exists, a `job` prints or a `command`
    succeeds. expect: text that must appear."""
    kind = until.strip().lower().replace(" ", "_").partition("_")[0]
    if (make := _PROBES.get({"http": "url", "output": "job"}.get(kind, kind))) is None:
        raise ToolError(f"until must be one of: {', '.join(_PROBES)}.")
    probe = await make(workspace, str(target).strip(), str(expect), ask)
    began = time.monotonic()
    while True:
        holds, seen = await probe(max(began + timeout - time.monotonic(), 1))
        seen, waited = clip(seen.strip(), SHOWN_CHARACTERS), time.monotonic() - began
        if holds:
            return f"Ready after {waited:.0f} s.\n{seen}".strip()
        if waited >= timeout:
            raise ToolError(f"Not ready after {timeout:g} s.\n{seen}".strip())
        await asyncio.sleep(min(max(interval, 0.05), timeout - waited))


async def _port(workspace: Workspace, target: str, expect: str, ask: Ask) -> Probe:
    host, _, port = target.rpartition(":")
    host = host.strip("[]") or "localhost"
    if not port.isdecimal() or not 0 < int(port) < 65536:
        raise ToolError("target must be a port, or host:port.")
    require_network(workspace)
    if host not in ("localhost", "127.0.0.1", "::1"):
        await clear_host(workspace, host, ask, target, target)

    async def probe(left: float) -> tuple[bool, str]:
        try:
            async with asyncio.timeout(min(left, LONGEST_REQUEST)):
                _, writer = await asyncio.open_connection(host, int(port))
        except OSError as error:
            return False, str(error)
        writer.close()
        return True, ""

    return probe


async def _url(workspace: Workspace, target: str, expect: str, ask: Ask) -> Probe:
    url, browser = parse_url(target), Browser(workspace, ask)

    async def probe(left: float) -> tuple[bool, str]:
        try:
            response, body = await browser.get(url, min(left, LONGEST_REQUEST))
        except (httpx.HTTPError, TimeoutError) as error:
            return False, str(error) or type(error).__name__
        holds = expect == str(response.status_code) or (response.is_success and expect in decode(body))
        return holds, f"HTTP {response.status_code}"

    return probe


async def _file(workspace: Workspace, target: str, expect: str, ask: Ask) -> Probe:
    def look() -> tuple[bool, str]:
        path = workspace.resolve(target)
        if not (expect and path.is_file()):
            return path.exists() and not expect, ""
        with path.open("rb") as file:
            start = file.seek(max(path.stat().st_size - TAIL_BYTES, 0))
            found = expect in decode(file.read().partition(b"\n")[2] if start else file.read())
        return found, "" if found else "The file exists, without that text."

    return lambda left: asyncio.to_thread(look)


async def _job(workspace: Workspace, target: str, expect: str, ask: Ask) -> Probe:
    if not target.isdecimal():
        raise ToolError("target must be a job's number.")
    job = workspace.jobs.find(int(target))
    watched(job.output)

    async def probe(left: float) -> tuple[bool, str]:
        output = job.so_far().output
        holds = expect in output if expect else bool(output)
        if job.task.done() and not holds:
            raise ToolError(f"It ended without printing that. {report(int(target), job)}")
        return holds, report(int(target), job, 10)

    return probe


async def _command(workspace: Workspace, target: str, expect: str, ask: Ask) -> Probe:
    await ask("command", target)

    async def probe(left: float) -> tuple[bool, str]:
        finished = await run_process(workspace, target, left)
        return finished.exit_code == 0 and expect in finished.output, workspace.keys.mask(finished.output)

    return probe


_PROBES = {"port": _port, "url": _url, "file": _file, "job": _job, "command": _command}
