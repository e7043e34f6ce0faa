"""The project's files as they stood at each round, kept apart from the project and from its git.

A snapshot stores only what differs from the one before, so the state at snapshot N is each name's newest row up to N.
"""

import contextlib
import hashlib
import os
import sqlite3
import stat
import threading
import time
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from nexforge.config.places import Places
from nexforge.errors import UserError
from nexforge.goal.tree.placing import obstacle_to, parents_of
from nexforge.goal.tree.scanning import Scan, Scanner, Signature, Watch, is_storable, is_too_fresh, signature_of
from nexforge.tools.workspace import Workspace
from nexforge.wording import t

STORE_VERSION = 1
MAX_FILE_BYTES = 50_000_000  # a larger file is known by its size and time alone
MAX_BYTES_A_SNAPSHOT = 1_000_000_000  # and so are the largest files past this much
FULL_STORE_BYTES, MAX_FILE_BYTES_WHEN_FULL = 2_000_000_000, 1_000_000
MAX_SPARES, MAX_SPARE_BYTES = 1000, 1_000_000
_IGNORED = 1 << 20  # in a stored mode, above the system's own bits
_UNREAD = "unread "

_SCHEMA = f"""
create table if not exists blobs (digest text primary key, data blob);
create table if not exists versions (name blob, snapshot integer, digest text, mode integer,
                                     primary key (name, snapshot)) without rowid;
create index if not exists versions_by_snapshot on versions (snapshot);
create table if not exists seen (name blob primary key, signature text, digest text, mode integer) without rowid;
create table if not exists spares (name blob primary key, digest text, mode integer) without rowid;
create table if not exists ever_ignored (name blob primary key) without rowid;
pragma user_version = {STORE_VERSION};
"""


@dataclass(frozen=True)
class Version:
    digest: str
    mode: int
    ignored: bool = False  # stored only because it is protected

    @property
    def is_copied(self) -> bool:
        return not self.digest.startswith(_UNREAD)


@dataclass(frozen=True)
class Difference:
    name: str
    before: Version | None
    after: Version | None


def store_of(places: Places, goal_id: str) -> Path:
    return places.home / "snapshots" / f"{goal_id}.sqlite"


def watch_nothing(name: str) -> bool:
    return False


