"""Ops mode's tools. They go through the system's ssh, so the user's own config, agent and known hosts apply."""

import asyncio
import re
import shlex
import ssl
import time
from pathlib import PurePosixPath

import httpx

from nexforge.config.places import typed_path
from nexforge.system.live_output import watched
from nexforge.system.output import Collector, Finished
from nexforge.system.process import KEPT_BYTES, run_process
from nexforge.system.programs import find_program
from nexforge.tools.addresses import parse_url
from nexforge.tools.editing import refuse_mask
from nexforge.tools.tool import Access, Ask, Subject, ToolError, tool
from nexforge.tools.web import Browser
from nexforge.tools.workspace import Workspace

TIMEOUT, TRANSFER_TIMEOUT, HTTP_TIMEOUT = 600, 3600, 15
ACTIONS = ("status", "start", "stop", "restart", "reload", "enable", "disable")
_SSH_FAILED = 255
_HOST = re.compile(r"(?P<user>\w[\w.-]*@)?(?P<name>\w[\w.-]*|\[[0-9A-Fa-f:]+\])(?::(?P<port>\d{1,5}))?", re.ASCII)
_SERVICE = re.compile(r"\w[\w@.:-]*", re.ASCII)
# An scp older than OpenSSH 9 hands the remote path to a shell.
_REMOTE_PATH = re.compile(r"[\w/~.][\w/~.@+=,:% -]*")


@tool(Access.RUN)
async def run_remote(workspace: Workspace, host: str, command: str, key_path: str = "", *, ask: Ask) -> str:
    """Run a command on [user@]host[:port] over ssh."""
    refuse_mask(command, "")
    words = _ssh(host, key_path, command)
    await ask("command", f"ssh {_login(host, key_path)} {shlex.quote(command)}")
    return _told(await run_process(workspace, words, TIMEOUT, collector=watched(Collector(KEPT_BYTES))))


@tool(Access.RUN)
async def transfer_file(
    workspace: Workspace, source: str, destination: str, direction: str, host: str, key_path: str = "", *, ask: Ask
) -> str:
    """Copy one file between the project and a host. direction: upload or download."""
    if direction not in ("upload", "download"):
        raise ToolError("direction must be upload or download.")
    remote = destination if direction == "upload" else source
    if not _REMOTE_PATH.fullmatch(remote):
        raise ToolError("The remote path has characters that a shell would read. Use a plainer name.")
    if direction == "upload":
        local = workspace.file(source)
    elif workspace.resolve(destination).is_dir():
        local = workspace.writable(f"{destination}/{PurePosixPath(remote).name}")
    else:
        local = workspace.writable(destination)
    options, target = _connection("scp", host, key_path)
    order = 1 if direction == "upload" else -1
    shown = [workspace.name_of(local), f"{_login(host, key_path)}:{remote}"][::order]
    await ask("command", f"scp {' '.join(shown)}")
    local.parent.mkdir(parents=True, exist_ok=True)
    words = [*options, *[str(local), f"{target}:{remote}"][::order]]
    _told(await run_process(workspace, words, TRANSFER_TIMEOUT))
    return f"Copied {local.stat().st_size:,} bytes to {shown[1]}."


@tool(Access.RUN)
async def service_manage(
    workspace: Workspace, host: str, service: str, action: str, key_path: str = "", *, ask: Ask
) -> str:
    """A systemd service on a host. action: status, start, stop, restart, reload, enable or disable."""
    if action not in ACTIONS:
        raise ToolError(f"action must be one of: {', '.join(ACTIONS)}.")
    command = f"systemctl {action} {_service(service)}"
    if action == "status":  # 3 means "not running", which is an answer
        script = f"{command} --no-pager; code=$?; [ $code = 3 ] || exit $code"
    else:
        script = f'if [ "$(id -u)" = 0 ]; then {command}; else sudo -n {command}; fi'
    words = _ssh(host, key_path, f"sh -c {shlex.quote(script)}")
    await ask("command", f"ssh {_login(host, key_path)} {command}")
    return _told(await run_process(workspace, words, TIMEOUT))


