"""What the program itself finds out about the work: baselines, each round's evidence, and the deciding run."""

import asyncio
import contextlib
import dataclasses
from collections import Counter

import msgspec

from nexforge.base.prompts import prompt
from nexforge.base.text import clip, fenced, first_of, listed
from nexforge.events import Emit, FilesChanged, ProtectedTouched
from nexforge.goal.evidence.checker import GoalChecker
from nexforge.goal.evidence.exhibits import for_review
from nexforge.goal.evidence.sending_back import ask_for_evidence, why_sent_back
from nexforge.goal.machine.facts import Baselined, Frozen, Gathered, Verified
from nexforge.goal.machine.state import State
from nexforge.proof.check_result import CheckResult
from nexforge.proof.deciding.runs import decide
from nexforge.proof.descriptions import ask_for_tests, describe_checks
from nexforge.proof.final_verdict import Reruns, final_verdict, tell_of_rerun
from nexforge.proof.judging.baseline import take_baseline, with_failures_sorted
from nexforge.proof.judging.check_round import CheckRound, run_checks
from nexforge.proof.judging.new_forms import unnamed_edits
from nexforge.proof.line_verdicts import VERDICTS_VERSION, StoredVerdicts
from nexforge.proof.protection.protected_files import Protection
from nexforge.proof.running.check_runner import Memory
from nexforge.proof.scope_reading import scope_of
from nexforge.proof.test_runners import own_test_commands
from nexforge.snapshots.diffs import excerpt_of, excerpted
from nexforge.snapshots.git_ignores import ignored_by_git
from nexforge.snapshots.scanning import Watch
from nexforge.snapshots.store import Difference
from nexforge.snapshots.taking import Snapshots
from nexforge.system.project import Project
from nexforge.tools.git import git
from nexforge.tools.tool import ToolError

MAX_NAMED_FILES = 100
MAX_NAMED_AT_APPROVAL = 12
MAX_GIT_CHARACTERS = 1500
SURVEY_SECONDS = 120
COMPARED_ROUNDS = 4  # a round that goes back to the files of one of these has changed nothing


