"""Everything that a user reads, in English and Chinese, from `catalogue.toml`."""

import contextlib
import functools
import tomllib
from collections.abc import Iterator
from contextvars import ContextVar
from pathlib import Path

_process_language = ""
_own_language = ContextVar("own_language", default="")


def use_language(name: str) -> None:
    """Takes a language or a locale: `zh`, `zh_CN.UTF-8`, `Chinese (Simplified)_China`. All else is English."""
    global _process_language
    chosen = "zh" if name.lower().startswith(("zh", "chinese")) else "en"
    if _own_language.get():
        _own_language.set(chosen)
    else:
        _process_language = chosen


@contextlib.contextmanager
def own_language(name: str) -> Iterator[None]:
    """A language for this block and the tasks that it starts, since two goals of one process may differ in theirs."""
    token = _own_language.set(name)
    try:
        yield
    finally:
        _own_language.reset(token)


def is_language_chosen() -> bool:
    return bool(_process_language)


def language() -> str:
    return _own_language.get() or _process_language or "en"


@functools.cache
def _source() -> str:
    return Path(__file__).with_name("catalogue.toml").read_text(encoding="utf-8")


@functools.cache
def catalogue() -> dict[str, dict[str, str]]:
    sections = tomllib.loads(_source())
    return {f"{section}.{name}": entry for section, entries in sections.items() for name, entry in entries.items()}


@functools.cache
def template(key: str, language: str) -> str:
    """Parses only the entry's own line, since the whole file would take a tenth of a start."""
    section, name = key.split(".")
    source = _source()
    section_start = source.index(f"\n[{section}]\n") + 1
    start = source.find(f"\n{name}.{language} = ", section_start) + 1
    if not start or source.find("\n[", section_start, start) >= 0:
        raise KeyError(f"catalogue.toml has no {name}.{language} under [{section}]")
    return str(tomllib.loads(source[start : source.index("\n", start)])[name][language])


def t(key: str, /, **values: object) -> str:
    return template(key, language()).format(**values)
