"""Runs the checks as the files stand, and those that pass again with the protected files as approved.

The second run waits for the director's consent, so that a round costs one run of the suite. A round makes it only where
the director could not otherwise know what an edit to a protected file has done.
"""

import asyncio
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from msgspec.structs import replace

from nexforge.base.errors import UserError
from nexforge.base.wording import t
from nexforge.events import CheckStarted, FailedTest
from nexforge.proof.check_result import CheckResult, Objection
from nexforge.proof.descriptions import DOES_NOT_BUILD
from nexforge.proof.judging.attempts import Attempt, Attempts
from nexforge.proof.judging.new_forms import edited_among, with_new_forms
from nexforge.proof.judging.old_tests import MAX_LISTED_TESTS
from nexforge.proof.protection.edited_tests import tests_held_by
from nexforge.proof.protection.overlays import Overlays
from nexforge.proof.running.check_runner import CheckRunner, Run
from nexforge.proof.running.fingerprints import changed_runners
from nexforge.proof.terms import Rule
from nexforge.proof.test_results.report import ReportedTest
from nexforge.snapshots.swap import Overlay

RETRIES_IN_A_ROUND, RETRIES_AT_CONSENT = 1, 3

_BASES: tuple[Literal["approved", "frozen", "own"], ...] = ("approved", "frozen", "own", "own")  # by level


@dataclass(frozen=True)
class Pass:
    """How a check came to pass."""

    attempts: Attempts
    plain: Run
    overlay: Overlay  # with which it passed again
    approved: Run | None  # the run with none of the developer's tests, if that one passed
    contradicted: Sequence[str] = ()  # old tests that fail as approved, and that the director has named


@dataclass(frozen=True)
class CheckRound:
    """The results of running the checks once, and what happened to the files meanwhile."""

    results: tuple[CheckResult, ...]
    passes: dict[str, Pass]
    snapshot: int  # the tree after the checks
    touched: tuple[str, ...]
    written: dict[str, str]  # the files that were added, changed or removed while the checks ran


async def run_checks(
    checker: CheckRunner,
    commands: Iterable[str],
    snapshot: int,
    trusts_system: bool,
    is_final: bool,
    once_they_pass: Callable[[Sequence[Attempt], int], None] = lambda attempts, snapshot: None,
) -> CheckRound:
    """`snapshot` is the tree as it stands. `trusts_system`: no program outside the project is the developer's work.

    `once_they_pass` hears of the runs on the real files, and of the tree after them, before any other run is made.
    """
    is_waived = not checker.terms.checks or Rule("*", protects=False, by_user=True) in checker.terms.rules
    if not is_waived and not await asyncio.to_thread(checker.snapshots.has, checker.earlier.start_snapshot):
        raise UserError(t("goal.copies_lost"), "no_snapshots")
    before, listing = await checker.overlays_by_check(snapshot), checker.snapshots.listing
    firsts = {each: await _as_files_stand(checker, each, before[each], trusts_system, is_final) for each in commands}
    checked = await checker.take(may_hurry=not is_final) if firsts else snapshot
    written = await checker.written_since(snapshot, listing, checked)
    if all(first.result.passed for first in firsts.values()):
        once_they_pass(list(firsts.values()), checked)
    # Both count, since a weakened test can put itself back as it runs.
    after = before if checked == snapshot else await checker.overlays_by_check(checked)
    results, passes = [], {}
    for command, first in firsts.items():
        result, is_steady = first.result, before[command].levels == after[command].levels
        if not is_steady:
            checker.memory[:] = [each for each in checker.memory if each[0] != command]
        if result.passed:
            attempts = await asyncio.to_thread(Attempts, checker, command, after[command])
            result, passes[command] = await _Levels(checker, attempts, first, is_steady, is_final).tried()
        results.append(result)
    touched = {name for overlays in (*before.values(), *after.values()) for name in overlays.touched}
    return CheckRound(tuple(results), passes, checked, tuple(sorted(map(checker.project.keys.mask, touched))), written)


async def _as_files_stand(
    checker: CheckRunner, command: str, overlays: Overlays, trusts_system: bool, is_final: bool
) -> Attempt:
    known = checker.remembered(command, None)
    if not known:
        checker.emit(CheckStarted(command))
    attempts = await asyncio.to_thread(Attempts, checker, command, overlays)
    attempt = await attempts.make(None, retries=RETRIES_AT_CONSENT if is_final else RETRIES_IN_A_ROUND)
    result = attempt.result
    if result.passed and (runners := await asyncio.to_thread(_changed_runners, checker, command, trusts_system)):
        result = replace(result, objection=Objection("runner", ", ".join(runners)))
    if known and attempt.run is not known:
        checker.emit(CheckStarted(command))
    if attempt.run is not known:
        checker.told(result)
    return Attempt(result, attempt.run)


