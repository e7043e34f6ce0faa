"""The rules of the goal loop, with no I/O and no clock.

    BASELINE -> PLAN -> BASELINE -> APPROVAL -> BASELINE -> READY -> DEVELOP -> GATHER -> REVIEW -> VERIFY -> achieved
                 ^          ^          |                      ^                             |         |
                 +- a reply +- a term -+                      +------- NEXT ----------------+---------+ a check fails

With a number there is a stage MEASURE between GATHER and REVIEW. `number.py` has its rules.
A goal whose work does not fit a branch goes back to BASELINE. `moving.py` has those rules.

`due` says what must be done now. Each action ends in exactly one fact, and `step` gives the state after it.
A fact that does not fit the stage changes nothing, so no order of facts can skip a check or pass a limit.

What happens when something goes wrong:

    developer turn fails   1st, 2nd in a row   a round like any other; the director gets a receipt
                           3rd in a row        failed
    director turn fails    1st                 the same turn again
                           2nd in a row        paused; resuming repeats the turn
    a check cannot run     the user's          blocked, before the plan
                           the director's      the plan again, once; then back to the user, or blocked
    consent, with a requirement open           back to the developer, by name
                           none closes in 2    blocked
    consent, tests wanting 1st                 back to the developer, if a round is left. NO_TEST excuses a witness
                           2nd                 achieved, with a lesser verdict; but never below what `--require` says
    the proof's time ends                      achieved, with what is sure; paused, if `--require` asks for more
    idle rounds in a row   `stall_rounds`      the director is told to change course
                           twice as many       paused
    the measure fails      at the start        as for a check that cannot run
                           in a round          the round is discarded
    consent, with a number no confirmed gain   back to the developer; so too short of the target
                           a check fails       back to the developer, and that state is no longer the best
"""

import enum

from msgspec.structs import replace

from nexforge.goal.machine import facts, milestones, moving, requirements
from nexforge.goal.machine import number as numbers
from nexforge.goal.machine.facts import Fact
from nexforge.goal.machine.state import Ending, Span, Stage, State, Tokens
from nexforge.proof.check_result import CheckResult
from nexforge.proof.terms import MeasureFiles, Rule

MAX_DEVELOPER_FAILURES = 3
MAX_DIRECTOR_FAILURES = 2
KEPT_SCREENSHOTS = 200
KEPT_REPORTS = 4  # besides the first
_HURRIED_ENDINGS = ("user_stopped", "user_paused", "asked_to_pause", "terminated", "error", "unwritable")


class Action(enum.Enum):
    """A piece of work that the machine can ask for."""

    SET_UP = enum.auto()
    TAKE_BASELINE = enum.auto()
    PLAN = enum.auto()
    BEGIN_ROUND = enum.auto()
    DEVELOP = enum.auto()
    GATHER = enum.auto()
    REVIEW = enum.auto()
    VERIFY = enum.auto()
    ANSWER = enum.auto()
    FREEZE = enum.auto()
    ROLL_BACK = enum.auto()
    MEASURE = enum.auto()
    PUT_BEST_BACK = enum.auto()
    BRING_ATTEMPT_BACK = enum.auto()
    CONFIRM = enum.auto()
    APPLY_WORK = enum.auto()


DIRECTOR_ACTIONS = (Action.PLAN, Action.REVIEW, Action.ANSWER)

_ACTIONS = {
    Stage.BASELINE: (Action.TAKE_BASELINE,),
    Stage.PLAN: (Action.PLAN,),
    Stage.APPROVAL: (),  # the user's move
    Stage.READY: (Action.BEGIN_ROUND,),
    Stage.DEVELOP: (Action.DEVELOP,),
    Stage.GATHER: (Action.GATHER,),
    Stage.MEASURE: (Action.MEASURE,),
    Stage.REVIEW: (Action.REVIEW,),
    Stage.VERIFY: (Action.VERIFY,),
}


