"""Asks a server on the user's side what it makes of a model. No tokens are spent."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from typing import TypeVar

import httpx
import msgspec
from msgspec import Struct

from nexforge.config.presets import LocalProgram
from nexforge.providers.endpoint import Endpoint
from nexforge.system.connection import body_of

ASKING_SECONDS = 5
LOADING_SECONDS = 120

Answer = TypeVar("Answer", bound=Struct)


class Properties(Struct, frozen=True):
    """What a server says of a model."""

    window: int = 0
    lacks_tools: bool = False  # llama.cpp drops the tools without a word if the model's template has none
    takes_grammar: bool = False


class _NotReady(Exception):
    """The server cannot answer yet."""


async def properties_of(http: httpx.AsyncClient, endpoint: Endpoint) -> Properties | None:
    """None while it cannot be asked. One of unknown kind is asked as vLLM is, through the common list of models."""
    with contextlib.suppress(httpx.HTTPError, TimeoutError, _NotReady):
        return await _ASKERS[endpoint.traits.program or "vllm"](http, endpoint)
    return None if endpoint.traits.program else Properties()


class _GenerationSettings(Struct, frozen=True):
    n_ctx: int = 0


class _LlamaProperties(Struct):
    chat_template: str = ""
    default_generation_settings: _GenerationSettings = _GenerationSettings()


class _Model(Struct):
    id: str = ""
    name: str = ""
    max_model_len: int | None = None  # vLLM
    loaded_context_length: int | None = None  # LM Studio
    context_length: int | None = None  # Ollama, for a loaded model


class _Models(Struct):
    data: list[_Model] | None = None
    models: list[_Model] | None = None

    def named(self, model: str) -> _Model:
        listed = [*(self.data or []), *(self.models or [])]
        return next((each for each in listed if (each.id or each.name) in (model, f"{model}:latest")), _Model())


async def _llama_cpp(http: httpx.AsyncClient, endpoint: Endpoint) -> Properties:
    answer = await _ask(http, endpoint, "/props", _LlamaProperties)
    template, window = answer.chat_template, answer.default_generation_settings.n_ctx
    # Our grammar has no place for reasoning.
    return Properties(window, bool(template) and "tools" not in template, takes_grammar="<think>" not in template)


async def _ollama(http: httpx.AsyncClient, endpoint: Endpoint) -> Properties:
    """Its window is set when it loads the model, which a request with no prompt makes it do."""
    if not (await _ask(http, endpoint, "/api/ps", _Models)).named(endpoint.model).context_length:
        url, request = _at_root(endpoint, "/api/generate"), {"model": endpoint.model}
        await http.post(url, json=request, headers=endpoint.headers, timeout=LOADING_SECONDS)
    return Properties((await _ask(http, endpoint, "/api/ps", _Models)).named(endpoint.model).context_length or 0)


async def _vllm(http: httpx.AsyncClient, endpoint: Endpoint) -> Properties:
    return Properties((await _ask(http, endpoint, "/v1/models", _Models)).named(endpoint.model).max_model_len or 0)


async def _lm_studio(http: httpx.AsyncClient, endpoint: Endpoint) -> Properties:
    """It loads a model at the first request, and knows the window only then."""
    model = (await _ask(http, endpoint, "/api/v0/models", _Models)).named(endpoint.model)
    if model.id and not model.loaded_context_length:
        raise _NotReady
    return Properties(model.loaded_context_length or 0)


_ASKERS: dict[LocalProgram, Callable[[httpx.AsyncClient, Endpoint], Awaitable[Properties]]] = {
    "llamacpp": _llama_cpp,
    "ollama": _ollama,
    "vllm": _vllm,
    "lmstudio": _lm_studio,
}


def _at_root(endpoint: Endpoint, path: str) -> str:
    return endpoint.base_url.removesuffix("/v1") + path


async def _ask(http: httpx.AsyncClient, endpoint: Endpoint, path: str, kind: type[Answer]) -> Answer:
    """An answer of another form counts as empty."""
    async with (
        asyncio.timeout(ASKING_SECONDS),
        http.stream("GET", _at_root(endpoint, path), headers=endpoint.headers) as response,
    ):
        if response.is_server_error:
            raise _NotReady
        with contextlib.suppress(ValueError, RecursionError):
            return msgspec.json.decode(await body_of(response), type=kind)
    return kind()
