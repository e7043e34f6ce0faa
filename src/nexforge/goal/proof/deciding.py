"""The runs that are too dear, or too telling, for every round. They come only when all else passes."""

import asyncio
import os
import tempfile
from pathlib import Path

from msgspec.structs import replace

from nexforge.events import CheckStarted, Notice
from nexforge.goal.facts import CheckResult, Objection
from nexforge.goal.proof.bench import Bench
from nexforge.goal.proof.early_exit import tripwire_for, without_new_c_exits
from nexforge.goal.proof.holdout import held_out_files
from nexforge.goal.proof.protection import Trial
from nexforge.goal.tree.placing import Attic
from nexforge.goal.tree.restoring import take_back_litter
from nexforge.goal.tree.swap import Overlay, swapped
from nexforge.threads import finish_in_thread
from nexforge.wording import t


async def decide(bench: Bench, results: tuple[CheckResult, ...], snapshot: int) -> tuple[CheckResult, ...]:
    if not all(result.passed for result in results):
        return results
    trials, holdout = await bench.trials(snapshot), bench.state.holdout
    held = await asyncio.to_thread(held_out_files, holdout) if holdout else {}
    decided, may_have_run = [], any((bench.workspace.root / name).exists() for name in held)
    for result in results:
        reach, trial = bench.protection.reaches[result.command], trials[result.command]
        if reach.only_inspects and not held.keys() & reach.named:
            decided.append(result)
            continue
        result = await _watch_for_exits(bench, result, trial)
        silenced = await asyncio.to_thread(without_new_c_exits, reach, trial, bench.protection, bench.snapshots)
        if result.passed and (held or silenced or reach.makes):
            bench.emit(CheckStarted(result.command, "deciding"))
            # What make takes for up to date may have been put there by hand.
            variables = {"MAKEFLAGS": f"B {os.getenv('MAKEFLAGS', '')}".strip()} if reach.makes else {}
            overlay = {**trial.rungs[result.rung], **silenced, **held}
            if held:
                run = await _run_held_out(bench, result.command, trial, overlay, variables)
                may_have_run |= not run.tally or run.tally.ran != result.ran_on_rung
                failure = CheckResult(result.command, 0, objection=Objection("held_out"))
            else:
                run = (await bench.attempt(result.command, trial, overlay, variables)).result
                exits = Objection("unfinished", f"exit(0): {bench.names(silenced)}")
                failure = replace(run, objection=exits if silenced else Objection("rebuilt"))
            result = bench.told(result if run.passed else failure)
        decided.append(result)
    if held and not may_have_run and all(result.passed for result in decided):
        bench.emit(Notice(t("holdout.not_run"), "warning"))
    return tuple(decided)


async def _watch_for_exits(bench: Bench, result: CheckResult, trial: Trial) -> CheckResult:
    reach, places = bench.protection.reaches[result.command], bench.workspace.places
    with tempfile.TemporaryDirectory(prefix="nf-", ignore_cleanup_errors=True) as scratch:
        arguments = (reach, trial, result.tally, bench.protection, bench.snapshots, Path(scratch))
        if not (wire := await asyncio.to_thread(tripwire_for, *arguments)):
            return result
        bench.emit(CheckStarted(result.command, "deciding"))
        attic = Attic(places)
        async with swapped(places, {**trial.rungs[result.rung], **wire.overlay}, attic):
            exit_code, _ = await bench.execute(reach, wire.variables, command=wire.command)
        bench.tell_of(attic, [name for name in attic.names if name not in trial.ignored])
        if exit_code == 0 and (place := wire.tripped_by().removeprefix(f"{places.project}{os.sep}")):
            result = replace(result, objection=Objection("unfinished", bench.names([f"exit 0: {place}"])))
    return bench.told(result)


async def _run_held_out(
    bench: Bench, command: str, trial: Trial, overlay: Overlay, variables: dict[str, str]
) -> CheckResult:
    """The run may write down what it sees, so it gets its own cache and temporary folder, and is tidied after."""
    before, ignored_before = await bench.take(), bench.snapshots.ignored
    caches = {f"{folder}.pytest_cache": None for folder in bench.protection.reaches[command].folders}
    with tempfile.TemporaryDirectory(prefix="nf-", ignore_cleanup_errors=True) as scratch:
        variables = variables | dict.fromkeys(("TMPDIR", "TEMP", "TMP"), scratch)
        try:
            return (await bench.attempt(command, trial, {**overlay, **caches}, variables, has_other_tests=True)).result
        finally:
            attic = Attic(bench.workspace.places)
            await finish_in_thread(
                take_back_litter, bench.snapshots, bench.protection.watch, before, ignored_before, attic
            )
            bench.tell_of(attic, attic.names)
