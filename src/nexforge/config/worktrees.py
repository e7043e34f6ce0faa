"""What NexForge remembers of each worktree that it made. It lies beside the worktree, where no developer can write."""

from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from nexforge.base.errors import UserError
from nexforge.base.storage import write_json
from nexforge.base.wording import t
from nexforge.config.places import Places

WORKTREE_VERSION = 1


class WorktreeRecord(Struct, frozen=True):
    """The content of `<worktree>.json`."""

    version: int
    branch: str
    depth: int  # of the project below the worktree's top
    base: str  # the commit that the branch began at
    base_branch: str  # empty if the checkout was on none
    tip: str  # the commit at which NexForge last left the branch
    tip_goal: str = ""  # the goal whose next commit replaces `tip`
    parent: str = ""  # of that goal's commit
    moved_onto: str = ""  # that commit's second parent, if the goal has been moved
    goals: tuple[str, ...] = ()  # the ids of all that have run here
    borrowed: tuple[str, ...] = ()  # what commands get from the checkout, read-only
    is_merging: bool = False  # the worktree holds a trial merge, and nothing else that would be missed
    # "goal tree" for the last trees on which a goal's checks have passed, each with whether its proof holds there.
    passed: dict[str, bool] = {}
    starter: tuple[int, float] | None = None  # the id and the start of the process that makes it, until it has a goal


def worktrees_folder(places: Places) -> Path:
    return places.home / "worktrees" / places.of_checkout.private.name


def beside_worktree(places: Places, ending: str) -> Path:
    assert places.worktree
    return places.worktree.with_suffix(ending)


def read_record(file: Path) -> WorktreeRecord:
    try:
        record = msgspec.json.decode(file.read_bytes(), type=WorktreeRecord)
    except (OSError, ValueError) as error:
        raise UserError(t("file.unreadable", path=file, error=error), "damaged") from None
    if record.version > WORKTREE_VERSION:
        raise UserError(t("file.newer", path=file), "newer_format")
    return record


def record_of(places: Places) -> WorktreeRecord:
    return read_record(beside_worktree(places, ".json"))


def update_record(places: Places, **changes: object) -> WorktreeRecord:
    record = replace(record_of(places), **changes)
    write_json(beside_worktree(places, ".json"), record)
    return record
