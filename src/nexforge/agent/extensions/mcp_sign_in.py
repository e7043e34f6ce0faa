"""Signing in to an MCP server with OAuth, through the official SDK. Only the user's own command opens a browser."""

import os
import re
import sys
import threading
import webbrowser
from collections.abc import Callable

import httpx2
from mcp.client.oauth import (
    FileOAuthStore,
    OAuthApp,
    OAuthError,
    PreRegistrationRequiredError,
    UserAuth,
    authorize_in_browser,
)

from nexforge.base.errors import UserError
from nexforge.base.text import one_line
from nexforge.base.wording import t
from nexforge.config.keys import expanded
from nexforge.config.places import Places
from nexforge.config.settings import McpServer
from nexforge.system.connection import is_on_this_machine, route_to

STORE_VERSION = 1
SIGN_IN_SECONDS = 300


def auth_for(server: McpServer, places: Places) -> UserAuth | None:
    """None for a server that is given a secret in a header, and for one to which a token would travel in the clear."""
    url = expanded(server.url)
    has_own_secret = any(re.search("auth|key|token|cookie", name, re.IGNORECASE) for name in server.headers)
    if has_own_secret or not (url.startswith("https:") or is_on_this_machine(url)):
        return None
    # Like `auth.toml`, the file is for its owner alone. A key to encrypt it with would have to lie beside it.
    store = FileOAuthStore(places.sign_ins / f"v{STORE_VERSION}", encryption_key=None)
    app = OAuthApp("NexForge", store=store, http_client_factory=lambda: httpx2.AsyncClient(**route_to(url)))
    return app.auth(url, user_id="local")


async def sign_in(server: McpServer, places: Places, show_address: Callable[[str], None]) -> None:
    async def open_url(address: str) -> None:
        show_address(address)
        # With no desktop, Python would start a text browser in this very terminal.
        if sys.platform in ("darwin", "win32") or {"DISPLAY", "WAYLAND_DISPLAY", "BROWSER"} & set(os.environ):
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()

    try:
        await authorize_in_browser(_required_auth(server, places), open_url=open_url, timeout=SIGN_IN_SECONDS)
    except PreRegistrationRequiredError:
        raise UserError(t("mcp.needs_own_token", name=server.name)) from None
    except OAuthError as error:
        cause = one_line(f"{error} {error.description or ''}", 400)
        raise UserError(t("mcp.sign_in_failed", name=server.name, cause=cause)) from None


async def sign_out(server: McpServer, places: Places) -> None:
    try:
        await _required_auth(server, places).delete_tokens()
    except OAuthError as error:
        raise UserError(str(error)) from None


def _required_auth(server: McpServer, places: Places) -> UserAuth:
    if not (auth := auth_for(server, places)):
        raise UserError(t("mcp.no_sign_in", name=server.name))
    return auth
