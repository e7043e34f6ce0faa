from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule
from msgspec.structs import replace

from nexforge.events import Findings, Usage
from nexforge.goal.machine import facts
from nexforge.goal.machine.rules import DIRECTOR_ACTIONS, Action, begin, due, step
from nexforge.goal.machine.state import Stage
from nexforge.proof.check_result import CheckResult, Objection
from nexforge.proof.terms import Judged, Rule
from nexforge.providers.messages import AssistantMessage

COMMANDS = st.sampled_from("ab")
CHECKS = st.lists(COMMANDS, unique=True).map(tuple)
RESULT = st.builds(
    CheckResult,
    COMMANDS,
    st.sampled_from([0, 0, 0, 1, None]),
    missing=st.sampled_from([""] * 9 + ["tool"]),
    objection=st.sampled_from([None] * 5 + [Objection("protected")]),
)
RESULTS = st.lists(RESULT, unique_by=lambda result: result.command).map(tuple)
GLOBS = st.sampled_from([(), (), ("*",)])
EXCHANGE = st.builds(facts.Exchange, st.just("asked"), st.just(AssistantMessage("reply")), st.integers(0, 2))
TEXT, BLOCKED, RARELY = st.just("text"), st.sampled_from([None] * 7 + ["why"]), st.sampled_from([False] * 7 + [True])
MARK = st.builds(
    facts.Mark,
    st.integers(0, 2),
    st.sampled_from([None, "done", "done", "blocked"]),
    TEXT,
    st.sampled_from(["", "`a`", "b"]),
)
MARKS = st.lists(MARK, max_size=3).map(tuple)
FINDINGS = st.sampled_from([None, Findings(lack="no_test"), Findings(("a test",))])
NUMBERS = st.integers(1, 3)
POINTS = (facts.Requirement(1, "one", "list"), facts.Requirement(2, "two", "list"))
KINDS = st.sampled_from([None, "docs", "context"])
REQUIREMENTS = st.lists(st.builds(facts.RequirementMark, NUMBERS, KINDS, TEXT), max_size=2).map(tuple)
FAILED = st.builds(facts.DirectorFailed, TEXT)
OUTCOMES = {
    Action.SET_UP: st.just(facts.SetUp("")),
    Action.TAKE_BASELINE: st.builds(facts.Baselined, RESULTS, st.just(1), st.none()),
    Action.PLAN: st.builds(facts.Planned, EXCHANGE, TEXT, CHECKS, BLOCKED, marks=MARKS, requirements=REQUIREMENTS)
    | FAILED,
    Action.BEGIN_ROUND: st.just(facts.RoundBegan()),
    Action.DEVELOP: st.builds(facts.Reported, TEXT) | st.builds(facts.DeveloperFailed, TEXT),
    Action.GATHER: st.builds(facts.Gathered, TEXT, RESULTS, st.just(1), idle=st.booleans()),
    Action.FREEZE: st.just(facts.Frozen(1)),
    Action.APPLY_WORK: st.just(facts.WorkApplied(2, (), "note", "text")),
    Action.ROLL_BACK: st.just(facts.RolledBack("0", 0)),
    Action.REVIEW: st.builds(
        facts.Reviewed, EXCHANGE, TEXT, CHECKS, st.booleans(), BLOCKED, RARELY, GLOBS, st.none() | st.just(0), MARKS
    )
    | FAILED,
    Action.VERIFY: st.builds(facts.Verified, RESULTS, TEXT, st.none(), FINDINGS, st.booleans()),
    Action.ANSWER: st.builds(facts.Answered, EXCHANGE, TEXT, CHECKS, RARELY, GLOBS) | FAILED,
}
ANY_FACT = st.one_of(
    *OUTCOMES.values(),
    st.sampled_from([facts.Approved(), facts.Resumed(), facts.GuidancePassed(), facts.HandedOver("text")]),
    st.builds(facts.UserSaid, TEXT, st.booleans()),
    st.just(facts.Spent(Usage("developer", "model", 1, 0, 1, cost_usd=1))),
    st.builds(facts.TermsSet, CHECKS, CHECKS, budget_usd=st.integers(0, 2), stall_rounds=st.integers(0, 1)),
    st.builds(facts.TermsSet, rules=st.builds(Rule, TEXT, st.booleans(), st.just(True)).map(lambda rule: (rule,))),
    st.builds(facts.TermsSet, require=st.sampled_from(["proved", "guarded"])),
    st.builds(facts.TermsSet, waived=st.tuples(NUMBERS)),
    st.sampled_from([facts.RoundCutShort(2), facts.Saved(2)]),
    st.builds(facts.LimitSet, st.integers(0, 4)),
    st.builds(facts.Halted, st.sampled_from(["paused", "stopped", "limit"]), TEXT),
)


