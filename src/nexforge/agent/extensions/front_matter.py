"""A Markdown file with a block of YAML at its top, as skills, commands and rules have."""

import re
from typing import Any

from msgspec import Struct

from nexforge.base.errors import UserError
from nexforge.base.wording import t

MAX_CHARACTERS = 100_000
MAX_LISTS = 2000  # and items and tables. The parser recurses in C, and these are what nest

_FRONT = re.compile(r"---+[ \t]*\n((?:.*?\n)??)---+[ \t]*(?:\n|$)", re.DOTALL)
_KEY = re.compile(r"^([\w-]+) *[:：] ?", re.MULTILINE)
_NO = ("false", "no", "off", "0")


class Fields(Struct, frozen=True):
    """By their names in lower case, with hyphens. YAML's types are not used, so `no` and `1.10` stay as typed."""

    values: dict[str, Any] = {}

    def text(self, name: str) -> str:
        """To YAML, a hint such as `[issue]` is a list."""
        value = self.values.get(name, "")
        if isinstance(value, str):
            return value.strip()
        return f"[{', '.join(self.items(name))}]"

    def items(self, name: str) -> list[str]:
        """A list, or a text with commas. A comma inside braces belongs to a glob."""
        value = self.values.get(name, "")
        if isinstance(value, str):
            value = re.findall(r"(?:\{[^{}]*\}|[^,])+", value)
        return [each.strip().strip("\"'") for each in value if isinstance(each, str) and each.strip()]

    def is_on(self, name: str, default: bool) -> bool:
        typed = self.text(name).lower()
        return typed not in _NO if typed else default


def split_front_matter(text: str) -> tuple[Fields, str]:
    """The fields, and the text below them. Raises `UserError` past a limit."""
    text = text.strip()
    front = _FRONT.match(text)
    if not front:
        return Fields(), text
    if len(front[1]) > MAX_CHARACTERS or len(re.findall(r"[\[{]|[-?:]\s", front[1])) > MAX_LISTS:
        raise UserError(t("team.huge_front_matter", characters=f"{MAX_CHARACTERS:,}", items=f"{MAX_LISTS:,}"))
    source = _KEY.sub(r"\1: ", front[1])
    if front[1].strip() and not _KEY.search(source) and not _parsed(source):  # only text between two rules
        return Fields(), text
    values = _parsed(source) or _parsed_one_by_one(source)
    fields = {str(name).lower().replace("_", "-"): value for name, value in values.items()}
    return Fields(fields), text[front.end() :].strip()


def description_of(fields: Fields, body: str) -> str:
    return fields.text("description") or body.partition("\n\n")[0].lstrip("# ")


def _parsed(source: str) -> dict[str, Any]:
    import yaml

    try:
        values = yaml.load(source, getattr(yaml, "CBaseLoader", yaml.BaseLoader))
    except (yaml.YAMLError, RecursionError):
        return {}
    return values if isinstance(values, dict) else {}


def _parsed_one_by_one(source: str) -> dict[str, Any]:
    """Real files have `description: Use when: …` and `argument-hint: [a] [b]`. A value that is no YAML is text."""
    _, *parts = _KEY.split(source)
    values: dict[str, Any] = {}
    for name, typed in zip(parts[::2], parts[1::2], strict=True):
        values |= _parsed(f"{name}: {typed}") or {name: " ".join(typed.split())}
    return values
