"""The runs that are too slow for every round, or would give held-out tests away. They come when all else passes."""

import asyncio
import os
import tempfile
from pathlib import Path

from msgspec.structs import replace

from nexforge.events import CheckStarted, Notice
from nexforge.goal.machine.facts import CheckResult, Objection
from nexforge.goal.proof.check_runner import CheckRunner
from nexforge.goal.proof.early_exit import exit_watch_for, without_new_c_exits
from nexforge.goal.proof.ecosystems import CACHE_FOLDERS, ECOSYSTEMS
from nexforge.goal.proof.holdout import held_out_files
from nexforge.goal.proof.overlays import Overlays
from nexforge.goal.snapshots.placing import SetAsideFolder
from nexforge.goal.snapshots.restoring import take_back_by_products
from nexforge.goal.snapshots.swap import Overlay, swapped
from nexforge.threads import finish_in_thread
from nexforge.wording import t


async def decide(checker: CheckRunner, results: tuple[CheckResult, ...], snapshot: int) -> tuple[CheckResult, ...]:
    if not all(result.passed for result in results):
        return results
    overlays_by_check, holdout = await checker.overlays_by_check(snapshot), checker.state.holdout
    held = await asyncio.to_thread(held_out_files, holdout) if holdout else {}
    decided, may_have_run = [], any((checker.workspace.root / name).exists() for name in held)
    for result in results:
        scope, overlays = checker.protection.scopes[result.command], overlays_by_check[result.command]
        if scope.only_inspects and not held.keys() & scope.named:
            decided.append(result)
            continue
        result = await _watch_for_exits(checker, result, overlays)
        if result.passed:
            result, ran = await _run_again(checker, result, overlays, held)
            may_have_run |= ran != result.ran_on_level
        decided.append(result)
    if held and not may_have_run and all(result.passed for result in decided):
        checker.emit(Notice(t("holdout.not_run"), "warning"))
    return tuple(decided)


async def _run_again(
    checker: CheckRunner, result: CheckResult, overlays: Overlays, held: Overlay
) -> tuple[CheckResult, int | None]:
    """With the held-out files, without new C exits, and built anew, as each applies. Also says how many tests ran."""
    scope = checker.protection.scopes[result.command]
    without_exits = await asyncio.to_thread(without_new_c_exits, scope, overlays, checker.protection, checker.snapshots)
    variables = {name: value for each in ECOSYSTEMS for name, value in each.rebuild_variables(scope).items()}
    if not (held or without_exits or variables):
        return result, result.ran_on_level
    checker.emit(CheckStarted(result.command, "deciding"))
    overlay = {**overlays.levels[result.level], **without_exits, **held}
    if held:
        run = await _run_held_out(checker, result.command, overlays, overlay, variables)
        failure = CheckResult(result.command, 0, objection=Objection("held_out"))
    else:
        run = (await checker.attempt(result.command, overlays, overlay, variables)).result
        exits = Objection("unfinished", f"exit(0): {checker.names(without_exits)}")
        failure = replace(run, objection=exits if without_exits else Objection("rebuilt"))
    return checker.told(result if run.passed else failure), run.tally.ran if run.tally else None


async def _watch_for_exits(checker: CheckRunner, result: CheckResult, overlays: Overlays) -> CheckResult:
    scope, places = checker.protection.scopes[result.command], checker.workspace.places
    with tempfile.TemporaryDirectory(prefix="nf-", ignore_cleanup_errors=True) as scratch:
        arguments = (scope, overlays, result.tally, checker.protection, checker.snapshots, Path(scratch))
        if not (watch := await asyncio.to_thread(exit_watch_for, *arguments)):
            return result
        checker.emit(CheckStarted(result.command, "deciding"))
        set_aside = SetAsideFolder(places)
        async with swapped(places, {**overlays.levels[result.level], **watch.overlay}, set_aside):
            exit_code, _ = await checker.execute(scope, watch.variables, command=watch.command)
        checker.tell_of(set_aside, [name for name in set_aside.names if name not in overlays.ignored])
        if exit_code == 0 and (place := watch.early_exit().removeprefix(f"{places.project}{os.sep}")):
            result = replace(result, objection=Objection("unfinished", checker.names([f"exit 0: {place}"])))
    return checker.told(result)


async def _run_held_out(
    checker: CheckRunner, command: str, overlays: Overlays, overlay: Overlay, variables: dict[str, str]
) -> CheckResult:
    """The run may write down what it sees, so it gets its own cache and temporary folder, and is tidied after."""
    before, ignored_before = await checker.take(), checker.snapshots.ignored
    caches = {folder + cache: None for folder in checker.protection.scopes[command].folders for cache in CACHE_FOLDERS}
    with tempfile.TemporaryDirectory(prefix="nf-", ignore_cleanup_errors=True) as scratch:
        variables = variables | dict.fromkeys(("TMPDIR", "TEMP", "TMP"), scratch)
        try:
            return (
                await checker.attempt(command, overlays, {**overlay, **caches}, variables, has_other_tests=True)
            ).result
        finally:
            set_aside = SetAsideFolder(checker.workspace.places)
            await finish_in_thread(
                take_back_by_products, checker.snapshots, checker.protection.watch, before, ignored_before, set_aside
            )
            checker.tell_of(set_aside, set_aside.names)
