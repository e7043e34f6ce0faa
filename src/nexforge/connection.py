"""The HTTP client for one address."""

import contextlib
import functools
import os
import ssl
import threading
from urllib.parse import urlsplit

import httpx

from nexforge.errors import UserError
from nexforge.version import __version__
from nexforge.wording import t

MAX_PLAIN_BODY = 8_000_000
_reading = threading.Lock()
_THIS_MACHINE = ("localhost", "127.0.0.1", "::1")


def connect(base_url: str, timeout: float) -> httpx.AsyncClient:
    try:
        return httpx.AsyncClient(
            base_url=base_url,
            headers={"User-Agent": f"nexforge/{__version__}"},
            timeout=httpx.Timeout(timeout, connect=min(timeout, 20)),
            trust_env=may_use_proxy(base_url),
            verify=_certificates() if may_use_proxy(base_url) else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
        )
    except (ValueError, OSError, httpx.InvalidURL) as error:
        raise UserError(t("provider.cannot_connect", url=base_url, error=error)) from None


def read_certificates_in_thread() -> None:
    """OpenSSL can read them on another core while the modules load."""

    def read() -> None:
        with contextlib.suppress(OSError):  # told when they are needed
            _certificates()

    threading.Thread(target=read).start()


def _certificates() -> ssl.SSLContext:
    with _reading:
        return _read_certificates(os.getenv("SSL_CERT_FILE"), os.getenv("SSL_CERT_DIR"))


@functools.cache
def _read_certificates(*_places: str | None) -> ssl.SSLContext:
    return httpx.create_ssl_context()


def may_use_proxy(url: str) -> bool:
    """A proxy that is set for the internet cannot reach this machine's loopback."""
    return not (urlsplit(url).hostname in _THIS_MACHINE and url.startswith("http:"))


async def body_of(response: httpx.Response) -> bytes:
    """The body of an answer that is not a stream, up to a limit."""
    body = bytearray()
    async for piece in response.aiter_bytes():
        body += piece
        if len(body) > MAX_PLAIN_BODY:
            break
    return bytes(body)
