"""Where a goal stands: the fold of its journal."""

import enum

from msgspec import Struct

from nexforge.events import EndCause, Findings, Proof, Required, Status, budget_used_by
from nexforge.goal.machine.facts import (
    Baselined,
    DeveloperFailed,
    Exhibit,
    Milestone,
    Moved,
    Reported,
    Requirement,
    Screenshot,
    Started,
    UserSaid,
)
from nexforge.goal.machine.number import Number
from nexforge.proof.check_result import CheckResult, result_of
from nexforge.proof.terms import Claim, EarlierRuns, Holdout, Judged, MeasureFiles, ProofTerms, Rule, TestChange


class Stage(enum.StrEnum):
    """Where in the loop a goal is."""

    BASELINE = "baseline"
    PLAN = "plan"
    APPROVAL = "approval"
    READY = "ready"
    DEVELOP = "develop"
    GATHER = "gather"
    MEASURE = "measure"
    REVIEW = "review"
    VERIFY = "verify"


class Ending(Struct, frozen=True):
    """Why a goal is not running."""

    status: Status
    cause: EndCause
    detail: str = ""  # for the cause's sentence, which is under [ending] in the catalogue
    reason: str = ""  # in place of that sentence


class Tokens(Struct, frozen=True):
    prompt: int = 0
    cached: int = 0
    output: int = 0


class Span(Struct, frozen=True):
    """A round's first and last snapshot."""

    start: int
    end: int | None = None