def begin(start: facts.Started) -> State:
    state = State(start, start.max_rounds, (), Stage.PLAN, requirements=start.requirements)
    state = _amended(state, replace(start.terms, checks=start.checks))
    stage = Stage.BASELINE if start.checks or start.survey or state.number else Stage.PLAN
    return replace(state, stage=stage, is_set_up=not (start.branch or state.setup))


def due(state: State) -> tuple[Action, ...]:
    """At most one action of the director and one other. A plan or a review takes the user's messages along."""
    if state.ending:
        return ()
    answers = state.inbox and state.plan and state.stage not in (Stage.PLAN, Stage.REVIEW, Stage.VERIFY)
    return (_first_task(state) or _ACTIONS[state.stage]) + ((Action.ANSWER,) if answers else ())


def _first_task(state: State) -> tuple[Action, ...]:
    """What comes before the stage's own action."""
    if not state.is_set_up:
        return (Action.SET_UP,)
    if state.move:
        return (Action.APPLY_WORK,) if state.stage is Stage.READY else ()
    if task := _settling_task(state):
        return (task,)
    if state.rollback is not None:
        return (Action.ROLL_BACK,)
    if any(rule.snapshot is None for rule in state.rules):
        return (Action.FREEZE,)
    number = state.number
    is_worth_confirming = number and number.best and (number.seems_reached or not number.target)
    wants_runs = state.stage is Stage.VERIFY and number and is_worth_confirming and not number.confirmation
    return (Action.CONFIRM,) if wants_runs else ()


def _settling_task(state: State) -> Action | None:
    """What makes the files of a goal with a number those that its stage expects."""
    if not (number := state.number):
        return None
    if number.set_aside is not None:
        return Action.BRING_ATTEMPT_BACK
    needs_best = state.stage is Stage.VERIFY or (state.stage is Stage.READY and not number.is_carried)
    return Action.PUT_BEST_BACK if needs_best and not number.is_settled else None


def due_at_ending(state: State) -> tuple[Action, ...]:
    """The best state stands at any ending. Its gain is confirmed too, unless the user is waiting for the end."""
    if not (state.ending and state.number and state.round) or state.ending.status == "achieved" or state.move:
        return ()
    is_hurried = state.ending.cause in _HURRIED_ENDINGS
    wants_runs = state.number.best and not (state.number.confirmation or is_hurried)
    confirming = (Action.CONFIRM, Action.PUT_BEST_BACK) if state.holdout else (Action.CONFIRM,)  # it may undo a gain
    return (Action.PUT_BEST_BACK, *confirming) if wants_runs else (Action.PUT_BEST_BACK,)


def step(state: State, fact: Fact) -> State:
    after = _at_any_time(state, fact)
    if after is None:
        after = state if state.ending else _in_stage(state, fact)
    return _after_automatic_moves(after)


