"""The tool with which a model looks at the running application, through Playwright."""

import asyncio
import contextlib
from collections.abc import Mapping
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from nexforge.base.images import image_of
from nexforge.base.text import clip
from nexforge.system.connection import is_on_this_machine
from nexforge.tools.addresses import clear_host, parse_url
from nexforge.tools.browser_session import BrowserSession, find_browser
from nexforge.tools.editing import refuse_mask
from nexforge.tools.job_table import Job
from nexforge.tools.kept_files import SCREENSHOTS, keep_file
from nexforge.tools.shell import report, run_background
from nexforge.tools.tool import Access, Ask, Result, ToolError, tool
from nexforge.tools.workspace import Workspace

MAX_PAGE_CHARACTERS, MAX_PROBLEM_CHARACTERS, MAX_VALUE_CHARACTERS = 8000, 600, 4000

Pixels = Annotated[int, Meta(ge=0, le=4000)]
Text = Annotated[str, Meta(max_length=20_000)]


class Step(Struct, forbid_unknown_fields=True):
    action: Literal["click", "fill", "select", "press", "hover", "scroll_to", "wait_for", "evaluate"]
    target: Text = ""
    value: Text | int = ""


class _Page(Struct):
    """The answer of `browser_process.py`."""

    url: str = ""
    title: str = ""
    text: str = ""
    values: list[str] = []
    problems: list[str] = []
    failure: str = ""
    screenshot: bytes = b""


@tool(Access.RUN)
async def browser(
    workspace: Workspace,
    url: str = "",
    steps: Annotated[tuple[Step, ...], Meta(max_length=50)] = (),
    screenshot: bool = False,
    width: Pixels = 0,
    height: Pixels = 0,
    server: str = "",
    *,
    ask: Ask,
) -> Result:
    """Open a page in a headless browser, take the steps, and get its text and console errors. Without url the page
    stays. target is a Playwright selector: CSS, text=Hi, role=button[name="Save"]. value is the text, key or
    JavaScript. server: a command to start, or restart, first."""
    if not (program := find_browser(workspace.web.browser)):
        raise ToolError("This machine has no browser to use.")
    address = await _cleared(workspace, url, ask)
    if server:
        refuse_mask(server, "")
        await ask("command", server)
    taken = [{"action": step.action, "target": step.target, "value": str(step.value)} for step in steps]
    order = {"url": address, "steps": taken, "screenshot": screenshot, "width": width, "height": height}
    await ask("browser", "\n".join(browsing_in_words(order)), "browser")
    session = await _session(workspace, program, server, has_url=bool(url))
    page = msgspec.json.decode(await session.ask(order), type=_Page)
    shows_a_key = workspace.keys.mask(page.text) != page.text.encode(errors="replace").decode()
    if screenshot and not (url or steps) and page.text == session.last_text:
        page.text = "(as in the last result)"
    else:
        session.last_text = page.text
    started = _server_report(workspace, has_failed=bool(page.failure)) if server else ""
    told = "\n".join(filter(None, [started, _in_words(page, workspace)]))
    if page.failure:
        raise ToolError(f"{clip(workspace.keys.mask(page.failure.strip()), 1000)}\n{told}".rstrip())
    if not page.screenshot:
        return Result(told)
    if shows_a_key:  # in a picture it cannot be masked
        return Result(f"{told}\nNo screenshot was taken, since the page shows a key or another secret.")
    return await asyncio.to_thread(_with_screenshot, workspace, told, page.screenshot)


def browsing_in_words(given: Mapping[str, Any]) -> list[str]:
    """For the user: a line for each thing that a call does. The arguments may be wrong in any way."""
    steps = given["steps"] if isinstance(given.get("steps"), list) else []
    lines = [str(given.get("url") or ""), f"$ {given['server']}" if given.get("server") else ""]
    lines += [f"{name} {given[name]}" for name in ("width", "height") if given.get(name)]
    for step in steps:
        if isinstance(step, dict):
            lines.append(" ".join(str(step[name]) for name in Step.__struct_fields__ if step.get(name)))
    if given.get("screenshot"):
        lines.append("screenshot")
    return list(filter(None, lines)) or ["read the page"]


async def _cleared(workspace: Workspace, url: str, ask: Ask) -> str:
    """Only by HTTP, since a `file:` address would get past what the file tools refuse."""
    if not url:
        return ""
    address = parse_url(url)
    if not is_on_this_machine(str(address)):
        await clear_host(workspace, address.host, ask, str(address), address.netloc.decode())
    return str(address)


async def _session(workspace: Workspace, program: str, server: str, has_url: bool) -> BrowserSession:
    """Without a network each command has a loopback of its own, so there the browser and the server are one job."""
    jobs, sandbox = workspace.jobs, workspace.active_sandbox
    is_cut_off = bool(sandbox and not sandbox.network)
    for job in jobs.running:
        if job.command == server:
            await job.stop()
    if server and not is_cut_off:
        await run_background.function(workspace, server)
    own_server = server if is_cut_off else ""
    session = jobs.browser
    if session and not (session.task.done() or own_server) and session.is_confined == bool(sandbox):
        return session
    if not has_url:
        raise ToolError("No page is open. Give a url.")
    if is_cut_off and not server:
        raise ToolError("The sandbox has no network, so the browser reaches only a server that you give as `server`.")
    if session:
        await session.stop()
    jobs.browser = session = BrowserSession(workspace, program, own_server)
    if own_server:
        jobs.add(Job(server, session.task, session.output), workspace.owner, workspace.keys.environment())
    return session


def _server_report(workspace: Workspace, has_failed: bool) -> str:
    """Of the newest job. Its output matters only if something has gone wrong."""
    job_id, job = list(workspace.jobs.jobs.items())[-1]
    return report(job_id, job) if has_failed or job.task.done() else f"Job {job_id}: running."


def _in_words(page: _Page, workspace: Workspace) -> str:
    """Each part is masked before it is cut, since half a key would not be recognised."""
    mask = workspace.keys.mask
    lines = [f"Value: {clip(mask(value), MAX_VALUE_CHARACTERS)}" for value in page.values]
    if page.url.startswith("http"):
        lines.append(f"{page.url} {page.title}".strip())
        problems = [f"- {clip(mask(problem), MAX_PROBLEM_CHARACTERS)}" for problem in page.problems]
        lines += ["Console:", *problems] if problems else ["Console: no errors."]
        lines += ["Page:", clip(mask(page.text), MAX_PAGE_CHARACTERS, "read a part with evaluate")]
    return "\n".join(lines)


def _with_screenshot(workspace: Workspace, told: str, data: bytes) -> Result:
    name = "screenshot"
    with contextlib.suppress(OSError):  # the model can still look
        name = keep_file(workspace, SCREENSHOTS, data, ".png")
    image = image_of(name, data)
    return Result(f"{told}\nScreenshot, {image.size}: {name}", (image,))
