"""Finding keys and other secrets, and keeping them out of everything but the request's header."""

import functools
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from nexforge.base.errors import UserError
from nexforge.base.text import ESCAPE_CODE
from nexforge.base.wording import t
from nexforge.config.credentials import package_tokens
from nexforge.config.places import Places
from nexforge.config.presets import PRESETS, Provider
from nexforge.config.providers import provider_id, read_providers
from nexforge.config.settings import McpServer
from nexforge.config.toml_files import plain_key, read_toml, save_values

MASK = "[masked-api-key]"
KEY_FILE_VERSION = 1
GENERIC_VARIABLE = "NEXFORGE_API_KEY"
SEARCH_VARIABLES = {"tavily": "TAVILY_API_KEY", "brave": "BRAVE_API_KEY", "bocha": "BOCHA_API_KEY"}
# Shorter values are placeholders for local servers ("ollama", "none"); masking them would garble ordinary text.
HARMLESS_START = 5  # characters. Less of a secret says nothing, and may be the end of any word
SHORTEST_SECRET = 12
# No command gets these variables. Any other provider's is withheld only while NexForge uses that provider,
# since the project may need it.
_ALWAYS_WITHHELD = [
    GENERIC_VARIABLE,
    *SEARCH_VARIABLES.values(),
    *(PRESETS[name].key_variable for name in ("deepseek", "qwen", "anthropic", "openai")),
]
_NAMES_A_SECRET = re.compile(
    r"(?:TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|COOKIE|AUTHORIZATION|(?:API|ACCESS|SECRET|PRIVATE)_?KEY|_PASS|_PAT)$"
)
# `AUTH_MODE` and `SORT_KEY` are settings, while `OPENAI_KEY` and `SECRET_KEY_BASE` are not. Only the value tells.
_MAY_NAME_A_SECRET = re.compile(r"KEY|TOKEN|SECRET|PASSW|_PWD|AUTH(?!OR(?!IZ))|COOKIE|CREDENTIAL|WEBHOOK|_DSN")
_RANDOM_STRETCH = re.compile(
    r"(?<![A-Za-z0-9])(?=[A-Za-z]*\d)[A-Za-z0-9]{12,}|(?:[a-z]{1,3}[A-Z]+){4}|(?:[a-z]+\d+){3}"
)
_PASSWORD_IN_URL = re.compile(r"://[^/\s:@]*:([^/\s]+)@")
_SCHEME = re.compile(r"^(?:Bearer|Basic|Token) +", re.IGNORECASE)


