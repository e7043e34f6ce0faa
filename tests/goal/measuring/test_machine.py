"""The rules of a goal with a number, under any order of facts."""

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from nexforge.events import decode, encode
from nexforge.goal.machine import facts
from nexforge.goal.machine.number import Number, measured
from nexforge.goal.machine.rules import Action, begin, due, due_at_ending, step
from nexforge.goal.machine.state import Stage
from nexforge.goal.output.events import events_of_step, result_for
from nexforge.proof.check_result import CheckResult
from tests.goal.test_machine import BLOCKED, EXCHANGE, OUTCOMES, RARELY, TEXT

RESULTS = st.sampled_from([(CheckResult("a", code),) for code in (0, 0, 0, 1)])
COMPARISON = st.sampled_from(
    [facts.Comparison(10, value, 6, value < 10, (value - 11, value - 9)) for value in (4, 8, 11)]
)
TARGET = st.sampled_from([None, facts.Target(5), facts.Target(0.1, is_share=True)])
ROLLBACK = st.sampled_from([None] * 5 + [0])


def round_measured(comparison):
    return facts.RoundMeasured("kept" if comparison.is_gain else "worse", "idea", comparison)


def review(exchange, achieved, blocked, rollback, carry, discard):
    return facts.Reviewed(
        exchange, "go on", (), achieved, blocked, rollback=rollback, carry=carry, discard="why" * discard
    )


ACTIONS = OUTCOMES | {
    Action.TAKE_BASELINE: RESULTS.map(
        lambda results: facts.Baselined(results, 1, measured=facts.StartMeasured(1, (10, 11), 1))
    ),
    Action.PLAN: st.builds(facts.Planned, EXCHANGE, TEXT),
    Action.DEVELOP: st.just(facts.Reported("done")),
    Action.GATHER: st.builds(facts.Gathered, TEXT, RESULTS, st.just(2)),
    Action.MEASURE: COMPARISON.map(round_measured) | st.just(facts.RoundMeasured("unchanged")),
    Action.REVIEW: st.builds(review, EXCHANGE, st.booleans(), BLOCKED, ROLLBACK, RARELY, RARELY),
    Action.PUT_BEST_BACK: st.just(facts.BestPutBack(3, "note", ("file",))),
    Action.BRING_ATTEMPT_BACK: st.just(facts.BroughtBack()),
    Action.CONFIRM: st.builds(facts.Confirmed, COMPARISON, st.none() | COMPARISON),
    Action.VERIFY: st.builds(facts.Verified, RESULTS, TEXT) | st.just(facts.FellShort("short")),
}
ANY_FACT = st.one_of(
    *ACTIONS.values(),
    st.sampled_from([facts.Resumed(), facts.SetAside(2), facts.Saved(2), facts.RolledBack("0", 1, by_user=True)]),
    st.builds(facts.TermsSet, target=TARGET, measure=st.sampled_from([None, facts.Measure("other")])),
    st.builds(facts.Halted, st.sampled_from(["paused", "stopped", "limit"]), TEXT),
)


class AnyOrderOfFacts(RuleBasedStateMachine):
    @initialize(wanted=TARGET)
    def start(self, wanted):
        terms = facts.TermsSet(measure=facts.Measure("size"), target=wanted)
        self.state = begin(facts.Started(1, "0" * 16, "goal", ("a",), 0, True, terms))

    @rule(fact=ANY_FACT)
    def anything_happens(self, fact):
        before, after = self.state, step(self.state, fact)
        self.state = after
        assert all(decode(encode(event)) == event for event in events_of_step(before, fact, after))
        if before.round:
            assert after.number.measure == before.number.measure
        if after.number.best > before.number.best:
            assert isinstance(fact, facts.RoundMeasured) and fact.comparison.is_gain and after.latest[0].passed
        if after.round > before.round:
            assert before.number.set_aside is None and (before.number.is_settled or before.number.is_carried)
        if after.ending and after.ending.status == "achieved" and not before.ending:
            metric = result_for(after).metric
            assert metric.improved and metric.confirmed and metric.kept_rounds and after.number.is_settled
            assert metric.target is None or metric.after <= metric.target

    @rule(data=st.data())
    def the_work_goes_on(self, data):
        for _ in range(8):
            waiting = st.just(facts.Resumed() if self.state.ending else facts.Approved())
            self.anything_happens(data.draw(st.one_of([ACTIONS[action] for action in due(self.state)] or [waiting])))

    @invariant()
    def it_is_never_stuck_and_no_ending_leaves_an_attempt_in_the_files(self):
        state = self.state
        assert state.ending or due(state) or state.stage is Stage.APPROVAL
        if state.ending and state.ending.status != "achieved" and state.round:
            assert due_at_ending(state)[0] is Action.PUT_BEST_BACK


def test_a_busy_minute_at_the_start_does_not_set_the_noise_for_the_night():
    number = Number(facts.Measure("size"), start=facts.StartMeasured(1, (10, 30), noise=14))
    for count, noise in enumerate((1, 2), 1):
        same = facts.RoundMeasured("no_gain", "idea", facts.Comparison(10, 10, 12, False, (-1, 1), noise))
        number = measured(number, count, same, 2, ())
    assert number.noise_at(0) == 2


TestAnyOrderOfFacts = AnyOrderOfFacts.TestCase
TestAnyOrderOfFacts.settings = settings(max_examples=60, stateful_step_count=20)
