"""The requirements' part in the proof of a change: which witnesses to seek, and which tests pass before and after."""

import asyncio
from collections.abc import Sequence

from nexforge.events import GAIN_WITNESS
from nexforge.proof.change.candidates import CheckTrials
from nexforge.proof.change.line_proof import LineProof
from nexforge.proof.requirements.judging import Claims, Shown
from nexforge.proof.running.check_runner import CheckRunner
from nexforge.proof.terms import Judged, Shortfall


async def judged_requirements(
    checker: CheckRunner, claims: Claims, checks: Sequence[CheckTrials], proof: LineProof
) -> tuple[Judged, ...]:
    written = {test.id for check in checks for test in check.found.written}
    unsteady = {test for check in checks for test in (*check.found.unsteady, *check.result.flaky)}

    def why_no_witness(test_id: str) -> Shortfall:
        if test_id in written:
            return "out_of_time" if proof.has_cut_the_search_short else "unnoticing"
        return "unsteady" if test_id in unsteady else "passes_before"

    witnesses = set(proof.witnesses)
    if checker.terms.measure:  # a goal comes to its proof only with a confirmed gain
        witnesses.add(GAIN_WITNESS + checker.terms.measure)
    kept = await _kept(checks, claims.said_to_be_kept)
    return await asyncio.to_thread(claims.judged, Shown(witnesses, kept, why_no_witness))


async def _kept(checks: Sequence[CheckTrials], groups: Sequence[frozenset[str]]) -> set[str]:
    """Tests that pass before and after. Only a group with none from the baseline is run on the starting code."""
    kept = {test_id for check in checks for test_id in _kept_by_the_baseline(check)}
    wanted = {test_id for group in groups if group.isdisjoint(kept) for test_id in group}
    for check in checks:
        suite = check.suite
        tests = [test for test in {**check.passing, suite.whole.id: suite.whole}.values() if test.id in wanted]
        tests = [test for test in tests if test.id not in check.found.failing_at_start]
        if tests:
            run = await suite.run(check.change.with_new_tests, tests)
            failing = suite.not_passing_in(run, tests)
            kept.update(test.id for test in tests if test not in failing)
    return kept


def _kept_by_the_baseline(check: CheckTrials) -> set[str]:
    start = check.passed.attempts.old.start
    kept = {test_id for test_id in check.passing if start.passes(test_id)} - set(check.passed.contradicted)
    before = check.suite.checker.earlier.baseline_of(check.result.command)
    if before and before.passed:
        kept.add(check.result.command)
    return kept