def _at_any_time(state: State, fact: Fact) -> State | None:
    match fact:
        case facts.Spent(usage):
            old = state.tokens
            tokens = Tokens(
                old.prompt + usage.prompt_tokens, old.cached + usage.cached_tokens, old.output + usage.output_tokens
            )
            cost, unpriced = state.cost_usd + (usage.cost_usd or 0), state.unpriced_tokens + usage.unpriced_tokens
            return replace(state, cost_usd=cost, unpriced_tokens=unpriced, tokens=tokens)
        case facts.Timed(seconds):
            return replace(state, seconds=state.seconds + seconds)
        case facts.TermsSet() if not state.ending or state.ending.status != "achieved":
            return _amended(state, fact)
        case facts.SetUp(command):
            return replace(state, is_set_up=command == state.setup)
        case facts.Saved(snapshot):
            number = state.number
            number = number and replace(number, best_when_saved=(*number.best_when_saved, number.best))
            return replace(state, saved=(*state.saved, snapshot), number=number)
        case facts.RolledBack(target, note=note, by_user=by_user):
            state = replace(
                _without_undone(state, target), milestones=milestones.rolled_back(state, target), handoff=""
            )
            state = replace(state, number=state.number and numbers.rolled_back(state.number, fact))
            return replace(state, rollback=state.rollback if by_user else None, rollback_note=note)
        case facts.SetAside(snapshot) if state.number and state.number.set_aside is None:
            return replace(state, number=replace(state.number, set_aside=snapshot))
        case facts.BestPutBack() if state.number:
            return _best_put_back(state, state.number, fact)
        case facts.Confirmed() if state.number and state.number.best:
            return replace(state, number=numbers.confirmed(state.number, fact))
        case facts.RoundCutShort(snapshot):
            return _round_ends_at(state, snapshot)
        case facts.LimitSet(max_rounds):
            return replace(state, max_rounds=max_rounds)
        case facts.UserSaid(text, is_question):
            return replace(
                state, inbox=(*state.inbox, fact), requests=state.requests + (() if is_question else (text,))
            )
        case facts.Halted(status, reason, cause) if not state.ending or state.ending.status == "paused":
            return replace(state, ending=Ending(status, cause, reason=reason))
        case facts.Resumed() if not state.ending or state.ending.status != "achieved":
            # A crash or a pause does not wipe the developer's record; only reopening a failed goal does.
            failures = state.developer_failures % MAX_DEVELOPER_FAILURES
            idle = 0 if state.ending and state.ending.cause == "stalled" else state.idle_rounds
            if state.ending and state.ending.cause == "requirements_open":
                state = replace(state, sent_back=0)
            state = replace(state, ending=None, developer_failures=failures, director_failures=0, idle_rounds=idle)
            if state.move:
                return moving.from_the_beginning(state)
            return state if state.number and state.number.set_aside is not None else _round_ends_at(state, None)
        case facts.Moved() if state.ending and state.round:
            return moving.moved(state, fact)
    return None


def _in_stage(state: State, fact: Fact) -> State:
    match state.stage, fact:
        case Stage.BASELINE, facts.Baselined():
            return milestones.rechecked(_baselined(state, fact))

        case Stage.PLAN, facts.Planned():
            return _planned(_without_answered(state, fact.exchange), fact)

        case Stage.APPROVAL | Stage.BASELINE, facts.Approved() if state.plan and not state.approved:
            return replace(state, stage=Stage.BASELINE, approved=True, revision=state.revision + 1)

        case Stage.READY, facts.WorkApplied() if state.move:
            return moving.applied(state, fact)

        case Stage.READY, facts.RoundBegan(snapshot) if not _first_task(state):
            spans = {**state.spans, state.round + 1: Span(state.snapshot if snapshot is None else snapshot)}
            return replace(state, stage=Stage.DEVELOP, round=state.round + 1, spans=spans)

        case Stage.DEVELOP, facts.Reported():
            state = _with_report(requirements.with_evidence(state, fact.met), fact)
            return replace(
                state, stage=Stage.GATHER, outcome=fact, report=fact.report, developer_failures=0, handoff=""
            )

        case Stage.DEVELOP, facts.HandedOver(handoff):
            return replace(state, handoff=handoff)

        case Stage.DEVELOP, facts.DeveloperFailed(cause):
            failures = state.developer_failures + 1
            ending = Ending("failed", "no_reports", cause) if failures >= MAX_DEVELOPER_FAILURES else None
            return replace(state, stage=Stage.GATHER, outcome=fact, developer_failures=failures, ending=ending)

        case Stage.DEVELOP, facts.GuidancePassed():
            return replace(state, guidance=())

        case Stage.GATHER | Stage.MEASURE | Stage.REVIEW, facts.Gathered():
            return milestones.rechecked(_gathered(state, fact))

        case Stage.MEASURE, facts.RoundMeasured() if state.number:
            is_broken = fact.outcome == "kept" and not _all_pass(state, state.latest)
            fact = replace(fact, outcome="checks_fail") if is_broken else fact
            number = numbers.measured(state.number, state.round, fact, state.snapshot, state.latest)
            return replace(state, stage=Stage.REVIEW, number=number)

        case _, facts.BroughtBack(edited_since) if state.number:
            note = state.rollback_note if edited_since else ""
            number = replace(state.number, set_aside=None, is_settled=False)
            return _round_ends_at(replace(state, number=number, rollback_note=note), None)

        case Stage.VERIFY, facts.FellShort(refusal):
            return replace(state, stage=Stage.READY, instruction=f"{refusal}\n\n{state.instruction}".strip())

        case Stage.REVIEW, facts.Reviewed():
            return _reviewed(state, fact)

        case Stage.VERIFY, facts.Verified() if fact.revision in (None, state.revision) and not _first_task(state):
            return _verified(state, fact)

        case _, facts.Frozen(snapshot, failing):
            rules = tuple(replace(rule, snapshot=snapshot) if rule.snapshot is None else rule for rule in state.rules)
            return replace(state, rules=rules, failing_when_frozen=_joined(state.failing_when_frozen, failing))

        case _, facts.Answered(exchange, guidance, checks, pause, protect):
            state = replace(
                _without_answered(state, exchange), ending=Ending("paused", "asked_to_pause") if pause else None
            )
            if not state.approved:
                return state
            guidance_now = state.guidance + ((guidance,) if guidance else ())
            return replace(_with_more_terms(state, checks, protect), guidance=guidance_now)

        case _, facts.DirectorFailed(cause):
            failures = state.director_failures + 1
            ending = Ending("paused", "director_failed", cause) if failures >= MAX_DIRECTOR_FAILURES else None
            return replace(state, director_failures=failures, ending=ending)
    return state


