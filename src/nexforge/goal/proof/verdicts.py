"""Runs the checks as the files stand, and those that pass again with the protected files as approved."""

import asyncio
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from msgspec.structs import replace

from nexforge.errors import UserError
from nexforge.events import CheckStarted
from nexforge.goal.machine.facts import CheckResult, Objection, Rule
from nexforge.goal.machine.state import result_of
from nexforge.goal.proof.check_runner import Attempt, CheckRunner
from nexforge.goal.proof.fingerprints import changed_runners
from nexforge.goal.proof.overlays import Overlays
from nexforge.goal.snapshots.swap import Overlay
from nexforge.wording import t

_BASES: tuple[Literal["approved", "frozen", "own"], ...] = ("approved", "frozen", "own", "own")  # by level


@dataclass(frozen=True)
class CheckRound:
    """The results of running the checks once, and what happened to the files meanwhile."""

    results: tuple[CheckResult, ...]
    snapshot: int  # the tree after the checks
    touched: tuple[str, ...]
    has_frozen_tests: bool
    written: dict[str, str]  # the files that were added, changed or removed while the checks ran


async def run_checks(
    checker: CheckRunner, commands: Iterable[str], snapshot: int, trusts_system: bool, may_hurry: bool = False
) -> CheckRound:
    """`snapshot` is the tree as it stands. `trusts_system`: no program outside the project is the developer's work."""
    is_waived = not checker.state.checks or Rule("*", protects=False, by_user=True) in checker.state.rules
    if not is_waived and not await asyncio.to_thread(checker.snapshots.has, checker.state.origin.snapshot):
        raise UserError(t("goal.copies_lost"), "no_snapshots")
    before, listing = await checker.overlays_by_check(snapshot), checker.snapshots.listing
    results = []
    for command in commands:
        checker.emit(CheckStarted(command))
        result = (await checker.attempt(command, before[command], {})).result
        if result.passed and (runners := await asyncio.to_thread(_changed_runners, checker, command, trusts_system)):
            result = replace(result, objection=Objection("runner", ", ".join(runners)))
        results.append(checker.told(result))
    checked = await checker.take(may_hurry) if results else snapshot
    written = await checker.written_since(snapshot, listing, checked)
    # Both count, since a weakened test can put itself back as it runs.
    after = before if checked == snapshot else await checker.overlays_by_check(checked)
    for position, result in enumerate(results):
        if result.passed:
            is_steady = before[result.command].levels == after[result.command].levels
            results[position] = await _try_levels(checker, result, after[result.command], is_steady)
    overlays_by_check = [*before.values(), *after.values()]
    touched = sorted({checker.workspace.keys.mask(name) for overlays in overlays_by_check for name in overlays.touched})
    return CheckRound(
        tuple(results),
        checked,
        tuple(touched),
        any(overlays.has_frozen_tests for overlays in overlays_by_check),
        written,
    )


async def _try_levels(checker: CheckRunner, plain: CheckResult, overlays: Overlays, is_steady: bool) -> CheckResult:
    """Through the levels that `overlays.py` describes. No overlay is run twice."""
    tried: list[tuple[Overlay, Attempt]] = [({}, Attempt(plain))] if is_steady else []
    if is_steady and not (any(overlays.levels[:2]) or overlays.not_kept):
        return _passed_on(1, 0, plain, plain, overlays)
    checker.emit(CheckStarted(plain.command, "protected"))
    if overlays.not_kept:
        return checker.told(replace(plain, objection=Objection("not_kept", checker.names(overlays.not_kept))))
    passing_since = None
    for level, overlay in enumerate(overlays.levels):
        attempt = next((attempt for other, attempt in tried if other == overlay), None)
        if attempt is None:
            attempt = await checker.attempt(plain.command, overlays, overlay)
            tried.append((overlay, attempt))
        result = attempt.result
        is_vacuous = plain.tally and plain.tally.ran and result.tally and not result.tally.ran and level < 3
        if result.passed and not is_vacuous:
            passing_since = level if passing_since is None else passing_since
            if level:  # level 0 does not hold the frozen files
                return checker.told(_passed_on(level, passing_since, plain, result, overlays))
        elif _wants_tests(checker, attempt, overlay):
            passing_since = None
        else:
            break
    if result.objection and result.objection.kind == "rewritten":
        return checker.told(result)
    return checker.told(
        replace(result, objection=Objection("protected", checker.names(overlays.touched or sorted(overlay))))
    )


def _passed_on(level: int, since: int, plain: CheckResult, result: CheckResult, overlays: Overlays) -> CheckResult:
    basis = "own" if overlays.freed else _BASES[since]
    return replace(plain, basis=basis, level=level, ran_on_level=result.tally.ran if result.tally else 0)


def _wants_tests(checker: CheckRunner, attempt: Attempt, overlay: Overlay) -> bool:
    scope, tally = checker.protection.scopes[attempt.result.command], attempt.result.tally
    if attempt.result.objection:
        return False
    if any(name in overlay and overlay[name] is None for name in scope.named | scope.check_files):
        return True
    return (
        tally.failed == tally.wanting and not attempt.shortfall if tally else checker.protection.is_late(scope.command)
    )


def _changed_runners(checker: CheckRunner, command: str, trusts_system: bool) -> list[str]:
    before, scope = result_of(command, checker.state.baseline), checker.protection.scopes[command]
    changed = changed_runners(before.runners if before else {}, checker.workspace.root, scope, trusts_system)
    return [name for name in changed if not checker.protection.is_freed(name)]
