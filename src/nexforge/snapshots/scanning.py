"""Lists the project's files for a snapshot, fast enough to do it twice a round in a large tree."""

import contextlib
import os
import re
import stat
import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from operator import attrgetter
from typing import NamedTuple

from nexforge.base.errors import UserError
from nexforge.base.storage import DRAFT_NAME, is_link
from nexforge.base.wording import t
from nexforge.config.places import Places
from nexforge.system.walking import ALWAYS_SKIPPED, IGNORE_FILES, Rules, is_ignored, with_own_rules

MAX_FILES = 300_000
MANY_FILES = 10_000  # a smaller tree is looked at in full every time
MAX_IGNORED_ENTRIES = 100_000
MAX_RECORDED_ENTRIES = 2000  # an ignored folder with more holds installed packages or data, and is not recorded
# When they are ignored these are not recorded. No test runner looks into them, or into a dot folder.
BUILD_FOLDERS = {"build", "dist", "target", "venv", "site-packages"}
_BY_PRODUCT = re.compile(
    r"""\.(?:log|o|obj|a|d|so|dylib|dll|exe|pdb|class|pyc|gcda|gcno|tsbuildinfo|sw[op]|pid)$
      | (?:^|/)(?:\.coverage(?:\.[^/]*)? | coverage\.(?:xml|json|out) | \.DS_Store | \.[^/]*cache)$
      | (?:^|/)(?:[^/]+\.egg-info | htmlcov | coverage | \.[^/]*cache | venv | site-packages
                 | \.(?:hypothesis|nyc_output|eggs|nox|gradle|next|nuxt|turbo))/""",
    re.VERBOSE,
)
_SKIPPED_BUT_KEPT = {".git", ".hg", ".svn", ".venv", ".tox", "node_modules"}
_RULE_FILES = {name.partition("/")[0] for name in IGNORE_FILES}

Signature = tuple[int, int, int, int]  # size, mtime, ctime, mode
Listing = dict[str, dict[str, Signature]]  # each folder's files. It is never changed in place
# Names the files that count even when they are ignored. Two that compare equal must agree.
Watch = Callable[[str], bool]


signature_of: Callable[[os.stat_result], Signature] = attrgetter("st_size", "st_mtime_ns", "st_ctime_ns", "st_mode")


def is_too_fresh(signature: Signature) -> bool:
    """What is written again within the clock's tick looks unchanged, so this must be read again next time."""
    return time.time_ns() - max(signature[1:3]) < 2_000_000_000


def is_storable(mode: int) -> bool:
    return stat.S_IFMT(mode) in (stat.S_IFREG, stat.S_IFLNK)


def is_by_product(name: str) -> bool:
    """Of an ignored name: whether compilers, test runners or editors leave such files behind."""
    return bool(_BY_PRODUCT.search(name))


def is_work(name: str) -> bool:
    """Of a file that git does not track: whether anybody could miss it."""
    return not is_by_product(name) and {*ALWAYS_SKIPPED}.isdisjoint(name.split("/"))


def written_between(old: Listing, new: Listing) -> dict[str, str]:
    """Each file that was added, removed or changed, by its size and time, with that word."""
    written: dict[str, str] = {}
    for folder in old.keys() | new.keys():
        before, after = old.get(folder, {}), new.get(folder, {})
        if before is not after:
            written |= dict.fromkeys(after.keys() - before.keys(), "added")
            written |= dict.fromkeys(before.keys() - after.keys(), "removed")
            written |= {name: "changed" for name in before.keys() & after.keys() if before[name][:2] != after[name][:2]}
    return written


class _Treatment(NamedTuple):
    """How a folder's files are taken."""

    is_ignored: bool = False
    is_searched: bool = True  # for ignored files that are watched
    is_recorded: bool = True  # all its files are, watched or not


@dataclass
class Scan:
    """What one look at the project found."""

    changed: set[str] = field(default_factory=set)  # each file that may differ from the last scan's, or be gone
    watched: set[str] = field(default_factory=set)  # files that count although they are ignored
    backup_only: set[str] = field(default_factory=set)  # the other ignored files that are recorded
    ignored: set[str] = field(default_factory=set)  # each outermost ignored file or folder
    unrecorded: set[str] = field(default_factory=set)  # each outermost folder whose files are not recorded
    environments: set[str] = field(default_factory=set)  # those of them that are a virtual environment or a cache
    skipped: set[str] = field(default_factory=set)  # what version control and package managers keep for themselves
    leftovers: list[str] = field(default_factory=list)  # bytecode folders, and drafts of interrupted writes

    def include(self, part: "Scan") -> None:
        self.watched |= part.watched
        self.backup_only |= part.backup_only
        self.ignored |= part.ignored
        self.unrecorded |= part.unrecorded
        self.environments |= part.environments
        self.skipped |= part.skipped
        self.leftovers += part.leftovers


