"""The proof for work that no goal made. Its base commit stands for a goal's start, and nothing is kept afterwards."""

import asyncio
import contextlib
import functools
import os
from collections.abc import Iterator

import msgspec
from msgspec.structs import replace

from nexforge.config.loading import Config
from nexforge.errors import UserError
from nexforge.events import ChangeTried, CheckOutcome, Emit, Findings, Notice, Proof
from nexforge.goal.machine import facts
from nexforge.goal.machine.rules import begin
from nexforge.goal.machine.state import State, result_of
from nexforge.goal.proof.baseline import take_baseline
from nexforge.goal.proof.check_runner import CheckRunner
from nexforge.goal.proof.dependencies import files_with_other_dependencies
from nexforge.goal.proof.descriptions import objection_text
from nexforge.goal.proof.ecosystems import own_test_commands
from nexforge.goal.proof.pipes import warning_about
from nexforge.goal.proof.protection import Protection, read_from_project
from nexforge.goal.proof.reruns import Reruns, final_verdict
from nexforge.goal.proof.sandbox import confine, sandbox_for
from nexforge.proof_text import lack_sentence
from nexforge.snapshots.git_base import base_commit, files_at
from nexforge.snapshots.store import store_of
from nexforge.snapshots.taking import Snapshots
from nexforge.text import listed
from nexforge.tools.workspace import Workspace
from nexforge.wording import t

# With no director, any old test may change, within the limits that hold for a director. The reviewer sees them all.
_ANY_TEST = facts.TestChange("*", "")


async def prove_branch(config: Config, terms: facts.TermsSet, base: str | None, emit: Emit) -> ChangeTried:
    """Call it with the project's lock held."""
    root = config.places.project
    commit = await asyncio.to_thread(base_commit, root, base)
    files = await asyncio.to_thread(files_at, root, commit)
    guards = () if terms.checks else own_test_commands(root, functools.partial(read_from_project, root))
    if not (terms.checks or guards):
        raise UserError(t("prove.no_checks"), "not_found")
    start = facts.Started(facts.JOURNAL_VERSION, os.urandom(8).hex(), "", terms.checks or guards, 0, True, terms)
    state = replace(begin(start), guards=guards, test_changes=(_ANY_TEST,))
    for warning in filter(None, map(warning_about, state.checks)):
        emit(Notice(warning, "warning"))
    with _workspace(config, state) as workspace:
        snapshots = Snapshots(workspace)
        origin = await asyncio.to_thread(lambda: snapshots.add_earlier(snapshots.take(), files))
        state = replace(state, origin=facts.Baselined((), origin))

        async def checker_for(state: State) -> CheckRunner:
            protection = await asyncio.to_thread(Protection, state, snapshots, origin)
            return CheckRunner(workspace, snapshots, state, protection, config.settings.goal.check_timeout, emit)

        checker = await checker_for(state)
        baseline = [await take_baseline(checker, each, overlay=files) for each in checker.protection.scopes.values()]
        if unrunnable := next((each for each in baseline if each.missing), None):
            raise UserError(t("prove.cannot_run", command=unrunnable.command, program=unrunnable.missing), "not_found")
        if any(each.allowed for each in baseline) and (changed := files_with_other_dependencies(root, files)):
            named = tuple(name for name in state.allow_failing if name != "*")
            if state.guards or named != state.allow_failing:
                emit(Notice(t("prove.other_dependencies", names=listed(changed, 5)), "warning"))
            state = replace(state, guards=(), allow_failing=named)
        checker = await checker_for(replace(state, baseline=tuple(baseline), round=1))
        verdict = await final_verdict(checker, state.checks, await checker.take(), True, Reruns())
    checks = tuple(_outcome(result, result_of(result.command, tuple(baseline))) for result in verdict.results)
    proof, reason = _judged(verdict.findings)
    found = msgspec.structs.asdict(verdict.findings or Findings())
    shown = {name: value for name, value in found.items() if name in ChangeTried.__struct_fields__}
    return ChangeTried(proof, reason, commit, len(files), checks, **shown)


@contextlib.contextmanager
def _workspace(config: Config, state: State) -> Iterator[Workspace]:
    places, sandbox = config.places, sandbox_for(config)
    confine(sandbox, config, state)
    had_folder = places.local.exists()
    try:
        yield Workspace(places, config.keys, state.start.id, sandbox)
    finally:
        store_of(places, state.start.id).unlink(missing_ok=True)
        if not had_folder:  # the sandbox makes it, in order to shut it
            with contextlib.suppress(OSError):
                (places.local / ".gitignore").unlink()
                places.local.rmdir()


def _judged(findings: Findings | None) -> tuple[Proof, str]:
    if not findings:
        return "none", t("prove.fails")
    return (
        ("proved", t("prove.proved"))
        if findings.witnesses
        else ("guarded", f"{t('prove.guarded')} {lack_sentence(findings)}")
    )


def _outcome(result: facts.CheckResult, before: facts.CheckResult | None) -> CheckOutcome:
    return CheckOutcome(
        command=result.command,
        passed=result.passed,
        passed_before=bool(before and before.passed),
        tests_ran=result.tally.ran if result.tally else None,
        objection=objection_text(result) if result.exit_code is not None else t("check.timed_out"),
        failing=result.failing,
        failing_count=result.failing_count,
        output="" if result.passed else result.output,
    )