class Evidence:
    """The gatherer of baselines, evidence and verdicts, for one run of a goal."""

    def __init__(self, project: Project, snapshots: Snapshots, check_timeout: float, emit: Emit) -> None:
        self._project, self._snapshots, self._check_timeout, self._emit = project, snapshots, check_timeout, emit
        # What this process last ran the checks on. After a restart they must run again.
        self._checked: tuple[int, object] | None = None
        self._memory: Memory = []  # the runs on those files, if the files held still meanwhile
        self._reruns = Reruns()
        self._last_baseline: tuple[object, tuple[CheckResult, ...]] = (None, ())
        self._last_refusal: tuple[object, Verified] | None = None  # for want of evidence, with all that it rests on

    async def take_baseline(self, state: State) -> Baselined:
        checker = await self.checker(state, origin=None)
        snapshot = await checker.take()
        basis, known = self._last_baseline
        if basis != (snapshot, state.sandbox, state.junit, state.setup):
            known = state.baseline if snapshot == state.snapshot else ()
        for is_last_try in (False, True):
            before, listing = snapshot, self._snapshots.listing
            results, survey = await self._run_baseline(checker, known)
            if not survey and results == known:
                break
            snapshot = await checker.take()
            written = await checker.written_since(before, listing, snapshot)
            # Nothing is known yet of what the checks write, and a first run often leaves new files.
            edited = [name for name in self._reruns.unexpected(written) if written[name] != "added"]
            if not edited or is_last_try:
                break
            tell_of_rerun(checker, edited)
            known = ()
        self._last_baseline = ((snapshot, state.sandbox, state.junit, state.setup), results)
        results = await asyncio.to_thread(lambda: tuple(with_failures_sorted(checker, each) for each in results))

        protection, mask = (await self.checker(state, snapshot)).protection, self._project.keys.mask
        protected, count = await asyncio.to_thread(protection.listing)
        return Baselined(
            results,
            snapshot,
            state.revision,
            tuple(map(mask, protected)),
            count,
            tuple(await asyncio.to_thread(protection.unmatched)),
            describe_checks(survey),
            tuple(map(mask, _in_short(await asyncio.to_thread(self._snapshots.not_kept)))),
        )

    async def _run_baseline(
        self, checker: GoalChecker, known: tuple[CheckResult, ...]
    ) -> tuple[tuple[CheckResult, ...], list[CheckResult]]:
        """The checks that may run and have no result yet, and before the plan the project's own tests."""
        state, root = checker.state, self._project.root_for_commands
        results = {result.command: result for result in known if not result.missing}
        # No reading of a command line proves it harmless, so a model's own command waits for the user's yes.
        found = await asyncio.to_thread(own_test_commands, root, checker.protection.read)
        cleared = state.checks if state.approved or state.run_checks else (*state.user_checks, *found)
        for command in state.checks:
            if command in cleared and command not in results:
                scope = checker.protection.scopes[command]
                results[command] = await take_baseline(checker, scope, may_be_guard=command in state.start.survey)
        survey = []
        for command in () if state.plan else state.start.survey:
            scope = scope_of(command, checker.protection.read, root.as_posix())
            timeout = min(SURVEY_SECONDS, self._check_timeout)
            survey.append(await take_baseline(checker, scope, timeout=timeout, may_be_guard=True))
            if survey[-1].exit_code is not None:
                results[command] = survey[-1]
        return tuple(results.values()), survey

    async def watch(self, state: State) -> Watch:
        return (await self.checker(state, state.origin.snapshot)).protection.watch

    async def snapshot(self, state: State) -> int:
        self._checked = None
        return await (await self.checker(state, state.origin.snapshot)).take()

    async def start_of_round(self, state: State) -> int | None:
        """A snapshot, unless this process has just taken one: what the user did in a pause is no round's work."""
        return None if self._checked and self._checked[0] == state.snapshot else await self.snapshot(state)

    async def gather(self, state: State, tried_new: bool) -> Gathered:
        checker, start = await self.checker(state, state.origin.snapshot), state.spans[state.round].start
        lost = not await asyncio.to_thread(self._snapshots.has, start)
        after_work, git_state = await asyncio.gather(checker.take(), self._git_state())
        differences = [] if lost else await asyncio.to_thread(self._snapshots.changes_by_agent, start, after_work)
        changes = self._grouped_by_change(differences)
        self._emit(changes)
        notes = []
        if not lost and (others := await asyncio.to_thread(self._snapshots.changed_by_others, start, after_work)):
            notes.append(f"Changed by the user or by another program: {listed(others, MAX_NAMED_FILES)}")

        # A write that a hurried look misses is found by `verify`, which then runs the checks again.
        checked_round = await self._check_round(checker, after_work)
        if unexpected := self._reruns.unexpected(checked_round.written):
            tell_of_rerun(checker, unexpected)
            checker.memory.clear()
            checked_round = await self._check_round(checker, await checker.take())
            unexpected = self._reruns.unexpected(checked_round.written)
        self._checked = (checked_round.snapshot, (state.allow_failing, state.junit, state.sandbox))
        self._memory = [] if unexpected else checker.memory
        if checked_round.touched:
            self._emit(ProtectedTouched(checked_round.touched))
        if by_products := await asyncio.to_thread(self._snapshots.differences, after_work, checked_round.snapshot):
            notes.append(
                f"Changed while the checks ran: {listed([each.name for each in by_products], MAX_NAMED_FILES)}"
            )
        review = await asyncio.to_thread(for_review, checker, checked_round)
        parts = [*_verdicts(state, checked_round), why_sent_back(state)]
        if edits := await asyncio.to_thread(_unnamed_edits, checked_round):
            parts.append(prompt("edited_tests", tests=fenced("\n".join(first_of(edits, MAX_NAMED_FILES)))))
        if not state.number:
            parts.append(state.rollback_note)
        if differences:
            names = [each.name for each in excerpted(differences)]
            withheld = {*await ignored_by_git(self._project, names), *filter(self._project.hides, names)}
            excerpt = await asyncio.to_thread(excerpt_of, self._snapshots, differences, withheld, review.quoted_files)
            parts += [_listed(changes), fenced(excerpt, "diff")]
        else:
            parts.append(prompt("snapshot_lost" if lost else "unchanged"))
        evidence = "\n\n".join(filter(None, [*parts, *notes, git_state, review.spare_tests]))
        idle = not tried_new and await asyncio.to_thread(self._has_changed_nothing, state, checked_round.snapshot)
        return Gathered(
            self._project.keys.mask(evidence),
            checked_round.results,
            checked_round.snapshot,
            checked_round.touched,
            idle,
            tuple(review.exhibits),
        )

    async def _check_round(self, checker: GoalChecker, snapshot: int) -> CheckRound:
        """With a number, a round that passes may stand with no consent, so it gets the runs that else wait for that."""
        is_final = bool(checker.state.number)
        checked = await run_checks(checker, checker.state.checks, snapshot, self._is_confined, is_final)
        if not is_final:
            return checked
        return dataclasses.replace(checked, results=await decide(checker, checked, with_holdout=False))

    async def is_stale(self, state: State) -> bool:
        """During a pause the user may have changed files, or fixed whatever a check was failing on."""
        if self._checked is not None:
            return False
        return not all(result.passed for result in state.latest) or await self.snapshot(state) != state.snapshot

    def forget_checks(self) -> None:
        """For when the program itself has changed the files."""
        self._checked = None

    async def freeze(self, state: State) -> Frozen:
        return Frozen(await (await self.checker(state, state.origin.snapshot)).take())

    async def verify(self, state: State) -> Verified:
        """A run counts only for the tree and the terms that it was made on; one that does is not made again."""
        checker = await self.checker(state, state.origin.snapshot)
        snapshot = await checker.take()
        basis = (state.revision, state.proof_terms, [each.tally for each in state.latest])
        if self._last_refusal and self._last_refusal[0] == (snapshot, basis):
            return self._last_refusal[1]
        fact = await self._verified(checker, snapshot)
        shortfalls = {each.shortfall for each in fact.requirements if each.status == "open"}
        if shortfalls and shortfalls.isdisjoint(("unsteady", "out_of_time")):
            self._last_refusal = ((fact.snapshot, basis), fact)
        return fact

    async def _verified(self, checker: GoalChecker, snapshot: int) -> Verified:
        state = checker.state
        if (snapshot, (state.allow_failing, state.junit, state.sandbox)) == self._checked:
            checker.memory.extend(self._memory)
        verdict = await final_verdict(checker, state.checks, snapshot, self._is_confined, self._reruns)
        self._checked = self._checked if verdict.checked.snapshot == state.snapshot else None
        if not verdict.findings:
            failures = describe_checks(result for result in verdict.results if not result.passed)
            return Verified(verdict.results, prompt("refusal", failures=failures), state.revision)
        has_test_runner = any(result.tally and result.tally.ran for result in verdict.results)
        request = ask_for_tests(verdict.findings, state.require)
        stored = msgspec.json.encode(StoredVerdicts(VERDICTS_VERSION, verdict.verdicts))
        digest = await asyncio.to_thread(self._snapshots.keep, stored) if verdict.verdicts else ""
        return Verified(
            verdict.results,
            request,
            state.revision,
            verdict.findings,
            has_test_runner,
            verdict.snapshot,
            digest,
            verdict.requirements,
            ask_for_evidence(state, verdict.requirements),
        )

    async def checker(self, state: State, origin: int | None) -> GoalChecker:
        protection = await asyncio.to_thread(Protection, state.proof_terms, state.earlier_runs, self._snapshots, origin)
        return GoalChecker(self._project, protection, self._check_timeout, self._emit, state=state)

    @property
    def _is_confined(self) -> bool:
        return bool(self._project.active_sandbox)

    def _has_changed_nothing(self, state: State, snapshot: int) -> bool:
        """Since the start of this round or of a recent one, apart from files that something else keeps writing."""
        starts = [span.start for number, span in state.spans.items() if max(state.round - COMPARED_ROUNDS, 0) < number]

        def is_unchanged_since(start: int) -> bool:
            changes = self._snapshots.changes_by_agent(start, snapshot)
            return all(self._snapshots.is_written_by_others(each.name, starts[0]) for each in changes)

        return any(map(is_unchanged_since, reversed(starts)))

    def _grouped_by_change(self, differences: list[Difference]) -> FilesChanged:
        mask = self._project.keys.mask
        return FilesChanged(
            added=tuple(mask(each.name) for each in differences if not each.before),
            changed=tuple(mask(each.name) for each in differences if each.before and each.after),
            removed=tuple(mask(each.name) for each in differences if not each.after),
        )

    async def _git_state(self) -> str:
        lines = []
        with contextlib.suppress(ToolError):  # no git, no repository, or no commit yet
            status = await git(self._project, "status", "--short", "--", ".")
            if status:
                lines.append(f"Uncommitted in git:\n{fenced(clip(status, MAX_GIT_CHARACTERS))}")
            else:
                lines.append("Git: all committed.")
            lines.append(f"Last commit: {(await git(self._project, 'log', '-1', '--format=%h %s'))[:200]}")
        return "\n".join(lines)


