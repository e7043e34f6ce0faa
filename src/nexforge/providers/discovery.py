"""Asking servers without spending tokens: is this key good, which models are there, is a local one running?"""

import asyncio
import os
import re
from dataclasses import dataclass

import httpx
import msgspec
from msgspec import Struct
from msgspec.structs import replace

from nexforge.base.errors import UserError
from nexforge.base.wording import t
from nexforge.config.keys import MASK
from nexforge.config.presets import PRESETS
from nexforge.config.providers import host_of
from nexforge.providers.endpoint import Endpoint, is_sendable
from nexforge.providers.failures import Fault, ServerError
from nexforge.providers.server_errors import sorted_error
from nexforge.system.connection import connect

# The variables by which each server is moved off its usual port.
_PORT_VARIABLES = {"ollama": "OLLAMA_HOST", "llamacpp": "LLAMA_ARG_PORT"}


@dataclass(frozen=True)
class LocalModel:
    provider: str
    base_url: str
    model: str


class KeyRefused(UserError):
    pass


class _Model(Struct):
    id: str


class _ModelList(Struct):
    data: list[_Model] | None


async def check_key(endpoint: Endpoint, key: str) -> list[str]:
    """Raises `UserError` unless the provider takes the key. Listing models costs no tokens."""
    if not key or not is_sendable(key):
        raise UserError(t("provider.odd_key"))
    return await list_models(replace(endpoint, key=key))


async def list_models(endpoint: Endpoint, timeout: float = 15) -> list[str]:
    """Empty for a server that has no such list."""
    if endpoint.is_served_by_us:
        return []
    try:
        async with asyncio.timeout(timeout), connect(endpoint.base_url, timeout) as http:
            response = await http.get(endpoint.url("/models"), headers=endpoint.headers)
    except (httpx.HTTPError, TimeoutError) as error:
        detail = str(error) or type(error).__name__
        raise UserError(t("provider.network", host=host_of(endpoint.base_url), error=detail)) from None
    if not response.is_success and response.status_code not in (404, 405):
        failure = sorted_error(ServerError(response.status_code, response.content), endpoint.traits)
        if failure.fault is Fault.KEY:
            raise KeyRefused(t("setup.key_refused", status=response.status_code))
        raise UserError(t("setup.key_unchecked", cause=failure.cause.replace(endpoint.key or MASK, MASK)))
    try:
        listed = msgspec.json.decode(response.content, type=_ModelList).data or []
        return [model.id.removeprefix("models/") for model in listed]  # Gemini's prefix
    except (ValueError, RecursionError):
        return []


async def find_local_models() -> list[LocalModel]:
    found = await asyncio.gather(*(_models_of(provider) for provider in _PORT_VARIABLES))
    return [model for models in found for model in models]


async def _models_of(provider: str) -> list[LocalModel]:
    port = re.search(r"(?:^|:)(\d{1,5})/?$", os.environ.get(_PORT_VARIABLES[provider], ""))
    base_url = f"http://127.0.0.1:{port[1]}/v1" if port else PRESETS[provider].base_url
    try:
        async with asyncio.timeout(3), connect(base_url, timeout=2) as http:
            listed = msgspec.json.decode((await http.get("/models")).content, type=_ModelList)
    except (httpx.HTTPError, TimeoutError, ValueError, OverflowError):  # nothing there, or some other program
        return []
    return [LocalModel(provider, base_url, model.id) for model in listed.data or []]
