"""What a goal in the checkout has left uncommitted, as a tree that has been checked."""

import asyncio
import contextlib
import itertools
import os
import stat
from dataclasses import dataclass, field
from pathlib import Path

from nexforge.base.errors import UserError
from nexforge.base.text import listed
from nexforge.base.wording import t
from nexforge.commands import NextStep
from nexforge.goal.evidence.checker import GoalChecker
from nexforge.goal.evidence.delivery import Delivery, Label, delivery_of, label_adding_if_needed, work_of
from nexforge.goal.next_steps.labelling import require_passing
from nexforge.goal.store.archive import archive_folders
from nexforge.goal.store.journal import goal_id_in
from nexforge.goal.stored import StoredGoal
from nexforge.goal.worktree.creating import require_repository
from nexforge.snapshots.git_base import files_at
from nexforge.snapshots.placing import Content, data_at, parents_of
from nexforge.snapshots.store import Difference
from nexforge.snapshots.taking import Snapshots
from nexforge.system.git import as_input, commit_named, git, git_line, git_names, own_index, submodules_in

MAX_NAMED = 12


@dataclass
class Work:
    """The goal's files that differ from the last commit. Those of the goals that it follows up count as its own."""

    names: list[str] = field(default_factory=list)
    shared: list[str] = field(default_factory=list)  # those of them that somebody else has changed too
    earlier: dict[str, Content | None] = field(default_factory=dict)  # as it left those that a later goal has changed
    uncertain: list[str] = field(default_factory=list)  # left out, since they may be the user's
    elsewhere: list[str] = field(default_factory=list)  # left out, since they lie in another repository
    changes: list[tuple[Snapshots, Difference]] = field(default_factory=list)  # of later goals too, oldest first

    @property
    def warnings(self) -> list[str]:
        groups = {"next.also_yours": self.shared, "next.uncertain": self.uncertain, "next.elsewhere": self.elsewhere}
        return [t(key, names=listed(names, MAX_NAMED)) for key, names in groups.items() if names]


@dataclass(frozen=True)
class CheckedTree:
    tree: str
    label: Label
    warnings: list[str]


def uncommitted_work(goal: StoredGoal, with_uncertain: bool = False) -> Work:
    """Blocking."""
    project, work = goal.places.project, Work()
    before: dict[str, set[bytes | None]] = {}
    after: dict[str, Content | None] = {}
    uncertain: set[str] = set()
    for each in _with_previous(goal):
        state, snapshots = each.open()
        if not with_uncertain:
            uncertain |= snapshots.uncertain_since(state.origin.snapshot)
        for _, change in work_of(state, snapshots):
            work.changes.append((snapshots, change))
            before.setdefault(change.name, set()).add(snapshots.content(change.before) if change.before else None)
            data = snapshots.content(change.after) or b""
            after[change.name] = Content(data, change.after.mode) if change.after else None
    by_later_goals = _work_of_later_goals(goal)
    work.changes += by_later_goals
    changed_later = {change.name for _, change in by_later_goals}
    committed = files_at(project, require_repository(project)[1], counts=after.__contains__)
    repositories = {name: _repository_around(project, name) for name in after}
    for folder in sorted(set(filter(None, repositories.values()))):
        _add_from_other_repository(work, project, folder)
    for name in sorted(after):
        old, own = committed.get(name), after[name]
        if repositories[name] or name not in committed or (name in changed_later and _data_of(old) == _data_of(own)):
            continue
        if name in uncertain:
            work.uncertain.append(name)
        else:
            work.names.append(name)
            if name in changed_later:
                work.earlier[name] = own
            is_edited_since = name not in changed_later and data_at(project / name) != _data_of(own)
            if _data_of(old) not in before[name] or is_edited_since:
                work.shared.append(name)
    return work


async def checked_tree(checker: GoalChecker, work: Work, step: NextStep) -> CheckedTree:
    """The last commit's tree with the work in it."""
    project = checker.project.root
    tree = await asyncio.to_thread(_tree_with, project, work.names, work.earlier)
    delivery = await asyncio.to_thread(delivery_of, checker.project.places, tree, work.changes)
    from_disk = {*work.names} - work.earlier.keys()
    overlay = {name: content for name, content in delivery.overlay.items() if name not in from_disk}
    label, added = await label_adding_if_needed(checker, Delivery(overlay, _own_among(delivery.addable, checker, step)))
    require_passing(label, step)
    warnings = await asyncio.to_thread(warnings_about_the_rest, project)
    if added:
        tree = await asyncio.to_thread(_tree_with, project, [*work.names, *added], work.earlier)
        warnings.append(t("next.added_ignored", names=checker.names(added)))
    elif delivery.addable and label.kind == "passing":
        warnings.append(t("next.ignored_stay", names=checker.names(delivery.addable)))
    return CheckedTree(tree, label, warnings)


