"""Brings back what `safekeeping.py` has recorded as lost. All here blocks."""

import itertools
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from nexforge.base.errors import UserError
from nexforge.base.storage import discard
from nexforge.base.wording import t
from nexforge.snapshots.git_state import POINTS_TO, STAGED, STASH, GitState, Repository
from nexforge.snapshots.git_watch import GitChange
from nexforge.snapshots.links import files_under, size_and_time
from nexforge.snapshots.placing import SetAsideFolder, move, obstacle_to, parents_of
from nexforge.snapshots.safekeeping import LostFile
from nexforge.snapshots.taking import Snapshots

SPARE_BRANCHES = "refs/heads/nf-rescued-"

_BELOW_GITS_ENTRY = re.compile(r"((?:^|/)\.git/[^/]+)/.*", re.DOTALL)


@dataclass
class Rescue:
    """What going back to a snapshot does besides putting its files back."""

    files: list[LostFile] = field(default_factory=list)
    git: dict[Repository, dict[str, str | None]] = field(default_factory=dict)  # what each is to have
    uncertain: list[str] = field(default_factory=list)  # of the files, those whose change may be the user's
    edited_since: list[str] = field(default_factory=list)  # and those that somebody has changed after the agent

    def __bool__(self) -> bool:
        return bool(self.files or self.git)

    @property
    def file_names(self) -> list[str]:
        """Inside a git folder, only its own entries are named, such as `.git/objects`."""
        names = (os.fsdecode(each.name) for each in self.files)
        return sorted({_BELOW_GITS_ENTRY.sub(r"\1", name) for name in names})

    @property
    def git_names(self) -> list[str]:
        return list(dict.fromkeys(_in_words(key) for wanted in self.git.values() for key in wanted))

    def holds(self, name: str) -> bool:
        return any(os.fsdecode(each.name) in (name, *parents_of(name)) for each in self.files)

    def leave_uncertain(self) -> None:
        self.files = [each for each in self.files if os.fsdecode(each.name) not in self.uncertain]


def plan_rescue(snapshots: Snapshots, since: int) -> Rescue:
    losses = snapshots.losses(since)
    rescue = _rescue_of_files(snapshots, [each for each in losses if isinstance(each, LostFile)])
    by_folder: dict[bytes, list[GitChange]] = {}
    for loss in losses:
        if isinstance(loss, GitChange):
            by_folder.setdefault(loss.folder, []).append(loss)
    for folder, changes in by_folder.items():
        repository = Repository(snapshots.root / os.fsdecode(folder))
        if wanted := dict(_wanted_in(repository, repository.read(), changes)):
            rescue.git[repository] = wanted
    return rescue


def carry_out(snapshots: Snapshots, rescue: Rescue) -> dict[str, str]:
    """Returns what failed, each with the reason. Files come first, since git needs its objects."""
    failed = {}
    for lost in rescue.files:
        try:
            _bring_back(snapshots, lost)
        except OSError as error:
            failed[os.fsdecode(lost.name)] = error.strerror or str(error)
    for repository, wanted in rescue.git.items():
        try:
            repository.write(wanted)
        except (UserError, OSError) as error:
            failed[repository.folder.name] = str(error)
    return failed


def _rescue_of_files(snapshots: Snapshots, losses: list[LostFile]) -> Rescue:
    """A deleted file that the user has made again stays."""
    folder = snapshots.safekeeping.folder
    by_name: dict[str, list[LostFile]] = {}
    for each in losses:
        by_name.setdefault(os.fsdecode(each.name), []).append(each)
    rescue = Rescue()
    for name, of_name in by_name.items():
        lost = _first_that_is_not_back(of_name, folder)
        if lost is None:
            continue
        present, left_by_agent = size_and_time(snapshots.root / name), of_name[-1].successor
        if present and not (folder / lost.kept_as).is_dir():
            is_edited = present != left_by_agent
            if is_edited and (left_by_agent is None or lost.kind != "data"):
                continue
            if is_edited:
                rescue.edited_since.append(name)
            if not all(each.is_certain for each in of_name):
                rescue.uncertain.append(name)
        rescue.files.append(lost)
    return rescue


