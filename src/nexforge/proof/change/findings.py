"""Proves the change, once every check passes: finds the candidates, breaks the code, and says what came of it."""

import asyncio
import itertools
import json
from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from nexforge.base.line_diff import changed_stretches
from nexforge.events import Findings, Lack, ProofStep
from nexforge.proof.change.break_trials import BreakTrials
from nexforge.proof.change.breaks import Break, breaks_of
from nexforge.proof.change.candidates import CheckTrials
from nexforge.proof.change.changed_tests import changed_tests, refused_changes
from nexforge.proof.change.starting_code import change_since_start
from nexforge.proof.check_result import CheckResult, Objection
from nexforge.proof.judging.check_round import CheckRound
from nexforge.proof.judging.old_tests import MAX_LISTED_TESTS
from nexforge.proof.protection.edited_tests import EditedFile
from nexforge.proof.running.check_runner import CheckRunner

# The whole proof at consent gets the longer of these two.
PROOF_SECONDS, PROOF_SUITE_RUNS = 55, 3
MAX_WITNESSES, MAX_CHANGED_TESTS = 1000, 200

_MOST_TELLING_FIRST: tuple[Lack, ...] = ("passes_before", "no_test", "no_change")


async def prove_change(
    checker: CheckRunner, checked: CheckRound, results: tuple[CheckResult, ...], began: float
) -> tuple[tuple[CheckResult, ...], Findings | None]:
    """A check fails after all if the director let one of its tests go for a form that may not stand."""
    checks = []
    for result in results:
        passed = checked.passes[result.command]
        change = await asyncio.to_thread(
            change_since_start, checker.protection, passed.attempts.scope, checked.snapshot
        )
        checks.append(CheckTrials(checker, result, passed, change))
        await checks[-1].find_candidates()
    results = tuple([await _with_refused_changes(check) for check in checks])
    findings = None
    if all(result.passed for result in results):
        suite = sum(check.passed.plain.seconds for check in checks)
        trials = await _try_breaks(checker, checks, began + max(PROOF_SECONDS, PROOF_SUITE_RUNS * suite))
        findings = await asyncio.to_thread(_findings, checker, checks, trials)
    for check in checks:
        if check.was_in_place and not check.scope.only_inspects:  # what was last built there must be the true code
            await check.run({}, check.found.approved + check.found.written)
    return results, findings


async def _with_refused_changes(check: CheckTrials) -> CheckResult:
    if not (refused := await refused_changes(check)):
        return check.result
    failing = tuple(refused[:MAX_LISTED_TESTS])
    return replace(check.result, objection=Objection("not_changed"), failing=failing, failing_count=len(refused))


async def _try_breaks(checker: CheckRunner, checks: Sequence[CheckTrials], deadline: float) -> BreakTrials:
    testing = [check for check in checks if check.runs_tests or check.found.written]
    breaks: list[Break] = []
    if testing:
        sources = testing[0].change.sources
        for other in testing[1:]:  # to another check, one of these may be a test
            sources = [file for file in sources if file in other.change.sources]
        breaks = await asyncio.to_thread(lambda: breaks_of(sources, _new_test_lines(testing[0].change.tests)))
    if breaks:
        checker.emit(
            ProofStep("breaks", testing[0].result.command, len({(each.file.name, each.line) for each in breaks}))
        )
    trials = BreakTrials(testing, breaks, deadline)
    await trials.run()
    return trials


def _new_test_lines(files: Sequence[EditedFile]) -> str:
    """With their files' names, and the few lines before them, which may name the test."""
    parts = [file.name for file in files]
    for file in files:
        lines = file.after.split("\n")
        for _, new in changed_stretches(file.before.split("\n"), lines):
            parts += lines[max(new.start - 4, 0) : new.stop]
    return "\n".join(parts)


def _findings(checker: CheckRunner, checks: Sequence[CheckTrials], trials: BreakTrials) -> Findings:
    witnesses = [*(test.id for check in checks for test in check.found.approved), *trials.witnesses]
    lack, candidates = (None, ()) if witnesses else _lack(checks, trials)
    changed = (each for check in checks for each in changed_tests(check, checker.terms.test_changes))
    findings = Findings(
        witnesses=tuple(dict.fromkeys(witnesses))[:MAX_WITNESSES],
        lack=lack,
        candidates=tuple(candidates[:MAX_LISTED_TESTS]),
        changed_tests=tuple({each.test: each for each in itertools.islice(changed, MAX_CHANGED_TESTS)}.values()),
        unnoticed=tuple(trials.unnoticed),
        untried_lines=trials.untried_lines,
        flaky=tuple(dict.fromkeys(each for check in checks for each in (*check.result.flaky, *check.found.unsteady))),
        allowed_failures=tuple(dict.fromkeys(each for check in checks for each in check.result.allowed)),
        no_test=checker.terms.no_test,
    )
    # The forms and the breaks quote the project's files, which may hold a key or bytes that are no text.
    encoded = json.dumps(msgspec.to_builtins(findings), ensure_ascii=False).encode(errors="replace")
    return msgspec.json.decode(checker.project.keys.mask_json(encoded), type=Findings)


def _lack(checks: Sequence[CheckTrials], trials: BreakTrials) -> tuple[Lack, Sequence[str]]:
    written = [test.id for check in checks for test in check.found.written]
    if written and trials.is_out_of_time:
        return "out_of_time", written
    if written and trials.has_tried_any:
        return "unnoticing", written
    if written:
        return "no_breaks", written
    unsteady = [test for check in checks for test in check.found.unsteady]
    if unsteady:
        return "unsteady", unsteady
    lacks = [check.found.lack for check in checks if check.runs_tests] or [check.found.lack for check in checks]
    return min(lacks, key=lambda lack: _MOST_TELLING_FIRST.index(lack[0]), default=("no_test", ()))
