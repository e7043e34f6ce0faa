"""Proves the change, once every check passes: finds the candidates, breaks the code, and says what came of it."""

import asyncio
import contextlib
import itertools
import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from nexforge.events import Findings, Lack
from nexforge.proof.change.candidates import CheckTrials
from nexforge.proof.change.changed_tests import changed_tests, refused_changes
from nexforge.proof.change.claims import claims_in
from nexforge.proof.change.groundwork import Groundwork
from nexforge.proof.change.line_proof import LineProof
from nexforge.proof.change.requirement_proof import judged_requirements
from nexforge.proof.check_result import CheckResult, Objection
from nexforge.proof.judging.check_round import CheckRound
from nexforge.proof.judging.old_tests import MAX_LISTED_TESTS
from nexforge.proof.line_verdicts import LineVerdict, counts_of, gaps_in, untested_and_undecided
from nexforge.proof.protection.conventions import is_code
from nexforge.proof.running.check_runner import CheckRunner
from nexforge.proof.terms import Judged

MAX_WITNESSES, MAX_CHANGED_TESTS, MAX_GAPS = 1000, 200, 5000

_MOST_TELLING_FIRST: tuple[Lack, ...] = ("passes_before", "no_test", "no_change")
_Found = TypeVar("_Found")


@dataclass(frozen=True)
class ProvedChange:
    """A check fails after all if the director let one of its tests go for a form that may not stand."""

    results: tuple[CheckResult, ...]
    findings: Findings | None = None  # if they all pass
    verdicts: Sequence[LineVerdict] = ()
    requirements: tuple[Judged, ...] = ()


async def prove_change(groundwork: Groundwork, checked: CheckRound, results: tuple[CheckResult, ...]) -> ProvedChange:
    checker, checks = groundwork.checker, []
    await groundwork.wait_for_changes()
    for result in results:
        suite, change = groundwork.suites[result.command], groundwork.changes[result.command]
        checks.append(CheckTrials(suite, result, checked.passes[result.command], change))
    claims = await asyncio.to_thread(claims_in, checker, checked)
    async with contextlib.aclosing(LineProof(groundwork, checks, claims.wanting_a_witness)) as proof:
        await proof.find_candidates()
        results = tuple([await _with_refused_changes(check) for check in checks])
        all_pass = all(result.passed for result in results)
        if all_pass:
            await proof.judge()
    judged = await judged_requirements(checker, claims, checks, proof) if all_pass else ()
    for check in checks:
        if check.suite.was_in_place and not check.suite.scope.only_inspects:  # the last build must be of the true code
            await check.suite.run({}, check.found.approved + check.found.written)
    if not all_pass:
        return ProvedChange(results)
    verdicts = _masked(checker, proof.verdicts, list[LineVerdict])
    findings = await asyncio.to_thread(_findings, checker, checks, proof)
    return ProvedChange(results, findings, verdicts, _masked(checker, judged, tuple[Judged, ...]))


async def _with_refused_changes(check: CheckTrials) -> CheckResult:
    if not (refused := await refused_changes(check)):
        return check.result
    failing = tuple(refused[:MAX_LISTED_TESTS])
    return replace(check.result, objection=Objection("not_changed"), failing=failing, failing_count=len(refused))


def _findings(checker: CheckRunner, checks: Sequence[CheckTrials], proof: LineProof) -> Findings:
    witnesses, verdicts = proof.witnesses, proof.verdicts
    lack, candidates = (None, ()) if witnesses else _lack(checks, proof)
    changed = (each for check in checks for each in changed_tests(check, checker.terms.test_changes))
    untested, undecided = untested_and_undecided(verdicts)
    counts = counts_of(verdicts)
    findings = Findings(
        witnesses=tuple(witnesses[:MAX_WITNESSES]),
        lack=lack,
        candidates=tuple(candidates[:MAX_LISTED_TESTS]),
        changed_tests=tuple({each.test: each for each in itertools.islice(changed, MAX_CHANGED_TESTS)}.values()),
        unnoticed=tuple(gaps_in(verdicts)[:MAX_GAPS]),
        untried_lines=counts.untried,
        flaky=tuple(dict.fromkeys(each for check in checks for each in (*check.result.flaky, *check.found.unsteady))),
        allowed_failures=tuple(dict.fromkeys(each for check in checks for each in check.result.allowed)),
        no_test=checker.terms.no_test,
        lines=counts,
        untested=tuple(untested[:MAX_GAPS]),
        undecided=tuple(undecided[:MAX_GAPS]),
        left_out=tuple(filter(is_code, proof.left_out))[:MAX_GAPS],  # a file of data has no lines to judge
        is_held=proof.is_held,
        out_of_time=proof.is_unsure_for_lack_of_time,
        claimed=tuple(claim.number for claim in checker.terms.claims if claim.no_test),
    )
    return _masked(checker, findings, Findings)


def _masked(checker: CheckRunner, found: _Found, kind: type[_Found]) -> _Found:
    """The forms and the breaks quote the project's files, which may hold a key or bytes that are no text."""
    encoded = json.dumps(msgspec.to_builtins(found), ensure_ascii=False).encode(errors="replace")
    return msgspec.json.decode(checker.project.keys.mask_json(encoded), type=kind)


def _lack(checks: Sequence[CheckTrials], proof: LineProof) -> tuple[Lack, Sequence[str]]:
    written = [test.id for check in checks for test in check.found.written]
    if proof.is_unsure_for_lack_of_time:
        return "out_of_time", written
    if written:
        return "unnoticing" if proof.search.has_tried_any else "no_breaks", written
    if proof.has_no_code:
        return "no_code", ()
    unsteady = [test for check in checks for test in check.found.unsteady]
    if unsteady:
        return "unsteady", unsteady
    lacks = [check.found.lack for check in checks if check.runs_tests] or [check.found.lack for check in checks]
    return min(lacks, key=lambda lack: _MOST_TELLING_FIRST.index(lack[0]), default=("no_test", ()))
