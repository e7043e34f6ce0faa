"""Keeps what no snapshot copies from being lost to a command: git's state, and files that are too many or too large.

Before a command it links those files and reads git's state. Afterwards it records each loss. All here blocks.
"""

import contextlib
import filecmp
import itertools
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from nexforge.base.storage import discard, read_or_empty, remove, rename, write_quickly
from nexforge.config.places import Places
from nexforge.snapshots.git_state import Repository
from nexforge.snapshots.git_watch import GitChange, GitWatch
from nexforge.snapshots.links import LinkTree, Parted, files_under, has_original, short_digest, size_and_time
from nexforge.snapshots.scanning import BUILD_FOLDERS, Scan, is_by_product
from nexforge.snapshots.spare_copies import SpareCopies, that_fit_ahead
from nexforge.snapshots.writers import Writer, Writers, names_in
from nexforge.system.sandbox import available_sandbox
from nexforge.system.spare_copy import EXEMPT

SAMPLED_FILES = 20
MAX_BYTES_EACH_TURN = 50_000_000  # of a larger file, only the user's versions are kept

# Installed packages only come back as a whole, since one old file among new ones would break them.
Kind = Literal["packages", "build", "data", "git"]

_PACKAGE_FOLDERS = {"node_modules", ".venv", ".tox", "venv", "site-packages"}
# The rest of a git folder changes with every commit, and `git_state.py` covers what matters in it.
_LASTING_IN_GIT = re.compile(
    r"(?:^|/)(?:objects/[0-9a-f]{2}(?:/[0-9a-f]+)?|objects/pack(?:/pack-[^/]*)?|objects|modules(?:/[^/]+)?|config"
    r"|hooks(?:/.*)?|info(?:/(?:exclude|attributes))?|(?:lfs|annex|git-crypt)(?:/.*)?)$"
)


class LostFile(Struct, frozen=True, tag="file"):
    """A file or a folder that the agent has deleted, replaced or written in place."""

    name: bytes  # from the project. That of a git folder may be absolute
    kept_as: str  # in the keeping folder. Empty where the agent has only changed the successor of an earlier loss
    kind: Kind
    successor: tuple[int, int] | None = None  # the size and the time of the file that took its place
    is_certain: bool = True  # to be the agent's
    own: tuple[int, int] | None = None  # the size and the time of what is kept, by which its return is known


Loss = LostFile | GitChange


class _Watch(Struct):
    """What is being watched. It is on disk, so that a command's losses are still found after a kill."""

    version: Literal[1] = 1
    kinds: dict[bytes, Kind] = {}
    git_folders: list[bytes] = []
    successors: dict[bytes, tuple[int, int] | None] = {}  # what stands now where files were lost earlier


