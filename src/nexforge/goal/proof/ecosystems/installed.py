"""Reading the files of an installed runner."""

import contextlib
import os
from collections.abc import Iterable
from pathlib import Path


def files_under(folders: Iterable[Path]) -> list[Path]:
    """Without bytecode, which running it writes."""
    walked = (entry for folder in folders for entry in os.walk(folder))
    return [Path(at, name) for at, _, names in walked for name in names if not name.endswith(".pyc")]


def file_bytes(path: Path) -> bytes:
    """Empty for anything but a readable file."""
    with contextlib.suppress(OSError):
        return path.read_bytes() if path.is_file() else b""
    return b""