class Snapshots:
    """Blocking: call it from a thread. Setting `abandoned` makes a running `take` give up."""

    def __init__(self, workspace: Workspace) -> None:
        self.root, self.mask = workspace.root, workspace.keys.mask
        self._path = store_of(workspace.places, workspace.owner)
        # A file's key is stored as a stand-in, which only that key can turn back.
        secrets = [secret.encode() for secret in workspace.keys.secrets]
        self._stand_ins = {key: b"\0key:%s\0" % hashlib.sha256(key).hexdigest()[:16].encode() for key in secrets}
        self.abandoned = threading.Event()
        self._scanner = Scanner(workspace.places, self.abandoned)
        self._taking = threading.Lock()
        self._has_schema = False
        # The `seen` table as of one snapshot, so that a take reads no row for a file that has not changed.
        self._index_at: int | None = None
        self._index: dict[str, Signature | None] = {}
        self._to_look_at: set[str] = set()  # next time, whatever the scan says
        self._scan = Scan()

    @property
    def exists(self) -> bool:
        return self._path.exists()

    @property
    def leftovers(self) -> list[str]:
        return self._scan.leftovers

    @property
    def ignored(self) -> set[str]:
        """The outermost ignored files and folders, at the last take."""
        return self._scan.ignored

    def has(self, snapshot: int) -> bool:
        if not snapshot or not self.exists:
            return not snapshot
        with self._open() as store:
            return bool(store.execute("select 1 from versions where snapshot = ?", (snapshot,)).fetchone())

    def take(self, watch: Watch = watch_nothing, may_hurry: bool = False) -> int:
        """Returns the snapshot's number, which is the last one's if nothing has changed. 0 is no files at all."""
        with self._taking:
            with self._open() as store:
                last: int = store.execute("select coalesce(max(snapshot), 0) from versions").fetchone()[0]
                if last != self._index_at:
                    rows = store.execute("select name, signature from seen")
                    self._index = {os.fsdecode(name): _parsed(signature) for name, signature in rows}
                    self._scan, self._to_look_at = Scan(), set(self._index)
                    self._scanner.forget()
                self._index_at = None
                scan = self._scanner.scan(watch, may_hurry)
                changes = self._record(store, scan)
                # From the clock, so that a store that was lost and begun again never gives an old number a new meaning.
                number = max(last + 1, time.time_ns() // 1_000_000) if changes else last
                store.executemany(
                    "insert into versions values (?, ?, ?, ?)", [(n, number, d, m) for n, d, m in changes]
                )
                newly_ignored = [(os.fsencode(name),) for name in scan.ignored - self._scan.ignored]
                store.executemany("insert or ignore into ever_ignored values (?)", newly_ignored)
                if not last:
                    self._keep_spares(store, scan.ignored)
            self._index_at, self._scan = number, scan
            return number

    def differences(self, old: int, new: int, with_ignored: bool = False) -> list[Difference]:
        def version(name: bytes, snapshot: int) -> Version | None:
            found = _version(store, name, snapshot)
            return found if with_ignored or not (found and found.ignored) else None

        with self._open() as store:
            query = "select distinct name from versions where snapshot > ? and snapshot <= ?"
            names = sorted(store.execute(query, sorted((old, new))))
            found = [Difference(os.fsdecode(n), version(n, old), version(n, new)) for (n,) in names]
        return [difference for difference in found if difference.before != difference.after]

    def version(self, name: str, snapshot: int) -> Version | None:
        with self._open() as store:
            return _version(store, os.fsencode(name), snapshot)

    def names(self, snapshot: int) -> list[str]:
        with self._open() as store:
            query = "select name, digest, max(snapshot) from versions where snapshot <= ? group by name"
            return [os.fsdecode(name) for name, digest, _ in store.execute(query, (snapshot,)) if digest]

    def spares(self) -> dict[str, Version]:
        """The small ignored files that were there at the start, such as `.env`."""
        with self._open() as store:
            return {os.fsdecode(name): Version(*version) for name, *version in store.execute("select * from spares")}

    def was_ever_ignored(self, name: str) -> bool:
        with self._open() as store:
            query = "select 1 from ever_ignored where name = ?"
            return any(store.execute(query, (os.fsencode(each),)).fetchone() for each in (*parents_of(name), name))

    def content(self, version: Version | None) -> bytes | None:
        """Empty for a file that did not exist; None for one whose content was not kept."""
        if version is None:
            return b""
        with self._open() as store:
            row = store.execute("select data from blobs where digest = ?", (version.digest,)).fetchone()
        data = zlib.decompress(row[0]) if row else b""
        for key, stand_in in self._stand_ins.items():
            data = data.replace(stand_in, key)
        return data if hashlib.sha256(data).hexdigest() == version.digest else None

    def _as_it_stands(self, store: sqlite3.Connection, scan: Scan, name: str) -> Signature | None:
        """A new ignore rule hides neither a file that was there at the start nor one that is watched."""
        signature, ignored = self._scanner.signature(name), name in scan.watched
        if name in self._index and (ignored or not signature):
            first = store.execute("select min(snapshot) from versions").fetchone()[0]
            at_first, at_last = (_version(store, os.fsencode(name), when) for when in (first, 1 << 62))
            is_original = bool(at_first and not at_first.ignored)
            if not signature and (is_original or (at_last and at_last.ignored)) and not obstacle_to(self.root, name):
                with contextlib.suppress(OSError):
                    status = (self.root / name).lstat()
                    signature = signature_of(status) if is_storable(status.st_mode) else None
                    self._to_look_at.add(name)  # no scan will
            ignored = not is_original
        return signature and (*signature[:3], signature[3] | _IGNORED * ignored)

    def _record(self, store: sqlite3.Connection, scan: Scan) -> list[tuple[bytes, str | None, int | None]]:
        names, self._to_look_at = scan.news | self._to_look_at, set()
        found = {name: self._as_it_stands(store, scan, name) for name in names}
        index, room = self._index, MAX_BYTES_A_SNAPSHOT
        largest = MAX_FILE_BYTES if self._path.stat().st_size < FULL_STORE_BYTES else MAX_FILE_BYTES_WHEN_FULL
        changes: list[tuple[bytes, str | None, int | None]] = []
        for signature, name in sorted((each, name) for name, each in found.items() if each and each != index.get(name)):
            if self.abandoned.is_set():
                raise InterruptedError
            size, modified, _, mode = index[name] = signature
            if is_too_fresh(signature):
                index[name] = None
                self._to_look_at.add(name)
            raw_name, digest = os.fsencode(name), f"{_UNREAD}{size} {modified}"
            if size <= min(largest, room):
                room -= size
                with contextlib.suppress(OSError):
                    digest = self._keep(store, self.root / name, mode)
            if store.execute("select digest, mode from seen where name = ?", (raw_name,)).fetchone() != (digest, mode):
                changes.append((raw_name, digest, mode))
            stored = " ".join(map(str, index[name] or ()))
            store.execute("replace into seen values (?, ?, ?, ?)", (raw_name, stored, digest, mode))
        for name in (name for name, signature in found.items() if not signature and name in index):
            del index[name]
            store.execute("delete from seen where name = ?", (os.fsencode(name),))
            changes.append((os.fsencode(name), None, None))
        return changes

    def _keep_spares(self, store: sqlite3.Connection, ignored: set[str]) -> None:
        for name in sorted(ignored, key=lambda name: (name.count("/"), name))[:MAX_SPARES]:
            with contextlib.suppress(OSError):
                status = (self.root / name).lstat()
                if is_storable(status.st_mode) and status.st_size <= MAX_SPARE_BYTES:
                    row = (os.fsencode(name), self._keep(store, self.root / name, status.st_mode), status.st_mode)
                    store.execute("replace into spares values (?, ?, ?)", row)

    def _keep(self, store: sqlite3.Connection, path: Path, mode: int) -> str:
        data = os.fsencode(path.readlink()) if stat.S_ISLNK(mode & ~_IGNORED) else path.read_bytes()
        digest = hashlib.sha256(data).hexdigest()
        if not store.execute("select 1 from blobs where digest = ?", (digest,)).fetchone():
            for key, stand_in in self._stand_ins.items():
                data = data.replace(key, stand_in)
            store.execute("insert into blobs values (?, ?)", (digest, zlib.compress(data, 1)))
        return digest

    @contextlib.contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            with contextlib.closing(sqlite3.connect(self._path, timeout=30)) as store:
                version = store.execute("pragma user_version").fetchone()[0]
                if version > STORE_VERSION:
                    raise UserError(t("file.newer", path=self._path))
                if not (version and self._has_schema):
                    store.executescript(f"begin; {_SCHEMA} commit;")
                    self._has_schema = True
                with store:
                    yield store
        except sqlite3.Error as error:
            raise UserError(t("file.unreadable", path=self._path, error=error)) from None


def _version(store: sqlite3.Connection, name: bytes, snapshot: int) -> Version | None:
    query = "select digest, mode from versions where name = ? and snapshot <= ? order by snapshot desc"
    digest, mode = store.execute(query, (name, snapshot)).fetchone() or (None, 0)
    return Version(digest, mode & ~_IGNORED, bool(mode & _IGNORED)) if digest else None


def _parsed(signature: str) -> Signature | None:
    if not signature:
        return None
    size, modified, changed, mode = map(int, signature.split())
    return size, modified, changed, mode
