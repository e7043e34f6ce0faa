"""Turns a step of the machine into the events that the faces show."""

import shlex
from collections.abc import Iterator

from msgspec.structs import replace

from nexforge.base.text import first_of, listed, one_line
from nexforge.base.wording import t
from nexforge.config.places import Places
from nexforge.display.figures import token_limit
from nexforge.display.reports.findings import lack_sentence, verdict_sentence
from nexforge.events import (
    CheckView,
    Event,
    Findings,
    GoalResult,
    Notice,
    PlanProposed,
    Progress,
    RoundStarted,
    Verdict,
)
from nexforge.goal.machine import facts
from nexforge.goal.machine.milestones import as_shown, count_done
from nexforge.goal.machine.requirements import lacking
from nexforge.goal.machine.rules import MAX_DEVELOPER_FAILURES
from nexforge.goal.machine.state import Ending, Stage, State
from nexforge.goal.measuring.descriptions import problem_sentence
from nexforge.goal.output.metric import metric_of, number_events
from nexforge.goal.output.rollback import rollback_text
from nexforge.goal.output.screenshots import standing_screenshots
from nexforge.goal.requirement_rows import abridged_rows_of, lacking_in_words, rows_of
from nexforge.proof.check_result import CheckResult, result_of
from nexforge.proof.descriptions import failure_text
from nexforge.proof.running.pipes import warning_about

MAX_SHOWN_FLAGS = 8


def progress_of(state: State) -> Progress:
    checks = tuple(_check_view(command, state) for command in state.checks)
    milestones = as_shown(state)
    counts = len(state.inbox), count_done(milestones), len(milestones)
    requirements = abridged_rows_of(state) if state.requirements else ()
    progress = Progress(state.stage.value, state.round, state.max_rounds, checks, *counts, requirements)
    return replace(progress, metric=metric_of(state, state.number)) if state.number else progress


def _check_view(command: str, state: State) -> CheckView:
    baseline = result_of(command, state.baseline)
    latest = result_of(command, state.latest)
    missing = {result.command: result.missing for result in state.unrunnable}
    return CheckView(
        command,
        _verdict(baseline),
        _verdict(latest),
        missing.get(command, ""),
        baseline_timed_out=baseline is not None and baseline.exit_code is None,
        latest_timed_out=latest is not None and latest.exit_code is None,
        allowed_count=len(latest.allowed) if latest else 0,
    )


def _verdict(result: CheckResult | None) -> Verdict | None:
    if result is None:
        return None
    return "passed" if result.passed else "failed"


def opening_events(state: State) -> Iterator[Event]:
    """What a face must know of a goal that it did not see from the start."""
    yield progress_of(state)
    if state.stage is Stage.APPROVAL:
        yield PlanProposed(state.plan, state.checks, needs_approval=True)
    elif state.stage is Stage.DEVELOP:
        yield RoundStarted(state.round, state.max_rounds, state.instruction)


def _milestone_events(before: State, fact: facts.Fact, after: State) -> Iterator[Event]:
    were_done = {each.number for each in before.milestones if each.state == "done"}
    claimed = set()
    if isinstance(fact, facts.Reviewed):
        claimed = {mark.number for mark in fact.marks if mark.state == "done"}
    count = f"{count_done(after.milestones)}/{len(after.milestones)}"
    for each in after.milestones:
        if each.state == "done" and each.number not in were_done:
            yield Notice(t("plan.now_done", number=each.number, title=each.title, count=count))
        elif each.state != "done" and each.number in were_done:
            yield Notice(t("plan.reopened", number=each.number, title=each.title, count=count), "warning")
        elif each.state != "done" and each.number in claimed:
            yield Notice(t("plan.stays_open", number=each.number), "warning")


def events_of_step(before: State, fact: facts.Fact, after: State) -> Iterator[Event]:
    if progress_of(after) != progress_of(before):
        yield progress_of(after)
    yield from number_events(before, fact, after)
    match fact:
        case facts.Planned() if after.stage is Stage.BASELINE:
            yield PlanProposed(after.plan, after.checks, needs_approval=not after.approved)
        case facts.Baselined() if after.replanned and not before.replanned:
            if after.number and not after.unrunnable:
                yield Notice(t("number.replanning", why=problem_sentence(after.number)), "warning", "cannot_measure")
            else:
                yield Notice(t("goal.replanning", command=after.unrunnable[0].command), "warning", "cannot_run")
        case facts.Gathered() if after.idle_rounds == after.stall_rounds > before.idle_rounds:
            yield Notice(t("goal.stalling", count=after.idle_rounds), "warning", "stalling")
        case facts.Moved() if after.move:
            yield Notice(moved_sentence(fact), "warning", "moved")
        case facts.RolledBack():
            yield Notice(rollback_text(fact, after), "warning")
        case facts.RoundBegan() if after.stage is Stage.DEVELOP:
            yield RoundStarted(after.round, after.max_rounds, after.instruction)
        case facts.DeveloperFailed(cause):
            count = f"{after.developer_failures}/{MAX_DEVELOPER_FAILURES}"
            yield Notice(t("goal.developer_failed", cause=cause, count=count), "warning", "developer_failed")
        case facts.DirectorFailed(cause) if not after.ending:
            yield Notice(t("goal.director_retried", cause=cause), "warning", "director_failed")
        case facts.Verified() if after.stage is Stage.READY and after.is_sent_back:
            yield Notice(t("requirements.sent_back", names=lacking_in_words(after)), "warning", "requirements_open")
        case facts.Verified(findings=Findings() as findings) if after.stage is Stage.READY:
            yield _sent_back(findings)
        case facts.Verified(results, refusal, findings=None) if refusal and after.stage is not Stage.VERIFY:
            failing = ", ".join(failure_text(result) for result in results if not result.passed)
            yield Notice(t("goal.refused", checks=failing), "warning", "checks_fail")
    if isinstance(fact, facts.Reviewed | facts.Answered):
        for rule in after.rules[len(before.rules) :]:
            yield Notice(t("goal.frozen", glob=rule.glob))
        for change in after.test_changes[len(before.test_changes) :]:
            yield Notice(t("goal.test_may_change", test=change.test, why=change.why))
        for command in after.checks[len(before.checks) :]:
            yield Notice(t("goal.check_added", command=command))
            if warning := warning_about(command):
                yield Notice(warning, "warning")
    if after.round and (after.milestones != before.milestones or isinstance(fact, facts.Reviewed)):
        yield from _milestone_events(before, fact, after)
    if after.ending and not before.ending and after.inbox:
        yield Notice(t("goal.undelivered", count=len(after.inbox)), "warning")


