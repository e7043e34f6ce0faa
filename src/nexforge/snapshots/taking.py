"""Takes snapshots of the project's files, apart from the project and from its git."""

import contextlib
import hashlib
import os
import sqlite3
import stat
import threading
import time
import zlib
from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import msgspec

from nexforge.snapshots.git_blobs import IN_GIT, ask_git, content_in_git, is_content_of
from nexforge.snapshots.placing import Content, obstacle_to
from nexforge.snapshots.safekeeping import Safekeeping
from nexforge.snapshots.scanning import (
    Listing,
    Scan,
    Scanner,
    Signature,
    Watch,
    is_by_product,
    is_storable,
    is_too_fresh,
    signature_of,
    written_between,
)
from nexforge.snapshots.spare_copies import that_fit_ahead
from nexforge.snapshots.store import (
    BACKUP_ONLY,
    IGNORED,
    NOW,
    STORE_VERSION,
    UNREAD,
    SnapshotStore,
    counts_for_checks,
    placeholders_for,
    version_in,
)
from nexforge.snapshots.writers import Writer, Writers
from nexforge.system.project import Project
from nexforge.system.write_log import WriteLog

MAX_FILE_BYTES = 50_000_000  # a larger file is known by its size and time alone
MAX_BYTES_A_SNAPSHOT = 1_000_000_000  # and so are the largest files past this much
FULL_STORE_BYTES, MAX_FILE_BYTES_WHEN_FULL = 2_000_000_000, 1_000_000
MAX_BACKUP_BYTES, MAX_BACKUP_BYTES_A_SNAPSHOT = 1_000_000, 100_000_000
COPIED_AT_ONCE = 5000

_AGENT_IS_WRITING, _AGENT_IS_IDLE = "delete from goal_is_idle", "insert or ignore into goal_is_idle values (1)"
_LAST_THAT_COUNTS = """select coalesce((select snapshot from versions
    where snapshot not in (select snapshot from others where not counts) order by snapshot desc limit 1), 0)"""

_Row = tuple[bytes, str | None, int | None]  # name, digest, mode
_NO_FILE: _Row = (b".git", None, None)  # for a snapshot that has only losses, since none can be empty


def watch_nothing(name: str) -> bool:
    return False


