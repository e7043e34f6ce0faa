"""Tells the agent's changes from the user's, by a snapshot before and after each of its chances to write."""

import asyncio
import contextlib
import itertools
import os
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from pathlib import Path

from nexforge.base.errors import UserError
from nexforge.base.threads import finish_in_thread
from nexforge.snapshots.scanning import MAX_RECORDED_ENTRIES, Watch
from nexforge.snapshots.taking import Snapshots, watch_nothing
from nexforge.system.project import Project
from nexforge.system.sandbox import can_trace_writes
from nexforge.system.walking import ALWAYS_SKIPPED
from nexforge.system.write_log import WriteLog, current_log


class Authorship:
    """The marker of the stretches of time in which the agent can write. Set `watch` before each of its turns."""

    def __init__(self, project: Project, snapshots: Snapshots, has_jobs: Callable[[], bool]) -> None:
        """`has_jobs` says whether a command of the agent's is running in the background."""
        self._has_jobs = has_jobs
        self._project, self._snapshots = project, snapshots
        self.watch: Watch = watch_nothing

    @contextlib.asynccontextmanager
    async def writing(self, paths: Sequence[Path] = (), untraced: str = "") -> AsyncIterator[None]:
        """Around a file tool, which names its `paths`, or around a program, which may write anywhere.

        `untraced` are the words of a tool that writes in some other way than by starting a process.
        """
        is_named = bool(paths) and not any(path.is_dir() for path in paths) and not self._snapshots.is_agent_writing
        # A failed snapshot must not keep the agent from removing its cause. The round's own one reports it.
        with contextlib.suppress(UserError, OSError):
            files = await asyncio.to_thread(self._files_at, paths)
            await finish_in_thread(self._snapshots.begin_writing, self.watch, files, is_named)
        log = self._begin_log(untraced)
        if log and untraced:
            await asyncio.to_thread(log.copy_ahead, untraced)
        logging = current_log.set(log)
        try:
            yield
        finally:
            current_log.reset(logging)
            if not _is_being_cancelled():  # else the turn is over, and its last snapshot follows
                record = self._snapshots.end_writing
                if self._has_jobs():  # a job may write at any time
                    record = self._snapshots.note_writing
                with contextlib.suppress(UserError, OSError):
                    files = await asyncio.to_thread(self._files_at, paths)
                    await finish_in_thread(record, self.watch, files, is_named)

    def end_turn(self) -> None:
        """The next snapshot is the last that can be the agent's."""
        self._snapshots.is_agent_writing = False
        self._snapshots.safekeeping.end_turn()

    def note_untraced(self, words: str) -> None:
        """What a program that cannot be traced says of its own work."""
        if not (self._project.active_sandbox and can_trace_writes()):
            self._begin_log(words)

    def _begin_log(self, untraced: str) -> WriteLog | None:
        log = self._snapshots.write_log
        try:
            log.begin()
            if untraced:
                log.note_untraced(self._project.keys.mask(untraced))
        except OSError:
            return None
        return log

    def _files_at(self, paths: Sequence[Path]) -> list[str]:
        files: list[str] = []
        for path in paths:
            inside = _files_under(path) if path.is_dir() and not path.is_symlink() else [path]
            files += map(self._project.name_of, itertools.islice(inside, MAX_RECORDED_ENTRIES))
        return files


def _files_under(folder: Path) -> Iterator[Path]:
    for at, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name not in ALWAYS_SKIPPED]
        yield from (Path(at, name) for name in names if name not in ALWAYS_SKIPPED)


def _is_being_cancelled() -> bool:
    task = asyncio.current_task()
    return bool(task and task.cancelling())