def moved_sentence(move: facts.Moved) -> str:
    if move.conflicts:
        return t("goal.moved_for_conflict", target=move.target, names=listed(move.conflicts, 8))
    return t("goal.moved", target=move.target)


def _sent_back(findings: Findings) -> Notice:
    if findings.witnesses or (findings.no_test and findings.has_gaps):
        return Notice(t("goal.gaps", functions=len(findings.untested), lines=findings.lines.not_run), "warning", "gaps")
    return Notice(t("goal.no_witness", why=lack_sentence(findings)), "warning", "no_witness")


def result_for(state: State, archive: str | None = None) -> GoalResult:
    """A goal with no ending, and no process, was killed."""
    ending = state.ending or Ending("paused", "interrupted")
    reason = _sentence_for(state, ending)
    if ending.cause == "budget" and state.unpriced_tokens:
        reason = t("ending.token_limit", tokens=f"{token_limit(state.budget_usd):,}", budget=f"{state.budget_usd:g}")
    is_achieved = ending.status == "achieved"
    if ending.cause in ("rounds", "budget", "time", "stalled", "blocked"):
        reason = " ".join([reason, *_in_the_way(state)])
    best, findings = (None, state.findings) if is_achieved else (state.best_round, None)
    cost = round(state.cost_usd, 6)
    result = GoalResult(ending.status, reason, state.round, state.proof, cost, archive, best, ending.cause, findings)
    result = replace(result, requirements=rows_of(state))
    if is_achieved:
        result = replace(result, open_milestones=tuple(each.title for each in state.milestones if each.state != "done"))
    result = replace(result, unpriced_tokens=state.unpriced_tokens) if state.unpriced_tokens else result
    if screenshots := standing_screenshots(state):
        result = replace(result, screenshots=len(screenshots))
    result = replace(result, metric=metric_of(state, state.number)) if state.number else result
    return replace(result, branch=state.start.branch.name) if state.start.branch else result


def _sentence_for(state: State, ending: Ending) -> str:
    if ending.reason:
        return one_line(ending.reason, 800)
    if ending.cause == "requirements_open":
        return _how_to_waive(state) or t("ending.requirements_changed")
    if ending.cause == "cannot_measure":
        return (state.number and problem_sentence(state.number)) or t("number.terms_changed")
    if ending.status == "achieved" and state.number:
        reason = t("ending.target_reached" if state.number.target else "ending.gain_confirmed")
        checks = t("ending.checks_pass" if state.checks else "ending.nothing_checked")
        return f"{reason} {checks}"
    return t(f"ending.{ending.cause}", detail=one_line(ending.detail, 800))


def _how_to_waive(state: State) -> str:
    numbers = [each.number for each in lacking(state)]
    if not numbers:
        return ""
    flags = " ".join(first_of([f"--waive {number}" for number in numbers], MAX_SHOWN_FLAGS))
    typed = " ".join(first_of(list(map(str, numbers)), MAX_SHOWN_FLAGS))
    return t("ending.requirements_open", names=lacking_in_words(state), flags=flags, numbers=typed)


def with_worktree(result: GoalResult, places: Places) -> GoalResult:
    return replace(result, worktree=str(places.worktree)) if places.worktree else result


def _in_the_way(state: State) -> Iterator[str]:
    """What kept a goal from being achieved, where one of the user's own terms could let it through."""
    results = [result for result in state.latest or state.baseline if result.command in state.checks]
    old = [each.test for result in results for each in result.failing if each.failed_at_start]
    if old:
        yield t("ending.old_failures", tests=listed(old, 3), flag=f"--allow-failing {shlex.quote(old[0])}")
    if sentence := _how_to_waive(state):
        yield sentence
    elif state.findings and not state.findings.meets(state.require):
        why = verdict_sentence(state.findings) if state.findings.witnesses else lack_sentence(state.findings)
        yield t("ending.no_witness", why=why)
