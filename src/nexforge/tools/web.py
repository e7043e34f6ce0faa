"""The tool that fetches a page as clean text."""

import asyncio
import re
from typing import Annotated

import httpx
from msgspec import Meta, Struct, field

from nexforge.base.text import decode, is_binary
from nexforge.system.connection import MAX_PLAIN_BODY, body_of, connect
from nexforge.tools.addresses import clear_host, fetchable, parse_url
from nexforge.tools.tool import Access, Ask, ToolError, tool
from nexforge.tools.workspace import Workspace, refuse_if_denied

MAX_REDIRECTS = 10
_CLUTTER = "script, style, noscript, template, svg, iframe, nav, footer, button, select, [hidden], [aria-hidden=true]"


class Browser(Struct):
    """A fetcher of one page. It asks once for each private origin, and again when a redirect leads to another."""

    workspace: Workspace
    ask: Ask
    _approved: set[str] = field(default_factory=set)

    async def get(self, url: httpx.URL, timeout: float) -> tuple[httpx.Response, bytes]:
        for _ in range(MAX_REDIRECTS + 1):
            refuse_if_denied(self.workspace.permissions.denial_of_host(url.host))
            origin = f"{url.scheme}://{url.netloc.decode()}"
            if origin not in self._approved:
                await clear_host(self.workspace, url.host, self.ask, f"GET {url}", origin)
                self._approved.add(origin)
            async with asyncio.timeout(timeout), connect(origin, timeout) as http, http.stream("GET", url) as response:
                if not response.has_redirect_location:
                    return response, await body_of(response)
            url = fetchable(url.join(response.headers["Location"]))
        raise ToolError(f"More than {MAX_REDIRECTS} redirects.")


@tool(Access.FETCH)
async def web_fetch(
    workspace: Workspace, url: str, timeout: Annotated[float, Meta(gt=0, le=600)] = 30, *, ask: Ask
) -> str:
    """Fetch a URL as text."""
    try:
        response, body = await Browser(workspace, ask).get(parse_url(url), timeout)
    except (TimeoutError, httpx.TimeoutException):
        raise ToolError(f"No complete answer within {timeout:g} s.") from None
    except httpx.HTTPError as error:
        raise ToolError(f"It could not be fetched: {str(error) or type(error).__name__}") from None
    kind = response.headers.get("Content-Type", "").lower()
    if "html" in kind:
        text = await asyncio.to_thread(_markdown_of, body, response)
    elif is_binary(body) or kind.startswith(("application/pdf", "image/png", "image/jpeg", "audio/", "video/")):
        raise ToolError(f"It is not text, but {kind or 'binary data'}. Download it with a command.")
    else:
        text = decode(body)
    if not response.is_success:
        raise ToolError(f"HTTP {response.status_code}. {text[:500]}")
    if len(body) > MAX_PLAIN_BODY:
        text += f"\n[Only the first {MAX_PLAIN_BODY:,} bytes were read.]"
    return text.strip() or "(The page has no text. It may need JavaScript.)"


def _markdown_of(body: bytes, response: httpx.Response) -> str:
    from bs4 import BeautifulSoup
    from markdownify import MarkdownConverter

    page = BeautifulSoup(body, "html.parser", from_encoding=response.charset_encoding)
    title = page.title.extract().get_text(strip=True) if page.title else ""
    for clutter in page.select(_CLUTTER):
        clutter.extract()
    for link in page.select("a[href]"):
        if str(link["href"]).startswith(("#", "javascript:", "data:")):
            link.unwrap()
    converter = MarkdownConverter(heading_style="ATX", strip=["img"], escape_asterisks=False, escape_underscores=False)
    text = converter.convert_soup(page.select_one("main, [role=main]") or page)
    # Links stay as the page has them, which is shorter; the address that they are relative to comes first.
    return re.sub(r"\n\s*\n", "\n\n", f"{title} ({response.url})\n\n{text}" if text.strip() else "")
