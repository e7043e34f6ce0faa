"""The providers of `models.toml`, and finding a provider by its name or its address."""

import unicodedata
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import urlsplit

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from nexforge.base.errors import UserError
from nexforge.base.wording import t
from nexforge.config.layer import read_checked
from nexforge.config.presets import PRESETS, DialectName, Provider
from nexforge.config.settings import Names, Tokens

MODELS_FILE_VERSION = 1

_DIALECTS: dict[str, DialectName | None] = {"openai": None, "responses": "responses", "anthropic": "anthropic"}
# Any program may listen on these, a paid gateway too, so the address alone does not say that it is free.
_COMMON_PORTS = ("vllm",)


class _Entry(Struct, frozen=True):
    name: Annotated[str, Meta(min_length=1, max_length=100)]
    type: Literal["openai", "responses", "anthropic"] | None = None
    base_url: str = ""
    api_key: str = ""
    models: Names = ()
    default_model: str = ""
    context_window: Tokens = 0


class _ModelsFile(Struct, frozen=True):
    version: Annotated[int, Meta(ge=1, le=MODELS_FILE_VERSION)] = MODELS_FILE_VERSION
    provider: Annotated[tuple[_Entry, ...], Meta(max_length=200)] = ()


def provider_id(typed: str) -> str:
    """`llama.cpp`, `LlamaCpp` and `llama-cpp` are one name."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", typed).lower()))


def known_provider(typed: str, providers: Mapping[str, Provider]) -> str:
    if provider_id(typed) not in providers:
        raise UserError(t("config.unknown_provider", name=typed[:100], known=", ".join(providers)))
    return provider_id(typed)


def host_of(url: str) -> str:
    try:
        return urlsplit(url).netloc.lower()
    except ValueError:
        return ""


def read_providers(path: Path, warnings: list[str]) -> dict[str, Provider]:
    """Those of the file, in its order."""
    providers: dict[str, Provider] = {}
    for entry in msgspec.convert(read_checked(path, _ModelsFile, warnings), _ModelsFile, strict=False).provider:
        name = provider_id(entry.name)
        if name in providers:
            raise UserError(t("config.name_twice", path=path, name=entry.name))
        if entry.base_url or name in PRESETS or entry.type == "anthropic":
            providers[name] = _provider_from(entry)
        else:
            warnings.append(t("config.no_address", path=path, name=entry.name))
    return providers


def preset_at(base_url: str) -> Provider | None:
    """The preset whose address this is."""
    host = host_of(base_url)
    presets = (preset for name, preset in PRESETS.items() if name not in _COMMON_PORTS)
    return next(
        (each for each in presets if host and (host_of(each.base_url) == host or host.endswith(each.domains))), None
    )


def _provider_from(entry: _Entry) -> Provider:
    preset = PRESETS.get(provider_id(entry.name))
    if preset and preset.is_served_by_us and entry.base_url:  # the user's own server, by the same name
        preset = None
    base_url = entry.base_url or (preset or PRESETS["anthropic"]).base_url
    # A provider's usual variable is used under its own name or at its own address, and nowhere else.
    base = preset or preset_at(base_url) or Provider(entry.name, base_url)
    return replace(
        base,
        title=entry.name,
        base_url=base_url,
        dialect=_DIALECTS[entry.type] if entry.type else base.dialect,
        default_model=entry.default_model or next(iter(entry.models), base.default_model),
        models=entry.models or base.models,
        context_window=entry.context_window,
        api_key=entry.api_key,
    )