def _amended(state: State, terms: facts.TermsSet) -> State:
    def kept(commands: tuple[str, ...]) -> tuple[str, ...]:
        return _joined(tuple(each for each in commands if each not in terms.dropped_checks), terms.checks)

    limits = ("budget_usd", "time_limit", "proof_time", "stall_rounds")
    choices = ("holdout", "sandbox", "off_peak", "developer", "require")
    given_limits = {name: getattr(terms, name) for name in limits + choices if getattr(terms, name) is not None}
    state = requirements.amended(replace(state, **given_limits), terms)
    # Once the work has begun, files are protected as they then stand.
    rules = tuple(replace(rule, snapshot=None if state.round and rule.protects else 0) for rule in terms.rules)
    changes_results = terms.sandbox is not None or terms.junit or terms.setup is not None
    void = state.checks if changes_results and not state.round else terms.dropped_checks
    if terms.setup is not None:
        state = replace(state, setup=terms.setup, is_set_up=False)
    number = numbers.amended(state.number, terms, has_begun=bool(state.round))
    needs_new_baseline = not state.round and state.stage in (Stage.APPROVAL, Stage.READY)
    stage = Stage.BASELINE if needs_new_baseline else state.stage
    if terms.target and stage is Stage.READY and number and number.seems_reached:
        stage = Stage.VERIFY
    if number and not number.start and stage is Stage.PLAN and number.measure.by_user:
        stage = Stage.BASELINE
    return replace(
        state,
        checks=kept(state.checks),
        user_checks=kept(state.user_checks),
        dropped_checks=_joined(state.dropped_checks, terms.dropped_checks),
        baseline=tuple(result for result in state.baseline if result.command not in void),
        guards=tuple(each for each in state.guards if each not in terms.checks + terms.dropped_checks),
        allow_failing=_joined(state.allow_failing, terms.allow_failing),
        junit=_joined(state.junit, terms.junit),
        rules=state.rules + rules,
        run_checks=state.run_checks or terms.run_checks,
        revision=state.revision + 1,
        stage=stage,
        number=number,
    )