class State(Struct, frozen=True):
    """All that is known of a goal: what its facts add up to."""

    start: Started
    max_rounds: int  # 0 is no limit
    checks: tuple[str, ...]
    stage: Stage
    ending: Ending | None = None  # the stage stays, since a resumed goal goes on from it
    plan: str = ""
    milestones: tuple[Milestone, ...] = ()
    approved: bool = False
    round: int = 0
    instruction: str = ""
    handoff: str = ""  # the last one since the developer's last report
    outcome: Reported | DeveloperFailed | None = None
    report: str = ""  # the developer's last
    reports: dict[int, str] = {}  # the first and the last few, by round, while their work stands
    screenshots: tuple[Screenshot, ...] = ()  # that the last reports name, while their work stands
    evidence: str = ""
    snapshot: int = 0  # the tree after the checks last ran
    proved_snapshot: int = 0  # the tree of the last consent
    baseline: tuple[CheckResult, ...] = ()
    latest: tuple[CheckResult, ...] = ()
    developer_failures: int = 0
    director_failures: int = 0
    inbox: tuple[UserSaid, ...] = ()  # a message leaves only once the director has replied to it
    requests: tuple[str, ...] = ()  # all that the user has said besides the goal, less the questions
    guidance: tuple[str, ...] = ()  # from the director, for the developer's running turn

    user_checks: tuple[str, ...] = ()
    dropped_checks: tuple[str, ...] = ()
    rules: tuple[Rule, ...] = ()
    holdout: Holdout | None = None
    budget_usd: float = 0  # 0 is no limit, and so for the next two
    time_limit: float = 0
    stall_rounds: int = 0
    sandbox: bool | None = None  # None follows the settings
    run_checks: bool = False
    off_peak: bool = False
    developer: str = ""  # an outside one
    allow_failing: tuple[str, ...] = ()
    require: Required = "guarded"
    proof_time: float = 0
    junit: tuple[str, ...] = ()
    setup: str = ""
    is_set_up: bool = True
    guards: tuple[str, ...] = ()  # checks that nobody gave, whose old failures are allowed
    test_changes: tuple[TestChange, ...] = ()
    no_test: str = ""
    revision: int = 0  # counts changes to what a check's result depends on, so that a late result is not trusted

    origin: Baselined = Baselined((), 0)  # the last one before the work
    replanned: bool = False  # the director was told once that a check of its own cannot run
    failing_when_frozen: tuple[str, ...] = ()
    findings: Findings | None = None  # at the last consent
    verdicts: str = ""  # and so the digest of its lines' verdicts
    was_asked_for_tests: bool = False
    touched: tuple[str, ...] = ()  # in any round
    seen_flaky: tuple[str, ...] = ()  # and so these tests
    spans: dict[int, Span] = {}
    scores: dict[int, tuple[int, int]] = {}  # each round's passing checks, and the passing tests of the others
    saved: tuple[int, ...] = ()
    rollback: int | None = None  # that the director has asked for
    rollback_note: str = ""
    idle_rounds: int = 0
    number: Number | None = None

    move: Moved | None = None  # until the work has been applied
    moved_onto: str = ""  # the commit of the last move
    conflicts: tuple[str, ...] = ()  # the files that got git's markers then

    requirements: tuple[Requirement, ...] = ()
    judged: tuple[Judged, ...] = ()  # at the last consent
    ever_closed: tuple[int, ...] = ()
    sent_back: int = 0  # times for want of evidence, since a requirement last closed
    is_sent_back: bool = False  # the instruction is the program's, and names what lacks evidence
    exhibits: tuple[Exhibit, ...] = ()  # for the next review
    seen_exhibits: dict[int, Exhibit] = {}

    cost_usd: float = 0.0
    unpriced_tokens: int = 0
    tokens: Tokens = Tokens()
    seconds: float = 0.0

    @property
    def proof_terms(self) -> ProofTerms:
        return ProofTerms(
            checks=self.checks,
            guards=self.guards,
            rules=self.rules,
            holdout=self.holdout,
            allow_failing=self.allow_failing,
            test_changes=self.test_changes,
            no_test=self.no_test,
            claims=self._claims,
            junit=self.junit,
            sandbox=self.sandbox,
            proof_time=self.proof_time,
            measure=self.number.measure.command if self.number else "",
            measure_files=self.number.files if self.number else MeasureFiles(),
        )

    @property
    def is_one_thing(self) -> bool:
        """The plan has only said the goal again, and nobody has named evidence. It is proved as any such goal is."""
        if len(self.requirements) != 1:
            return False
        only = self.requirements[0]
        return only.source == "director" and only.needs_evidence and not (only.evidence or only.no_test)

    @property
    def _claims(self) -> tuple[Claim, ...]:
        if self.is_one_thing:
            return ()
        return tuple(
            Claim(each.number, each.text, each.kind, each.evidence, each.no_test)
            for each in self.requirements
            if each.needs_evidence
        )

    @property
    def is_as_judged(self) -> bool:
        """Whether the files are still those of the last consent."""
        if self.ending and self.ending.status == "achieved":
            return True
        return self.stage not in (Stage.DEVELOP, Stage.GATHER) and self.last_snapshot <= self.proved_snapshot

    @property
    def earlier_runs(self) -> EarlierRuns:
        return EarlierRuns(
            start_snapshot=self.origin.snapshot,
            baseline=self.baseline,
            has_work_begun=self.round > 0 and not self.move,
            latest=self.latest,
            flaky=self.seen_flaky,
        )

    @property
    def proof(self) -> Proof:
        if not (self.ending and self.ending.status == "achieved" and self.checks):
            return "none"
        if self.findings:
            return self.findings.proof
        return "proved" if any(map(self._went_from_red_to_green, self.latest)) else "guarded"

    def _went_from_red_to_green(self, result: CheckResult) -> bool:
        """What proved a goal that ended before there were witnesses."""
        if result.command not in self.checks or result.basis == "own":
            return False
        before = result_of(result.command, self.baseline)
        was_red = result.basis == "approved" and before is not None and not before.passed
        return was_red or result.command in self.failing_when_frozen

    @property
    def unrunnable(self) -> tuple[CheckResult, ...]:
        return tuple(result for result in self.baseline if result.missing and result.command in self.checks)

    @property
    def last_snapshot(self) -> int:
        """The files as the goal has left them, unless a kill cut its round short."""
        span = self.spans.get(self.round)
        return max(self.snapshot, (span and span.end) or 0, self.number.since if self.number else 0)

    @property
    def is_over_budget(self) -> bool:
        return 0 < self.budget_usd <= budget_used_by(self.cost_usd, self.unpriced_tokens)

    @property
    def best_round(self) -> int | None:
        """The latest of the best; 0 is the start. None if no check or test ever passed, or if it is too early to say.

        A round has no score if it was cut short or a check ran out of time. Nothing then speaks against its work.
        """
        if self.number or not (self.checks and self.round and self.scores):  # with a number the best state stands
            return None
        best = max(self.scores, key=lambda number: (self.scores[number], number))
        is_too_early = best == max(self.scores) != self.round
        return best if any(self.scores[best]) and not is_too_early else None
