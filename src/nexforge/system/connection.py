"""The HTTP client for one address."""

import contextlib
import functools
import ipaddress
import os
import re
import ssl
import threading
import urllib.request
from typing import Any
from urllib.parse import urlsplit

import httpx

from nexforge.base.errors import UserError
from nexforge.base.wording import t
from nexforge.version import __version__

MAX_PLAIN_BODY = 8_000_000
_reading = threading.Lock()
_THIS_MACHINE = ("localhost", "127.0.0.1", "::1")
_PROXY_SCHEMES = {"": "http", "socks": "socks5"}


def connect(base_url: str, timeout: float) -> httpx.AsyncClient:
    try:
        return httpx.AsyncClient(
            base_url=base_url,
            headers={"User-Agent": f"nexforge/{__version__}"},
            timeout=httpx.Timeout(timeout, connect=min(timeout, 20)),
            **route_to(base_url),
        )
    except (ValueError, OSError, httpx.InvalidURL) as error:
        raise UserError(t("provider.cannot_connect", url=base_url, error=error)) from None


def route_to(url: str) -> dict[str, Any]:
    """The arguments that send an httpx client through the right proxy, or none.

    httpx would read the variables itself, and fail on forms that desktops export, even for an address that goes direct.
    """
    if _is_plain_loopback(url):  # a proxy for the internet cannot reach it
        return {"trust_env": False, "verify": ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)}
    return {"trust_env": False, "verify": _certificates(), "proxy": proxy_for(url)}


def _is_plain_loopback(url: str) -> bool:
    return url.startswith("http:") and is_on_this_machine(url)


def read_certificates_in_thread(url: str) -> None:
    """If this address needs them. OpenSSL can read them on another core while the modules load."""

    def read() -> None:
        with contextlib.suppress(OSError, ValueError):  # told when the address is used
            if not _is_plain_loopback(url):
                _certificates()

    threading.Thread(target=read).start()


def _certificates() -> ssl.SSLContext:
    with _reading:
        return _read_certificates(os.getenv("SSL_CERT_FILE"), os.getenv("SSL_CERT_DIR"))


@functools.cache
def _read_certificates(*_places: str | None) -> ssl.SSLContext:
    return httpx.create_ssl_context()


def is_on_this_machine(url: str) -> bool:
    return urlsplit(url).hostname in _THIS_MACHINE


def proxy_for(url: str) -> str | None:
    """By the variables, or else by the system's settings."""
    parts, proxies = urlsplit(url), urllib.request.getproxies()
    proxy = (proxies.get(parts.scheme) or proxies.get("all") or "").strip()
    if not proxy:
        return None
    entries = re.split(r"[,;\s]+", proxies.get("no", "").lower())
    host, port = parts.hostname or "", parts.port or (443 if parts.scheme == "https" else 80)
    if any(_is_exempt(host, port, entry) for entry in entries if entry) or urllib.request.proxy_bypass(host):
        return None
    scheme, _, address = proxy.rpartition("://")
    return f"{_PROXY_SCHEMES.get(scheme.lower(), scheme)}://{address}"


def _is_exempt(host: str, port: int, entry: str) -> bool:
    """An entry of `NO_PROXY` is `*`, a domain, an address or a network, perhaps with a scheme and a port."""
    entry = entry.rpartition("://")[2].rstrip("/")
    if entry.count(":") == 1 or "]:" in entry:
        entry = entry.removesuffix(f":{port}")
    entry = entry.replace("[", "").replace("]", "")
    with contextlib.suppress(ValueError):
        return ipaddress.ip_address(host) in ipaddress.ip_network(entry, strict=False)
    return entry == "*" or f".{host}".endswith(f".{entry.lstrip('*.')}")


async def body_of(response: httpx.Response) -> bytes:
    """The body of an answer that is not a stream, up to a limit."""
    body = bytearray()
    async for piece in response.aiter_bytes():
        body += piece
        if len(body) > MAX_PLAIN_BODY:
            break
    return bytes(body)
