"""Lists the project's files for a snapshot, fast enough to do it twice a round in a large tree."""

import contextlib
import os
import stat
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from operator import attrgetter

from nexforge.config.places import Places
from nexforge.errors import UserError
from nexforge.storage import DRAFT_NAME
from nexforge.tools.walking import ALWAYS_SKIPPED, IGNORE_FILES, Rules, is_ignored, with_own_rules
from nexforge.wording import t

MAX_FILES = 300_000
MANY_FILES = 10_000  # a smaller tree is looked at in full every time
MAX_IGNORED_ENTRIES = 100_000
# No test runner looks into these, or into a dot folder, so they are not searched when they are ignored.
_BUILD_FOLDERS = {"build", "dist", "target", "venv", "site-packages"}
_RULE_FILES = {name.partition("/")[0] for name in IGNORE_FILES}

Signature = tuple[int, int, int, int]  # size, mtime, ctime, mode
# Names the files that count even when they are ignored. Two that compare equal must agree.
Watch = Callable[[str], bool]


signature_of: Callable[[os.stat_result], Signature] = attrgetter("st_size", "st_mtime_ns", "st_ctime_ns", "st_mode")


def is_too_fresh(signature: Signature) -> bool:
    """What is written again within the clock's tick looks unchanged, so this must be read again next time."""
    return time.time_ns() - max(signature[1:3]) < 2_000_000_000


def is_storable(mode: int) -> bool:
    return stat.S_IFMT(mode) in (stat.S_IFREG, stat.S_IFLNK)


@dataclass
class Scan:
    news: set[str] = field(default_factory=set)  # each file that may differ from the last scan's, or be gone
    watched: set[str] = field(default_factory=set)  # files that count although they are ignored
    ignored: set[str] = field(default_factory=set)  # each outermost ignored file or folder
    leftovers: list[str] = field(default_factory=list)  # bytecode folders, and drafts of interrupted writes


@dataclass
class _Folder:
    """What a folder held when it was last listed."""

    status: Signature | None  # None if it was too fresh to trust
    names: dict[str, bool]  # each entry, with whether it is a folder
    basis: tuple[Rules, bool, Watch] | None = None  # what the rest was worked out from
    # Matching ignore rules is the slow part, so each name is matched once while the rules stand.
    verdicts: dict[str, bool] = field(default_factory=dict)
    own: Scan = field(default_factory=Scan)
    children: list[tuple[str, bool]] = field(default_factory=list)  # each with whether it is ignored
    paths: dict[str, str] = field(default_factory=dict)
    signatures: list[Signature] | None = None
    files: dict[str, Signature] = field(default_factory=dict)
    is_busy: bool = False  # a file in it has been seen to change


