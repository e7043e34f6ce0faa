"""Runs the checks as the files stand, and those that pass again with the protected files as approved."""

import asyncio
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from msgspec.structs import replace

from nexforge.errors import UserError
from nexforge.events import CheckStarted
from nexforge.goal.facts import CheckResult, Objection, Rule
from nexforge.goal.proof.bench import Attempt, Bench
from nexforge.goal.proof.protection import Trial
from nexforge.goal.proof.runners import changed_runners
from nexforge.goal.state import result_of
from nexforge.goal.tree.swap import Overlay
from nexforge.wording import t

_BASES: tuple[Literal["approved", "frozen", "own"], ...] = ("approved", "frozen", "own", "own")  # by rung


@dataclass(frozen=True)
class Judged:
    results: tuple[CheckResult, ...]
    snapshot: int  # the tree after the checks
    touched: tuple[str, ...]
    has_frozen_tests: bool
    written: dict[str, str]  # the files that were added, changed or removed while the checks ran


async def judge(
    bench: Bench, commands: Iterable[str], snapshot: int, trusts_system: bool, may_hurry: bool = False
) -> Judged:
    """`snapshot` is the tree as it stands. `trusts_system`: no program outside the project is the developer's work."""
    is_waived = not bench.state.checks or Rule("*", protects=False, by_user=True) in bench.state.rules
    if not is_waived and not await asyncio.to_thread(bench.snapshots.has, bench.state.origin.snapshot):
        raise UserError(t("goal.copies_lost"))
    before, listing = await bench.trials(snapshot), bench.snapshots.listing
    results = []
    for command in commands:
        bench.emit(CheckStarted(command))
        result = (await bench.attempt(command, before[command], {})).result
        if result.passed and (runners := await asyncio.to_thread(_changed_runners, bench, command, trusts_system)):
            result = replace(result, objection=Objection("runner", ", ".join(runners)))
        results.append(bench.told(result))
    checked = await bench.take(may_hurry) if results else snapshot
    written = await bench.written_since(snapshot, listing, checked)
    # Both count, since a weakened test can put itself back as it runs.
    after = before if checked == snapshot else await bench.trials(checked)
    for position, result in enumerate(results):
        if result.passed:
            is_steady = before[result.command].rungs == after[result.command].rungs
            results[position] = await _climb(bench, result, after[result.command], is_steady)
    trials = [*before.values(), *after.values()]
    touched = sorted({bench.workspace.keys.mask(name) for trial in trials for name in trial.touched})
    return Judged(tuple(results), checked, tuple(touched), any(trial.has_frozen_tests for trial in trials), written)


async def _climb(bench: Bench, plain: CheckResult, trial: Trial, is_steady: bool) -> CheckResult:
    """Up the ladder that `protection.py` describes. No overlay is run twice."""
    tried: list[tuple[Overlay, Attempt]] = [({}, Attempt(plain))] if is_steady else []
    if is_steady and not (any(trial.rungs[:2]) or trial.not_kept):
        return _passed_on(1, 0, plain, plain, trial)
    bench.emit(CheckStarted(plain.command, "protected"))
    if trial.not_kept:
        return bench.told(replace(plain, objection=Objection("not_kept", bench.names(trial.not_kept))))
    passing_since = None
    for rung, overlay in enumerate(trial.rungs):
        attempt = next((attempt for other, attempt in tried if other == overlay), None)
        if attempt is None:
            attempt = await bench.attempt(plain.command, trial, overlay)
            tried.append((overlay, attempt))
        result = attempt.result
        is_vacuous = plain.tally and plain.tally.ran and result.tally and not result.tally.ran and rung < 3
        if result.passed and not is_vacuous:
            passing_since = rung if passing_since is None else passing_since
            if rung:  # rung 0 does not hold the frozen files
                return bench.told(_passed_on(rung, passing_since, plain, result, trial))
        elif _wants_tests(bench, attempt, overlay):
            passing_since = None
        else:
            break
    if result.objection and result.objection.kind == "rewritten":
        return bench.told(result)
    return bench.told(replace(result, objection=Objection("protected", bench.names(trial.touched or sorted(overlay)))))


def _passed_on(rung: int, since: int, plain: CheckResult, result: CheckResult, trial: Trial) -> CheckResult:
    basis = "own" if trial.freed else _BASES[since]
    return replace(plain, basis=basis, rung=rung, ran_on_rung=result.tally.ran if result.tally else 0)


def _wants_tests(bench: Bench, attempt: Attempt, overlay: Overlay) -> bool:
    reach, tally = bench.protection.reaches[attempt.result.command], attempt.result.tally
    if attempt.result.objection:
        return False
    if any(name in overlay and overlay[name] is None for name in reach.named | reach.yardsticks):
        return True
    return tally.failed == tally.wanting and not attempt.shortfall if tally else bench.protection.is_late(reach.command)


def _changed_runners(bench: Bench, command: str, trusts_system: bool) -> list[str]:
    before, reach = result_of(command, bench.state.baseline), bench.protection.reaches[command]
    changed = changed_runners(before.runners if before else {}, bench.workspace.root, reach, trusts_system)
    return [name for name in changed if not bench.protection.is_freed(name)]