class Snapshots(SnapshotStore):
    """A store that can also be added to. Setting `abandoned` makes a running `take` give up.

    What changes between `begin_writing` and `end_writing` is the agent's work, even if the program is killed between,
    unless `write_log` shows that it is not.
    """

    def __init__(self, project: Project, path: Path | None = None) -> None:
        super().__init__(project, path)
        self._placeholders = placeholders_for(project.keys.secrets)
        self.abandoned = threading.Event()
        self.safekeeping = keeper = Safekeeping(project.places, self._path)
        self.write_log = WriteLog(self._path.with_suffix(".writes"), keeper.copies.folder, keeper.copy_ahead)
        self.is_agent_writing = False
        self._agent_may_have_written = False  # since the last snapshot. The store knows too, unless it failed
        self._scanner = Scanner(project.places, self.abandoned)
        self._taking = threading.RLock()
        # The `seen` table as of one snapshot, so that a take reads no row for a file that has not changed.
        self._index_at: int | None = None
        self._index: dict[str, Signature | None] = {}
        self._to_look_at: set[str] = set()  # next time, whatever the scan says
        self._written: set[str] = set()
        self._not_copied: dict[str, int] = {}  # each with its mode
        self._scan = Scan()
        self._has_copied_all = False

    @property
    def leftovers(self) -> list[str]:
        return self._scan.leftovers

    @property
    def ignored(self) -> set[str]:
        """The outermost ignored files and folders, at the last take."""
        return self._scan.ignored

    @property
    def listing(self) -> Listing:
        """At the last take."""
        return self._scanner.files

    @property
    def newest(self) -> int:
        """The last snapshot, whether or not its changes count."""
        with self._open() as store:
            return _last_in(store)

    def written_since(self, listing: Listing) -> dict[str, str]:
        """Up to the last take. It names a file that was changed and changed back too, which no difference shows."""
        with self._open() as store:
            written = written_between(listing, self.listing).items()
            return {name: change for name, change in written if counts_for_checks(store, os.fsencode(name))}

    def not_kept(self) -> list[str]:
        """The files and folders of the last take in which a rollback may be able to undo no change but a deletion."""
        files = [name for name, mode in self._not_copied.items() if not (mode & IGNORED and is_by_product(name))]
        spared = set(that_fit_ahead(self.root / name for name in files))
        files = [name for name in files if self.root / name not in spared]
        folders = [f"{name}/" for name in self._scan.unrecorded - self._scan.environments]
        return sorted([*files, *(name for name in folders if not is_by_product(name))])

    def take(self, watch: Watch = watch_nothing, may_hurry: bool = False) -> int:
        """Returns the snapshot's number, which is the last one's if nothing that counts has changed. 0 is no files."""
        with self._taking:
            goes_on_writing = self.is_agent_writing
            with self._open() as store:
                if _last_in(store) != self._index_at:
                    self._read_index(store)
                self._index_at, before = None, self.listing
                in_git: list[_Row] = []
                if _last_in(store):
                    scan = self._scanner.scan(watch, may_hurry)
                else:
                    scan, in_git = self._first_scan(store, watch)
                names, self._to_look_at = scan.changed | self._to_look_at | self._written, set()
                was_idle = store.execute("select 1 from goal_is_idle").fetchone() and not self._agent_may_have_written
                changes = in_git + self._record(store, scan, names)
                if was_idle:
                    last = _add(store, changes, by_others=True)
                else:
                    last = self._add_by_writer(store, changes, before)
                unrecorded = [(os.fsencode(name),) for name in scan.unrecorded - self._scan.unrecorded]
                store.executemany("insert or ignore into ever_ignored values (?)", unrecorded)
                store.execute(_AGENT_IS_WRITING if goes_on_writing else _AGENT_IS_IDLE)
                number: int = store.execute(_LAST_THAT_COUNTS).fetchone()[0]
            self._index_at, self._scan, self._agent_may_have_written = last, scan, goes_on_writing
            if not goes_on_writing:
                self.write_log.clear()
            return number

    def begin_writing(self, watch: Watch, files: Collection[str] = (), only_those: bool = False) -> None:
        """The `files` are recorded from now on, whatever ignores them."""
        with self._taking:
            try:
                self._scanner.look_closely_at(files)
                self.take(watch, may_hurry=only_those)
                self._index_at = None
                self._index.update(
                    (name, None) for name in files if name in self._scan.backup_only
                )  # it may now be copied
                with self._open() as store:
                    self._follow(store, files)
                    last = _add(store, self._record(store, self._scan, files), by_others=True)
                    store.execute(_AGENT_IS_WRITING)
                self._index_at = last
                if files:
                    self.write_log.note_paths(self.root_for_commands / name for name in files)
                if not only_those or not self._not_copied.keys().isdisjoint(files):
                    self.safekeeping.begin_watching(self._scan, list(self._not_copied), self.losses(0))
            finally:
                self.is_agent_writing = self._agent_may_have_written = True

    def end_writing(self, watch: Watch, files: Collection[str] = (), only_those: bool = False) -> None:
        with self._taking:
            self.is_agent_writing = False
            self.note_writing(watch, files, only_those)

    def note_writing(self, watch: Watch, files: Collection[str] = (), only_those: bool = False) -> None:
        """Records what the agent has written so far."""
        with self._taking:
            with self._open() as store:
                self._follow(store, files)
            self._scanner.look_closely_at(files)
            self.take(watch, may_hurry=only_those)

    def keep(self, data: bytes) -> str:
        """For what is too large for the journal. Returns the digest of a `Version` that has this content."""
        with self._taking, self._open() as store:
            return self._keep_data(store, data)

    def add_earlier(self, first: int, files: Mapping[str, Content | None]) -> int:
        """Puts a snapshot before a store's only one, from which it differs in these files. Returns its number."""
        earlier = first - 1
        with self._taking, self._open() as store:
            store.execute("update versions set snapshot = ?", (earlier,))
            for name, content in files.items():
                raw_name = os.fsencode(name)
                moved = store.execute("update versions set snapshot = ? where name = ?", (first, raw_name)).rowcount
                if content:
                    row = (raw_name, earlier, self._keep_data(store, content.data), content.mode)
                    store.execute("insert into versions values (?, ?, ?, ?)", row)
                else:  # so that the snapshot is there even if it has no file
                    store.execute("insert into versions values (?, ?, null, null)", (raw_name, earlier))
                if content and not moved:
                    store.execute("insert into versions values (?, ?, null, null)", (raw_name, first))
        return earlier

    def finish_copying(self) -> None:
        """Copies the files that only git has. Call it before the developer works, who could delete git's copies."""
        if self._has_copied_all or not self.exists:
            return
        with self._taking, self._open() as store:
            has_snapshot = bool(_last_in(store))
            query = "select name, digest from versions where digest like ? and digest not in (select digest from blobs)"
            waiting = store.execute(query, (f"{IN_GIT}%",)).fetchall()
        for start in range(0, len(waiting), COPIED_AT_ONCE):
            if self.abandoned.is_set():
                return
            found = [
                (digest, content_in_git(self.root, os.fsdecode(name), digest))
                for name, digest in waiting[start : start + COPIED_AT_ONCE]
            ]
            rows = [(digest, self._packed(data)) for digest, data in found if data is not None]
            with self._taking, self._open() as store:
                store.executemany("insert or ignore into blobs values (?, ?)", rows)
        self._has_copied_all = has_snapshot

    def _add_by_writer(self, store: sqlite3.Connection, changes: list[_Row], before: Listing) -> int:
        """One snapshot of what others have changed meanwhile, and then one of the agent's. Returns the last number."""
        is_private = self.root.is_relative_to(self.places.home)
        writers = Writers(self.write_log.read(), self.root_for_commands, is_private)
        by_writer: dict[Writer, list[_Row]] = {writer: [] for writer in Writer}
        for row in changes:
            by_writer[writers.of_file(os.fsdecode(row[0]), self._written, before)].append(row)
        _add(store, by_writer[Writer.OTHERS], by_others=True)
        own = by_writer[Writer.AGENT] + by_writer[Writer.UNCERTAIN]
        losses = self.safekeeping.losses(writers, goes_on=self.is_agent_writing)
        last = _add(store, own or ([_NO_FILE] if losses else []), by_others=False)
        store.executemany(
            "insert into uncertain values (?, ?)", [(row[0], last) for row in by_writer[Writer.UNCERTAIN]]
        )
        store.executemany("insert into losses values (?, ?)", [(last, msgspec.json.encode(each)) for each in losses])
        return last

    def _first_scan(self, store: sqlite3.Connection, watch: Watch) -> tuple[Scan, list[_Row]]:
        """Also records the files that git has, and takes them out of the scan's changes."""
        with ThreadPoolExecutor(1) as thread:
            asking = thread.submit(ask_git, self.root)
            scan, blobs = self._scanner.scan(watch), asking.result()
        seen, room = [], MAX_BYTES_A_SNAPSHOT
        for name in sorted(scan.changed.intersection(blobs.by_name) - scan.watched - scan.backup_only):
            signature = self._scanner.signature(name)
            if signature and signature[0] <= min(MAX_FILE_BYTES, room) and (digest := blobs.digest_of(name, signature)):
                room -= signature[0]
                self._index[name] = signature
                scan.changed.remove(name)
                seen.append((os.fsencode(name), _written_out(signature), digest, signature[3]))
        store.executemany("replace into seen values (?, ?, ?, ?)", seen)
        if seen:
            store.execute(f"pragma user_version = {STORE_VERSION}")
        return scan, [(name, digest, mode) for name, _, digest, mode in seen]

    def _read_index(self, store: sqlite3.Connection) -> None:
        rows = store.execute("select name, signature from seen")
        self._index = {os.fsdecode(name): _parsed(signature) for name, signature in rows}
        self._written = {os.fsdecode(name) for (name,) in store.execute("select name from written")}
        rows = store.execute("select name, mode from seen where digest like ?", (f"{UNREAD}%",))
        self._not_copied = {os.fsdecode(name): mode for name, mode in rows}
        self._scan, self._to_look_at = Scan(), set(self._index)
        self._scanner.forget()

    def _follow(self, store: sqlite3.Connection, files: Collection[str]) -> None:
        store.executemany("insert or ignore into written values (?)", [(os.fsencode(name),) for name in files])
        self._written.update(files)

    def _as_it_stands(self, store: sqlite3.Connection, scan: Scan, name: str) -> Signature | None:
        """A new ignore rule hides no file that was there at the start, that is watched, or that a file tool wrote."""
        signature = self._scanner.signature(name)
        if signature and name not in scan.watched and name not in scan.backup_only:
            return signature
        first = store.execute("select coalesce(min(snapshot), 0) from versions").fetchone()[0]
        at_first, at_last = (version_in(store, os.fsencode(name), when) for when in (first, NOW))
        is_original = bool(at_first and not at_first.ignored)
        is_followed = is_original or name in self._written or (at_last and at_last.ignored)
        if not signature and is_followed and not obstacle_to(self.root, name):
            with contextlib.suppress(OSError):
                status = (self.root / name).lstat()
                is_there = is_storable(status.st_mode) and not self._scanner.is_spelt_otherwise(name)
                signature = signature_of(status) if is_there else None
                self._to_look_at.add(name)  # no scan will
        if not signature or is_original:
            return signature
        is_watched = name in scan.watched or (at_last and at_last.ignored and not at_last.is_backup_only)
        return *signature[:3], signature[3] | (IGNORED if is_watched else IGNORED | BACKUP_ONLY)

    def _record(self, store: sqlite3.Connection, scan: Scan, names: Collection[str]) -> list[_Row]:
        found = {name: self._as_it_stands(store, scan, name) for name in names}
        index, room, bytes_left_for_backups = self._index, MAX_BYTES_A_SNAPSHOT, MAX_BACKUP_BYTES_A_SNAPSHOT
        largest = MAX_FILE_BYTES if self._path.stat().st_size < FULL_STORE_BYTES else MAX_FILE_BYTES_WHEN_FULL
        changes: list[_Row] = []
        for signature, name in sorted((each, name) for name, each in found.items() if each and each != index.get(name)):
            if self.abandoned.is_set():
                raise InterruptedError
            size, modified, _, mode = index[name] = signature
            if is_too_fresh(signature):
                index[name] = None
                self._to_look_at.add(name)
            raw_name, digest = os.fsencode(name), f"{UNREAD}{size} {modified}"
            if mode & BACKUP_ONLY and name not in self._written:
                fits = size <= min(MAX_BACKUP_BYTES, bytes_left_for_backups)
                if fits:
                    bytes_left_for_backups -= size
            else:
                fits = size <= min(largest, room)
                if fits:
                    room -= size
            if fits:
                with contextlib.suppress(OSError):
                    digest = self._keep(store, name, mode)
            if store.execute("select digest, mode from seen where name = ?", (raw_name,)).fetchone() != (digest, mode):
                changes.append((raw_name, digest, mode))
            self._not_copied.pop(name, None)
            if digest.startswith(UNREAD):
                self._not_copied[name] = mode
            stored = _written_out(index[name])
            store.execute("replace into seen values (?, ?, ?, ?)", (raw_name, stored, digest, mode))
        for name in (name for name, signature in found.items() if not signature and name in index):
            del index[name]
            self._not_copied.pop(name, None)
            store.execute("delete from seen where name = ?", (os.fsencode(name),))
            changes.append((os.fsencode(name), None, None))
        return changes

    def _keep(self, store: sqlite3.Connection, name: str, mode: int) -> str:
        """The same content always gets the same digest, so a file that began with git's keeps it."""
        path = self.root / name
        is_link = stat.S_ISLNK(mode & ~(IGNORED | BACKUP_ONLY))
        data = os.fsencode(path.readlink()) if is_link else path.read_bytes()
        first = store.execute(
            "select digest from versions where name = ? order by snapshot", (os.fsencode(name),)
        ).fetchone()
        is_as_in_git = first and str(first[0]).startswith(IN_GIT) and is_content_of(first[0], data)
        return self._keep_data(store, data, first[0] if is_as_in_git else "")

    def _keep_data(self, store: sqlite3.Connection, data: bytes, digest: str = "") -> str:
        digest = digest or hashlib.sha256(data).hexdigest()
        if not store.execute("select 1 from blobs where digest = ?", (digest,)).fetchone():
            store.execute("insert into blobs values (?, ?)", (digest, self._packed(data)))
        return digest

    def _packed(self, data: bytes) -> bytes:
        for key, placeholder in self._placeholders.items():
            data = data.replace(key, placeholder)
        return zlib.compress(data, 1)


def _last_in(store: sqlite3.Connection) -> int:
    return int(store.execute("select coalesce(max(snapshot), 0) from versions").fetchone()[0])


def _add(store: sqlite3.Connection, changes: list[_Row], by_others: bool) -> int:
    """Makes one snapshot of them, if there are any. Returns the last snapshot's number."""
    last = _last_in(store)
    if not changes:
        return last
    # From the clock, so that a store that was lost and begun again never gives an old number a new meaning.
    number = max(last + 1, time.time_ns() // 1_000_000)
    store.executemany("insert into versions values (?, ?, ?, ?)", [(n, number, d, m) for n, d, m in changes])
    if by_others:
        store.execute("insert into others values (?, 0)", (number,))
        if any(counts_for_checks(store, name) for name, _, _ in changes):
            store.execute("update others set counts = 1 where snapshot = ?", (number,))
    return number


def _written_out(signature: Signature | None) -> str:
    return " ".join(map(str, signature or ()))


def _parsed(signature: str) -> Signature | None:
    if not signature:
        return None
    size, modified, changed, mode = map(int, signature.split())
    return size, modified, changed, mode
