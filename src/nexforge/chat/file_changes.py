"""What a chat's model has changed in the project, with its tools or by commands. It rests on a goal's snapshots."""

from __future__ import annotations

import asyncio
import contextlib
import functools
from collections.abc import AsyncIterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from nexforge.base.errors import UserError
from nexforge.base.threads import finish_in_thread
from nexforge.base.wording import t
from nexforge.config.places import Places
from nexforge.events import Emit, Notice
from nexforge.tools.workspace import Workspace

if TYPE_CHECKING:  # a chat that changes nothing never loads them
    from nexforge.snapshots.authorship import Authorship
    from nexforge.snapshots.store import Difference
    from nexforge.snapshots.taking import Snapshots

FIRST_SNAPSHOT_SECONDS = 5  # somebody is waiting
KEPT_CHATS = 10  # of one project


def store_of_chat(places: Places, session_id: str) -> Path:
    return places.private / "changes" / f"{session_id}.sqlite"


class FileChanges:
    """The record of one chat. It begins at the model's first chance to write."""

    def __init__(self, workspace: Workspace, session_id: str, emit: Emit) -> None:
        self._workspace, self._emit = workspace, emit
        self._path = store_of_chat(workspace.places, session_id)
        self._authorship: Authorship | None = None
        # All of a home would be copied, with its private files.
        self._why_not = t("changes.in_home") if Path.home().is_relative_to(workspace.root) else ""

    @functools.cached_property
    def snapshots(self) -> Snapshots:
        from nexforge.snapshots.taking import Snapshots

        return Snapshots(self._workspace, self._path)

    @property
    def exists(self) -> bool:
        return self._path.exists()

    @property
    def newest(self) -> int:
        """0 until there is a snapshot. A damaged store is reported when it is asked for its changes."""
        with contextlib.suppress(UserError):
            return self.snapshots.newest if self.exists else 0
        return 0

    @contextlib.asynccontextmanager
    async def writing(self, paths: Sequence[Path] = (), untraced: str = "") -> AsyncIterator[None]:
        if not (self._authorship or self._why_not):
            await self._begin()
        async with self._authorship.writing(paths, untraced) if self._authorship else contextlib.nullcontext():
            yield

    async def end_turn(self) -> None:
        """From here on a change is the user's, even while a job runs."""
        if self._authorship and self.snapshots.is_agent_writing:
            with contextlib.suppress(UserError, OSError):  # then the next snapshot has it
                await finish_in_thread(self.snapshots.end_writing, self._authorship.watch)
        if self._authorship:
            self._authorship.end_turn()
            await finish_in_thread(self.snapshots.safekeeping.release, with_packages=False)

    def close(self) -> None:
        if self._authorship:
            self.snapshots.safekeeping.release()

    def since(self, snapshot: int = 0) -> list[Difference]:
        """Each file that the model has changed, from before it did so to the present. Blocking."""
        from nexforge.snapshots.store import NOW, Difference, is_same

        if self._why_not:
            raise UserError(self._why_not, "no_snapshots")
        if not self.exists:
            return []
        self.snapshots.take()
        changes = (
            Difference(each.name, each.before, self.snapshots.version(each.name, NOW, with_backups=True))
            for each in self.snapshots.changes_by_agent(snapshot, NOW)
        )
        return [each for each in changes if not is_same(each.before, each.after)]

    async def _begin(self) -> None:
        from nexforge.snapshots.authorship import Authorship
        from nexforge.snapshots.safekeeping import delete_store

        snapshots, is_new = self.snapshots, not self.exists
        timer = asyncio.get_running_loop().call_later(FIRST_SNAPSHOT_SECONDS, snapshots.abandoned.set)
        try:
            await finish_in_thread(self._take_first)
        except (UserError, OSError) as error:
            cause = t("changes.too_slow", seconds=FIRST_SNAPSHOT_SECONDS) if snapshots.abandoned.is_set() else error
            self._why_not = t("changes.not_recorded", cause=cause)
            self._emit(Notice(self._why_not, "warning"))
            if is_new:
                with contextlib.suppress(OSError):
                    delete_store(self._workspace.places, self._path)
        else:
            self._authorship = Authorship(self._workspace, snapshots, lambda: bool(self._workspace.jobs.running))
        finally:
            timer.cancel()
            snapshots.abandoned.clear()

    def _take_first(self) -> None:
        from nexforge.snapshots.safekeeping import delete_store

        self._workspace.places.make_private()
        self.snapshots.take()
        with contextlib.suppress(OSError):  # another window has tidied up just now
            stores = sorted(self._path.parent.glob("*.sqlite"), key=lambda file: file.stat().st_mtime)
            for old in stores[:-KEPT_CHATS]:
                if old != self._path:
                    delete_store(self._workspace.places, old)