@dataclass
class _Folder:
    """What a folder held when it was last listed."""

    status: Signature | None  # None if it was too fresh to trust
    names: dict[str, bool]  # each entry, with whether it is a folder
    basis: tuple[Rules, _Treatment, Watch] | None = None  # what the rest was worked out from
    # Matching ignore rules is the slow part, so each name is matched once while the rules stand.
    verdicts: dict[str, bool] = field(default_factory=dict)
    own: Scan = field(default_factory=Scan)
    children: list[tuple[str, _Treatment]] = field(default_factory=list)
    paths: dict[str, str] = field(default_factory=dict)
    signatures: list[Signature] | None = None
    files: dict[str, Signature] = field(default_factory=dict)
    is_busy: bool = False  # a file in it has been seen to change


class Scanner:
    """A lister of the project's files, which remembers each folder so that the next look is quick."""

    def __init__(self, places: Places, abandoned: threading.Event) -> None:
        self._root, self._abandoned = places.project, abandoned
        inside = places.home.is_relative_to(places.project)
        self._home = places.home.relative_to(places.project).as_posix() if inside else None
        self._folders: dict[str, _Folder] = {}
        self.files: Listing = {}  # at the last scan
        self._too_large: set[str] = set()  # ignored folders that have been seen to hold too much
        self._is_large = False

    def scan(self, watch: Watch, may_hurry: bool = False) -> Scan:
        """A hurried scan misses a file that was rewritten in place, in a folder where nothing has changed before."""
        found = Scan()
        files: Listing = {}
        queues: dict[bool, list[tuple[str, Rules, _Treatment]]] = {False: [("", (), _Treatment())], True: []}
        for is_in_ignored, room in ((False, MAX_FILES), (True, MAX_IGNORED_ENTRIES)):
            for prefix, outer_rules, treatment in queues[is_in_ignored]:
                if self._abandoned.is_set():
                    raise InterruptedError
                if room < 0:
                    found.unrecorded.update([prefix[:-1]] if treatment.is_recorded else [])
                    continue
                try:
                    folder = self._listed(prefix)
                except OSError:  # unreadable, or gone since its parent was listed
                    continue
                room -= len(folder.names)
                if room < 0 and not is_in_ignored:
                    raise UserError(t("goal.too_many_files", limit=f"{MAX_FILES:,}"))
                has_rules = not is_in_ignored and not _RULE_FILES.isdisjoint(folder.names)
                rules = with_own_rules(outer_rules, self._root, prefix) if has_rules else outer_rules
                if prefix[:-1] in found.ignored and treatment.is_recorded and self._has_too_many_entries(prefix):
                    treatment = treatment._replace(is_recorded=False)
                    found.unrecorded.add(prefix[:-1])
                self._classify_entries(folder, prefix, rules, treatment, watch)
                if not (may_hurry and self._is_large) or folder.is_busy or folder.signatures is None:
                    _look_at_files(folder)
                files[prefix] = folder.files
                found.include(folder.own)
                for child, its_treatment in folder.children:
                    queues[its_treatment.is_ignored].append((child, rules, its_treatment))
        for prefix in files.keys() | self.files.keys():
            if files.get(prefix) is not self.files.get(prefix):
                found.changed.update(files.get(prefix, ()), self.files.get(prefix, ()))
        self.files = files
        self._is_large = sum(map(len, files.values())) > MANY_FILES
        return found

    def signature(self, name: str) -> Signature | None:
        """At the last scan."""
        return self.files.get(name[: name.rfind("/") + 1], {}).get(name)

    def is_spelt_otherwise(self, name: str) -> bool:
        """Whether the last scan found it only in another letter case, which many disks take for the same name."""
        prefix = ""
        for part in name.split("/"):
            if (folder := self._folders.get(prefix)) and part not in folder.names:
                return part.casefold() in map(str.casefold, folder.names)
            prefix += f"{part}/"
        return False

    def look_closely_at(self, names: Iterable[str]) -> None:
        """No later scan hurries past these."""
        for name in names:
            if folder := self._folders.get(name[: name.rfind("/") + 1]):
                folder.is_busy = True

    def forget(self) -> None:
        """The next scan takes every file for changed."""
        self.files = {}

    def _has_too_many_entries(self, prefix: str) -> bool:
        folders, count = [prefix], 0
        while folders and prefix not in self._too_large:
            inner = folders.pop()
            with contextlib.suppress(OSError):
                names = self._listed(inner).names
                count += len(names)
                folders += [f"{inner}{name}/" for name in names if names[name] and name not in ALWAYS_SKIPPED]
            if count > MAX_RECORDED_ENTRIES:
                self._too_large.add(prefix)
        return prefix in self._too_large

    def _listed(self, prefix: str) -> _Folder:
        """A folder's own times change whenever a name in it does, on all but a few file systems."""
        path, old = f"{self._root}/{prefix}", self._folders.get(prefix)
        status = signature_of(os.lstat(path))
        if old and old.status == status and self._is_large:
            return old
        with os.scandir(path) as listing:
            names = {entry.name: entry.is_dir(follow_symlinks=False) and not is_link(entry) for entry in listing}
        folder = self._folders[prefix] = old or _Folder(None, {})
        folder.status = None if is_too_fresh(status) else status
        if names != folder.names:
            folder.names, folder.signatures, folder.is_busy = names, None, bool(old)
        return folder

    def _classify_entries(
        self, folder: _Folder, prefix: str, rules: Rules, treatment: _Treatment, watch: Watch
    ) -> None:
        if folder.basis == (rules, treatment, watch) and folder.signatures is not None:
            return
        if not folder.basis or folder.basis[0] != rules:
            folder.verdicts = {}
        folder.basis, folder.signatures = (rules, treatment, watch), None
        folder.own, folder.children, folder.paths = Scan(), [], {}
        is_environment = bool(prefix) and "pyvenv.cfg" in folder.names
        if is_environment or (prefix and "CACHEDIR.TAG" in folder.names):
            if not treatment.is_ignored:
                folder.own.ignored.add(prefix[:-1])
            folder.own.unrecorded, folder.own.environments = {prefix[:-1]}, {prefix[:-1]}
            treatment = _Treatment(True, treatment.is_searched, is_recorded=False)
        for own_name, is_folder in folder.names.items():
            name = prefix + own_name
            if own_name == "__pycache__" or DRAFT_NAME.fullmatch(own_name):
                folder.own.leftovers.append(name)
            elif own_name in _SKIPPED_BUT_KEPT:
                folder.own.skipped.add(name)
            elif own_name in ALWAYS_SKIPPED or name == self._home or (is_folder and is_environment):
                continue
            elif is_folder:
                self._add_folder(folder, name, rules, treatment)
            else:
                self._add_file(folder, name, rules, treatment, watch)

    def _add_folder(self, parent: _Folder, name: str, rules: Rules, outer: _Treatment) -> None:
        inner = outer
        if outer.is_ignored or _is_newly_ignored(parent, f"{name}/", rules):
            inner = _treatment_when_ignored(name.rpartition("/")[2], outer)
        if outer.is_recorded and not inner.is_recorded:
            parent.own.unrecorded.add(name)
            if os.access(f"{self._root}/{name}/CACHEDIR.TAG", os.F_OK):
                parent.own.environments.add(name)
        if inner.is_searched or inner.is_recorded:
            parent.children.append((f"{name}/", inner))

    def _add_file(self, parent: _Folder, name: str, rules: Rules, treatment: _Treatment, watch: Watch) -> None:
        ignored = treatment.is_ignored or _is_newly_ignored(parent, name, rules)
        is_watched = ignored and treatment.is_searched and watch(name)
        if is_watched or treatment.is_recorded:
            parent.paths[name] = f"{self._root}/{name}"
            if ignored:
                (parent.own.watched if is_watched else parent.own.backup_only).add(name)


def _is_newly_ignored(parent: _Folder, name: str, rules: Rules) -> bool:
    """For an entry of a folder that is not ignored itself. A folder's name ends in a slash. It notes the answer."""
    if name not in parent.verdicts:
        parent.verdicts[name] = is_ignored(name, rules)
    if parent.verdicts[name]:
        parent.own.ignored.add(name.removesuffix("/"))
    return parent.verdicts[name]


def _treatment_when_ignored(folder_name: str, outer: _Treatment) -> _Treatment:
    is_build_folder, is_hidden = folder_name in BUILD_FOLDERS, folder_name[0] == "." and folder_name != ".cargo"
    is_searched = outer.is_searched and not (is_build_folder or is_hidden)
    return _Treatment(True, is_searched, is_recorded=outer.is_recorded and not is_build_folder)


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
