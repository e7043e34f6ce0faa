"""The runs that are too slow for every round, or would give held-out tests away. They come when all else passes."""

import asyncio
import contextlib
import os
import tempfile
from collections.abc import AsyncIterator, Callable
from pathlib import Path

from msgspec.structs import replace

from nexforge.base.threads import finish_in_thread
from nexforge.base.wording import t
from nexforge.events import CheckStarted, Notice
from nexforge.proof.check_result import CheckResult, Objection
from nexforge.proof.deciding.early_exit import exit_watch_for, without_new_c_exits
from nexforge.proof.deciding.made_flaky import with_new_flakiness
from nexforge.proof.judging.attempts import Attempts
from nexforge.proof.judging.check_round import CheckRound, Pass
from nexforge.proof.protection.holdout import held_out_files
from nexforge.proof.running.check_runner import CheckRunner
from nexforge.proof.test_runners import CACHE_FOLDERS, ECOSYSTEMS
from nexforge.snapshots.placing import SetAsideFolder
from nexforge.snapshots.restoring import take_back_by_products
from nexforge.snapshots.swap import Overlay


async def decide(checker: CheckRunner, checked: CheckRound, with_holdout: bool = True) -> tuple[CheckResult, ...]:
    if not all(result.passed for result in checked.results):
        return checked.results
    holdout = checker.terms.holdout if with_holdout else None
    held = await asyncio.to_thread(held_out_files, holdout) if holdout else {}
    decided, may_have_run = [], any((checker.project.root / name).exists() for name in held)
    for result in checked.results:
        passed = checked.passes[result.command]
        if passed.attempts.scope.only_inspects and not held.keys() & passed.attempts.scope.named:
            decided.append(result)
            continue
        result = await with_new_flakiness(checker, result, passed, checked.snapshot)
        if result.passed:
            result = await _watch_for_exits(checker, result, passed)
        if result.passed:
            result, ran = await _run_again(checker, result, passed, held)
            may_have_run |= ran != result.ran_on_level
        decided.append(result)
    if held and not (may_have_run or checker.terms.measure) and all(result.passed for result in decided):
        checker.emit(Notice(t("holdout.not_run"), "warning"))
    return tuple(decided)


async def _run_again(
    checker: CheckRunner, result: CheckResult, passed: Pass, held: Overlay
) -> tuple[CheckResult, int | None]:
    """With the held-out files, without new C exits, and built anew, as each applies. Also says how many tests ran."""
    scope, overlays = passed.attempts.scope, passed.attempts.overlays
    without_exits = await asyncio.to_thread(without_new_c_exits, scope, overlays, checker.protection, checker.snapshots)
    variables = {name: value for each in ECOSYSTEMS for name, value in each.rebuild_variables(scope).items()}
    if not (held or without_exits or variables):
        return result, result.ran_on_level
    checker.emit(CheckStarted(result.command, "deciding"))
    overlay = {**passed.overlay, **without_exits, **held}
    if held:
        run = await _run_held_out(checker, passed.attempts, overlay, variables)
        failure = CheckResult(result.command, 0, objection=Objection("held_out"))
    else:
        run = (await passed.attempts.make(overlay, variables=variables)).result
        exits = Objection("unfinished", f"exit(0): {checker.names(without_exits)}")
        failure = replace(run, objection=exits if without_exits else Objection("rebuilt"))
    tests_ran = run.tally.ran if run.tally else None
    return checker.told(result if run.passed else failure), tests_ran


async def _watch_for_exits(checker: CheckRunner, result: CheckResult, passed: Pass) -> CheckResult:
    scope, root = passed.attempts.scope, checker.project.root
    with tempfile.TemporaryDirectory(prefix="nf-", ignore_cleanup_errors=True) as scratch:
        arguments = (
            scope,
            passed.attempts.overlays,
            result.tally,
            checker.protection,
            checker.snapshots,
            Path(scratch),
        )
        if not (watch := await asyncio.to_thread(exit_watch_for, *arguments)):
            return result
        checker.emit(CheckStarted(result.command, "deciding"))
        async with checker.viewing(scope, {**passed.overlay, **watch.overlay}) as view:
            exit_code, _ = await checker.execute(scope, watch.command, watch.variables, view)
        if exit_code == 0 and (place := watch.early_exit().removeprefix(f"{root}{os.sep}")):
            result = replace(result, objection=Objection("unfinished", checker.names([f"exit 0: {place}"])))
    return checker.told(result)


async def _run_held_out(
    checker: CheckRunner, attempts: Attempts, overlay: Overlay, variables: dict[str, str]
) -> CheckResult:
    """The run may write down what it sees, so it gets its own cache and temporary folder, and leaves nothing behind."""
    caches = {folder + cache: None for folder in attempts.scope.folders for cache in CACHE_FOLDERS}
    was_in_place = True
    with tempfile.TemporaryDirectory(prefix="nf-", ignore_cleanup_errors=True) as scratch:
        variables = variables | dict.fromkeys(("TMPDIR", "TEMP", "TMP"), scratch)
        async with leaving_no_trace(checker, lambda: was_in_place):
            attempt = await attempts.make({**overlay, **caches}, variables=variables, has_held_out=True)
            was_in_place = attempt.run.was_in_place
            return attempt.result


@contextlib.asynccontextmanager
async def leaving_no_trace(checker: CheckRunner, was_in_place: Callable[[], bool]) -> AsyncIterator[None]:
    """Afterwards it sets aside what runs on the real files have written."""
    before, ignored_before = await checker.take(), checker.snapshots.ignored
    try:
        yield
    finally:
        if was_in_place():
            set_aside, watch = SetAsideFolder(checker.project.places), checker.protection.watch
            await finish_in_thread(take_back_by_products, checker.snapshots, watch, before, ignored_before, set_aside)
            checker.tell_of(set_aside, set_aside.names)