def _baselined(state: State, fact: facts.Baselined) -> State:
    if fact.revision not in (None, state.revision):
        return state
    baseline = state.baseline + fact.results if fact.revision is None else fact.results
    spans = {**state.spans, 0: Span(0, fact.snapshot)}
    state = replace(state, baseline=baseline, origin=fact, snapshot=fact.snapshot, spans=spans)
    state = replace(state, scores={0: _score(state, baseline)})
    if number := state.number:
        files = fact.measure_files or MeasureFiles()
        state = replace(state, number=replace(number, files=files, start=fact.measured, since=fact.snapshot))
    if not (obstacle := _obstacle(state)):
        if state.approved:
            return replace(state, stage=Stage.READY)
        return replace(state, stage=Stage.APPROVAL if state.plan else Stage.PLAN)
    ending, is_users = obstacle
    if not is_users and not state.replanned:
        return replace(state, stage=Stage.PLAN, approved=False, replanned=True)
    if state.plan and not state.start.approved_in_advance:
        return replace(state, stage=Stage.APPROVAL, approved=False)
    return replace(state, ending=ending)


def _obstacle(state: State) -> tuple[Ending, bool] | None:
    """What keeps the work from beginning, and whether the user gave that term."""
    if state.unrunnable:
        return _cannot_run(state.unrunnable[0]), state.unrunnable[0].command in state.user_checks
    if state.number and state.number.problem:
        return Ending("blocked", "cannot_measure"), state.number.measure.by_user
    return None


def _planned(state: State, plan: facts.Planned) -> State:
    """A new plan replaces the old plan's checks and rules."""
    if plan.blocked is not None:
        return replace(state, ending=Ending("blocked", "blocked", plan.blocked))
    checks = _joined(state.user_checks, plan.checks)
    if state.unrunnable and not checks and state.start.approved_in_advance:  # nobody would see the proof go
        return replace(state, ending=_cannot_run(state.unrunnable[0]))
    return replace(
        state,
        stage=Stage.BASELINE,
        plan=plan.exchange.reply.text,
        milestones=milestones.planned(state, plan.marks),
        requirements=requirements.planned(state, plan.requirements),
        instruction=plan.instruction,
        checks=checks or plan.guards,
        guards=() if checks else plan.guards,
        test_changes=plan.test_changes,
        no_test=plan.no_test,
        number=numbers.planned(state.number, plan),
        rules=plan.rules + tuple(rule for rule in state.rules if rule.by_user),
        approved=state.start.approved_in_advance and all(message.is_question for message in state.inbox),
        run_checks=False,
        revision=state.revision + 1,
    )


def _gathered(state: State, fact: facts.Gathered) -> State:
    if state.stage is Stage.GATHER:  # else it was gathered again after a pause, and is no work of the round's
        before = {result.command: _score(state, (result,)) for result in state.baseline + state.latest}
        same = all(before.get(result.command) == _score(state, (result,)) for result in fact.results)
        has_timed_out = any(result.exit_code is None for result in fact.results)
        state = replace(
            _round_ends_at(state, fact.snapshot),
            scores=state.scores if has_timed_out else {**state.scores, state.round: _score(state, fact.results)},
            idle_rounds=state.idle_rounds + 1 if fact.idle and same else 0,
        )
    return replace(
        state,
        stage=Stage.MEASURE if state.number and state.number.best != state.round else Stage.REVIEW,
        evidence=fact.evidence,
        exhibits=fact.exhibits,
        latest=fact.results,
        snapshot=fact.snapshot,
        touched=_joined(state.touched, fact.touched),
        seen_flaky=_with_flaky(state, fact.results),
        rollback_note="",
        findings=None,
    )


def _with_report(state: State, fact: facts.Reported) -> State:
    reports = [*state.reports.items(), (state.round, fact.report)]
    screenshots = (*state.screenshots, *fact.screenshots)[-KEPT_SCREENSHOTS:]
    return replace(state, reports=dict(reports[:1] + reports[-KEPT_REPORTS:]), screenshots=screenshots)


