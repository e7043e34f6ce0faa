"""Reads the project's files as they stood at each snapshot, and who changed them.

A snapshot stores only what differs from the one before, so the state at snapshot N is each name's newest row up to N.
All that one snapshot changed is either the agent's work or that of others: the user, a check, another program.
The agent is a goal's developer, or a chat's model.
"""

import contextlib
import hashlib
import os
import sqlite3
import stat
import threading
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

import msgspec

from nexforge.base.errors import UserError
from nexforge.base.text import is_binary
from nexforge.base.wording import t
from nexforge.config.places import Places
from nexforge.snapshots.git_blobs import IN_GIT, content_in_git, is_content_of
from nexforge.snapshots.placing import parents_of
from nexforge.snapshots.safekeeping import Loss
from nexforge.snapshots.scanning import is_by_product
from nexforge.system.project import Project

STORE_VERSION = 2  # only of a store with digests that are git's. Any other stays at 1, which earlier releases read
NOW = 1 << 62  # later than every snapshot
# In a stored mode, above the system's own bits.
IGNORED, BACKUP_ONLY = 1 << 20, 1 << 21
UNREAD = "unread "  # begins the digest of a file that was not copied

# A store of an earlier release has nothing in `others`, `written` and `goal_is_idle`, and only it has `backup_only`.
_SCHEMA = """
create table if not exists blobs (digest text primary key, data blob);
create table if not exists versions (name blob, snapshot integer, digest text, mode integer,
                                     primary key (name, snapshot)) without rowid;
create index if not exists versions_by_snapshot on versions (snapshot);
create table if not exists seen (name blob primary key, signature text, digest text, mode integer) without rowid;
create table if not exists spares (name blob primary key, digest text, mode integer) without rowid;
-- Ignored folders whose files were not recorded.
create table if not exists ever_ignored (name blob primary key) without rowid;
-- Snapshots that are not the agent's work. One that does not count has changed only ignored files that are no tests.
create table if not exists others (snapshot integer primary key, counts integer);
-- Files that a file tool was used on. They are recorded wherever they lie.
create table if not exists written (name blob primary key) without rowid;
-- Has a row if the agent has had no chance to write since the last snapshot.
create table if not exists goal_is_idle (yes integer primary key);
-- Changes in the agent's snapshots that may be somebody else's: see `writers.py`.
create table if not exists uncertain (name blob, snapshot integer, primary key (name, snapshot)) without rowid;
-- What the agent's snapshots have lost besides their files, as JSON: see `safekeeping.py`.
create table if not exists losses (snapshot integer, loss blob);
"""
_BY_AGENT = "snapshot not in (select snapshot from others)"


@dataclass(frozen=True)
class Version:
    """One file as a snapshot has it."""

    digest: str
    mode: int
    ignored: bool = False
    is_backup_only: bool = (
        False  # ignored and not protected: it is kept for diffs and rollbacks, and proof does not see it
    )
    name: str = field(default="", compare=False)

    @property
    def is_copied(self) -> bool:
        return not self.digest.startswith(UNREAD)


@dataclass(frozen=True)
class Difference:
    """One file in two snapshots. None is where it does not exist."""

    name: str
    before: Version | None
    after: Version | None

    @property
    def is_ignored(self) -> bool:
        return any(version and version.ignored for version in (self.before, self.after))


def is_same(one: Version | None, other: Version | None) -> bool:
    return (one and (one.digest, one.mode)) == (other and (other.digest, other.mode))


def store_of(places: Places, owner: str) -> Path:
    return places.home / "snapshots" / f"{owner}.sqlite"


def placeholders_for(keys: Iterable[str]) -> dict[bytes, bytes]:
    """A file's key is stored as a placeholder, which only that key can turn back."""
    return {key: b"\0key:%s\0" % hashlib.sha256(key).hexdigest()[:16].encode() for key in map(os.fsencode, keys)}


