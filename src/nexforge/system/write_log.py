"""What is known of an agent's writes while it has the chance to write. It is on disk, so that it outlasts a kill.

Each entry begins with a letter, and ends in a NUL:

    w  a path that it wrote, as its commands see the path
    d  the same for a rename, which takes along all that is inside
    ?  the words of something that ran untraced
    *  nothing else can have written
"""

import contextlib
import functools
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from pathlib import Path

_TRACER = Path(__file__).with_name("write_tracer.py")


class WriteLog:
    """The log of one snapshot store. Where there is none, every change is taken for the agent's."""

    def __init__(self, path: Path, copies: Path, copy_ahead: Callable[[str], None] = lambda words: None) -> None:
        """The tracer puts its spare copies into `copies`. Call `copy_ahead` before something runs untraced."""
        self.path, self._copies, self.copy_ahead = path, copies, copy_ahead

    def begin(self) -> None:
        self._append("w", [])

    def note_paths(self, paths: Iterable[Path]) -> None:
        self._append("d", map(str, paths))

    def note_untraced(self, words: str) -> None:
        self._append("?", [words.replace("\0", " ").encode(errors="replace").decode()])

    def note_sole_writer(self) -> None:
        self._append("*", [""])

    def read(self) -> list[str] | None:
        try:
            return os.fsdecode(self.path.read_bytes()).split("\0")[:-1]
        except FileNotFoundError:
            return None

    def clear(self) -> None:
        self.path.unlink(missing_ok=True)

    def traced(self, sandboxed: list[str], project: Path) -> list[str]:
        """The words that run a sandboxed command under the tracer. Ask `can_trace` first."""
        tracer = [sys.executable, "-I", "-S", "-B", str(_TRACER)]
        return [*tracer, str(self.path), str(self._copies), str(project), *sandboxed]

    def _append(self, letter: str, texts: Iterable[str]) -> None:
        with open(self.path, "ab", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(os.fsencode("".join(f"{letter}{text}\0" for text in texts)))


# Set for the length of a tool's call, so that each process that the call starts is accounted for.
current_log: ContextVar[WriteLog | None] = ContextVar("current_log", default=None)


@functools.cache
def can_trace(bare_sandbox: tuple[str, ...]) -> bool:
    """By a trial, since an old kernel, a container or a set-user-id bubblewrap can each be in the way. Blocking."""
    with contextlib.suppress(OSError, subprocess.SubprocessError), tempfile.TemporaryDirectory(prefix="nf-") as scratch:
        folder = Path(scratch).resolve()
        log = WriteLog(folder / "log", folder / "copies")
        command = [*bare_sandbox[:-1], "--bind", str(folder), str(folder), "--", "/bin/sh", "-c", ": >trial"]
        words = log.traced(command, folder)
        subprocess.run(words, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, check=True, timeout=10)
        return f"w{folder}/trial" in (log.read() or ()) and (folder / "trial").exists()
    return False
