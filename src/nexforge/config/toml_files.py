"""Reading and editing the TOML files that users write."""

import contextlib
import re
import tomllib
import unicodedata
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from nexforge.base.errors import UserError
from nexforge.base.storage import write_atomically
from nexforge.base.text import decode
from nexforge.base.wording import t

MAX_BYTES = 1_000_000
# Strings and comments, which stay as they are; then what a paste from a web page or a chat leaves between them.
_PASTED = re.compile(
    r"""(?P<kept>\"""(?:\\.|[^\\])*?(?:"{3,5}|\Z)|'''.*?(?:'{3,5}|\Z)|"(?:\\.|[^"\\\n])*"?|'[^'\n]*'?|#[^\n]*)"""
    r"|(?P<fence>^```\w*$)|[\u00a0\u2002-\u200b\u202f\u3000]",
    re.DOTALL | re.MULTILINE,
)


def plain_key(key: str) -> str:
    return unicodedata.normalize("NFKC", key).strip().lower().replace("-", "_")


def read_toml(path: Path) -> dict[str, Any]:
    if not path.exists():
        return {}
    text = _text_of(_bytes_of(path))
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise UserError(t("config.not_toml", path=path, error=error, advice=_advice(text, str(error)))) from None


@contextlib.contextmanager
def editing(path: Path, mode: int | None = None) -> Iterator[dict[str, Any]]:
    """The file's document, saved after the block. Comments, order, line ends and a BOM stay."""
    import tomlkit

    read_toml(path)  # a broken file is reported, never replaced
    old = _bytes_of(path) if path.exists() else b"version = 1\n"
    document = tomlkit.parse(_text_of(old))
    yield document
    text = tomlkit.dumps(document).replace("\n", "\r\n" if b"\r\n" in old else "\n")
    try:
        write_atomically(path, text.encode("utf-8-sig" if old.startswith(b"\xef\xbb\xbf") else "utf-8"), mode)
    except OSError as error:
        raise UserError(t("file.unwritable", path=path, error=error.strerror), "unwritable") from None


def save_values(path: Path, table: str, values: Mapping[str, object], mode: int | None = None) -> None:
    """Sets keys of one table. None removes its key."""
    with editing(path, mode) as document:
        name = _as_spelled(table, document)
        document.setdefault(name, {})
        if not isinstance(section := document[name], dict):
            raise UserError(t("config.not_table", path=path, key=table))
        for key, value in values.items():
            if value is None:
                section.pop(_as_spelled(key, section), None)
            else:
                section[_as_spelled(key, section)] = value


def _text_of(data: bytes) -> str:
    """An odd space becomes a plain one, and a code fence a comment."""
    return _PASTED.sub(lambda found: found["kept"] or (f"# {found[0]}" if found["fence"] else " "), decode(data))


def _advice(text: str, error: str) -> str:
    """An input method or a web page supplies quotes and signs that only look like TOML's."""
    if place := re.search(r"line (\d+), column (\d+)", error):
        character = text.split("\n")[int(place[1]) - 1][int(place[2]) - 1 :][:1]
        if not character.isascii():
            return t("config.odd_character", character=character, name=unicodedata.name(character, "?"))
    return t("config.correct_line")


def _as_spelled(key: str, table: Mapping[str, object]) -> str:
    return next((name for name in table if plain_key(name) == key), key)


def _bytes_of(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise UserError(t("file.unreadable", path=path, error=error.strerror)) from None
    if len(data) > MAX_BYTES:
        raise UserError(t("file.too_large", path=path, limit=f"{MAX_BYTES:,}"))
    return data
