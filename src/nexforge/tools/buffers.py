"""An editor's copies of the project's files, which may hold changes that are not saved yet."""

import codecs
from abc import ABC, abstractmethod
from pathlib import Path

from nexforge.base.storage import write_keeping_links
from nexforge.base.text import is_binary, unix_lines

MAX_BUFFER_BYTES = 5_000_000


class Buffers(ABC):
    """The files as an editor has them. Its methods block, so tools call them from their threads.

    An editor hands over text with no BOM and with line ends of its own choice. The file's own are kept here.
    """

    def __init__(self) -> None:
        self._when_saved: dict[Path, int] = {}  # a hash of each buffer, if it equalled its file at the last look

    @abstractmethod
    def fetch(self, path: Path) -> str | None:
        """None if the editor does not give it."""

    @abstractmethod
    def store(self, path: Path, text: str) -> bool:
        """False if the editor does not take files. Raises `OSError` if it refuses this one."""

    def unsaved(self, path: Path) -> bytes | None:
        """The buffer as it would be saved, if it differs from the file."""
        saved = _saved_text(path)
        if saved is None:
            return None
        buffer = self.fetch(path)
        if buffer is None:
            return None
        buffer = _plain(buffer)
        if _is_same(buffer, saved):
            self._when_saved[path] = _hash(buffer)
            return None
        if self._when_saved.get(path) == _hash(buffer):  # a command changed the file, and the editor has not noticed
            return None
        self._when_saved.pop(path, None)
        line_end = "\r\n" if saved.count("\r\n") * 2 > saved.count("\n") else "\n"
        start = codecs.BOM_UTF8 if saved.startswith("\ufeff") else b""
        return start + buffer.replace("\n", line_end).encode(errors="replace")

    def write(self, path: Path, data: bytes) -> bool:
        """False if the file is not one for the editor, and so has to be written on the disk."""
        if _saved_text(path) is None or (text := _as_text(data)) is None:
            return False
        path.parent.mkdir(parents=True, exist_ok=True)
        if not self.store(path, _plain(text)):
            return False
        self._when_saved.pop(path, None)
        if (saved := _saved_text(path)) is not None and _is_same(saved, text):
            self._when_saved[path] = _hash(_plain(text))
            if saved != text or not path.exists():  # the editor has chosen other line ends, or dropped the BOM
                write_keeping_links(path, data)
        return True


def _saved_text(path: Path) -> str | None:
    """Empty for a file that does not exist, which is also how editors answer for one."""
    if not path.exists():
        return ""
    if not path.is_file() or path.stat().st_size > MAX_BUFFER_BYTES:
        return None
    return _as_text(path.read_bytes())


def _as_text(data: bytes) -> str | None:
    """None unless it is UTF-8. Some editors drop every other byte without a word."""
    try:
        return None if is_binary(data) or len(data) > MAX_BUFFER_BYTES else data.decode()
    except UnicodeDecodeError:
        return None


def _plain(text: str) -> str:
    return unix_lines(text.removeprefix("\ufeff"))


def _is_same(one: str, other: str) -> bool:
    """Some editors do not count the last line's end as part of the text."""
    return _plain(one).removesuffix("\n") == _plain(other).removesuffix("\n")


def _hash(text: str) -> int:
    return hash(text.removesuffix("\n"))