def _without_undone(state: State, target: str) -> State:
    """What was reported or judged after that round is gone with its files. An achieved goal keeps its record."""
    if not target or (state.ending and state.ending.status == "achieved"):
        return state
    last_round = int(target) if target.isdecimal() else state.round
    reports = {number: report for number, report in state.reports.items() if number <= last_round}
    screenshots = tuple(each for each in state.screenshots if each.round <= last_round)
    return replace(state, reports=reports, screenshots=screenshots, judged=())


def _with_flaky(state: State, results: tuple[CheckResult, ...]) -> tuple[str, ...]:
    """A test stays suspected, since its next run may pass by chance."""
    tests = [test for result in results for test in result.flaky]
    for result in results:
        if result.objection and result.objection.kind == "made_flaky":
            tests += [each.test for each in result.failing]
    return _joined(state.seen_flaky, tuple(tests))


def _reviewed(state: State, review: facts.Reviewed) -> State:
    state = replace(
        _with_more_terms(_without_answered(state, review.exchange), review.checks, review.protect), guidance=()
    )
    state = replace(
        requirements.with_evidence(state, review.met),
        seen_exhibits=state.seen_exhibits | {each.number: each for each in state.exhibits},
        exhibits=(),
        milestones=milestones.reviewed(state, review.marks),
        test_changes=tuple({each.test: each for each in state.test_changes + review.test_changes}.values()),
        no_test=review.no_test or state.no_test,
        number=state.number and numbers.reviewed(state.number, state.round, review),
    )
    if review.blocked is not None:
        return replace(state, ending=Ending("blocked", "blocked", review.blocked))
    state = replace(state, rollback=review.rollback)
    if state.number and (review.achieved or state.number.seems_reached):
        instruction = "" if review.achieved else review.instruction  # in case the number falls short after all
        state = replace(state, stage=Stage.VERIFY, instruction=instruction, rollback=None)
    elif review.achieved:
        state = replace(state, stage=Stage.VERIFY)
    elif review.instruction:
        state = replace(state, stage=Stage.READY, instruction=review.instruction, is_sent_back=False)
    return replace(state, ending=Ending("paused", "asked_to_pause")) if review.pause else state


def _verified(state: State, fact: facts.Verified) -> State:
    state = replace(state, latest=fact.results, findings=fact.findings, verdicts=fact.verdicts)
    state = replace(state, proved_snapshot=fact.snapshot, is_sent_back=False)
    state = requirements.after_judging(state, fact.requirements)
    state = milestones.rechecked(replace(state, seen_flaky=_with_flaky(state, fact.results)))
    if not _all_pass(state, fact.results):
        # Carried, since the repair may cost a part of the gain, and would be discarded beside the broken state.
        number = state.number and replace(numbers.best_rejected(state.number, "checks_fail"), is_carried=True)
        return replace(state, stage=Stage.READY, instruction=fact.refusal, number=number)
    if state.number and not state.number.is_met:
        return replace(state, stage=Stage.READY, instruction=fact.refusal)
    if state.inbox:  # the user spoke after the director's consent, and is heard before the end
        return replace(state, stage=Stage.REVIEW)
    if not requirements.are_all_judged(state):  # the verdict was for other terms
        return state
    if requirements.lacking(state):
        return _with_open_requirements(state, fact)
    if _wants_tests(state, fact):
        return replace(state, stage=Stage.READY, instruction=fact.refusal, was_asked_for_tests=True)
    if fact.findings and not fact.findings.meets(state.require):  # and no test of the developer's could change that
        return replace(state, ending=Ending("paused", "proof_time"))
    return replace(state, ending=Ending("achieved", "achieved" if state.checks else "achieved_unchecked"))