class _Levels:
    """One passing check's way through the levels that `overlays.py` describes. No overlay is run twice."""

    def __init__(self, checker: CheckRunner, attempts: Attempts, plain: Attempt, is_steady: bool, is_final: bool):
        self._checker, self._attempts, self._overlays = checker, attempts, attempts.overlays
        self._plain, self._is_steady, self._is_final = plain, is_steady, is_final
        self._tried: list[tuple[Overlay, Attempt]] = [({}, plain)] if is_steady else []

    async def tried(self) -> tuple[CheckResult, Pass]:
        overlays, plain = self._overlays, self._plain
        is_due = any(overlays.levels[:2]) if self._is_final else await asyncio.to_thread(self._cannot_wait)
        if self._is_steady and not (is_due or overlays.not_kept):
            return self._passed(1, 0, {}, plain)
        self._checker.emit(CheckStarted(plain.result.command, "protected"))
        if overlays.not_kept:
            objection = Objection("not_kept", self._checker.names(overlays.not_kept))
            result, passed = replace(plain.result, objection=objection), Pass(self._attempts, plain.run, {}, None)
        else:
            result, passed = await self._from_the_strictest()
        return self._checker.told(result), passed

    def _cannot_wait(self) -> bool:
        """Where all tests passed and only their own files were edited, the director is told which, by their text."""
        old, rewritten = self._attempts.old, self._overlays.rewritten
        if not rewritten:
            return False
        if self._overlays.has_touched_users_file or self._overlays.has_frozen_tests:
            return True
        return bool(old.failing_in(old.start)) or tests_held_by(rewritten, old.start.tests.values()) is None

    async def _from_the_strictest(self) -> tuple[CheckResult, Pass]:
        plain, passing_since = self._plain.result, None
        for level, overlay in enumerate(self._overlays.levels):
            attempt = await self._attempt(overlay)
            result = attempt.result
            is_vacuous = plain.tally and plain.tally.ran and result.tally and not result.tally.ran and level < 3
            if result.passed and not is_vacuous:
                passing_since = level if passing_since is None else passing_since
                if level:  # level 0 does not hold the frozen files
                    return self._passed(level, passing_since, overlay, attempt)
            elif self._wants_tests(attempt, overlay, level):
                passing_since = None
            else:
                break
        if attempt.unbuilt:
            return await self._with_new_forms(attempt, overlay)
        return self._failed(result, overlay)

    async def _with_new_forms(self, unbuilt: Attempt, overlay: Overlay) -> tuple[CheckResult, Pass]:
        """After a change of a signature the old tests do not build, not even those that stay the same."""
        new_forms, named = await asyncio.to_thread(with_new_forms, self._attempts, unbuilt.unbuilt)
        if named:
            attempt = await self._attempt(new_forms)
            if attempt.result.passed:
                result, _ = self._passed(3, 3, new_forms, attempt)
                return result, Pass(self._attempts, self._plain.run, new_forms, None, [*named, *attempt.contradicted])
            if not attempt.unbuilt:
                return self._failed(attempt.result, overlay)
        edited = await asyncio.to_thread(edited_among, self._overlays.edited, unbuilt.unbuilt)
        wanted = [FailedTest(test.id, DOES_NOT_BUILD) for test in edited if not self._attempts.may_change(test)]
        failing = (*unbuilt.result.failing, *wanted)
        return self._failed(
            replace(unbuilt.result, failing=failing[:MAX_LISTED_TESTS], failing_count=len(failing)), overlay
        )

    async def _attempt(self, overlay: Overlay) -> Attempt:
        attempt = next((attempt for other, attempt in self._tried if other == overlay), None)
        if attempt is None:
            retries = RETRIES_AT_CONSENT if self._is_final else 0
            attempt = await self._attempts.make(overlay, retries=retries, chosen=await asyncio.to_thread(self._chosen))
            self._tried.append((overlay, attempt))
        return attempt

    def _chosen(self) -> list[ReportedTest]:
        """None is all. A run of most of the tests saves little, and a whole one need not be made again at consent."""
        tests = [test for test in self._attempts.old.start.tests.values() if test.ran]
        if self._is_final or not self._is_steady:
            return []
        held = tests_held_by(self._overlays.rewritten, tests)
        return held if held and len(held) <= len(tests) / 2 else []

    def _wants_tests(self, attempt: Attempt, overlay: Overlay, level: int) -> bool:
        scope, tally = self._attempts.scope, attempt.result.tally
        if attempt.unbuilt:  # the build's own files may name a new test
            return level < 2 and not (attempt.run.report and attempt.run.report.tests)
        if attempt.result.objection:
            return False
        if any(name in overlay and overlay[name] is None for name in scope.named | scope.check_files):
            return True
        if tally:
            return tally.failed == tally.wanting and not attempt.shortfall
        return self._checker.protection.is_late(scope.command)

    def _passed(self, level: int, since: int, overlay: Overlay, attempt: Attempt) -> tuple[CheckResult, Pass]:
        plain, tally = self._plain.result, attempt.result.tally
        basis = "own" if self._overlays.freed else _BASES[since]
        flaky = tuple(dict.fromkeys(plain.flaky + attempt.result.flaky))
        result = replace(plain, basis=basis, level=level, ran_on_level=tally.ran if tally else 0, flaky=flaky)
        strictest = next((each for other, each in self._tried if other == self._overlays.levels[0]), attempt)
        approved = strictest.run if basis == "approved" else None
        return result, Pass(self._attempts, self._plain.run, overlay, approved, attempt.contradicted)

    def _failed(self, result: CheckResult, overlay: Overlay) -> tuple[CheckResult, Pass]:
        if not (result.objection and result.objection.kind == "rewritten"):
            names = self._checker.names(self._overlays.touched or sorted(overlay))
            result = replace(result, objection=Objection("protected", names))
        return result, Pass(self._attempts, self._plain.run, overlay, None)


def _changed_runners(checker: CheckRunner, command: str, trusts_system: bool) -> list[str]:
    before, scope = checker.earlier.baseline_of(command), checker.protection.scopes[command]
    changed = changed_runners(before.runners if before else {}, checker.project.root, scope, trusts_system)
    return [name for name in changed if not checker.protection.is_freed(name)]
