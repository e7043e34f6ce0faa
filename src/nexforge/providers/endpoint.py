"""Which server a model is on, and how to speak to it."""

import re
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from nexforge.config.loading import Config
from nexforge.config.providers import OUR_SERVER, PRESETS, Dialect, host_of
from nexforge.errors import UserError
from nexforge.local.installed import InstalledModel, installed_models, server_program
from nexforge.wording import t

ANTHROPIC_VERSION = "2023-06-01"


@dataclass(frozen=True)
class Endpoint:
    """One model on one server, with its key."""

    provider: str
    base_url: str
    model: str
    dialect: Dialect
    key: str = field(repr=False)
    needs_key: bool
    free: bool
    declared_window: int
    installed: InstalledModel | None = None  # the model that we serve

    @property
    def is_served_by_us(self) -> bool:
        return self.base_url == OUR_SERVER

    @property
    def lacks_key(self) -> bool:
        return self.needs_key and not self.key

    @property
    def is_llama_cpp(self) -> bool:
        return "llamacpp" in (self.dialect, self.provider)

    @property
    def headers(self) -> dict[str, str]:
        if self.dialect == "anthropic":
            return {"anthropic-version": ANTHROPIC_VERSION} | ({"x-api-key": self.key} if self.key else {})
        return {"Authorization": f"Bearer {self.key}"} if self.key else {}


def developer_endpoint(config: Config) -> Endpoint:
    return _with_model(endpoint_of(config, config.settings.models.provider, config.settings.models.model), config)


def director_endpoint(config: Config) -> Endpoint:
    models = config.settings.models
    provider = models.director_provider or models.provider
    model = models.director_model or (models.model if provider == models.provider else "")
    return _with_model(endpoint_of(config, provider, model), config)


def endpoint_of(config: Config, name: str, model: str = "") -> Endpoint:
    """Its model is empty if none is given and the provider has no default."""
    models, provider = config.settings.models, config.providers[name]
    is_chosen = name == models.provider
    model = model or provider.default_model
    base_url = (is_chosen and models.base_url) or provider.base_url
    base_url = base_url if base_url == OUR_SERVER and provider.is_served_by_us else _checked(base_url)
    at_home = host_of(base_url) in (host_of(preset.base_url) for preset in PRESETS.values())
    own = at_home or model.startswith(provider.own_models)
    key = config.keys.key_for(name)
    if not is_sendable(key):
        raise UserError(t("provider.odd_key"))
    dialect = provider.dialect if own or provider.dialect == "anthropic" else "plain"
    if dialect == "anthropic":
        base_url = base_url.removesuffix("/messages").removesuffix("/v1") + "/v1"
    window = (is_chosen and models.context_window) or provider.context_window
    if installed := installed_models(config.places.home).get(model) if base_url == OUR_SERVER else None:
        window = installed.window(window)
    needs_key = own and bool(provider.key_variable)
    return Endpoint(name, base_url, model, dialect, key, needs_key, provider.free, window, installed)


def require_usable(config: Config, endpoint: Endpoint) -> None:
    """It has its key, or its weights and their server."""
    if endpoint.is_served_by_us:
        if not endpoint.installed:
            raise UserError(t("local.not_stocked", name=endpoint.model))
        server_program()
    if endpoint.lacks_key:
        provider = config.providers[endpoint.provider]
        login = f"nf --login --provider {endpoint.provider}"
        raise UserError(
            t("provider.no_key", provider=provider.title, login=login, variable=provider.key_variable), "no_key"
        )


def is_sendable(key: str) -> bool:
    return bool(re.fullmatch(r"[!-~]{0,4096}", key))


def _with_model(endpoint: Endpoint, config: Config) -> Endpoint:
    if not endpoint.model:
        raise UserError(t("provider.no_model", provider=config.providers[endpoint.provider].title))
    return endpoint


def _checked(url: str) -> str:
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        valid = False
    if not valid or not url.isprintable() or " " in url:
        raise UserError(t("provider.bad_url", url=url))
    return url.rstrip("/").removesuffix("/chat/completions")