class AnyOrderOfFacts(RuleBasedStateMachine):
    @initialize(
        checks=CHECKS, max_rounds=st.integers(0, 4), approved=st.booleans(), points=st.sampled_from([(), POINTS])
    )
    def start(self, checks, max_rounds, approved, points):
        self.state = begin(facts.Started(1, "0" * 16, "goal", checks, max_rounds, approved, requirements=points))

    @rule(fact=ANY_FACT)
    def anything_happens(self, fact):
        before, after = self.state, step(self.state, fact)
        self.state = after
        if after.round > before.round:
            assert after.approved and not before.ending and not before.move
            assert not after.max_rounds or after.round <= after.max_rounds
            assert not before.is_over_budget and (before.round or not before.unrunnable)
            assert not 0 < 2 * before.stall_rounds <= before.idle_rounds
        if before.approved and not isinstance(fact, facts.TermsSet):
            assert set(before.checks) <= set(after.checks)
            assert [(r.glob, r.protects) for r in before.rules] == [(r.glob, r.protects) for r in after.rules][
                : len(before.rules)
            ]
            assert all(rule.protects for rule in after.rules[len(before.rules) :])
        assert {(each.number, each.text) for each in after.start.requirements} <= {
            (each.number, each.text) for each in after.requirements
        }
        if before.round and not isinstance(fact, facts.TermsSet):
            assert after.requirements == before.requirements
        if after.was_asked_for_tests and not before.was_asked_for_tests and after.require == "guarded":
            assert not after.ending  # asking for a witness never turns an achieved goal into one that ran out
        if isinstance(fact, facts.HandedOver):
            assert (after.stage, after.outcome, after.ending) == (before.stage, before.outcome, before.ending)
        if len(after.inbox) < len(before.inbox):
            assert hasattr(fact, "exchange")
        if after.ending and after.ending.status == "achieved" and not before.ending:
            assert before.stage is Stage.VERIFY and not after.inbox
            assert set(after.checks) <= {
                result.command for result in fact.results if result.exit_code == 0 and not result.objection
            }
            closed = {each.number for each in fact.requirements if each.status != "open"}
            assert {each.number for each in after.requirements if each.needs_evidence} <= closed
            assert after.require == "guarded" or fact.findings.witnesses
            assert after.rollback is None and all(rule.snapshot is not None for rule in after.rules)

    @rule(checks=CHECKS)
    def its_work_does_not_fit_a_branch(self, checks):
        before = self.state
        self.state = step(before, facts.Moved("main", "onto", "since", "work", checks=checks))
        if before.ending and before.round:
            assert self.state.proof == "none" and due(self.state)[0] is Action.SET_UP
            assert not self.state.max_rounds or self.state.max_rounds > self.state.round
        else:
            assert self.state == before

    @rule(data=st.data())
    def the_work_goes_on(self, data):
        for _ in range(6):
            waiting = st.just(facts.Resumed() if self.state.ending else facts.Approved())
            fact = data.draw(st.one_of([OUTCOMES[action] for action in due(self.state)] or [waiting]))
            if isinstance(fact, facts.Verified):
                statuses = st.sampled_from(["proved", "proved", "open"])
                judged = tuple(Judged(claim.number, data.draw(statuses)) for claim in self.state.proof_terms.claims)
                fact = replace(fact, requirements=judged)
            self.anything_happens(fact)

    @invariant()
    def it_has_ended_or_works_or_waits_for_approval(self):
        actions = due(self.state)
        assert bool(self.state.ending) != bool(
            actions or (self.state.stage is Stage.APPROVAL and not self.state.ending)
        )
        assert len({action in DIRECTOR_ACTIONS for action in actions}) == len(actions)

    @invariant()
    def no_milestone_is_done_over_its_failing_check(self):
        results = {result.command: result.passed for result in self.state.baseline + self.state.latest}
        failing = {command for command in self.state.checks if results.get(command) is False}
        assert not any(
            each.state == "done" and each.verified_by.strip("`") in failing for each in self.state.milestones
        )

    @invariant()
    def the_ladder_has_no_further_rung(self):
        assert self.state.ending or (self.state.developer_failures < 3 and self.state.director_failures < 2)
        assert set(self.state.user_checks) <= set(self.state.checks)


TestAnyOrderOfFacts = AnyOrderOfFacts.TestCase
TestAnyOrderOfFacts.settings = settings(max_examples=100, stateful_step_count=25)
