"""Makes a commit that has a goal's branch work on top of another commit, and checks it, all in the goal's worktree."""

import asyncio
from dataclasses import dataclass

from msgspec.structs import replace

from nexforge.base.errors import UserError
from nexforge.base.text import listed
from nexforge.base.threads import finish_in_thread
from nexforge.base.wording import t
from nexforge.commands import NextStep
from nexforge.config.loading import Config
from nexforge.config.places import Places
from nexforge.config.worktrees import record_of, update_record
from nexforge.events import Emit
from nexforge.goal.branch_keeping import delivery_in_worktree
from nexforge.goal.evidence.delivery import Delivery, Label, label_adding_if_needed, label_by_checks
from nexforge.goal.next_steps.labelling import checker_of, label_warning, require_passing
from nexforge.goal.output.commit_message import GOAL_TRAILER, checks_paragraph, commit_message, title_of
from nexforge.goal.stored import StoredGoal
from nexforge.goal.worktree.applying import check_out_for_trial
from nexforge.goal.worktree.commits import (
    is_shared,
    note_label,
    noted_label,
    staged_tree,
    tip_of,
    tree_of,
    undo_trial_merge,
)
from nexforge.goal.worktree.history import PICKED_FROM, Selection
from nexforge.goal.worktree.signing import make_commit, message_of, remade, unsigned_warning
from nexforge.goal.worktree.submodules import fetch_submodule_commits
from nexforge.system.git import (
    complaint_of,
    git,
    git_line,
    git_names,
    is_ancestor,
    try_git,
)


@dataclass(frozen=True)
class CheckedCommit:
    id: str
    label: Label
    warnings: list[str]


