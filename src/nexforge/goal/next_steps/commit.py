"""Commits the files that a goal changed in the checkout. What else the user has changed or staged stays as it is."""

import tempfile
from pathlib import Path

from nexforge.errors import UserError
from nexforge.goal.recovery import locked
from nexforge.goal.report.commit_message import commit_message, title_of
from nexforge.goal.store.archive import archive_folders
from nexforge.goal.store.journal import goal_id_in
from nexforge.goal.stored import StoredGoal
from nexforge.goal.worktree.creating import require_repository
from nexforge.snapshots.git_base import files_at
from nexforge.snapshots.git_commands import as_input, git, git_line, git_names, try_git
from nexforge.snapshots.placing import data_at
from nexforge.snapshots.store import NOW
from nexforge.text import listed
from nexforge.wording import t


def question(goal: StoredGoal) -> str:
    if goal.read_state().start.branch:
        return ""
    names, shared = _to_commit(goal)
    asked = t("next.commit_question", count=len(names), names=listed(names, 12), title=title_of(goal.read_state()))
    return f"{_also_yours(shared)}\n{asked}".lstrip()


def commit(goal: StoredGoal) -> str:
    state, project = goal.read_state(), goal.places.project
    if state.start.branch:
        return t("next.on_branch_already", branch=state.start.branch.name)
    with locked(goal.places), tempfile.TemporaryDirectory(prefix="nf-") as scratch:
        names, shared = _to_commit(goal)
        new = as_input({*names} & {*git_names(project, "ls-files", "--others", "--exclude-standard")})
        (message := Path(scratch, "message")).write_bytes(commit_message(state).encode())
        git(project, "update-index", "--add", "-z", "--stdin", stdin=new)
        try:
            only = ("--only", "--pathspec-from-file=-", "--pathspec-file-nul")
            paths = as_input(f":(literal){name}" for name in names)
            git(
                project,
                "commit",
                "--quiet",
                "--cleanup=whitespace",
                f"--file={message}",
                *only,
                stdin=paths,
                hooks=True,
            )
        except UserError:  # as when a hook refuses
            try_git(project, "update-index", "--force-remove", "-z", "--stdin", stdin=new)
            raise
    done = t("next.committed", count=len(names), commit=git_line(project, "log", "-1", "--format=%h %s"))
    return f"{done}\n{_also_yours(shared)}".rstrip()


def uncommitted_files(goal: StoredGoal) -> tuple[list[str], list[str]]:
    """The goal's files that differ from the last commit, and those of them that somebody else has changed too.

    The files of the goals that it follows up count as its own.
    """
    project = goal.places.project
    committed = files_at(project, require_repository(project)[1])
    before: dict[str, set[bytes | None]] = {}
    after: dict[str, bytes | None] = {}
    for each in _with_previous(goal):
        state, snapshots = each.open()
        for change in snapshots.changes_by_agent(state.origin.snapshot, NOW):
            if change.name in committed:
                before.setdefault(change.name, set()).add(snapshots.content(change.before) if change.before else None)
                after.setdefault(change.name, snapshots.content(change.after) if change.after else None)

    def is_shared(name: str) -> bool:
        old = committed[name]
        return (old and old.data) not in before[name] or data_at(project / name) != after[name]

    return sorted(after), sorted(filter(is_shared, after))


def _to_commit(goal: StoredGoal) -> tuple[list[str], list[str]]:
    names, shared = uncommitted_files(goal)
    if not names:
        raise UserError(t("next.nothing_to_commit"), "not_found")
    return names, shared


def _with_previous(goal: StoredGoal) -> list[StoredGoal]:
    """Newest first."""
    archives, goals = {goal_id_in(folder): folder for folder in archive_folders(goal.places)}, [goal]
    while (previous := goals[-1].read_state().start.previous) and previous.id in archives:
        goals.append(StoredGoal(goal.places, archives.pop(previous.id)))
    return goals


def _also_yours(names: list[str]) -> str:
    return t("next.also_yours", names=listed(names, 12)) if names else ""
