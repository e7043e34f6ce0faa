"""What was chosen while running, then flags, the environment, the project's file and the user's file."""

import locale
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from nexforge.base.errors import UserError
from nexforge.base.text import listed
from nexforge.base.wording import t, use_language
from nexforge.config.claude_settings import Rule, read_claude_settings
from nexforge.config.gaps import Gap
from nexforge.config.keys import Keys
from nexforge.config.layer import read_checked
from nexforge.config.mcp_json import MCP_JSON, shared_servers
from nexforge.config.outdated import is_deepseek, update_providers_models, update_retired_models
from nexforge.config.places import Places
from nexforge.config.presets import PRESETS, Provider
from nexforge.config.providers import known_provider, provider_id, read_providers
from nexforge.config.settings import Settings
from nexforge.config.team_folders import links_out_of_repository, shown_name
from nexforge.config.trust import (
    ProjectRequest,
    Trust,
    link_request,
    plugins_request,
    remove_untrusted,
    remove_untrusted_entries,
    trust_of,
)

Layer = Mapping[str, Any]

_VARIABLES = {
    "NEXFORGE_BASE_URL": ("models", "base_url"),
    "NEXFORGE_MODEL": ("models", "model"),
    "NEXFORGE_DIRECTOR_MODEL": ("models", "director_model"),
    "NEXFORGE_LANG": ("ui", "lang"),
    "NEXFORGE_BROWSER": ("web", "browser"),
}


class Config(Struct, frozen=True):
    """The settings in force, with where they came from and what was wrong with them."""

    settings: Settings
    places: Places
    keys: Keys
    providers: Mapping[str, Provider]
    warnings: tuple[str, ...]
    untrusted: tuple[ProjectRequest, ...]  # what the project asks for, and does not get
    has_project_plugins: bool  # and they are trusted
    flags: Layer
    choices: Layer
    permission_rules: tuple[Rule, ...] = ()
    trusted_links: tuple[Path, ...] = ()  # where they lead
    gaps: tuple[Gap, ...] = ()  # in Claude Code's settings

    def may_read(self, path: Path) -> bool:
        """Whether a team's rule, command or skill may come from this file."""
        if self.places.is_own_file(path) or self.places.of_checkout.is_own_file(path):
            return True
        return any(map(Path(os.path.realpath(path)).is_relative_to, self.trusted_links))

    def reloaded(self, choices: Layer | None = None) -> "Config":
        return load_config(self.places, self.flags, self.choices if choices is None else choices)

    def notices(self, trust_command: str = "`nf --trust`") -> list[str]:
        return [*self.warnings, self.trust_notice(trust_command)] if self.untrusted else [*self.warnings]

    def trust_notice(self, command: str) -> str:
        names = list(dict.fromkeys(request.name for request in self.untrusted))
        return t("trust.waiting", names=listed(names, 12), command=command)


def choose_language(configured: str = "") -> None:
    from_locale = next(filter(None, map(os.environ.get, ("LC_ALL", "LC_MESSAGES", "LANG"))), None)
    use_language(os.environ.get("NEXFORGE_LANG") or configured or from_locale or locale.getlocale()[0] or "en")


def configured_language() -> str:
    """The user's own setting, for when no project is known yet."""
    return str(read_checked(Places.here().user_config, Settings, []).get("ui", {}).get("lang", ""))


def load_config(places: Places, flags: Layer | None = None, choices: Layer | None = None) -> Config:
    flags, choices = flags or {}, choices or {}
    choose_language()
    warnings: list[str] = []
    files = _read_files(places, warnings)
    choose_language(merged(files).get("ui", {}).get("lang", ""))
    if warnings:  # worded before the files' own language was known
        warnings.clear()
        files = _read_files(places, warnings)
    trust = trust_of(places)
    untrusted = [request for project in files[1:] for request in remove_untrusted(project, trust)]
    try:
        plugins = plugins_request(places)
    except (UserError, OSError) as error:
        warnings.append(str(error))
        plugins = None
    if plugins and plugins.digest not in trust.digests:
        untrusted.append(plugins)

    declared = read_providers(places.models_file, warnings)
    warnings += update_providers_models(places.models_file, declared)
    providers = PRESETS | declared
    warnings += _update_outdated(places, files, providers)
    shared = shared_servers(places, warnings)
    untrusted += remove_untrusted_entries(MCP_JSON, shared, trust)
    files.insert(1, {"mcp": {"servers": shared}})  # above the user's settings, and below the project's own

    environment = []
    for name, (table, key) in _VARIABLES.items():
        if value := os.getenv(name, "").strip():
            environment.append({table: {key: value}})
    asked = flags.get("models", {})
    layers: list[Layer] = [*files, _provider_layer(asked.get("provider")), *environment, flags]
    given = _stacked(layers).get("models", {})
    at_start = known_provider(given.get("provider", "deepseek"), providers)
    if declared and not {"provider", "base_url"} & set(given) and not _has_default_key(places, providers):
        at_start = next(iter(declared))
        layers.insert(0, _provider_layer(at_start))
    if asked.get("model") and not asked.get("provider") and not given.get("base_url"):
        layers += [_provider_layer(provider_of(asked["model"], at_start, providers)), flags]

    values = _stacked([*layers, choices])
    models = values.setdefault("models", {})
    models["provider"] = known_provider(models.get("provider", at_start), providers)
    if models.get("director_provider"):
        models["director_provider"] = known_provider(models["director_provider"], providers)
    settings = msgspec.convert(values, Settings, strict=False)
    claude = read_claude_settings(places, warnings)
    for name, hooks in claude.hooks.items():
        untrusted += remove_untrusted_entries(name, hooks, trust)
        settings = replace(settings, hooks=tuple(dict.fromkeys([*settings.hooks, *hooks])))
    links = _trusted_links(places, trust, untrusted)
    in_use = (settings.models.provider, settings.models.director_provider)
    keys = Keys.load(places, providers, at_start, settings.mcp.servers, in_use)
    has_plugins = plugins is not None and plugins not in untrusted
    config = Config(settings, places, keys, providers, tuple(warnings), tuple(untrusted), has_plugins, flags, choices)
    return replace(config, permission_rules=tuple(claude.rules), trusted_links=links, gaps=tuple(claude.gaps))