@tool(Access.RUN)
async def health_check(
    workspace: Workspace, domain: str, host: str = "", services: list[str] | str = "", key_path: str = "", *, ask: Ask
) -> str:
    """Check a site's answer and certificate; with a host, also its load, disk, memory and services."""
    typed = re.findall(r"[^\s,]+", services) if isinstance(services, str) else services
    names = [_service(name) for name in typed]
    if names and not host:
        raise ToolError("services need a host.")
    url = parse_url(domain)
    steps = ["uptime", "df -h /", "free -m", *(f'echo "{name}: $(systemctl is-active {name})"' for name in names)]
    words = _ssh(host, key_path, f"sh -c {shlex.quote('; '.join([*steps, 'true']))}") if host else []
    proposal = f"GET {url}"
    if host:
        proposal += f"\nssh {_login(host, key_path)} {'; '.join(steps)}"
    await ask("call", proposal)

    async def ask_if_redirected(subject: Subject, detail: str, always_covers: str = "") -> None:
        if detail != f"GET {url}":
            await ask(subject, detail, always_covers)

    site = await _site(Browser(workspace, ask_if_redirected), url)
    try:
        return f"{site}\n{_told(await run_process(workspace, words, TIMEOUT))}" if host else site
    except ToolError as error:
        raise ToolError(f"{site}\n{error}") from None


async def _site(browser: Browser, url: httpx.URL) -> str:
    began = time.monotonic()
    try:
        response, _ = await browser.get(url, HTTP_TIMEOUT)
    except (httpx.HTTPError, TimeoutError) as error:
        return f"{url}: DOWN ({str(error) or type(error).__name__})"
    told = f"{url}: HTTP {response.status_code} in {time.monotonic() - began:.2f} s"
    return f"{told}; {await _certificate(response.url)}" if response.url.scheme == "https" else told


async def _certificate(url: httpx.URL) -> str:
    try:
        async with asyncio.timeout(HTTP_TIMEOUT):
            _, writer = await asyncio.open_connection(url.host, url.port or 443, ssl=httpx.create_ssl_context())
    except OSError as error:
        return f"certificate not read ({error})"
    expires = ssl.cert_time_to_seconds(writer.get_extra_info("peercert")["notAfter"])
    writer.close()
    return f"certificate valid for {(expires - time.time()) // 86_400:.0f} more days"


def _connection(program: str, host: str, key_path: str) -> tuple[list[str], str]:
    """The program with its options, and the destination as that program wants it."""
    if not (parts := _HOST.fullmatch(host)):
        raise ToolError("host must be a name or an address, as [user@]host[:port].")
    if not (path := find_program(program)):
        raise ToolError(f"{program} is not installed. The user needs an OpenSSH client.")
    options = [path, "-o", "BatchMode=yes", "-o", "ConnectTimeout=15", "-o", "ServerAliveInterval=15"]
    if parts["port"]:
        options += ["-o", f"Port={parts['port']}"]
    if key_path:
        if not (key := typed_path(key_path)).is_file():
            raise ToolError(f"There is no key file at {key_path}.")
        options += ["-o", "IdentitiesOnly=yes", "-i", str(key)]
    machine = parts["name"].strip("[]") if program == "ssh" else parts["name"]
    return [*options, "--"], (parts["user"] or "") + machine


def _ssh(host: str, key_path: str, command: str) -> list[str]:
    options, target = _connection("ssh", host, key_path)
    return [*options, target, command]


def _login(host: str, key_path: str) -> str:
    return f"-i {shlex.quote(key_path)} {host}" if key_path else host


def _service(name: str) -> str:
    if not _SERVICE.fullmatch(name):
        raise ToolError(f"{name[:80]!r} is not a service's name.")
    return name


def _told(finished: Finished) -> str:
    output = finished.for_model.strip()
    if finished.exit_code is None:
        raise ToolError(f"Given up at the time limit; it may still run on the host.\n{output}")
    if "Host key verification failed" in output:
        output += "\nThe user must connect once with ssh, and check the host's fingerprint."
    elif finished.exit_code == _SSH_FAILED and "Permission denied" in output:
        output += "\nNo password can be typed here. It needs a key, given as key_path or held by ssh-agent."
    if finished.exit_code:
        raise ToolError(f"Exit code {finished.exit_code}.\n{output}".rstrip())
    return output or "Exit code 0, no output."