async def label_of_tree(checker: GoalChecker, work: Work, tree: str) -> Label:
    delivery = await asyncio.to_thread(delivery_of, checker.project.places, tree, work.changes)
    label, _ = await label_adding_if_needed(checker, Delivery(delivery.overlay))
    return label


def warnings_about_the_rest(project: Path) -> list[str]:
    """A private view covers the project alone, which may be one folder of its repository."""
    if not git_line(project, "rev-parse", "--show-prefix"):
        return []
    outside = git_names(project, "diff", "--name-only", "--no-relative", "HEAD", "--", ":/", ":(exclude).")
    return [t("next.changed_outside", names=listed(outside, MAX_NAMED))] if outside else []


def _own_among(names: tuple[str, ...], checker: GoalChecker, step: NextStep) -> tuple[str, ...]:
    doubted = set() if step.with_uncertain else checker.snapshots.uncertain_since(0)
    return tuple(name for name in names if name not in doubted)


def _tree_with(project: Path, names: list[str], earlier: dict[str, Content | None]) -> str:
    from_disk = [name for name in names if name not in earlier]
    with own_index(project, "HEAD") as index:

        def update(*options: str, of: list[str]) -> None:
            git(project, "update-index", *options, "-z", "--stdin", variables=index, stdin=as_input(of))

        gone = [
            name for name in from_disk if data_at(project / name) is None and not (project / name / ".git").exists()
        ]
        update("--force-remove", of=[*gone, *earlier])  # first, since a file may have taken a folder's place
        unwatched = {entry[2:] for entry in git_names(project, "ls-files", "-v") if entry[0] != "H"}
        update("--force-remove", of=[name for name in from_disk if name in unwatched])  # git would not read these
        update("--add", "--replace", of=[name for name in from_disk if name not in gone])
        prefix = git_line(project, "rev-parse", "--show-prefix")
        for name, content in earlier.items():
            if content:
                filters = "--no-filters" if stat.S_ISLNK(content.mode) else f"--path={name}"
                blob = git(project, "hash-object", "-w", filters, "--stdin", stdin=content.data).decode().strip()
                entry = os.fsencode(f"{content.mode:o} {blob}\t{prefix}{name}\0")
                git(project, "update-index", "--replace", "-z", "--index-info", variables=index, stdin=entry)
        return git(project, "write-tree", variables=index).decode().strip()


def _repository_around(project: Path, name: str) -> str | None:
    return next((folder for folder in parents_of(name) if os.path.lexists(project / folder / ".git")), None)


def _add_from_other_repository(work: Work, project: Path, folder: str) -> None:
    """A submodule that was moved to a commit of its remote's is delivered as that commit. No other change can be."""
    recorded = git_line(project, "rev-parse", "--verify", "--quiet", f"HEAD:./{folder}")
    head = commit_named(project / folder, "HEAD")
    is_published = head and git_line(project / folder, "for-each-ref", "--count=1", "--contains", head, "refs/remotes")
    if folder in submodules_in(project) and head != recorded and is_published:
        work.names.append(folder)
    elif not (recorded and head == recorded) or files_at(project / folder, recorded):
        work.elsewhere.append(folder)


def _with_previous(goal: StoredGoal) -> list[StoredGoal]:
    """Oldest first."""
    archives, goals = {goal_id_in(folder): folder for folder in archive_folders(goal.places)}, [goal]
    while (previous := goals[0].read_state().start.previous) and previous.id in archives:
        goals.insert(0, StoredGoal(goal.places, archives.pop(previous.id)))
    return goals


def _work_of_later_goals(goal: StoredGoal) -> list[tuple[Snapshots, Difference]]:
    """Of those in the checkout, oldest first."""
    newer = itertools.takewhile(lambda folder: goal_id_in(folder) != goal.id, archive_folders(goal.places))
    work = []
    for folder in reversed(list(newer)):
        with contextlib.suppress(UserError):  # it is damaged, or has no snapshots here
            state, snapshots = StoredGoal(goal.places, folder).open()
            if not state.start.branch:
                work += work_of(state, snapshots)
    return work


def _data_of(content: Content | None) -> bytes | None:
    return content.data if content else None