class SnapshotStore:
    """One goal's or one chat's SQLite file. Blocking: call it from a thread."""

    def __init__(self, project: Project, path: Path | None = None) -> None:
        self.root, self.mask = project.root, project.keys.mask
        self.root_for_commands, self.places = project.root_for_commands, project.places
        self._path = path or store_of(project.places, project.owner)
        keys = project.keys  # what counted as a secret may have changed since a file was stored
        self._known_placeholders = placeholders_for([*keys.secrets, *keys.other_secrets, *keys.server_settings])
        self._has_schema = False
        self._kept_open = threading.local()

    @property
    def exists(self) -> bool:
        return self._path.exists()

    def has(self, snapshot: int) -> bool:
        if not snapshot or not self.exists:
            return not snapshot
        with self._open() as store:
            return bool(store.execute("select 1 from versions where snapshot = ?", (snapshot,)).fetchone())

    def differences(self, old: int, new: int, with_ignored: bool = False) -> list[Difference]:
        """Whoever made them. `with_ignored` adds the ignored files that are protected."""

        def version(name: bytes, snapshot: int) -> Version | None:
            found = version_in(store, name, snapshot)
            return None if found and (found.is_backup_only or (found.ignored and not with_ignored)) else found

        with self._open() as store:
            query = "select distinct name from versions where snapshot > ? and snapshot <= ?"
            names = sorted(store.execute(query, sorted((old, new))))
            found = [Difference(os.fsdecode(n), version(n, old), version(n, new)) for (n,) in names]
        return [difference for difference in found if difference.before != difference.after]

    def changes_by_agent(self, old: int, new: int) -> list[Difference]:
        """Each file, ignored or not, from before the agent's first change in this stretch to after its last."""
        query = f"""select name, min(snapshot), max(snapshot) from versions
                    where snapshot > ? and snapshot <= ? and {_BY_AGENT} group by name order by name"""
        with self._open() as store:
            found = [
                Difference(os.fsdecode(name), version_in(store, name, first - 1), version_in(store, name, last))
                for name, first, last in store.execute(query, (old, new)).fetchall()
            ]
            return [each for each in found if not is_same(each.before, each.after) and self._is_work(store, each)]

    def uncertain_since(self, snapshot: int) -> set[str]:
        """The files among the agent's changes of which some change may be the user's."""
        with self._open() as store:
            rows = store.execute("select name from uncertain where snapshot > ?", (snapshot,))
            return {os.fsdecode(name) for (name,) in rows}

    def was_written_by_tool(self, name: str) -> bool:
        with self._open() as store:
            return _has(store, "written", name)

    def losses(self, since: int) -> list[Loss]:
        """Oldest first."""
        with self._open() as store:
            rows = store.execute("select loss from losses where snapshot > ? order by rowid", (since,))
            return [msgspec.json.decode(loss, type=Loss) for (loss,) in rows]

    def changed_by_others(self, old: int, new: int) -> list[str]:
        query = """select distinct name from versions join others using (snapshot)
                   where snapshot > ? and snapshot <= ? order by name"""
        with self._open() as store:
            names = store.execute(query, (old, new)).fetchall()
            return [os.fsdecode(name) for (name,) in names if counts_for_checks(store, name)]

    def changed_by_others_after_agent(self, since: int) -> list[str]:
        """The files in which going back to this snapshot would take somebody else's edit away too."""
        query = f"""select distinct name from versions as edit join others using (snapshot) where snapshot > (
                        select min(snapshot) from versions where name = edit.name and snapshot > ? and {_BY_AGENT})"""
        with self._open() as store:
            return sorted(os.fsdecode(name) for (name,) in store.execute(query, (since,)))

    def is_written_by_others(self, name: str, since: int) -> bool:
        """Whether they have changed it twice in a row, as a program does that keeps a log."""
        query = f"select {_BY_AGENT} from versions where name = ? and snapshot > ? order by snapshot"
        with self._open() as store:
            by_agent = [row[0] for row in store.execute(query, (os.fsencode(name), since))]
        return any(not (earlier or later) for earlier, later in pairwise(by_agent))

    def version(self, name: str, snapshot: int, with_backups: bool = False) -> Version | None:
        with self._open() as store:
            found = version_in(store, os.fsencode(name), snapshot)
        return None if found and found.is_backup_only and not with_backups else found

    def names(self, snapshot: int) -> list[str]:
        with self._open() as store:
            query = "select name, mode, max(snapshot) from versions where snapshot <= ? group by name"
            rows = store.execute(query, (snapshot,))
            return [os.fsdecode(name) for name, mode, _ in rows if mode and not mode & BACKUP_ONLY]

    def backups_of_an_earlier_release(self) -> dict[str, Version]:
        """It copied small ignored files once, at the start, and did not follow them."""
        with self._open() as store:
            return {os.fsdecode(name): Version(*version) for name, *version in store.execute("select * from spares")}

    def content(self, version: Version | None) -> bytes | None:
        """Empty for a file that did not exist; None for one whose content was not kept."""
        if version is None:
            return b""
        with self._open() as store:
            return self._content(store, version)

    def _content(self, store: sqlite3.Connection, version: Version) -> bytes | None:
        row = store.execute("select data from blobs where digest = ?", (version.digest,)).fetchone()
        if not row and version.digest.startswith(IN_GIT):
            return content_in_git(self.root, version.name, version.digest)
        data = zlib.decompress(row[0]) if row else b""
        for key, placeholder in self._known_placeholders.items():
            data = data.replace(placeholder, key)
        return data if is_content_of(version.digest, data) else None

    def _is_work(self, store: sqlite3.Connection, change: Difference) -> bool:
        """False for what a command built in an ignored place, and for an old file that has only come into view."""
        if not change.after or _has(store, "written", change.name):
            return True
        places = (*parents_of(change.name), change.name)
        if not change.before and any(_has(store, "ever_ignored", place) for place in places):
            return False
        if not change.after.ignored:
            return True
        is_executable = stat.S_ISREG(change.after.mode) and change.after.mode & stat.S_IXUSR
        is_compiled = False
        if is_executable:
            data = self._content(store, change.after)
            is_compiled = data is None or is_binary(data)
        return not (is_compiled or is_by_product(change.name))

    @contextlib.contextmanager
    def for_many_reads(self) -> Iterator[None]:
        """This thread's reads share one connection, since opening the file costs many times more than one read."""
        with self._open() as store:
            self._kept_open.store = store
            try:
                yield
            finally:
                self._kept_open.store = None

    @contextlib.contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        if store := getattr(self._kept_open, "store", None):
            yield store
            return
        self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            with contextlib.closing(sqlite3.connect(self._path, timeout=30)) as store:
                version = store.execute("pragma user_version").fetchone()[0]
                if version > STORE_VERSION:
                    raise UserError(t("file.newer", path=self._path), "newer_format")
                if not (version and self._has_schema):
                    when_new = (
                        "" if version else "insert or ignore into goal_is_idle values (1); pragma user_version = 1;"
                    )
                    store.executescript(f"begin; {_SCHEMA} {when_new} commit;")
                    self._has_schema = True
                with store:
                    yield store
        except sqlite3.Error as error:
            raise UserError(t("file.unreadable", path=self._path, error=error)) from None


def version_in(store: sqlite3.Connection, name: bytes, snapshot: int) -> Version | None:
    query = "select digest, mode from versions where name = ? and snapshot <= ? order by snapshot desc"
    digest, mode = store.execute(query, (name, snapshot)).fetchone() or (None, 0)
    if not digest:
        return None
    file_mode = mode & ~(IGNORED | BACKUP_ONLY)
    return Version(digest, file_mode, bool(mode & IGNORED), bool(mode & BACKUP_ONLY), os.fsdecode(name))


def counts_for_checks(store: sqlite3.Connection, name: bytes) -> bool:
    """Whether a change to it voids the checks' results. An ignored log that the agent never wrote does not."""
    query = f"select 1 from versions where name = ? and (mode & {BACKUP_ONLY} = 0 or {_BY_AGENT})"
    return bool(store.execute(query, (name,)).fetchone())


def _has(store: sqlite3.Connection, table: str, name: str) -> bool:
    return bool(store.execute(f"select 1 from {table} where name = ?", (os.fsencode(name),)).fetchone())
