"""Which addresses a model may reach: the internet freely, this machine and its network after asking, a cloud's
metadata service never."""

import asyncio
import ipaddress
from typing import Literal

import httpx

from nexforge.tools.tool import Ask, ToolError
from nexforge.tools.workspace import Workspace

CheckScope = Literal["public", "private", "forbidden"]

# Metadata services outside the link-local ranges: Alibaba Cloud's, and AWS's over IPv6.
_METADATA = {ipaddress.ip_address("100.100.100.200"), ipaddress.ip_address("fd00:ec2::254")}
# Proxies such as Clash answer every name with an address from this range.
_PROXY_STAND_INS = ipaddress.ip_network("198.18.0.0/15")


def scope_of(address: str) -> CheckScope:
    ip = ipaddress.ip_address(address.partition("%")[0])
    ip = getattr(ip, "ipv4_mapped", None) or ip
    if ip.is_link_local or ip.is_multicast or ip in _METADATA:
        return "forbidden"
    return "public" if ip.is_global or ip in _PROXY_STAND_INS else "private"


def parse_url(typed: str) -> httpx.URL:
    if "://" in typed:
        scheme = ""
    elif typed.startswith(("localhost", "127.")):
        scheme = "http://"
    else:
        scheme = "https://"
    try:
        return fetchable(httpx.URL(scheme + typed.strip()))
    except httpx.InvalidURL as error:
        raise ToolError(f"That is not a URL: {error}.") from None


def fetchable(url: httpx.URL) -> httpx.URL:
    if url.scheme not in ("http", "https") or not url.host:
        raise ToolError("Only http and https URLs can be fetched.")
    return url


def require_network(workspace: Workspace) -> None:
    if workspace.sandbox and workspace.sandbox.active and not workspace.sandbox.network:
        raise ToolError("The user has cut the sandbox off from the network. Start and use a server in one command.")


async def clear_host(workspace: Workspace, host: str, ask: Ask, detail: str, always_covers: str) -> None:
    require_network(workspace)
    try:
        found = await asyncio.get_running_loop().getaddrinfo(host, None)
    except (OSError, UnicodeError):  # a proxy may know the name; else the request says so
        return
    scopes = {scope_of(str(each[4][0])) for each in found}
    if "forbidden" in scopes:
        raise ToolError(f"{host} is a link-local or metadata address, which is off limits.")
    if "private" in scopes:
        await ask("address", detail, always_covers)
