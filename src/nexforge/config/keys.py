"""Finding keys, and keeping them out of everything but the request's header."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from nexforge.config.places import Places
from nexforge.config.providers import PRESETS, Provider, provider_id, read_providers
from nexforge.config.settings import McpServer
from nexforge.config.toml_files import plain_key, read_toml, save_values
from nexforge.errors import UserError
from nexforge.wording import t

MASK = "[masked-api-key]"
KEY_FILE_VERSION = 1
GENERIC_VARIABLE = "NEXFORGE_API_KEY"
SEARCH_VARIABLES = {"tavily": "TAVILY_API_KEY", "brave": "BRAVE_API_KEY", "bocha": "BOCHA_API_KEY"}
# Shorter values are placeholders for local servers ("ollama", "none"); masking them would garble ordinary text.
SHORTEST_SECRET = 12
_VARIABLES = [GENERIC_VARIABLE, *SEARCH_VARIABLES.values(), *filter(None, (p.key_variable for p in PRESETS.values()))]
_SECRET_NAME = re.compile("key|token|secret|passw|auth|cookie", re.IGNORECASE)


@dataclass(frozen=True)
class Keys:
    # By provider or search service: the key in force, and the variable or file that it came from.
    found: Mapping[str, tuple[str, str]] = field(default_factory=dict, repr=False)
    secrets: tuple[str, ...] = field(default=(), repr=False)

    @classmethod
    def load(
        cls, places: Places, providers: Mapping[str, Provider], at_start: str, servers: Iterable[McpServer]
    ) -> "Keys":
        """`NEXFORGE_API_KEY` is the key of the provider `at_start`, and never goes to another."""
        saved = _saved_keys(places.key_file)
        variables = {name: value for name in _VARIABLES if (value := os.environ.get(name, "").strip())}
        declared = {name: expanded(each.api_key).strip() for name, each in providers.items()}
        usual = {name: each.key_variable for name, each in providers.items()} | SEARCH_VARIABLES
        found = {}
        for name, variable in usual.items():
            generic = (variables.get(GENERIC_VARIABLE, "") if name == at_start else "", GENERIC_VARIABLE)
            candidates = [
                *([generic] if os.environ.get("NEXFORGE_BASE_URL") else []),
                (declared.get(name, ""), str(places.models_file)),
                generic,
                (variables.get(variable, ""), variable),
                (saved.get(name, ""), str(places.key_file)),
            ]
            found[name] = next((each for each in candidates if each[0]), ("", ""))
        known = {*saved.values(), *variables.values(), *declared.values(), *_server_secrets(servers)}
        return cls(found, _longest_first(known))

    @classmethod
    def to_mask(cls, places: Places) -> "Keys":
        """For work that calls no model."""
        return cls.load(places, PRESETS | read_providers(places.models_file, []), "", ())

    def and_others(self) -> "Keys":
        """Also masks what the environment holds for other programs."""
        others = {value.strip() for name, value in os.environ.items() if name.endswith(("_API_KEY", "_TOKEN"))}
        return Keys(self.found, _longest_first({*self.secrets, *others}))

    def key_for(self, name: str) -> str:
        return self.found.get(name, ("", ""))[0]

    def source_of(self, name: str) -> str:
        return self.found.get(name, ("", ""))[1]

    def mask(self, text: str) -> str:
        """Outside text made safe to send and store: no key, and no stray surrogate from an undecodable name."""
        for secret in self.secrets:
            text = text.replace(secret, MASK)
        return text.encode(errors="replace").decode()

    def environment(self) -> dict[str, str]:
        """This process's environment without any key, for a command."""
        return {
            name: value
            for name, value in os.environ.items()
            if name not in _VARIABLES and not any(secret in value for secret in self.secrets)
        }


def expanded(value: str) -> str:
    """`${NAME}` is that environment variable, so that a file need not hold a secret."""
    return re.sub(r"\$\{(\w+)\}", lambda match: os.environ.get(match[1], ""), value)


def save_key(key_file: Path, provider: str, key: str) -> None:
    save_values(key_file, "keys", {provider: key}, mode=0o600)


def _longest_first(keys: set[str]) -> tuple[str, ...]:
    return tuple(sorted((key for key in keys if len(key) >= SHORTEST_SECRET), key=len, reverse=True))


def _saved_keys(key_file: Path) -> dict[str, str]:
    tables = {plain_key(name): value for name, value in read_toml(key_file).items()}
    saved = tables.get("keys", {})
    if str(tables.get("version", KEY_FILE_VERSION)) != str(KEY_FILE_VERSION):
        raise UserError(t("file.newer", path=key_file))
    if not isinstance(saved, dict) or not all(isinstance(key, str) for key in saved.values()):
        raise UserError(t("config.bad_key_file", path=key_file))
    return {provider_id(provider): key.strip() for provider, key in saved.items()}


def _server_secrets(servers: Iterable[McpServer]) -> list[str]:
    pairs = [pair for server in servers for pair in (*server.env.items(), *server.headers.items())]
    return [expanded(value).removeprefix("Bearer ") for name, value in pairs if _SECRET_NAME.search(name)]
