"""Which environment variables, and which settings of an MCP server, hold a secret."""

import os
import re
from collections.abc import Iterable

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
