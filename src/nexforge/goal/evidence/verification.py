"""Tries an ended goal's proof again on today's files, with no model and no key."""

from typing import Literal

from msgspec.structs import replace

from nexforge.base.text import listed
from nexforge.base.wording import t
from nexforge.display.reports.findings import verdict_sentence
from nexforge.events import ProofTried, ProtectedTouched, RequirementView
from nexforge.goal.evidence.checker import GoalChecker
from nexforge.goal.machine.state import State
from nexforge.goal.requirement_rows import as_unconfirmed, in_words, rows_of
from nexforge.proof.descriptions import failure_text
from nexforge.proof.final_verdict import FinalVerdict, Reruns, final_verdict


async def try_proof(checker: GoalChecker, archive: str, gain: str = "") -> ProofTried:
    """`gain` is the witness of a goal with a number, if fresh runs have confirmed it."""
    state, emit = checker.state, checker.emit
    commands = state.checks if state.approved else ()  # a check that nobody approved is a model's command
    snapshot = await checker.take()
    # The system's programs have been the user's to upgrade since.
    verdict = await final_verdict(checker, commands, snapshot, True, Reruns(), seeks_witnesses=bool(state.findings))
    if verdict.checked.touched:
        emit(ProtectedTouched(verdict.checked.touched))
    rows = _requirements_today(state, verdict)
    tried = replace(_compared_with_the_ending(state, verdict, archive, gain), requirements=rows)
    lost = [row for row in rows if row.status == "open" and not row.is_whole_goal]
    if lost and verdict.findings and state.proof != "none":
        why = t("verify.requirements", names=in_words(lost))
        return ProofTried(False, "none", why, archive, "weaker", requirements=rows)
    return tried


def _requirements_today(state: State, verdict: FinalVerdict) -> tuple[RequirementView, ...]:
    if verdict.findings:
        return rows_of(replace(state, judged=verdict.requirements, findings=verdict.findings))
    failing = {each.test for result in verdict.results for each in result.failing}
    return as_unconfirmed(rows_of(state), failing)


def _compared_with_the_ending(state: State, verdict: FinalVerdict, archive: str, gain: str) -> ProofTried:
    results = verdict.results
    failing = ", ".join(failure_text(result) for result in results if not result.passed)
    if failing:
        return ProofTried(False, "none", t("verify.fails", checks=failing), archive, "checks_fail")
    if state.proof == "none":
        cause: Literal["never_proved", "no_checks"] = "never_proved" if state.checks else "no_checks"
        return ProofTried(False, "none", t(f"verify.{cause}"), archive, cause)
    # A goal that ended before there were witnesses is proved by a check that failed at its start.
    if state.proof == "proved" and not state.findings and replace(state, latest=results).proof != "proved":
        return ProofTried(False, "none", t("verify.weaker"), archive, "weaker")
    if state.number and not gain:
        return ProofTried(False, "none", t("verify.no_gain"), archive, "weaker")
    if not (verdict.findings and state.findings):
        return ProofTried(True, state.proof, t("verify.holds"), archive)
    today, then = verdict.findings, state.findings
    witnesses = tuple(each for each in then.witnesses if each in (gain, *today.witnesses))
    if then.witnesses and not witnesses:
        why = verdict_sentence(today) if today.out_of_time else t("verify.no_witness", tests=listed(then.witnesses, 3))
        return ProofTried(False, "none", why, archive, "weaker")
    if then.is_held and not (today.is_held or today.witnesses):
        why = verdict_sentence(today) if today.out_of_time else t("verify.not_held")
        return ProofTried(False, "none", why, archive, "weaker")
    if witnesses:
        today = today.with_witnesses(witnesses)
    return ProofTried(True, today.proof, t("verify.holds"), archive, witnesses=witnesses, findings=today)
