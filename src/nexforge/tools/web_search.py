"""The tool that searches the web, through the service that the user has chosen."""

import re
from typing import Annotated, Any

import httpx
import msgspec
from msgspec import Meta, Struct

from nexforge.base.text import one_line
from nexforge.config.keys import SEARCH_VARIABLES
from nexforge.system.connection import body_of, connect
from nexforge.tools.addresses import require_network
from nexforge.tools.tool import Access, ToolError, tool
from nexforge.tools.workspace import Workspace

TIMEOUT = 30


class _Service(Struct, frozen=True):
    address: str
    path: str
    results: tuple[str, ...]  # the way to the list in its answer
    title: str = "title"
    snippet: str = "content"


_SERVICES = {
    "searxng": _Service("", "/search", ("results",)),
    "tavily": _Service("https://api.tavily.com", "/search", ("results",)),
    "brave": _Service("https://api.search.brave.com", "/res/v1/web/search", ("web", "results"), snippet="description"),
    "bocha": _Service("https://api.bochaai.com", "/v1/web-search", ("data", "webPages", "value"), "name", "snippet"),
}


def has_search_service(workspace: Workspace) -> bool:
    name = workspace.web.search_provider
    has_address = name in _SERVICES and (workspace.web.search_url or _SERVICES[name].address)
    return bool(has_address and (name not in SEARCH_VARIABLES or workspace.keys.key_for(name)))


@tool(Access.FETCH)
async def search_web(workspace: Workspace, query: str, max_results: Annotated[int, Meta(ge=1, le=20)] = 5) -> str:
    """Search the web."""
    require_network(workspace)
    name = workspace.web.search_provider
    if name not in _SERVICES or not (address := workspace.web.search_url or _SERVICES[name].address):
        raise ToolError("No search service is set up: the user can, under [web] in config.toml. Use web_fetch.")
    service, key = _SERVICES[name], workspace.keys.key_for(name)
    if name in SEARCH_VARIABLES and not key:
        raise ToolError(f"The search service has no key: the user can give one with /key {name}.")
    url = address.rstrip("/").removesuffix(service.path) + service.path
    try:
        async with (
            connect(address, TIMEOUT) as http,
            http.stream(url=url, **_ask(name, query, max_results, key)) as got,
        ):
            body = await body_of(got)
    except httpx.HTTPError as error:
        raise ToolError(f"The search service failed: {str(error) or type(error).__name__}") from None
    sample = one_line(body.decode(errors="replace"), 300)
    if not got.is_success:
        raise ToolError(f"The search service answered HTTP {got.status_code}: {sample}")
    try:
        found: Any = msgspec.json.decode(body)
        for step in service.results:
            found = found.get(step) or {}
        hits = [(hit.get(service.title), hit["url"], hit.get(service.snippet)) for hit in list(found)[:max_results]]
    except (ValueError, RecursionError, AttributeError, KeyError, TypeError):
        raise ToolError(f"The search service sent no list of results: {sample}") from None
    return "\n\n".join(f"{_plain(title)}\n{link}\n{_plain(snippet)}" for title, link, snippet in hits) or "No results."


def _ask(name: str, query: str, count: int, key: str) -> dict[str, Any]:
    if name == "searxng":
        return {"method": "GET", "params": {"q": query, "format": "json"}}
    if name == "brave":
        return {"method": "GET", "params": {"q": query, "count": count}, "headers": {"X-Subscription-Token": key}}
    body = {"query": query, "max_results" if name == "tavily" else "count": count}
    return {"method": "POST", "json": body, "headers": {"Authorization": f"Bearer {key}"}}


def _plain(snippet: object) -> str:
    import html

    return one_line(html.unescape(re.sub(r"</?(strong|b|em)>", "", str(snippet or ""))), 400)
