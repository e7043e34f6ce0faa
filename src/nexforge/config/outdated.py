"""Outdated values in the user's files become today's, once, with a notice."""

import contextlib
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from nexforge.base.errors import UserError
from nexforge.base.wording import t
from nexforge.config.presets import PRESETS, Provider
from nexforge.config.providers import host_of
from nexforge.config.toml_files import editing, plain_key

# At DeepSeek. Another server may still know a model by such a name.
RETIRED_MODELS = {"deepseek-chat": "deepseek-flash", "deepseek-reasoner": "deepseek-flash"}


def is_deepseek(base_url: str) -> bool:
    return host_of(base_url) == host_of(PRESETS["deepseek"].base_url)


def update_retired_models(path: Path, models: dict[str, Any], keys: list[str], may_write: bool) -> list[str]:
    """Changes `keys` of one file's `[models]`. Returns the notices."""
    outdated = {key: models[key] for key in keys if models.get(key) in RETIRED_MODELS}
    models.update({key: RETIRED_MODELS[old] for key, old in outdated.items()})
    if outdated and may_write:
        with contextlib.suppress(UserError), editing(path) as document:  # a read-only file is told again next time
            for table in _tables(document, "models"):
                _renew(table, list(outdated))
    return [_notice(path, old) for old in dict.fromkeys(outdated.values())]


def update_providers_models(path: Path, providers: dict[str, Provider]) -> list[str]:
    notices = []
    for name, provider in providers.items():
        outdated = [old for old in RETIRED_MODELS if old in (provider.default_model, *provider.models)]
        if not outdated or not is_deepseek(provider.base_url):
            continue
        default_model = RETIRED_MODELS.get(provider.default_model, provider.default_model)
        providers[name] = replace(provider, default_model=default_model, models=tuple(_renewed(provider.models)))
        with contextlib.suppress(UserError), editing(path) as document:
            for table in _tables(document, "provider"):
                if any(plain_key(key) == "name" and value == provider.title for key, value in table.items()):
                    _renew(table, ["default_model", "models"])
        notices += [_notice(path, old) for old in outdated]
    return notices


def _tables(document: dict[str, Any], name: str) -> list[dict[str, Any]]:
    found = [value for key, value in document.items() if plain_key(key) == name]
    return [table for value in found for table in (value if isinstance(value, list) else [value])]


def _renew(table: dict[str, Any], keys: list[str]) -> None:
    for key, value in list(table.items()):
        if plain_key(key) in keys:
            table[key] = _renewed(value) if isinstance(value, list) else _renewed([value])[0]


def _renewed(models: Any) -> list[str]:
    return list(dict.fromkeys(RETIRED_MODELS.get(str(model).strip(), str(model)) for model in models))


def _notice(path: Path, old: str) -> str:
    return t("config.retired_model", path=path, old=old, new=RETIRED_MODELS[old])
