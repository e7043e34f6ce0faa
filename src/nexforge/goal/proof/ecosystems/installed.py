"""What is known of an installed runner: its files and its version."""

import contextlib
import functools
import os
import re
import shutil
import subprocess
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


def version_of(program: str) -> tuple[int, ...]:
    """Empty if it is not on the PATH."""
    return _version_at(path) if (path := shutil.which(program)) else ()


@functools.cache
def _version_at(path: str) -> tuple[int, ...]:
    with contextlib.suppress(OSError, subprocess.SubprocessError):
        told = subprocess.run([path, "--version"], stdin=subprocess.DEVNULL, capture_output=True, timeout=10).stdout
        return tuple(map(int, re.findall(rb"\d+", told)[:2]))
    return ()
