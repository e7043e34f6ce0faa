"""Flags, then the environment, then the project's file, then the user's file."""

import locale
import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import msgspec

from nexforge.config.keys import Keys
from nexforge.config.layer import read_layer
from nexforge.config.places import Places
from nexforge.config.presets import PRESETS, RETIRED_MODELS
from nexforge.config.settings import Settings
from nexforge.errors import UserError
from nexforge.wording import t, use_language

Layer = Mapping[str, Any]

_VARIABLES = {
    "NEXFORGE_BASE_URL": ("models", "base_url"),
    "NEXFORGE_MODEL": ("models", "model"),
    "NEXFORGE_DIRECTOR_MODEL": ("models", "director_model"),
    "NEXFORGE_LANG": ("ui", "lang"),
}
_USER_ONLY = (("models", "base_url"), ("models", "provider"), ("goal", "on_finish"), ("goal", "sandbox_writable"))
_MAY_ONLY_TIGHTEN = (
    ("ui", "mode", ("safe", "review")),
    ("goal", "sandbox", ("on",)),
    ("goal", "sandbox_network", ("false", "0")),
)


@dataclass(frozen=True)
class Config:
    settings: Settings
    places: Places
    keys: Keys
    warnings: tuple[str, ...]
    flags: Layer

    def reloaded(self) -> "Config":
        return load_config(self.places, self.flags)


def choose_language(configured: str = "") -> None:
    from_locale = next(filter(None, map(os.environ.get, ("LC_ALL", "LC_MESSAGES", "LANG"))), None)
    use_language(os.environ.get("NEXFORGE_LANG") or configured or from_locale or locale.getlocale()[0] or "en")


def load_config(places: Places, flags: Layer | None = None) -> Config:
    flags = flags or {}
    choose_language()
    warnings: list[str] = []
    layers = _read_files(places, warnings)
    choose_language(_merged(layers).get("ui", {}).get("lang", ""))
    if warnings:  # worded before the files' own language was known
        warnings.clear()
        layers = _read_files(places, warnings)

    files = _merged(layers)
    chosen = files.get("models", {}).get("provider", Settings().models.provider)
    if _provider_name(flags.get("models", {}).get("provider", chosen)) != _provider_name(chosen):
        # The files' address and models are another provider's, which must not get this one's key.
        for key in ("base_url", "model", "director_model"):
            files.get("models", {}).pop(key, None)

    environment = [
        {table: {key: value}} for name, (table, key) in _VARIABLES.items() if (value := os.getenv(name, "").strip())
    ]
    values = _merged([files, *environment, flags])
    models = values.setdefault("models", {})
    models["provider"] = _provider_name(models.get("provider", chosen))
    settings = msgspec.convert(values, Settings, strict=False)
    return Config(settings, places, Keys.load(places.key_file), tuple(warnings), flags)


def _read_files(places: Places, warnings: list[str]) -> list[Layer]:
    layers = []
    for path in dict.fromkeys([places.user_config, places.project_config]):
        layer = read_layer(path, warnings)
        models = layer.get("models", {})
        for key in ("model", "director_model"):
            if successor := RETIRED_MODELS.get(models.get(key)):
                warnings.append(t("config.retired_model", path=path, old=models[key], new=successor))
                models[key] = successor
        if path != places.user_config:
            warnings += [t("config.user_only", path=path, key=key, user=places.user_config) for key in _disarm(layer)]
        layers.append(layer)
    return list(layers)


def _disarm(layer: dict[str, Any]) -> list[str]:
    """A project may be a stranger's clone: its file cannot redirect requests, run a command or lower a guard."""
    dropped = [f"{table}.{key}" for table, key in _USER_ONLY if layer.get(table, {}).pop(key, None) is not None]
    for table, key, strict in _MAY_ONLY_TIGHTEN:
        if key in layer.get(table, {}) and str(layer[table][key]).lower() not in strict:
            dropped.append(f"{table}.{key} = {msgspec.json.encode(layer[table].pop(key)).decode()}")
    return dropped


def _provider_name(typed: str) -> str:
    name = "".join(filter(str.isalnum, typed.lower()))
    if name not in PRESETS:
        raise UserError(t("config.unknown_provider", name=typed, known=", ".join(PRESETS)))
    return name


def _merged(layers: list[Layer]) -> dict[str, Any]:
    result: dict[str, Any] = {}
    for layer in layers:
        for key, value in layer.items():
            result[key] = _merged([result.get(key, {}), value]) if isinstance(value, Mapping) else value
    return result