def _verdicts(state: State, checked_round: CheckRound) -> list[str]:
    """What went from green to red comes first."""
    was_green = {each.command: each.passed for each in state.baseline + state.latest}
    broken = [each for each in checked_round.results if not each.passed and was_green.get(each.command)]
    others = [each for each in checked_round.results if each not in broken]
    parts = []
    if broken:
        parts.append(prompt("regression", checks=describe_checks(broken, state.baseline), round=state.round - 1))
    if checked_round.touched:
        parts.append(prompt("touched", files=listed(checked_round.touched, MAX_NAMED_FILES)))
    if others:
        parts.append(f"Checks:\n{describe_checks(others, state.baseline)}")
    elif not broken:
        parts.append("There are no checks.")
    return parts


def _unnamed_edits(checked_round: CheckRound) -> list[str]:
    passing = (checked_round.passes[result.command] for result in checked_round.results if result.passed)
    return list(dict.fromkeys(name for each in passing for name in unnamed_edits(each.attempts)))


def _in_short(names: list[str]) -> list[str]:
    """Where there are many, those of one top folder are counted."""
    if len(names) <= MAX_NAMED_AT_APPROVAL:
        return names
    tops = Counter(name.partition("/")[0] for name in names)
    single = [name for name in names if tops[name.partition("/")[0]] == 1]
    return first_of(single + [f"{top}/ ({count:,})" for top, count in tops.items() if count > 1], MAX_NAMED_AT_APPROVAL)


def _listed(changes: FilesChanged) -> str:
    groups = {"Added": changes.added, "Changed": changes.changed, "Removed": changes.removed}
    return "\n".join(
        f"{label} this round: {listed(names, MAX_NAMED_FILES)}" for label, names in groups.items() if names
    )
