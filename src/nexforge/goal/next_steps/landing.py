"""Tries work on a backlog's branch as it now stands, in a ticket's worktree. It makes commits, and moves no branch."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from nexforge.base.errors import UserError
from nexforge.base.prompts import prompt
from nexforge.base.text import listed
from nexforge.base.threads import finish_in_thread
from nexforge.base.wording import t
from nexforge.config.loading import Config
from nexforge.config.worktrees import record_of
from nexforge.events import Emit, Notice
from nexforge.goal.branch_keeping import delivery_in_worktree
from nexforge.goal.evidence.checker import checker_for
from nexforge.goal.evidence.delivery import Label, passing_in, run_each, witnesses_of
from nexforge.goal.landing_terms import Branch, Landing, Misfit, Shown
from nexforge.goal.machine.facts import Halted, Moved
from nexforge.goal.next_steps.branch_work import require_no_open_goal, with_note
from nexforge.goal.output.commit_message import commit_message
from nexforge.goal.recovery import locked
from nexforge.goal.setting_up import set_up
from nexforge.goal.stored import StoredGoal
from nexforge.goal.worktree.applying import apply_work, check_out_for_trial, start_of_work
from nexforge.goal.worktree.commits import noted_label, tip_of, tree_of, undo_trial_merge
from nexforge.goal.worktree.signing import make_commit, unsigned_warning
from nexforge.goal.worktree.submodules import fetch_submodule_commits
from nexforge.proof.check_result import CheckResult
from nexforge.proof.descriptions import describe_checks, failure_text
from nexforge.proof.test_results.report import Report
from nexforge.system.git import git_line
from nexforge.system.github import closing_nothing

LOCK_SECONDS = 30  # `nf goal diff` and the like hold a worktree's lock for a moment
MAX_NAMED = 20


@dataclass(frozen=True)
class _Checked:
    tree: str
    conflicts: tuple[str, ...] = ()
    runs: Sequence[tuple[CheckResult, Report]] = ()
    left_out: Sequence[str] = ()

    @property
    def failing(self) -> list[CheckResult]:
        return [result for result, _ in self.runs if not result.passed]


class Trial:
    """One try of an achieved goal's work on a branch."""

    def __init__(self, goal: StoredGoal, branch: Branch, config: Config, emit: Emit) -> None:
        goal.require_files()
        self._goal, self._branch, self._emit = goal, branch, emit
        self._places, self._state = goal.places, goal.read_state()
        self._config, self._checkout = replace(config, places=goal.places), goal.places.of_checkout.project
        needed = [*branch.checks, *(check for shown in branch.landed.values() for check in shown.own_checks)]
        self._needed = [check for check in dict.fromkeys(needed) if check not in self._state.dropped_checks]

    async def land(self, note: str) -> Landing | Misfit:
        """`note` goes into the commit's message."""
        state, tip = self._state, self._branch.tip
        work, since, tree = await asyncio.to_thread(self._own_work)
        label = noted_label(self._places, state.start.id, tree)
        commands = list(dict.fromkeys([*self._needed, *state.checks]))
        has_changed_tests = bool(state.findings and state.findings.changed_tests)
        if label and since == tip and {*commands} <= {*self._branch.checks} & {*state.checks} and not has_changed_tests:
            commit = await finish_in_thread(self._commit, tree, label, note)  # these very files have just been proved
            return Landing(commit, Shown(witnesses_of(state)), label.keeps_proof, frozenset())

        checked = await self._check(since, work, commands)
        passing = passing_in(checked.runs)
        older, newer = await asyncio.to_thread(self._witnesses_by_age, since)
        if since != tip:
            newer.update(witnesses_of(state))
        lost = sorted(newer - passing)
        if checked.conflicts or checked.failing or lost:
            return self._misfit(checked, lost, since, work)
        keeps_proof = bool(label and label.keeps_proof) and passing >= {*witnesses_of(state)}
        if since != tip:
            note = f"{t('backlog.moved_note')}\n\n{note}".strip()
        commit = await finish_in_thread(self._commit, checked.tree, Label("passing", keeps_proof), note)
        return Landing(commit, self._shown_by(checked), keeps_proof, frozenset(older - passing))

    async def merge(self, work: str, source: str) -> str:
        """A commit that merges `work`, the last of the backlog's branch `source`, into the user's branch."""
        target, tip = self._branch.name, self._branch.tip
        checked = await self._check(git_line(self._checkout, "merge-base", tip, work), work, self._needed)
        if checked.conflicts:
            told = t("backlog.merge_conflict", branch=source, target=target, names=listed(checked.conflicts, 8))
            raise UserError(told, "conflict")
        failed = {test.id for _, report in checked.runs for test in report.failing}
        witnesses = [each for shown in self._branch.landed.values() for each in shown.witnesses if each in failed]
        if failing := [*map(failure_text, checked.failing)] or witnesses:
            raise UserError(f"{t('next.would_fail', checks=listed(failing, 5))}\n{t('next.declined')}", "checks_fail")
        message = f"Merge branch '{source}'\n"
        return await finish_in_thread(make_commit, self._checkout, checked.tree, [tip, work], message)

    def _own_work(self) -> tuple[str, str, str]:
        """Its last commit, the commit that it is counted from, and its tree."""
        work = tip_of(self._places, record_of(self._places).branch)
        return work, start_of_work(self._places, work, self._branch.tip), tree_of(self._checkout, work)

    def _witnesses_by_age(self, since: str) -> tuple[set[str], set[str]]:
        """Those that were there when the goal began, and which its own proof has guarded. Then the others."""
        log = git_line(self._checkout, "log", "--format=%B", f"{since}..{self._branch.tip}", "--")
        newer_goals = set(re.findall(r"\b[0-9a-f]{16}\b", log))
        older, newer = set[str](), set[str]()
        for goal_id, shown in self._branch.landed.items():
            is_waived = not {*shown.own_checks}.isdisjoint(self._state.dropped_checks)
            (newer if goal_id in newer_goals and not is_waived else older).update(shown.witnesses)
        return older, newer

    async def _check(self, since: str, work: str, commands: Sequence[str]) -> _Checked:
        places = self._places
        with locked(places, LOCK_SECONDS):
            require_no_open_goal(places)
            try:
                await finish_in_thread(check_out_for_trial, places, self._branch.tip)
                applied = await finish_in_thread(apply_work, places, since, work)
                if applied.conflicts:
                    return _Checked(applied.tree, applied.conflicts)
                return await self._run_checks(applied.tree, commands)
            finally:
                await finish_in_thread(undo_trial_merge, places)

    async def _run_checks(self, tree: str, commands: Sequence[str]) -> _Checked:
        await finish_in_thread(fetch_submodule_commits, self._places)
        state, snapshots = self._goal.open()
        checker = await checker_for(self._config, replace(state, checks=tuple(commands)), snapshots, self._emit)
        if state.setup:  # the branch may have gained a dependency
            outcome = await set_up(checker.project, state.setup, checker.timeout, self._emit)
            if isinstance(outcome, Halted):
                raise UserError(outcome.reason)
        overlay = (await asyncio.to_thread(delivery_in_worktree, self._places, tree)).overlay
        return _Checked(tree, (), await run_each(checker, commands, overlay), [*map(snapshots.mask, overlay)])

    def _shown_by(self, checked: _Checked) -> Shown:
        witnesses = {*witnesses_of(self._state)} & passing_in(checked.runs)
        unseen = witnesses - passing_in(run for run in checked.runs if run[0].command in self._branch.checks)
        own_checks = []
        for run in checked.runs:  # those that the branch runs anyway come first
            if seen := unseen & passing_in([run]):
                own_checks.append(run[0].command)
                unseen -= seen
        return Shown(tuple(sorted(witnesses)), tuple(own_checks))

    def _misfit(self, checked: _Checked, lost: list[str], since: str, work: str) -> Misfit:
        name, tip = self._branch.name, self._branch.tip
        if checked.conflicts:
            reason, failure = t("backlog.conflicts", names=listed(checked.conflicts, 8)), ""
        elif checked.failing:
            reason = t("backlog.fails", checks=listed([*map(failure_text, checked.failing)], 5))
            failure = describe_checks(checked.failing)
        else:
            reason = t("backlog.fails", checks=listed(lost, 5))
            failure = prompt("moved/witnesses", names=listed(lost, MAX_NAMED))
        if failure and checked.left_out:
            failure += "\n" + prompt("moved/left_out", names=listed(checked.left_out, MAX_NAMED))
        lacking = tuple(result.command for result in checked.failing if result.command not in self._state.checks)
        move = Moved(name, tip, since, work, checked.conflicts, failure, lacking)
        return Misfit(reason, move, was_tried=self._state.moved_onto == tip and not lacking)

    def _commit(self, tree: str, label: Label, note: str) -> str:
        message, ticket = commit_message(self._state, label), self._state.start.ticket
        if ticket and ticket.is_foreign:
            message = closing_nothing(message)
        commit = make_commit(self._checkout, tree, [self._branch.tip], with_note(message, note) if note else message)
        if warning := unsigned_warning(self._checkout, commit):
            self._emit(Notice(warning, "warning"))
        return commit
