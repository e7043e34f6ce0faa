"""The lock that gives a chat to one window. The system frees it when that process dies."""

import sys
from collections.abc import Callable
from pathlib import Path

Release = Callable[[], None]


def take_lock(session: Path) -> Release | None:
    """None if another window has it."""
    session.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    path = session.with_suffix(".lock")
    if sys.platform == "win32":
        from filelock import FileLock, Timeout

        try:
            return FileLock(path, thread_local=False).acquire(timeout=0).lock.release
        except Timeout:
            return None
    import fcntl  # it is the lock that filelock takes here, without the twentieth of a start that loading that costs

    file = path.open("ab")  # a session that is dropped closes it, and so frees the lock
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        return None
    except OSError:  # a file system with no locks must not keep the chat from being saved
        pass
    return file.close
