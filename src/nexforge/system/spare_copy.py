"""Copies a file before it is written in place, which would change its hard link too.

The tracer loads this outside any environment, so it imports only the standard library.
"""

import contextlib
import os
import shutil
import stat
from pathlib import Path

MAX_BYTES = 10_000_000_000
MAX_SHARE_OF_FREE_ROOM = 0.25
EXEMPT = "exempt"  # a file among the copies: the names in the project that need none, each ending in a NUL


def make_spare_copy(file: Path, copies: Path) -> None:
    """The copy is named by the file's number on its disk, which a rename does not change. Blocking."""
    with contextlib.suppress(OSError):  # then a rollback names the file as one that it has no copy of
        status = file.stat()
        copy = copies / str(status.st_ino)
        if not stat.S_ISREG(status.st_mode) or status.st_nlink == 1 or copy.exists():
            return
        if status.st_size > min(MAX_BYTES, shutil.disk_usage(copies).free * MAX_SHARE_OF_FREE_ROOM):
            return
        _copy_whole(file, copy)


def is_exempt(name: bytes, copies: Path) -> bool:
    try:
        exempt = (copies / EXEMPT).read_bytes().split(b"\0")[:-1]
    except OSError:  # nothing is being kept
        return True
    return any(name == each or name.startswith(each + b"/") for each in exempt)


def _copy_whole(file: Path, copy: Path) -> None:
    """Two commands may copy one file at once, and the one that ends first lets its write go on."""
    draft = copy.with_suffix(f".{os.urandom(4).hex()}")
    try:
        shutil.copy2(file, draft)
        os.link(draft, copy)
    finally:
        draft.unlink(missing_ok=True)
