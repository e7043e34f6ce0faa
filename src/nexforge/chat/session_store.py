"""A project's saved chats. They are kept under the user's home, where no clone brings one and no commit takes one."""

import contextlib
import os
import re
import shutil
from datetime import datetime
from pathlib import Path

from msgspec import Struct

from nexforge.base.errors import UserError
from nexforge.base.text import one_line
from nexforge.base.wording import t
from nexforge.chat.file_changes import store_of_chat
from nexforge.chat.session import TITLE_CHARACTERS, Session, Titled, new_id, project_of
from nexforge.chat.session_lock import take_lock
from nexforge.config.places import Places
from nexforge.events import Emit, Notice
from nexforge.providers.messages import ToolMessage


class Summary(Struct, frozen=True):
    """A saved chat, as the list of chats shows it."""

    id: str
    title: str
    used: datetime
    messages: int
    words: str  # all that was said, in lower case

    def matches(self, query: str) -> bool:
        return all(word in self.words for word in query.casefold().split())


class SessionStore:
    """A project's saved chats."""

    def __init__(self, places: Places, emit: Emit) -> None:
        self._places = places
        self._folder, self._emit = places.private / "sessions", emit

    def new(self) -> Session:
        """It has no file until something is said."""
        return self._session_at(self._path(new_id()))

    def last(self) -> Session | None:
        """The one that was used last, claimed."""
        return next((self.open(path.stem) for path in self._newest_first()), None)

    def has(self, session_id: str) -> bool:
        """The id may come from an editor, and must not lead out of the folder."""
        return bool(re.fullmatch(r"[^/\\:\0]{1,240}", session_id)) and os.path.exists(self._path(session_id))  # noqa: PTH110

    def open(self, session_id: str) -> Session:
        """Claimed. If another window has it, this one goes on in a copy."""
        if not self.has(session_id):
            raise UserError(t("session.gone"), "not_found")
        path = self._path(session_id)
        size = path.stat().st_size
        session = self._session_at(path)
        if not session.claim():
            if not session.messages:
                return self.new()
            session = self.copy_of(session, t("session.copy_of", title=session.title))
            self._emit(Notice(t("session.copied")))
        elif path.stat().st_size != size:  # its window wrote once more, and closed
            session.release()
            return self.open(session_id)
        session.report_damage()
        return session

    def copy_of(self, session: Session, title: str) -> Session:
        """Claimed."""
        path = self._path(new_id())
        shutil.copy(session.path, path)
        copy = Session(path, self._emit)
        copy.claim()
        copy.store(Titled(title))
        return copy

    def read(self, session_id: str) -> Session:
        """Not claimed, so not to be talked in."""
        return Session(self._path(session_id), self._emit)

    def mark_as_last(self, session: Session) -> None:
        """So that the next start opens it, even if nothing more is said in it."""
        with contextlib.suppress(OSError):  # told when a message cannot be saved
            session.claim()
            session.path.touch(0o600)
            for path in self._newest_first():
                if path != session.path and not path.stat().st_size:
                    with contextlib.suppress(UserError):
                        self.delete(path.stem)

    def summaries(self) -> list[Summary]:
        """Newest first, without the empty ones."""
        found = []
        for path in self._newest_first():
            with contextlib.suppress(FileNotFoundError):
                used = datetime.fromtimestamp(path.stat().st_mtime)
                try:
                    session = Session(path, self._emit)
                except (UserError, PermissionError) as error:
                    found.append(Summary(path.stem, str(error), used, 0, ""))
                    continue
                said = [each.text for each in session.messages if each.text and not isinstance(each, ToolMessage)]
                if said:
                    words = "\n".join([session.title, *said]).casefold()
                    found.append(Summary(session.id, session.title, used, len(said), words))
        return found

    def rename(self, session: Session | str, title: str) -> None:
        if isinstance(session, str):
            session = self.read(session)
        before = session.path.stat() if session.path.exists() else None
        session.store(Titled(one_line(title, TITLE_CHARACTERS)))
        if before:
            os.utime(session.path, ns=(before.st_atime_ns, before.st_mtime_ns))

    def delete(self, session_id: str) -> None:
        path = self._path(session_id)
        if not (release_lock := take_lock(path)):
            raise UserError(t("session.in_use"))
        path.unlink(missing_ok=True)
        release_lock()
        from nexforge.snapshots.safekeeping import delete_store  # a chat that changes nothing never loads it

        delete_store(self._places, store_of_chat(self._places, session_id))
        with contextlib.suppress(OSError):
            path.with_suffix(".lock").unlink()

    def _newest_first(self) -> list[Path]:
        times = {}
        for path in self._folder.glob("*.jsonl"):
            with contextlib.suppress(FileNotFoundError):  # another window deleted it just now
                times[path] = path.stat().st_mtime_ns
        return sorted(times, key=lambda path: (times[path], path), reverse=True)

    def _session_at(self, path: Path) -> Session:
        return Session(path, self._emit, str(self._places.project).encode(errors="replace").decode())

    def _path(self, session_id: str) -> Path:
        return self._folder / f"{session_id}.jsonl"


def projects_with_chats(home: Path) -> list[Path]:
    """Those that still exist, and of which some chat names the folder."""
    named = (next(filter(None, map(project_of, each.glob("*.jsonl"))), "") for each in home.glob("projects/*/sessions"))
    return [Path(name) for name in named if os.path.isdir(name)]  # noqa: PTH112 (Path raises without permission)