def _trusted_links(places: Places, trust: Trust, untrusted: list[ProjectRequest]) -> tuple[Path, ...]:
    """The others are added to `untrusted`."""
    targets = []
    for link, target in links_out_of_repository(places).items():
        request = link_request(shown_name(link, places), target)
        if request.digest in trust.digests:
            targets.append(target)
        else:
            untrusted.append(request)
    return tuple(targets)


def provider_of(model: str, current: str, providers: Mapping[str, Provider]) -> str:
    """A model that only one other provider of `models.toml` lists, means that provider."""
    listing = [name for name, each in providers.items() if model in each.models and each is not PRESETS.get(name)]
    return listing[0] if len(listing) == 1 and model not in providers[current].models else current


def merged(layers: list[Any]) -> dict[str, Any]:
    result: dict[str, Any] = {}
    for layer in layers:
        for key, value in layer.items():
            if key == "servers":
                value = list({server["name"]: server for server in [*result.get(key, []), *value]}.values())
            elif key == "hooks" and isinstance(value, list):  # a project cannot switch the user's off
                value = [*result.get(key, []), *(hook for hook in value if hook not in result.get(key, []))]
            result[key] = merged([result.get(key, {}), value]) if isinstance(value, Mapping) else value
    return result


def _stacked(layers: list[Layer]) -> dict[str, Any]:
    """A layer that names another provider drops the address and models beneath it, which must not get its key."""
    result: dict[str, Any] = {"models": {}}
    for layer in layers:
        old, new = result["models"], layer.get("models", {})
        stale = []
        if "provider" in new and provider_id(new["provider"]) != provider_id(old.get("provider", "deepseek")):
            stale += ["base_url", "model"]
            if not old.get("director_provider"):
                stale.append("director_model")
        if provider_id(new.get("director_provider", "")) not in ("", provider_id(old.get("director_provider", ""))):
            stale.append("director_model")
        for key in stale:
            old.pop(key, None)
        result = merged([result, layer])
    return result


def _provider_layer(name: str | None) -> Layer:
    return {"models": {"provider": name}} if name else {}


def _has_default_key(places: Places, providers: Mapping[str, Provider]) -> bool:
    return bool(Keys.load(places, providers, "deepseek", ()).key_for("deepseek"))


def _read_files(places: Places, warnings: list[str]) -> list[dict[str, Any]]:
    """The user's, then the project's unless that is the same file."""
    layers = []
    for path in dict.fromkeys([places.user_config, places.project_config]):
        layers.append(read_checked(path, Settings, warnings))
        names = [server["name"] for server in layers[-1].get("mcp", {}).get("servers", [])]
        for name in names:
            if names.count(name) > 1:
                raise UserError(t("config.name_twice", path=path, name=name))
    return layers


def _update_outdated(places: Places, files: list[dict[str, Any]], providers: Mapping[str, Provider]) -> list[str]:
    notices = []
    for count, path in enumerate([places.user_config, places.project_config][: len(files)], 1):
        models = _stacked([*files[:count]])["models"]
        own = provider_id(models.get("provider", "deepseek"))
        addresses = {name: each.base_url for name, each in providers.items()}
        addresses[own] = models.get("base_url") or addresses.get(own, "")
        roles = {"model": own, "director_model": provider_id(models.get("director_provider", "")) or own}
        keys = [key for key, name in roles.items() if is_deepseek(addresses.get(name, ""))]
        # A goal guards the project's file, and a link in a clone may lead anywhere.
        may_write = count == 1 or (not places.has_open_goal and path.resolve() == path)
        notices += update_retired_models(path, files[count - 1].get("models", {}), keys, may_write)
    return notices
