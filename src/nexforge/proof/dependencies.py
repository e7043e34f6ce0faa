"""Whether a change alters the packages that are installed for the project.

The base commit runs with those that are installed now. Go, Cargo, Maven and Gradle fetch each commit's own.
"""

import json
import re
import tomllib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from nexforge.base.text import decode
from nexforge.snapshots.placing import Content, data_at

_LISTS_PACKAGES = re.compile(
    r"""(?:^|/)(?:[\w.-]*(?:requirements|constraints)[\w.-]*(?:/[\w.-]+)?\.(?:txt|in)
      | setup\.(?:py|cfg) | Pipfile(?:\.lock)? | (?:uv|poetry|pdm|pixi|yarn|bun|deno|Gemfile|composer)\.lockb?
      | pylock[\w.]*\.toml | environment[\w.-]*\.ya?ml | conda-lock\.yml | pixi\.toml | Gemfile | [^/]+\.gemspec
      | package-lock\.json | npm-shrinkwrap\.json | pnpm-(?:lock|project)\.yaml)$""",
    re.IGNORECASE | re.VERBOSE,
)
# These hold much else besides.
_PARSERS: dict[str, Callable[[str], Any]] = {
    "pyproject.toml": tomllib.loads,
    "package.json": json.loads,
    "composer.json": json.loads,
}
_KEY_OF_PACKAGES = re.compile(r"dependenc|^require(?:-dev)?$|overrides|resolutions|^sources$", re.IGNORECASE)


def files_with_other_dependencies(project: Path, at_base: Mapping[str, Content | None]) -> list[str]:
    """`at_base` is each file that differs, as the base has it."""
    names = []
    for name, content in at_base.items():
        parse = _PARSERS.get(name.rpartition("/")[2])
        if parse or _LISTS_PACKAGES.search(name):
            old = decode(content.data) if content else ""
            new = decode(data_at(project / name) or b"")
            if _packages_in(old, parse) != _packages_in(new, parse):
                names.append(name)
    return names


def _packages_in(text: str, parse: Callable[[str], Any] | None) -> object:
    if not parse:
        return sorted(line.strip() for line in text.splitlines() if line.strip() and not line.lstrip().startswith("#"))
    try:
        return _tables_of_packages(parse(text or ("{}" if parse is json.loads else "")))
    except (ValueError, RecursionError):
        return text


def _tables_of_packages(value: Any) -> list[object]:
    tables: list[object] = []
    for key, inner in sorted(value.items()) if isinstance(value, dict) else ():
        if not _KEY_OF_PACKAGES.search(key):
            tables += _tables_of_packages(inner)
        elif inner:
            tables.append((key, inner))
    return tables
