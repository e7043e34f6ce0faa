"""Puts some keys of a TOML or JSON file back as they were approved, and keeps the rest as it now is."""

import copy
import tomllib
from collections.abc import Callable
from typing import Any

Table = dict[str, Any]
Keys = list[tuple[str, ...]]


def toml_with_approved(keys: Keys, approved: str | None, present: str) -> str | None:
    import tomlkit

    return with_approved(lambda old, new: keys, approved, present, tomllib.loads, tomlkit.dumps)


def with_approved(
    keys_of: Callable[[Table, Table], Keys],
    approved: str | None,
    present: str,
    load: Callable[[str], Table],
    dump: Callable[[Table], str],
) -> str | None:
    """None if either text does not parse, or has another shape."""
    try:
        old = load(approved.removeprefix("\ufeff")) if approved else {}
        new = load(present.removeprefix("\ufeff")) if present else {}
        merged = copy.deepcopy(new)
        for *path, key in keys_of(old, new):
            _copy_key(old, merged, path, key)
        return present if merged == new else dump(merged)
    except (ValueError, TypeError, AttributeError, RecursionError):
        return None


def _copy_key(source: Table, target: Table, path: list[str], key: str) -> None:
    for part in path:
        source = source.get(part, {})
    for part in path:
        target = target.setdefault(part, {}) if key in source else target.get(part, {})
    if key in source:
        target[key] = source[key]
    else:
        target.pop(key, None)
