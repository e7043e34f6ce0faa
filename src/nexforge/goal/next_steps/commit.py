"""Commits the files that a goal changed in the checkout. What else the user has changed or staged stays as it is."""

import asyncio
import tempfile
from pathlib import Path

from nexforge.base.errors import UserError
from nexforge.base.text import listed
from nexforge.base.threads import finish_in_thread
from nexforge.base.wording import t
from nexforge.commands import Commit
from nexforge.config.loading import Config
from nexforge.events import Emit
from nexforge.goal.next_steps.checkout_work import Work, checked_tree, label_of_tree, uncommitted_work
from nexforge.goal.next_steps.labelling import checker_of, ending_warning, joined_lines, label_warning, require_passing
from nexforge.goal.output.commit_message import commit_message, title_of
from nexforge.goal.recovery import locked
from nexforge.goal.stored import StoredGoal
from nexforge.goal.worktree.commits import tree_of
from nexforge.goal.worktree.signing import remade
from nexforge.snapshots.git_hooks import git_with_hooks
from nexforge.system.git import (
    as_input,
    commit_named,
    git,
    git_line,
    git_names,
    own_index,
    require_no_operation,
)


def question(goal: StoredGoal) -> str:
    state = goal.read_state()
    if state.start.branch:
        return ""
    work = _to_commit(goal, with_uncertain=True)
    asked = t("next.commit_question", count=len(work.names), names=listed(work.names, 12), title=title_of(state))
    return joined_lines(ending_warning(state), *work.warnings, asked)


async def commit(goal: StoredGoal, step: Commit, config: Config, emit: Emit) -> str:
    state, project = goal.read_state(), goal.places.project
    if state.start.branch:
        return t("next.on_branch_already", branch=state.start.branch.name)
    with locked(goal.places):
        work = await asyncio.to_thread(_to_commit, goal, step.with_uncertain)
        checker, parent = await checker_of(goal, config, emit), commit_named(project, "HEAD") or ""
        checked = await checked_tree(checker, work, step)
        label = checked.label
        await finish_in_thread(_commit_tree, config, emit, parent, checked.tree, commit_message(state, label))
        made = commit_named(project, "HEAD") or ""
        if tree_of(project, made) != checked.tree:  # a hook has changed it
            git(project, "update-ref", "-m", "nexforge: check what a hook changed", "HEAD", parent, made)
            label = await label_of_tree(checker, work, made)
            require_passing(label, step)
            made = await finish_in_thread(remade, project, made, commit_message(state, label))
            git(project, "update-ref", "-m", "nexforge", "HEAD", made, parent)
        count = await finish_in_thread(_stage_as_committed, project, parent)
    done = t(
        "next.committed", count=count, commit=git_line(project, "log", "-1", "--no-show-signature", "--format=%h %s")
    )
    return joined_lines(done, ending_warning(state), label_warning(state, label), *work.warnings, *checked.warnings)


def _to_commit(goal: StoredGoal, with_uncertain: bool) -> Work:
    require_no_operation(goal.places.project)
    work = uncommitted_work(goal, with_uncertain)
    if not work.names:
        raise UserError(joined_lines(t("next.nothing_to_commit"), *work.warnings), "not_found")
    return work


def _commit_tree(config: Config, emit: Emit, parent: str, tree: str, message: str) -> None:
    project = config.places.project
    require_no_operation(project)
    if commit_named(project, "HEAD") != parent:
        raise UserError(t("next.checkout_moved"), "git")
    with own_index(project, tree) as index, tempfile.TemporaryDirectory(prefix="nf-") as scratch:
        file = Path(scratch, "message")
        file.write_bytes(message.encode())
        git_with_hooks(config, emit, "commit", "--quiet", "--cleanup=whitespace", f"--file={file}", variables=index)


def _stage_as_committed(project: Path, parent: str) -> int:
    """Brings the user's index up to the new commit, for its files alone. Returns how many they are."""
    names = git_names(project, "diff-tree", "-r", "--name-only", "--no-renames", parent, "HEAD")
    paths = as_input(f":(top,literal){name}" for name in names)
    if names:
        git(
            project,
            "reset",
            "--quiet",
            "--no-recurse-submodules",
            "--pathspec-from-file=-",
            "--pathspec-file-nul",
            stdin=paths,
        )
    return len(names)