def _first_that_is_not_back(losses: list[LostFile], folder: Path) -> LostFile | None:
    """The first loss of a name has what was there at the start. If that has come back, only later losses count."""
    for index, lost in enumerate(losses):
        if not lost.kept_as:
            continue
        if os.path.lexists(folder / lost.kept_as):
            return lost
        for later in range(index + 1, len(losses)):
            if losses[later].successor == lost.own:
                return _first_that_is_not_back(losses[later + 1 :], folder)
    return None


def _bring_back(snapshots: Snapshots, lost: LostFile) -> None:
    name, kept = os.fsdecode(lost.name), snapshots.safekeeping.folder / lost.kept_as
    path = snapshots.root / name
    is_inside = not Path(name).is_absolute()
    set_aside = SetAsideFolder(snapshots.places)
    if obstacle := is_inside and obstacle_to(snapshots.root, name):
        set_aside.take(obstacle)
    if kept.is_dir() and path.is_dir() and not path.is_symlink() and lost.kind != "packages":
        _fill_in(kept, path)
        return
    if os.path.lexists(path):
        move(path, set_aside.folder / (name if is_inside else path.name))
    move(kept, path)


def _fill_in(kept: Path, folder: Path) -> None:
    """Into a folder that has been made again. A file that has a namesake there stays where it is kept."""
    for file in list(files_under(kept)):
        name = file.relative_to(kept).as_posix()
        if not (obstacle_to(folder, name) or os.path.lexists(folder / name)):
            move(file, folder / name)
    if not any(files_under(kept)):
        discard(kept)


def _wanted_in(repository: Repository, now: GitState, changes: list[GitChange]) -> Iterator[tuple[str, str | None]]:
    """Nothing that the user has done since is taken back, and so their commit may come back under another name."""
    by_key: dict[bytes, list[GitChange]] = {}
    for change in changes:
        by_key.setdefault(change.key, []).append(change)
    may_go_back = {os.fsdecode(key): _is_agents_alone(repository, now, each) for key, each in by_key.items()}
    head_stays = not may_go_back.get("HEAD", True) or not may_go_back.get(
        now.get("HEAD", "").removeprefix(POINTS_TO), True
    )
    for raw_key, of_key in by_key.items():
        key, before = os.fsdecode(raw_key), _text(of_key[0].before)
        if now.get(key) == before:
            continue
        if key.startswith(STAGED):
            if may_go_back[key] and not head_stays:  # beside another commit, the old index would stage a reversal
                yield key, before
        elif may_go_back[key]:
            yield key, before
        elif key == STASH:
            text_now = now.get(key, "")
            dropped = [line for line in (before or "").splitlines(keepends=True) if line not in text_now]
            if dropped:
                yield key, text_now + "".join(dropped)
        elif before and not before.startswith(POINTS_TO) and not repository.is_on_a_ref(before):
            yield SPARE_BRANCHES + before[:10], before


def _is_agents_alone(repository: Repository, now: GitState, changes: list[GitChange]) -> bool:
    key, after = os.fsdecode(changes[0].key), _text(changes[-1].after)
    if now.get(key) != after or any(one.after != later.before for one, later in itertools.pairwise(changes)):
        return False  # somebody else has changed it too
    if after is None and not key.startswith(STAGED):
        return True
    if not all(change.is_certain for change in changes):
        return False
    before = _text(changes[0].before)
    if key.startswith("refs/heads/") and before and after and repository.is_on_a_ref(before, key):
        return not repository.is_on_a_ref(after, "refs/remotes")  # it has only gained commits, which may be pushed
    return True


def _text(stored: bytes | None) -> str | None:
    return None if stored is None else os.fsdecode(stored)


def _in_words(key: str) -> str:
    if key.startswith(STAGED):
        return t("rollback.staged")
    return key.removeprefix("refs/").removeprefix("heads/").removeprefix("tags/")
