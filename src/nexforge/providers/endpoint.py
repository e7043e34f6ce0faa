"""Which server a model is on, and how to speak to it."""

import os
import re
from urllib.parse import urlsplit

from msgspec import Struct

from nexforge.base.errors import UserError
from nexforge.base.wording import t
from nexforge.config.loading import Config
from nexforge.config.presets import OUR_SERVER, PRESETS, DialectName, Provider, Traits
from nexforge.config.providers import preset_at
from nexforge.providers.local.installed import InstalledModel, installed_models, server_program

ANTHROPIC_VERSION = "2023-06-01"
_REASONING_MODELS = r"gpt-([5-9]|\d\d\b)(?!.*-chat)|o[1-9]|codex"  # of OpenAI
# On Chat Completions these refuse tools together with reasoning, or are not served at all.
_NEEDS_RESPONSES = r"gpt-(5\.[6-9]|[6-9]|5.*-(codex|pro))|o[1-9]-pro|codex"
_SIGN_IN_TOKEN = "eyJ"  # how a JSON Web Token begins, which is a bearer token everywhere


class Endpoint(Struct, frozen=True):
    """One model on one server, with its key."""

    provider: str
    base_url: str
    model: str
    dialect: DialectName
    traits: Traits
    key: str
    needs_key: bool
    free: bool
    declared_window: int
    installed: InstalledModel | None = None  # the model that we serve
    query: str = ""  # of the address, such as Azure's `api-version`
    may_change_dialect: bool = False  # between OpenAI's two, since neither the user nor the preset chose one

    def __repr__(self) -> str:
        """Without the key."""
        return f"Endpoint({self.name!r})"

    @property
    def is_served_by_us(self) -> bool:
        return self.base_url == OUR_SERVER

    @property
    def lacks_key(self) -> bool:
        return self.needs_key and not self.key

    @property
    def is_paid(self) -> bool:
        """Nobody can be billed for a request that carries no key."""
        return not self.free and bool(self.key or self.query or "@" in self.base_url)

    @property
    def can_switch_thinking(self) -> bool:
        return self.dialect != "chat_completions" or bool(self.traits.thinking)

    @property
    def name(self) -> str:
        """The server and the model, with no secret. What is learned about them is kept under it."""
        return f"{self.base_url.rpartition('@')[2].rpartition('//')[2]} {self.model}"

    @property
    def headers(self) -> dict[str, str]:
        if self.dialect == "anthropic":
            return {"anthropic-version": ANTHROPIC_VERSION} | ({"x-api-key": self.key} if self.key else {})
        if self.key and self.traits.key_header and not self.key.startswith(_SIGN_IN_TOKEN):
            return {self.traits.key_header: self.key}
        return {"Authorization": f"Bearer {self.key}"} if self.key else {}

    def url(self, path: str) -> str:
        return self.base_url + path + (f"?{self.query}" if self.query else "")


def developer_endpoint(config: Config) -> Endpoint:
    return _with_model(endpoint_of(config, config.settings.models.provider, config.settings.models.model), config)


def director_endpoint(config: Config) -> Endpoint:
    models = config.settings.models
    provider = models.director_provider or models.provider
    model = models.director_model or (models.model if provider == models.provider else "")
    return _with_model(endpoint_of(config, provider, model), config)


def endpoints_of_goal(config: Config, has_outside_developer: bool) -> list[Endpoint]:
    if has_outside_developer:
        return [director_endpoint(config)]
    return [director_endpoint(config), developer_endpoint(config)]


def endpoint_of(config: Config, name: str, model: str = "") -> Endpoint:
    """Its model is empty if none is given and the provider has no default."""
    models, provider = config.settings.models, config.providers[name]
    is_chosen = name == models.provider
    model = model or provider.default_model
    base_url, query = _address(provider, models.base_url if is_chosen else "")
    key = config.keys.key_for(name)
    if not is_sendable(key):
        raise UserError(t("provider.odd_key"))

    at_address = preset_at(base_url)
    is_proxied = model.lower().startswith(provider.own_models)
    if at_address and not provider.free:
        traits = at_address.traits
    else:
        traits = provider.traits if is_proxied or not provider.own_models else Traits()
    dialect = provider.dialect or _dialect_for(model, traits)
    if dialect == "anthropic":
        base_url = base_url.removesuffix("/messages").removesuffix("/v1") + "/v1"
    elif traits == PRESETS["azure"].traits and urlsplit(base_url).path in ("", "/openai"):
        base_url, query = base_url.removesuffix("/openai") + "/openai/v1", ""  # which needs no version

    window = (is_chosen and models.context_window) or provider.context_window
    installed = installed_models(config.places.home).get(model) if base_url == OUR_SERVER else None
    if installed:
        window = installed.window(window)
    # A server that the user has declared under a preset's name may well be their own, and want no key.
    is_preset = name in PRESETS and provider.base_url == PRESETS[name].base_url
    needs_key = bool(provider.key_variable and ((is_proxied and is_preset) or (at_address and at_address.key_variable)))
    return Endpoint(
        provider=name,
        base_url=base_url,
        model=model,
        dialect=dialect,
        traits=traits,
        key=key,
        needs_key=needs_key,
        free=provider.free,
        declared_window=window,
        installed=installed,
        query=query,
        may_change_dialect=provider.dialect is None,
    )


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


def _dialect_for(model: str, traits: Traits) -> DialectName:
    if not model.lower().startswith(("gpt", "o", "codex")):  # which spares most starts the pattern
        return "chat_completions"
    models = _REASONING_MODELS if traits.prefers_responses else _NEEDS_RESPONSES
    return "responses" if re.match(models, model.lower()) else "chat_completions"


def _address(provider: Provider, given: str) -> tuple[str, str]:
    """The part that a request's path is added to, and the query that follows that path."""
    url = given or provider.base_url or os.environ.get(provider.address_variable, "").strip()
    if url == OUR_SERVER and provider.is_served_by_us:
        return url, ""
    if not url:
        raise UserError(t("provider.no_address", provider=provider.title, variable=provider.address_variable))
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        valid = False
    if not valid or not url.isprintable() or " " in url:
        raise UserError(t("provider.bad_url", url=url))
    base_url = url.partition("#")[0].partition("?")[0].rstrip("/")
    return base_url.removesuffix("/chat/completions").removesuffix("/responses"), parts.query