class Safekeeping:
    """The keeper for one snapshot store."""

    def __init__(self, places: Places, store: Path) -> None:
        self._places, self._root = places, places.project
        self._records = store.with_suffix(".kept")
        self.folder = keeping_folder(places, store)
        self.copies = SpareCopies(self.folder / "copies")
        self._trees: dict[Path, LinkTree] = {}
        self._data: list[Path] = []
        self._copied_ahead: set[Path] = set()  # in this turn
        self._has_turn_ended = False
        self._made_by_agent: set[str] = set()
        self._git = GitWatch(places, self._records)

    def begin_watching(self, scan: Scan, not_copied: list[str], earlier: list[Loss]) -> None:
        """`not_copied` are the files of the last snapshot that it has no content of."""
        last_losses = {each.name: each for each in earlier if isinstance(each, LostFile) and each.kind == "data"}
        lost = {name: self._root / os.fsdecode(name) for name in last_losses}
        self._link_again(last_losses.values())
        repositories = self._repositories(scan)
        kinds = self._kinds(scan, not_copied)
        for repository in repositories:
            kinds[repository.shared_folder] = "git"
        for path in self._trees.keys() - kinds.keys():
            discard_links(self._trees.pop(path).link)
        self._records.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._make_folder()
        for path, kind in kinds.items():
            if kind != "packages" or not self._is_linked(path):
                self.link(path)
        self._prepare_copies(kinds)
        for repository in repositories:
            self._git.state_of(repository)
        watch = _Watch(
            kinds={os.fsencode(path): kind for path, kind in kinds.items()},
            git_folders=[os.fsencode(each.folder) for each in repositories],
            successors={name: size_and_time(path) for name, path in lost.items() if not path.is_dir()},
        )
        write_quickly(self._records / "watch.json", msgspec.json.encode(watch))

    def copy_ahead(self, command: str) -> None:
        """Before something runs untraced: the files that it names, and once a turn those outside large folders."""
        paths = [self._root / name for name in names_in(command, self._root)]
        data = set(self._data)
        named = [path for path in paths if not data.isdisjoint([path, *path.parents])]
        others = [path for path in that_fit_ahead(self._data) if path not in self._copied_ahead]
        self._copied_ahead.update(others)
        self.copies.make(path for path in [*named, *others] if _is_file_in(path, self._root))

    def end_turn(self) -> None:
        self._has_turn_ended = True
        self._copied_ahead.clear()

    def link(self, path: Path) -> None:
        for _ in self._tree_of(path).compare(lambda file: file not in self._made_by_agent):
            pass  # the user has deleted it

    def losses(self, writers: Writers, goes_on: bool) -> list[Loss]:
        """Since the watch began, or since the last call."""
        watch = read_or_empty(self._records / "watch.json", _Watch)
        kinds = {Path(os.fsdecode(raw_path)): kind for raw_path, kind in watch.kinds.items()}
        self._use_copies([path for path, kind in kinds.items() if kind == "data"])
        losses: list[Loss] = []
        for path, kind in kinds.items():
            losses += self._lost_files(path, kind, writers)
        losses += _new_successors(watch, self._root, writers)
        for raw_folder in watch.git_folders:
            folder = Path(os.fsdecode(raw_folder))
            losses += self._git.changes(Repository(folder), self._name_of(folder), writers)
        if not goes_on:
            (self._records / "watch.json").unlink(missing_ok=True)
        elif watch.successors:
            write_quickly(self._records / "watch.json", msgspec.json.encode(watch))
        return losses

    def release(self, with_packages: bool = True) -> None:
        """While a link lasts, deleting a file frees no room, and some programs refuse the file."""
        if (self._records / "watch.json").exists():
            return  # the next snapshot needs them
        for path in [path for path in self._trees if with_packages or path.name not in _PACKAGE_FOLDERS]:
            discard_links(self._trees.pop(path).link)
        if with_packages:
            discard(self.folder / "links")
            discard(self.copies.folder)

    def _link_again(self, last_losses: Iterable[LostFile]) -> None:
        """A lost file's successor is kept too once others have changed it, or a rollback can go back to it."""
        for lost in last_losses:
            path = self._root / os.fsdecode(lost.name)
            present = size_and_time(path)
            if present is None or str(path) not in self._made_by_agent:
                continue
            if present != lost.successor or (self._has_turn_ended and present[0] <= MAX_BYTES_EACH_TURN):
                self._made_by_agent.remove(str(path))
                for top in self._trees.keys() & path.parents:
                    self._trees[top].look_again_at(path)
        self._has_turn_ended = False

    def _prepare_copies(self, kinds: dict[Path, Kind]) -> None:
        self._data = [path for path, kind in kinds.items() if kind == "data"]
        exempt = [self._name_of(path) for path, kind in kinds.items() if kind != "data"]
        self.copies.folder.mkdir(exist_ok=True)
        write_quickly(self.copies.folder / EXEMPT, os.fsencode("".join(f"{name}\0" for name in exempt)))
        self.copies.drop_outdated(self._link_roots(self._data))

    def _use_copies(self, data: list[Path]) -> None:
        for link in self.copies.replace_changed_links(self._link_roots(data)):
            for tree in map(self._tree_of, data):
                if link.is_relative_to(tree.link):
                    tree.look_again_at(tree.original / link.relative_to(tree.link))

    def _link_roots(self, data: list[Path]) -> list[Path]:
        """A file that is lost already is still open to a write, under the name that it was moved to."""
        return [*(self._tree_of(path).link for path in data), self.folder / "lost"]

    def _make_folder(self) -> None:
        if self.folder.is_relative_to(self._places.local):
            self._places.make_local()
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)

    def _repositories(self, scan: Scan) -> list[Repository]:
        if self._places.is_mounted:  # its commands have a repository of their own
            return []
        dot_gits = {self._root / name for name in scan.skipped if name.rpartition("/")[2] == ".git"}
        if top := self._places.repository:
            dot_gits.add(top / ".git")
        return [Repository.behind(path) for path in sorted(dot_gits)]

    def _kinds(self, scan: Scan, not_copied: list[str]) -> dict[Path, Kind]:
        kinds: dict[Path, Kind] = {}
        for name in sorted({*scan.unrecorded, *scan.skipped, *not_copied}):
            path = self._root / name
            if path.name == ".git" or not kinds.keys().isdisjoint(path.parents):
                continue
            if name in scan.environments or path.name in _PACKAGE_FOLDERS:
                kinds[path] = "packages"
            elif path.name in BUILD_FOLDERS or is_by_product(name) or is_by_product(f"{name}/"):
                kinds[path] = "build"
            else:
                kinds[path] = "data"
        if self._places.worktree:  # those are the checkout's, borrowed or copied
            return {path: kind for path, kind in kinds.items() if kind == "data"}
        return kinds

    def _tree_of(self, path: Path) -> LinkTree:
        if path not in self._trees:
            self._trees[path] = LinkTree(path, self.folder / "links" / short_digest(path))
        return self._trees[path]

    def _is_linked(self, packages: Path) -> bool:
        """Looking at all of them for each command would take too long. A package manager changes one of these."""
        if packages not in self._trees or not self._trees[packages].link.exists():
            return False
        return not any(self._trees[packages].has_changed(folder) for folder in _folders_of_packages(packages))

    def _lost_files(self, path: Path, kind: Kind, writers: Writers) -> Iterator[LostFile]:
        tree = self._tree_of(path)
        if kind == "packages":
            if _is_deleted_whole(tree):
                del self._trees[path]
                yield self._keep(Parted(path, tree.link), kind)
            return
        is_wrecked = kind == "git" and not (path / "HEAD").is_file()

        def is_wanted(file: str) -> bool:
            """What the agent makes again and again is not worth its room."""
            if kind != "git" and writers.of_file(self._name_of(Path(file))) is Writer.AGENT:
                self._made_by_agent.add(file)
            return file not in self._made_by_agent

        for parted in tree.compare(is_wanted):
            is_replaced = os.path.lexists(parted.original)
            if kind == "git":
                is_lasting = bool(_LASTING_IN_GIT.search(parted.original.relative_to(path).as_posix()))
                is_agents = not is_replaced or writers.of_git_files([parted.original]) is Writer.AGENT
                if is_wrecked or (is_lasting and is_agents and not _is_rewritten_alike(parted)):
                    yield self._keep(parted, kind)
            elif not (is_replaced and kind == "build"):
                writer = self._writer_of(parted, writers)
                if writer is not Writer.OTHERS:
                    # Bringing a deleted file back takes nothing from anybody, so there a doubt is enough.
                    yield self._keep(parted, kind, is_certain=writer is Writer.AGENT or not is_replaced)

    def _writer_of(self, parted: Parted, writers: Writers) -> Writer:
        """The first file of a deleted folder stands for the rest."""
        original = parted.original
        if not os.path.lexists(original):
            original /= next(files_under(parted.link), parted.link).relative_to(parted.link)
        return writers.of_file(self._name_of(original))

    def _keep(self, parted: Parted, kind: Kind, is_certain: bool = True) -> LostFile:
        kept_as = f"lost/{os.urandom(6).hex()}"
        (self.folder / "lost").mkdir(exist_ok=True)
        rename(parted.link, self.folder / kept_as)
        name, own = os.fsencode(self._name_of(parted.original)), size_and_time(self.folder / kept_as)
        return LostFile(name, kept_as, kind, size_and_time(parted.original), is_certain, own)

    def _name_of(self, path: Path) -> str:
        if path.is_relative_to(self._root):
            return path.relative_to(self._root).as_posix()
        return path.as_posix()


