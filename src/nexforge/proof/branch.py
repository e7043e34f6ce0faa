"""The proof for work that no goal made. Its base commit stands for a goal's start, and nothing is kept afterwards."""

import asyncio
import contextlib
import functools
import os
from collections.abc import Iterator
from pathlib import Path

import msgspec
from msgspec.structs import replace

from nexforge.base.errors import UserError
from nexforge.base.text import listed
from nexforge.base.wording import t
from nexforge.config.loading import Config
from nexforge.display.reports.branch import checks_report, summary_of, title_of
from nexforge.display.reports.findings import SHOWN_ON_PAGE, tests_report, verdict_sentence
from nexforge.events import ChangeTried, CheckOutcome, Emit, Findings, Notice, Proof
from nexforge.proof.check_result import CheckResult
from nexforge.proof.dependencies import files_with_other_dependencies
from nexforge.proof.descriptions import objection_text
from nexforge.proof.final_verdict import FinalVerdict, Reruns, final_verdict
from nexforge.proof.judging.baseline import take_baseline
from nexforge.proof.protection.protected_files import Protection, read_from_project
from nexforge.proof.running.check_runner import CheckRunner
from nexforge.proof.running.pipes import warning_about
from nexforge.proof.running.sandbox import confined_project
from nexforge.proof.terms import EarlierRuns, ProofTerms, TestChange
from nexforge.proof.test_runners import own_test_commands
from nexforge.snapshots.git_base import base_commit, files_at
from nexforge.snapshots.store import store_of
from nexforge.snapshots.swap import Overlay
from nexforge.snapshots.taking import Snapshots
from nexforge.system.browser import require_a_place_for_page, save_page
from nexforge.system.project import Project

# With no director, any old test may change, within the limits that hold for a director. The reviewer sees them all.
_ANY_TEST = TestChange("*", "")


async def prove_branch(
    config: Config, terms: ProofTerms, base: str | None, emit: Emit, page: Path | None = None
) -> ChangeTried:
    """Call it with the project's lock held. With no checks in the terms, it runs the project's own tests."""
    root = config.places.project
    if page:
        require_a_place_for_page(page)
    commit = await asyncio.to_thread(base_commit, root, base)
    at_base = await asyncio.to_thread(files_at, root, commit)
    terms = _completed(terms, root)
    for command in terms.checks:
        if warning := warning_about(command):
            emit(Notice(warning, "warning"))

    with _temporary_project(config, terms) as project:
        snapshots = Snapshots(project)
        start = await asyncio.to_thread(lambda: snapshots.add_earlier(snapshots.take(), at_base))

        async def checker_for(terms: ProofTerms, earlier: EarlierRuns) -> CheckRunner:
            protection = await asyncio.to_thread(Protection, terms, earlier, snapshots, start)
            return CheckRunner(project, protection, config.settings.goal.check_timeout, emit)

        checker = await checker_for(terms, EarlierRuns(start_snapshot=start))
        baseline = await _baseline(checker, at_base)
        if any(result.allowed for result in baseline):
            terms = _without_doubtful_allowances(terms, files_with_other_dependencies(root, at_base), emit)
        earlier = EarlierRuns(start_snapshot=start, baseline=baseline, has_work_begun=True)
        checker = await checker_for(terms, earlier)
        verdict = await final_verdict(checker, terms.checks, await checker.take(), trusts_system=True, reruns=Reruns())
        checks = tuple(_outcome(result, earlier.baseline_of(result.command)) for result in verdict.results)
        found = msgspec.structs.asdict(verdict.findings or Findings())
        shown = {name: value for name, value in found.items() if name in ChangeTried.__struct_fields__}
        tried = ChangeTried(*_judged(verdict.findings), commit, len(at_base), checks, **shown)
        if page:
            await asyncio.to_thread(lambda: save_page(page, _review_page(tried, verdict, snapshots, start)))
    return tried


def _review_page(tried: ChangeTried, verdict: FinalVerdict, snapshots: Snapshots, start: int) -> str:
    from nexforge.proof.review.page import Review, page_of, review_part

    details = checks_report(tried) + (tests_report(verdict.findings, SHOWN_ON_PAGE) if verdict.findings else [])
    review = Review(tried.proof, title_of(tried), [summary_of(tried)], details, verdict.findings, verdict.verdicts)
    return page_of(review_part(review, snapshots, snapshots.differences(start, verdict.checked.snapshot)))


def _completed(terms: ProofTerms, root: Path) -> ProofTerms:
    terms = replace(terms, test_changes=(_ANY_TEST,))
    if terms.checks:
        return terms
    found = own_test_commands(root, functools.partial(read_from_project, root))
    if not found:
        raise UserError(t("prove.no_checks"), "not_found")
    return replace(terms, checks=found, guards=found)


async def _baseline(checker: CheckRunner, at_base: Overlay) -> tuple[CheckResult, ...]:
    results = [await take_baseline(checker, scope, overlay=at_base) for scope in checker.protection.scopes.values()]
    for result in results:
        if result.missing:
            raise UserError(t("prove.cannot_run", command=result.command, program=result.missing), "not_found")
    return tuple(results)


def _without_doubtful_allowances(terms: ProofTerms, dependency_files: list[str], emit: Emit) -> ProofTerms:
    """The base commit ran with today's packages. If the change has altered those, its failures may be the change's."""
    if not dependency_files:
        return terms
    named = tuple(name for name in terms.allow_failing if name != "*")
    if terms.guards or named != terms.allow_failing:
        emit(Notice(t("prove.other_dependencies", names=listed(dependency_files, 5)), "warning"))
    return replace(terms, guards=(), allow_failing=named)


@contextlib.contextmanager
def _temporary_project(config: Config, terms: ProofTerms) -> Iterator[Project]:
    """Nothing that is stored for it outlives the block."""
    places = config.places
    project = confined_project(config, terms, owner=os.urandom(8).hex())
    had_folder = places.local.exists()
    try:
        yield project
    finally:
        store_of(places, project.owner).unlink(missing_ok=True)
        if not had_folder:  # the sandbox makes it, in order to shut it
            with contextlib.suppress(OSError):
                (places.local / ".gitignore").unlink()
                places.local.rmdir()


def _judged(findings: Findings | None) -> tuple[Proof, str]:
    if not findings:
        return "none", t("prove.fails")
    if findings.proof == "proved":
        return "proved", t("prove.proved")
    return findings.proof, f"{t('prove.passes')} {verdict_sentence(findings)}"


def _outcome(result: CheckResult, before: CheckResult | None) -> CheckOutcome:
    objection = objection_text(result)
    if result.exit_code is None:
        objection = t("check.timed_out")
    return CheckOutcome(
        command=result.command,
        passed=result.passed,
        passed_before=bool(before and before.passed),
        tests_ran=result.tally.ran if result.tally else None,
        objection=objection,
        failing=result.failing,
        failing_count=result.failing_count,
        output="" if result.passed else result.output,
    )