class Keys(Struct, frozen=True, dict=True):
    """The providers' keys, and every other secret that must be masked."""

    # By provider or search service: the key in force, and the variable or file that it came from.
    found: Mapping[str, tuple[str, str]] = {}
    # NexForge's own and its MCP servers'. They are masked, and no command gets them.
    secrets: tuple[str, ...] = ()
    # What the environment and the package managers' settings hold. These are masked too, but commands get them.
    other_secrets: tuple[str, ...] = ()
    # Every value that an MCP server is given, secret or not.
    server_settings: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return "Keys()"

    @classmethod
    def load(
        cls,
        places: Places,
        providers: Mapping[str, Provider],
        at_start: str,
        servers: Iterable[McpServer],
        in_use: Iterable[str] = (),
    ) -> "Keys":
        """`NEXFORGE_API_KEY` is the key of the provider `at_start`, and never goes to another."""
        saved = _saved_keys(places.key_file)
        declared = {name: expanded(each.api_key).strip() for name, each in providers.items()}
        usual = {name: each.key_variable for name, each in providers.items()} | SEARCH_VARIABLES
        variables = {name: os.environ.get(name, "").strip() for name in [*_ALWAYS_WITHHELD, *usual.values()] if name}
        withheld_names = [*_ALWAYS_WITHHELD, *(usual.get(each, "") for each in in_use)]
        withheld = [variables.get(name, "") for name in withheld_names]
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
        given = [
            (name, expanded(value)) for each in servers for name, value in (*each.env.items(), *each.headers.items())
        ]
        own = {*saved.values(), *withheld, *declared.values(), *secrets_among(given)}
        others = (secrets_among(os.environ.items()) | package_tokens()) - own
        settings = {value.removeprefix("Bearer ") for _, value in given}
        return cls(found, _longest_first(own), _longest_first(others), _longest_first(settings))

    @classmethod
    def to_mask(cls, places: Places) -> "Keys":
        """For work that calls no model."""
        return cls.load(places, PRESETS | read_providers(places.models_file, []), "", ())

    @classmethod
    def of_environment(cls) -> "Keys":
        """For masking when no file can be read."""
        return cls(other_secrets=_longest_first(secrets_among(os.environ.items())))

    def key_for(self, name: str) -> str:
        return self.found.get(name, ("", ""))[0]

    def source_of(self, name: str) -> str:
        return self.found.get(name, ("", ""))[1]

    def mask(self, text: str) -> str:
        """Outside text made safe to send and store: no secret, and no stray surrogate from an undecodable name."""
        # Colour codes inside a secret, as `grep --color` puts them, may be taken out later.
        uncoloured = ESCAPE_CODE.sub("", text) if "\x1b" in text else ""
        for secret in self._all_secrets:
            text = text.replace(secret, MASK)
            if secret in uncoloured:
                text = re.sub(f"(?:{ESCAPE_CODE.pattern})*".join(map(re.escape, secret)), MASK, text)
        return text.encode(errors="replace").decode()

    def mask_unfinished(self, text: str) -> str:
        """For a text that may break off inside a secret. An ending that begins one is left out."""
        text = self.mask(text)
        for secret in self._all_secrets:
            start = text.find(secret[:HARMLESS_START], max(len(text) - len(secret), 0))
            while start >= 0 and not secret.startswith(text[start:]):
                start = text.find(secret[:HARMLESS_START], start + 1)
            if start >= 0:
                text = text[:start]
        return text

    def mask_json(self, data: bytes) -> bytes:
        """The last step for each request to a model and each stored record, whatever was done to its texts before."""
        escaped = (msgspec.json.encode(secret.encode(errors="replace").decode())[1:-1] for secret in self._all_secrets)
        if not any(sign in data for sign in (rb"\u001b", *escaped)):
            return data
        return msgspec.json.encode(self._masked_throughout(msgspec.json.decode(data)))

    def mask_bytes(self, data: bytes) -> bytes:
        """For a patch, which no model reads and which must still apply. So only our own secrets are masked."""
        for secret in self.secrets:
            data = data.replace(os.fsencode(secret), MASK.encode())
        return data

    @functools.cached_property
    def _all_secrets(self) -> tuple[str, ...]:
        return _longest_first({*self.secrets, *self.other_secrets})

    def _masked_throughout(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self.mask(name): self._masked_throughout(each) for name, each in value.items()}
        if isinstance(value, list):
            return [self._masked_throughout(each) for each in value]
        return self.mask(value) if isinstance(value, str) else value

    def environment(self) -> dict[str, str]:
        """This process's environment without any key, for a command."""
        return {
            name: value
            for name, value in os.environ.items()
            if name not in _ALWAYS_WITHHELD and not any(secret in value for secret in self.secrets)
        }


def expanded(value: str) -> str:
    """`${NAME}` is that environment variable, so that a file need not hold a secret. `${NAME:-text}` has a default."""
    return re.sub(r"\$\{(\w+)(?::-([^}]*))?\}", lambda match: os.environ.get(match[1]) or match[2] or "", value)


def save_key(key_file: Path, provider: str, key: str) -> None:
    save_values(key_file, "keys", {provider: key}, mode=0o600)


def _longest_first(keys: set[str]) -> tuple[str, ...]:
    return tuple(sorted((key for key in keys if len(key) >= SHORTEST_SECRET), key=len, reverse=True))


def _saved_keys(key_file: Path) -> dict[str, str]:
    tables = {plain_key(name): value for name, value in read_toml(key_file).items()}
    saved = tables.get("keys", {})
    if str(tables.get("version", KEY_FILE_VERSION)) != str(KEY_FILE_VERSION):
        raise UserError(t("file.newer", path=key_file), "newer_format")
    if not isinstance(saved, dict) or not all(isinstance(key, str) for key in saved.values()):
        raise UserError(t("config.bad_key_file", path=key_file))
    return {provider_id(provider): key.strip() for provider, key in saved.items()}


def secrets_among(settings: Iterable[tuple[str, str]]) -> set[str]:
    """Takes names with their values. Of a URL only the password is the secret."""
    secrets: set[str] = set()
    for name, whole_value in settings:
        name, value = name.upper().replace("-", "_"), _SCHEME.sub("", whole_value.strip())
        secrets.update(_PASSWORD_IN_URL.findall(value))
        is_secret = _NAMES_A_SECRET.search(name) or (_MAY_NAME_A_SECRET.search(name) and _RANDOM_STRETCH.search(value))
        if is_secret and not os.path.exists(value):  # noqa: PTH110 (Path.exists raises for a long value)
            secrets.add(value)
            if "\n" in value:  # a diff or a range of a file shows a private key line by line
                secrets.update(line.strip() for line in value.split("\n") if _RANDOM_STRETCH.search(line))
    return secrets