def keeping_folder(places: Places, store: Path) -> Path:
    """A link cannot leave its disk. A sandbox guards NexForge's folder there, and `git clean` spares git's."""
    with contextlib.suppress(OSError):
        if places.home.stat().st_dev != places.project.stat().st_dev:
            git_folder = places.project / ".git"
            is_safer = git_folder.is_dir() and not available_sandbox()
            folder = git_folder / "nexforge-kept" if is_safer else places.local / "kept"
            return folder / store.stem
    return store.with_suffix(".kept")


def delete_store(places: Places, store: Path) -> None:
    """With all that is kept beside it."""
    for file in (store, store.with_suffix(".writes")):
        file.unlink(missing_ok=True)
    for folder in {keeping_folder(places, store), store.with_suffix(".kept")}:
        discard(folder)


def discard_links(link: Path) -> None:
    with contextlib.suppress(OSError):
        remove(link)


def _new_successors(watch: _Watch, root: Path, writers: Writers) -> Iterator[LostFile]:
    """So that the agent's own file in place of a lost one is not taken for the user's. It updates the watch."""
    for name, before in watch.successors.items():
        now = watch.successors[name] = size_and_time(root / os.fsdecode(name))
        if now == before:
            continue
        writer = writers.of_file(os.fsdecode(name))
        if writer is not Writer.OTHERS:
            yield LostFile(name, "", "data", now, is_certain=writer is Writer.AGENT)


def _is_file_in(path: Path, folder: Path) -> bool:
    return os.path.isfile(path) and path.resolve().is_relative_to(folder.resolve())  # noqa: PTH113 (a word may be no path)


def _folders_of_packages(packages: Path) -> list[Path]:
    return [packages, *packages.glob("[Ll]ib/python*/site-packages"), *packages.glob("Lib/site-packages")]


def _is_deleted_whole(tree: LinkTree) -> bool:
    """Whether or not it has been made again. One file of each of its first entries stands for the rest."""
    if not tree.link.is_dir():
        return False
    entries = itertools.islice(tree.link.iterdir(), SAMPLED_FILES)
    sample = [file for entry in entries for file in itertools.islice(files_under(entry), 1)]
    return bool(sample) and not any(has_original(file, tree.original / file.relative_to(tree.link)) for file in sample)


def _is_rewritten_alike(parted: Parted) -> bool:
    """Git writes its config anew even where nothing in it changes, as when a branch is deleted."""
    with contextlib.suppress(OSError):
        return filecmp.cmp(parted.link, parted.original, shallow=False)
    return False