def _with_open_requirements(state: State, fact: facts.Verified) -> State:
    """A blocked goal stays at VERIFY, so that a waiver can end it with no model."""
    if all(each.shortfall == "out_of_time" for each in requirements.lacking(state)):
        return replace(state, ending=Ending("paused", "proof_time"))
    if state.sent_back >= requirements.ROUNDS_TO_CLOSE_ONE:
        return replace(state, ending=Ending("blocked", "requirements_open"))
    instruction = fact.for_requirements
    if fact.findings and fact.findings.witnesses and _wants_tests(state, fact):  # one round does for both
        instruction += f"\n\n{fact.refusal}"
        state = replace(state, was_asked_for_tests=True)
    return replace(state, stage=Stage.READY, instruction=instruction, sent_back=state.sent_back + 1, is_sent_back=True)


def _all_pass(state: State, results: tuple[CheckResult, ...]) -> bool:
    return set(state.checks) <= {result.command for result in results if result.passed}


def _best_put_back(state: State, number: numbers.Number, fact: facts.BestPutBack) -> State:
    comes_back = number.set_aside is not None  # on resuming
    if fact.names:
        best = number.measurements.get(number.best)
        state = replace(state, latest=best.results if best else (), rollback_note=fact.note)
    if fact.names and not comes_back:
        state = replace(state, milestones=milestones.rolled_back(state, str(number.best)))
    is_carried = number.is_carried and comes_back
    return replace(state, number=replace(number, since=fact.snapshot, is_settled=True, is_carried=is_carried))


def _wants_tests(state: State, fact: facts.Verified) -> bool:
    if not (fact.findings and fact.refusal):
        return False
    if not fact.findings.meets(state.require):
        return True
    if (state.no_test or fact.findings.claimed) and not fact.findings.has_gaps:
        return False
    return fact.has_test_runner and not (state.was_asked_for_tests or _ending_before_round(state))


def _after_automatic_moves(state: State) -> State:
    """The moves that need no fact."""
    if state.ending or _first_task(state):
        return state
    if state.plan and not state.approved and not all(message.is_question for message in state.inbox):
        return replace(state, stage=Stage.PLAN)
    if state.stage is Stage.READY and (ending := _ending_before_round(state)):
        return replace(state, ending=ending)
    return state


def _ending_before_round(state: State) -> Ending | None:
    if 0 < state.max_rounds <= state.round:
        return Ending("limit", "rounds", str(state.max_rounds))
    if state.is_over_budget:
        return Ending("limit", "budget", f"{state.budget_usd:g}")
    if 0 < 2 * state.stall_rounds <= state.idle_rounds:
        return Ending("paused", "stalled", str(state.idle_rounds))
    return None


def _with_more_terms(state: State, checks: tuple[str, ...], globs: tuple[str, ...]) -> State:
    """All that the director can do to the terms after approval."""
    rules = tuple(Rule(glob, protects=True, by_user=False, snapshot=None) for glob in globs)
    revision = state.revision + 1 if checks or globs else state.revision
    return replace(state, checks=_joined(state.checks, checks), rules=state.rules + rules, revision=revision)


def _round_ends_at(state: State, snapshot: int | None) -> State:
    if state.stage not in (Stage.DEVELOP, Stage.GATHER):
        return state
    return replace(state, spans={**state.spans, state.round: replace(state.spans[state.round], end=snapshot)})


def _score(state: State, results: tuple[CheckResult, ...]) -> tuple[int, int]:
    results = tuple(result for result in results if result.command in state.checks)
    tallies = [result.tally for result in results if result.tally and not result.passed and not result.objection]
    return sum(result.passed for result in results), sum(max(tally.surely_ran - tally.failed, 0) for tally in tallies)


def _cannot_run(result: CheckResult) -> Ending:
    return Ending("blocked", "cannot_run", f"`{result.command}` ({result.missing})")


def _without_answered(state: State, exchange: facts.Exchange) -> State:
    return replace(state, inbox=state.inbox[exchange.heard :], director_failures=0)


def _joined(checks: tuple[str, ...], more: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(checks + more))
