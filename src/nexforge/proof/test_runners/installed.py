"""What is known of an installed runner: its files and its version."""

import contextlib
import functools
import os
import re
import subprocess
from collections.abc import Iterable
from pathlib import Path

from nexforge.system.programs import find_program


def files_under(folders: Iterable[Path]) -> list[Path]:
    """Without bytecode, which running it writes."""
    walked = (entry for folder in folders for entry in os.walk(folder))
    return [Path(at, name) for at, _, names in walked for name in names if not name.endswith(".pyc")]


def file_bytes(path: Path) -> bytes:
    """Empty for anything but a readable file."""
    with contextlib.suppress(OSError):
        return path.read_bytes() if path.is_file() else b""
    return b""


def is_at_least(program: str, version: tuple[int, int], root: Path) -> bool:
    """One in the project is taken to be, since the developer may have put it there and no sandbox is around this."""
    if not (path := find_program(program)):
        return False
    return (
        any(each.is_relative_to(root) for each in (Path(path).absolute(), Path(path).resolve()))
        or _version_at(path) >= version
    )


@functools.cache
def _version_at(path: str) -> tuple[int, ...]:
    with contextlib.suppress(OSError, subprocess.SubprocessError):
        told = subprocess.run([path, "--version"], stdin=subprocess.DEVNULL, capture_output=True, timeout=10).stdout
        return tuple(map(int, re.findall(rb"\d+", told)[:2]))
    return ()
