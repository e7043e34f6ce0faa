"""The providers: those known by name, and those of `models.toml`."""

import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import urlsplit

import msgspec
from msgspec import Meta, Struct

from nexforge.config.layer import read_checked
from nexforge.config.settings import Names, Tokens
from nexforge.errors import UserError
from nexforge.wording import t

MODELS_FILE_VERSION = 1

# Which of the fields beyond the common core a server takes. Anthropic has a format of its own.
Dialect = Literal["deepseek", "qwen", "openai", "llamacpp", "plain", "anthropic"]

LOCAL = "local"
OUR_SERVER = "http://127.0.0.1:0/v1"  # its real port is known only once it runs


@dataclass(frozen=True)
class Provider:
    """A server of models, built in or from `models.toml`."""

    title: str
    base_url: str
    dialect: Dialect = "plain"
    key_variable: str = ""  # empty where a request may go without a key
    default_model: str = ""
    # Behind another address, models that begin so still mean this provider (a proxy); any other means another server.
    own_models: tuple[str, ...] = ()
    models: tuple[str, ...] = ()
    free: bool = False
    context_window: int = 0
    api_key: str = field(default="", repr=False)

    @property
    def is_served_by_us(self) -> bool:
        return self.base_url == OUR_SERVER


PRESETS = {
    "deepseek": Provider(
        "DeepSeek",
        "https://api.deepseek.com",
        "deepseek",
        "DEEPSEEK_API_KEY",
        "deepseek-flash",
        ("deepseek-flash", "deepseek-v4", "deepseek-chat", "deepseek-reasoner"),
        ("deepseek-flash", "deepseek-v4-pro"),
    ),
    "qwen": Provider(
        "Qwen", "https://dashscope.aliyuncs.com/compatible-mode/v1", "qwen", "DASHSCOPE_API_KEY", "qwen-plus", ("qwen",)
    ),
    "anthropic": Provider(
        "Anthropic", "https://api.anthropic.com", "anthropic", "ANTHROPIC_API_KEY", "claude-sonnet-5-5", ("claude",)
    ),
    "openai": Provider("OpenAI", "https://api.openai.com/v1", "openai", "OPENAI_API_KEY", "", ("gpt-4", "gpt-5")),
    "ollama": Provider("Ollama", "http://127.0.0.1:11434/v1", free=True),
    "llamacpp": Provider("llama.cpp", "http://127.0.0.1:8080/v1", free=True),
    LOCAL: Provider("Local", OUR_SERVER, "llamacpp", default_model="unsloth/Qwen3.5-4B-GGUF", free=True),
}


class _Entry(Struct, frozen=True):
    name: Annotated[str, Meta(min_length=1, max_length=100)]
    type: Literal["openai", "anthropic"] | None = None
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


def _provider_from(entry: _Entry) -> Provider:
    preset = PRESETS.get(provider_id(entry.name))
    if preset and preset.is_served_by_us and entry.base_url:  # the user's own server, by the same name
        preset = None
    base_url = entry.base_url or (preset or PRESETS["anthropic"]).base_url
    # A provider's usual variable is used under its own name or at its own address, and nowhere else.
    base = preset or next((each for each in PRESETS.values() if host_of(each.base_url) == host_of(base_url)), None)
    base = base or Provider(entry.name, base_url)
    if entry.type and (entry.type == "anthropic") != (base.dialect == "anthropic"):
        base = replace(base, dialect="anthropic" if entry.type == "anthropic" else "plain")
    return replace(
        base,
        title=entry.name,
        base_url=base_url,
        default_model=entry.default_model or next(iter(entry.models), base.default_model),
        models=entry.models or base.models,
        context_window=entry.context_window,
        api_key=entry.api_key,
    )