class BranchWork:
    """One delivery. Make it with the worktree's lock held."""

    def __init__(self, goal: StoredGoal, step: NextStep, config: Config, emit: Emit) -> None:
        assert goal.places.worktree
        self._goal, self._step, self._config, self._emit = goal, step, config, emit
        self._places, self._worktree, self._state = goal.places, goal.places.worktree, goal.read_state()
        self._branch = record_of(goal.places).branch

    async def on_top_of(self, head: str, selection: Selection, target: str) -> CheckedCommit:
        """With no `head`, the work stays on the commit that it began at."""
        last = selection.commits[-1].id
        try:
            if not selection.is_plain:
                commit, label = await self._picked(head, selection, target)
            elif not head or is_ancestor(self._worktree, head, last):
                commit, label = await self._as_it_is(last, head)
                if head and not self._goes_on_from(head, commit):
                    parents, tree = [head, commit], tree_of(self._worktree, commit)
                    commit = await finish_in_thread(
                        make_commit, self._worktree, tree, parents, self._merge_message(label)
                    )
            else:
                commit, label = await self._merged(head, last, target)
        finally:
            await finish_in_thread(undo_trial_merge, self._places)
        warnings = [label_warning(self._state, label), unsigned_warning(self._worktree, commit)]
        if selection.dropped:
            names = [git_line(self._worktree, "rev-parse", "--short", each) for each in selection.dropped[:20]]
            warnings.append(t("next.dropped_stay_away", target=target, names=listed(names, 5)))
        return CheckedCommit(commit, label, warnings)

    def _goes_on_from(self, head: str, commit: str) -> bool:
        """Not if it has only merged `head` in. The user's own commits would then leave their branch's main line."""
        own_line = git_line(self._worktree, "rev-list", "--first-parent", "--parents", f"{head}..{commit}", "--")
        return not own_line or own_line.split("\n")[-1].split()[1:2] == [head]

    async def _as_it_is(self, commit: str, head: str) -> tuple[str, Label]:
        worktree, state = self._worktree, self._state
        tree, message = tree_of(worktree, commit), message_of(worktree, commit)
        is_own_tip = commit == tip_of(self._places, self._branch) and f"{GOAL_TRAILER}{state.start.id}" in message
        may_be_remade = is_own_tip and not is_shared(self._places, commit)
        label = noted_label(self._places, state.start.id, tree)
        if not label:
            await finish_in_thread(self._check_out, commit)
            label = await self._label(tree, is_on_own_base=True)
            message = commit_message(state, label)
        if may_be_remade:
            return await finish_in_thread(self._replace_tip, commit, message), label
        if label.kind == "failing":  # another's commit stays as it is, so the label needs one of its own
            parents = [head, commit] if head else [commit]
            return await finish_in_thread(make_commit, worktree, tree, parents, self._merge_message(label)), label
        return commit, label

    async def _merged(self, head: str, last: str, target: str) -> tuple[str, Label]:
        await finish_in_thread(self._check_out, head)
        options = ("--quiet", "--no-ff", "--no-commit", "--no-squash", "--no-verify-signatures")
        tree = await finish_in_thread(self._apply, target, "merge", *options, last)
        label = await self._label(tree)
        return await finish_in_thread(
            make_commit, self._worktree, tree, [head, last], self._merge_message(label)
        ), label

    async def _picked(self, head: str, selection: Selection, target: str) -> tuple[str, Label]:
        """Each commit keeps its author and its message. Only the last is checked."""
        worktree, state = self._worktree, self._state
        await finish_in_thread(self._check_out, head)
        originals = [each.id for each in selection.commits if not each.is_merge]
        label = Label("unchecked")
        for original in originals:
            tree = await finish_in_thread(self._apply, target, "cherry-pick", "--no-commit", original)
            message = message_of(worktree, original).strip()
            if original != originals[-1]:
                message = with_note(message, t("next.label_of_original"))
            elif f"{GOAL_TRAILER}{state.start.id}" in message:
                label = await self._label(tree)
                message = commit_message(state, label).strip()
            else:
                label = await self._label(tree)
                message = with_note(message, checks_paragraph(state, label))
            message += f"\n{PICKED_FROM.format(original)}\n"
            head = await finish_in_thread(make_commit, worktree, tree, [head], message, author_of=original)
            git(worktree, "update-ref", "--no-deref", "HEAD", head)
        return head, label

    async def _label(self, tree: str, is_on_own_base: bool = False) -> Label:
        """The worktree has that tree checked out."""
        places, state = self._places, self._state
        await finish_in_thread(fetch_submodule_commits, places)
        checker = await checker_of(self._goal, self._config, self._emit)
        delivery = await asyncio.to_thread(delivery_in_worktree, places, tree)
        if is_on_own_base and tree == tree_of(self._worktree, record_of(places).tip):
            label, _ = await label_adding_if_needed(checker, Delivery(delivery.overlay))
        else:  # a snapshot of these files would pass for the user's edits in the worktree
            label = await label_by_checks(checker, delivery.overlay, Label("unchecked"))
        note_label(places, state.start.id, tree, label)
        if label.kind == "failing" and not label.differing:
            label = replace(label, differing=tuple(map(checker.snapshots.mask, delivery.overlay)))
        require_passing(label, self._step)
        return label

    def _check_out(self, commit: str) -> None:
        require_no_open_goal(self._places)
        check_out_for_trial(self._places, commit)

    def _apply(self, target: str, *arguments: str) -> str:
        """Returns the tree that comes of it."""
        done = try_git(self._worktree, *arguments)
        if done.returncode and (conflicts := git_names(self._worktree, "diff", "--name-only", "--diff-filter=U")):
            subject = self._branch if arguments[0] == "merge" else arguments[-1][:10]
            by_hand = f"git {arguments[0]} {subject}"
            told = t("next.conflict", branch=self._branch, target=target, names=listed(conflicts, 8), command=by_hand)
            raise UserError(told, "conflict")
        if done.returncode:
            raise UserError(t("next.not_merged", error=complaint_of(done)), "git")
        return staged_tree(self._places)

    def _replace_tip(self, commit: str, message: str) -> str:
        new = remade(self._worktree, commit, message)
        if new != commit:
            git(self._worktree, "update-ref", "-m", "nexforge", f"refs/heads/{self._branch}", new, commit)
            git(self._worktree, "update-ref", "--no-deref", "HEAD", new)
            update_record(self._places, tip=new)
        return new

    def _merge_message(self, label: Label) -> str:
        title = f"{'FAILING: ' if label.kind == 'failing' else ''}Merge branch '{self._branch}'"
        return "\n\n".join(filter(None, [title, title_of(self._state), checks_paragraph(self._state, label)])) + "\n"


def require_no_open_goal(places: Places) -> None:
    if (places.local / "goal").exists():
        raise UserError(t("next.followed_up"), "goal_paused")


def with_note(message: str, note: str) -> str:
    """The trailer stays last."""
    text, mark, trailers = message.rpartition(f"\n\n{GOAL_TRAILER}")
    return f"{text}\n\n{note}{mark}{trailers}" if mark else f"{message}\n\n{note}\n"