class Scanner:
    def __init__(self, places: Places, abandoned: threading.Event) -> None:
        self._root, self._abandoned = places.project, abandoned
        inside = places.home.is_relative_to(places.project)
        self._home = places.home.relative_to(places.project).as_posix() if inside else None
        self._folders: dict[str, _Folder] = {}
        self._files: dict[str, dict[str, Signature]] = {}  # by folder, at the last scan
        self._is_large = False

    def scan(self, watch: Watch, may_hurry: bool = False) -> Scan:
        """A hurried scan misses a file that was rewritten in place, in a folder where nothing has changed before."""
        found = Scan()
        files: dict[str, dict[str, Signature]] = {}
        queues: dict[bool, list[tuple[str, Rules]]] = {False: [("", ())], True: []}
        for is_in_ignored, room in ((False, MAX_FILES), (True, MAX_IGNORED_ENTRIES)):
            for prefix, outer_rules in queues[is_in_ignored]:
                if self._abandoned.is_set():
                    raise InterruptedError
                try:
                    folder = self._listed(prefix)
                except OSError:  # unreadable, or gone since its parent was listed
                    continue
                room -= len(folder.names)
                if room < 0 and is_in_ignored:
                    break
                if room < 0:
                    raise UserError(t("goal.too_many_files", limit=f"{MAX_FILES:,}"))
                has_rules = not is_in_ignored and not _RULE_FILES.isdisjoint(folder.names)
                rules = with_own_rules(outer_rules, self._root, prefix) if has_rules else outer_rules
                self._sort_out(folder, prefix, rules, is_in_ignored, watch)
                if not (may_hurry and self._is_large) or folder.is_busy or folder.signatures is None:
                    _look_at_files(folder)
                files[prefix] = folder.files
                found.watched |= folder.own.watched
                found.ignored |= folder.own.ignored
                found.leftovers += folder.own.leftovers
                for child, is_ignored_child in folder.children:
                    queues[is_ignored_child].append((child, rules))
        for prefix in files.keys() | self._files.keys():
            if files.get(prefix) is not self._files.get(prefix):
                found.news.update(files.get(prefix, ()), self._files.get(prefix, ()))
        self._files = files
        self._is_large = sum(map(len, files.values())) > MANY_FILES
        return found

    def signature(self, name: str) -> Signature | None:
        """At the last scan."""
        return self._files.get(name[: name.rfind("/") + 1], {}).get(name)

    def forget(self) -> None:
        """Every file is news to the next scan."""
        self._files = {}

    def _listed(self, prefix: str) -> _Folder:
        """A folder's own times change whenever a name in it does, on all but a few file systems."""
        path, old = f"{self._root}/{prefix}", self._folders.get(prefix)
        status = signature_of(os.lstat(path))
        if old and old.status == status and self._is_large:
            return old
        with os.scandir(path) as listing:
            names = {entry.name: entry.is_dir(follow_symlinks=False) for entry in listing}
        folder = self._folders[prefix] = old or _Folder(None, {})
        folder.status = None if is_too_fresh(status) else status
        if names != folder.names:
            folder.names, folder.signatures, folder.is_busy = names, None, bool(old)
        return folder

    def _sort_out(self, folder: _Folder, prefix: str, rules: Rules, is_in_ignored: bool, watch: Watch) -> None:
        if folder.basis == (rules, is_in_ignored, watch) and folder.signatures is not None:
            return
        if not folder.basis or folder.basis[0] != rules:
            folder.verdicts = {}
        folder.basis, folder.signatures = (rules, is_in_ignored, watch), None
        own, folder.children, folder.paths = Scan(), [], {}
        folder.own = own
        is_environment = bool(prefix) and "pyvenv.cfg" in folder.names
        if prefix and not is_in_ignored and (is_environment or "CACHEDIR.TAG" in folder.names):
            is_in_ignored = True
            own.ignored.add(prefix[:-1])
        for own_name, is_folder in folder.names.items():
            name = prefix + own_name
            key = f"{name}/" if is_folder else name
            if own_name == "__pycache__" or DRAFT_NAME.fullmatch(own_name):
                own.leftovers.append(name)
                continue
            if own_name in ALWAYS_SKIPPED or name == self._home:
                continue
            if not is_in_ignored and key not in folder.verdicts:
                folder.verdicts[key] = is_ignored(key, rules)
            ignored = is_in_ignored or folder.verdicts[key]
            if ignored and not is_in_ignored:
                own.ignored.add(name)
            if is_folder:
                is_searched = own_name == ".cargo" or not (own_name in _BUILD_FOLDERS or own_name[0] == ".")
                if not is_environment and (is_searched or not ignored):
                    folder.children.append((key, ignored))
            elif not ignored or watch(name):
                folder.paths[name] = f"{self._root}/{name}"
                own.watched |= {name} if ignored else set()


def _look_at_files(folder: _Folder) -> None:
    try:
        signatures = list(map(signature_of, map(os.lstat, folder.paths.values())))
    except OSError:  # one has just gone
        signatures = list(map(_signature_if_there, folder.paths.values()))
    if signatures != folder.signatures:
        folder.is_busy |= folder.signatures is not None
        folder.signatures = signatures
        folder.files = {name: each for name, each in zip(folder.paths, signatures, strict=True) if is_storable(each[3])}


def _signature_if_there(path: str) -> Signature:
    with contextlib.suppress(OSError):
        return signature_of(os.lstat(path))
    return 0, 0, 0, 0
