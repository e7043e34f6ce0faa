"""What can happen to a goal. The journal stores these as they are: add fields with defaults, and rename nothing."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from nexforge.events import EndCause, Findings, MeasureKind, Required, RequirementKind, RoundOutcome, Usage
from nexforge.proof.check_result import CheckResult
from nexforge.proof.terms import Holdout, Judged, MeasureFiles, Rule, TestChange
from nexforge.providers.messages import AssistantMessage

JOURNAL_VERSION = 1


class Measure(Struct, frozen=True):
    """The command that gives a goal's number."""

    command: str  # in `TermsSet`, empty takes the measure away
    kind: MeasureKind = "minimize"
    by_user: bool = True


class Unit(Struct, frozen=True):
    """What a number counts. Those of one family convert into each other by their sizes."""

    name: str = ""
    family: str = ""
    size: float = 1


class Target(Struct, frozen=True):
    """The number at which a goal is achieved."""

    value: float | None  # in `TermsSet`, None takes the target away
    unit: Unit = Unit()
    is_share: bool = False  # of improvement. The value is then 0.3 for 30%


class Requirement(Struct, frozen=True, omit_defaults=True):
    """One thing that a goal asks for."""

    number: int
    text: str
    source: Literal["list", "director", "user", "goal", "earlier"]  # `earlier` is the goal that this one follows up
    kind: RequirementKind = "new"
    why: str = ""  # it asks for nothing
    is_waived: bool = False
    by_user: bool = False  # the user has changed it, so no plan may
    evidence: str = ""  # in a model's words
    no_test: str = ""  # the director's reason, in place of evidence

    @property
    def needs_evidence(self) -> bool:
        return self.kind != "context" and not self.is_waived


class RequirementMark(Struct, frozen=True, omit_defaults=True):
    """One `REQUIREMENT` line of the director's, or one `/requirement` of the user's."""

    number: int
    kind: RequirementKind | None = None
    text: str = ""
    why: str = ""


class Met(Struct, frozen=True, omit_defaults=True):
    """What the `MET` lines of one message say of one requirement."""

    number: int
    evidence: str = ""
    no_test: str = ""


class Screenshot(Struct, frozen=True):
    """A picture that a report names. It is for whoever reviews the work, and no evidence."""

    requirement: int  # 0 for the goal as a whole
    round: int
    digest: str  # under which the snapshots' store has it
    media_type: str


class Exhibit(Struct, frozen=True, omit_defaults=True):
    """One requirement's evidence, as the director is shown it."""

    number: int
    finding: str
    source: str = ""  # of its tests


class TermsSet(Struct, frozen=True, omit_defaults=True, tag="terms"):
    """What the user sets, at the start or later. None leaves a term as it is."""

    checks: tuple[str, ...] = ()
    dropped_checks: tuple[str, ...] = ()
    rules: tuple[Rule, ...] = ()
    holdout: Holdout | None = None
    budget_usd: float | None = None
    time_limit: float | None = None
    stall_rounds: int | None = None
    sandbox: bool | None = None
    run_checks: bool = False  # the director's may all run before approval
    off_peak: bool | None = None
    developer: str | None = None  # a preset or a command line. Empty is our own
    allow_failing: tuple[str, ...] = ()
    require: Required | None = None
    proof_time: float | None = None
    junit: tuple[str, ...] = ()
    setup: str | None = None
    measure: Measure | None = None
    target: Target | None = None
    requirements: tuple[RequirementMark, ...] = ()
    waived: tuple[int, ...] = ()


NO_TERMS = TermsSet()


MilestoneState = Literal["ready", "proposed", "blocked", "done"]


class Milestone(Struct, frozen=True, omit_defaults=True):
    """One step of a plan."""

    number: int
    title: str
    verified_by: str = ""
    state: MilestoneState = "ready"
    note: str = ""  # what was done, or what blocks it
    round: int = 0  # in which it was done


class Mark(Struct, frozen=True):
    """One `MILESTONE` line of the director's."""

    number: int  # 0 if it has none
    state: MilestoneState | None
    text: str
    verified_by: str


class ImportedPlan(Struct, frozen=True):
    """What came with a goal that was given as a plan."""

    milestones: tuple[Milestone, ...] = ()
    checks: tuple[str, ...] = ()
    notes: str = ""


class Exchange(Struct, frozen=True):
    """One director turn, without its tool steps. `heard` is how many of the user's queued messages it carried."""

    asked: str
    reply: AssistantMessage
    heard: int = 0


class Branch(Struct, frozen=True):
    """Where the work of a goal in a worktree goes."""

    name: str
    base: str  # the branch or commit that it began at
    uncommitted: int  # files of the checkout that differed from that, and were left out


class PreviousGoal(Struct, frozen=True):
    """The goal that this one follows up."""

    id: str
    goal: str
    status: str
    plan: str
    report: str


class Ticket(Struct, frozen=True):
    """What a backlog says of the goal that it starts for one of its tickets."""

    name: str
    id: str  # the goal's. The backlog stores it first, so that a kill leaves no goal that it does not know
    branch: str  # the backlog's
    base: str  # the commit at which that branch stands
    background: str = ""  # for both roles
    is_foreign: bool = False  # a stranger wrote the text, so nothing that follows from it may change a term


class Started(Struct, frozen=True, tag="started"):
    """The first record of a journal: the goal and its terms."""

    version: int
    id: Annotated[str, Meta(pattern=r"^[0-9a-f]{16}$")]  # part of a file name
    goal: str
    checks: tuple[str, ...]
    max_rounds: int
    approved_in_advance: bool
    terms: TermsSet = NO_TERMS
    survey: tuple[str, ...] = ()  # the project's own test commands, run for the director when the user gave no check
    earlier: ImportedPlan | None = None
    branch: Branch | None = None
    previous: PreviousGoal | None = None
    requirements: tuple[Requirement, ...] = ()
    ticket: Ticket | None = None


class SetUp(Struct, frozen=True, tag="set_up"):
    """The record that the worktree has its ignored files, and that this set-up command has run."""

    command: str


class MeasureFailure(Struct, frozen=True):
    """Why a measure gave no number, or why a goal cannot use the one that it gave."""

    kind: Literal[
        "crashed", "timed_out", "no_number", "not_finite", "ambiguous", "other_unit", "target_met", "target_unfit"
    ]
    detail: str = ""


class StartMeasured(Struct, frozen=True):
    """The measure's runs before the work."""

    snapshot: int
    values: tuple[float, ...] = ()
    noise: float = 0  # their standard deviation
    unit: Unit = Unit()
    seconds: float = 0  # of one run
    line: str = ""  # from which the first value was read
    doubt: Literal["", "several", "comma"] = ""  # about that reading
    written: tuple[str, ...] = ()  # files that were taken for the measure's data, and are its output
    failure: MeasureFailure | None = None


class Comparison(Struct, frozen=True):
    """Two states of the files, measured in turn."""

    reference: float
    candidate: float
    runs: int
    is_gain: bool
    interval: tuple[float, float]  # of `candidate - reference`, with 95% confidence
    noise: float = 0  # the standard deviation of the candidate's runs
    is_exact: bool = False  # each state has always given the same number


class Baselined(Struct, frozen=True, tag="baselined"):
    """The checks and the files as they were before the work."""

    results: tuple[CheckResult, ...]
    snapshot: int
    revision: int | None = None  # of the terms that it was taken for. Without one, `results` adds to the earlier
    protected: tuple[str, ...] = ()  # a short list, for people
    protected_count: int = 0
    unmatched: tuple[str, ...] = ()  # the user's globs that name no file
    survey: str = ""
    not_kept: tuple[str, ...] = ()  # files and folders that no snapshot copies; a short list
    measure_files: MeasureFiles | None = None
    measured: StartMeasured | None = None


class Planned(Struct, frozen=True, tag="planned"):
    """The director's plan."""

    exchange: Exchange
    instruction: str
    checks: tuple[str, ...] = ()
    blocked: str | None = None
    rules: tuple[Rule, ...] = ()
    marks: tuple[Mark, ...] = ()
    guards: tuple[str, ...] = ()  # the project's own test commands, where nobody gave a check
    test_changes: tuple[TestChange, ...] = ()
    no_test: str = ""
    measure: Measure | None = None
    target: Target | None = None
    requirements: tuple[RequirementMark, ...] = ()


class Approved(Struct, frozen=True, tag="approved"):
    pass


class RoundBegan(Struct, frozen=True, tag="round_began"):
    snapshot: int | None = None  # if the files have changed since the checks ran


class Reported(Struct, frozen=True, tag="reported"):
    report: str
    met: tuple[Met, ...] = ()
    screenshots: tuple[Screenshot, ...] = ()


class HandedOver(Struct, frozen=True, tag="handed_over"):
    """A handoff, from which the developer's turn goes on in a fresh context. It is no report."""

    handoff: str


class DeveloperFailed(Struct, frozen=True, tag="developer_failed"):
    cause: str


class Gathered(Struct, frozen=True, tag="gathered"):
    """The evidence of a round."""

    evidence: str
    results: tuple[CheckResult, ...]
    snapshot: int
    touched: tuple[str, ...] = ()  # protected files that are not as approved
    idle: bool = False  # no file changed, and the developer tried nothing new
    exhibits: tuple[Exhibit, ...] = ()


class RoundMeasured(Struct, frozen=True, tag="measured"):
    """A round's work against the best state."""

    outcome: RoundOutcome
    idea: str = ""
    comparison: Comparison | None = None
    failure: MeasureFailure | None = None
    has_touched_measure: bool = False


class Confirmed(Struct, frozen=True, tag="confirmed"):
    """The best state against the start, with fresh runs."""

    comparison: Comparison | None  # None if the measure failed
    held_out: Comparison | None = None
    failure: MeasureFailure | None = None

    @property
    def is_gain(self) -> bool:
        return not self.failure and all(each.is_gain for each in (self.comparison, self.held_out) if each)


class FellShort(Struct, frozen=True, tag="fell_short"):
    """The record that the number, or a conflict, does not let the goal end yet. The developer gets `refusal`."""

    refusal: str


class SetAside(Struct, frozen=True, tag="set_aside"):
    """The unfinished attempt that an ending is about to take out of the files, and that resuming brings back."""

    snapshot: int


class BestPutBack(Struct, frozen=True, tag="best_put_back"):
    """The record that the files are the best state again."""

    snapshot: int
    note: str = ""  # for the developer
    names: tuple[str, ...] = ()  # a short list, as are the next two
    edited_since: tuple[str, ...] = ()  # put back, although someone else had changed them too
    left: tuple[str, ...] = ()  # for want of a copy
    uncertain: tuple[str, ...] = ()  # left too, since they may be the user's


class BroughtBack(Struct, frozen=True, tag="brought_back"):
    """The record that the attempt that was set aside is in the files again, unless the user has edited some of them."""

    edited_since: tuple[str, ...] = ()


class Reviewed(Struct, frozen=True, tag="reviewed"):
    """The director's verdict on a round."""

    exchange: Exchange
    instruction: str = ""
    checks: tuple[str, ...] = ()
    achieved: bool = False
    blocked: str | None = None
    pause: bool = False
    protect: tuple[str, ...] = ()
    rollback: int | None = None
    marks: tuple[Mark, ...] = ()
    test_changes: tuple[TestChange, ...] = ()
    no_test: str = ""
    carry: bool = False
    discard: str = ""  # why the round's gain must not stand
    met: tuple[Met, ...] = ()


class Frozen(Struct, frozen=True, tag="frozen"):
    """The snapshot for the rules that awaited one."""

    snapshot: int
    failing: tuple[str, ...] = ()  # only in a journal from before witnesses: the checks that fail on these tests


class Saved(Struct, frozen=True, tag="saved"):
    """The files as they stood before a rollback."""

    snapshot: int


class RolledBack(Struct, frozen=True, tag="rolled_back"):
    """A rollback that was carried out, wholly or in part."""

    target: str  # a round's number, or the name of a saved state
    restored: int
    left: tuple[str, ...] = ()
    note: str = ""  # for both roles
    by_user: bool = False
    failed: tuple[str, ...] = ()  # each with the reason
    edited_since: tuple[str, ...] = ()  # put back, although someone else had changed them too
    not_the_goals: tuple[str, ...] = ()  # left alone
    never_kept: tuple[str, ...] = ()
    is_saved: bool = False  # the last saved state is the way back
    snapshot: int = 0  # afterwards. An earlier release, which had no goals with a number, left it out
    uncertain: tuple[str, ...] = ()  # left alone, since they may be the user's
    git: tuple[str, ...] = ()  # the branches and the like that were put back


class RoundCutShort(Struct, frozen=True, tag="stood"):
    """The files as a round left them that was cut short."""

    snapshot: int


class Verified(Struct, frozen=True, tag="verified"):
    """The checks on the tree as it stands, after the director's consent. `refusal` is what the developer gets."""

    results: tuple[CheckResult, ...]
    refusal: str = ""
    revision: int | None = None
    findings: Findings | None = None  # if all pass. A journal from before witnesses has none
    has_test_runner: bool = False
    snapshot: int = 0  # the tree that it holds for. An earlier release left it out
    verdicts: str = ""  # the digest under which the snapshots' store has each changed line's verdict
    requirements: tuple[Judged, ...] = ()
    for_requirements: str = ""  # what the developer gets if some lack evidence


class UserSaid(Struct, frozen=True, tag="user_said"):
    text: str
    is_question: bool = False


class Answered(Struct, frozen=True, tag="answered"):
    """The director's reply to the user's messages."""

    exchange: Exchange
    guidance: str = ""
    checks: tuple[str, ...] = ()
    pause: bool = False
    protect: tuple[str, ...] = ()


class GuidancePassed(Struct, frozen=True, tag="guidance_passed"):
    """The record that the developer has been given the director's guidance."""


class DirectorFailed(Struct, frozen=True, tag="director_failed"):
    cause: str


class Spent(Struct, frozen=True, tag="spent"):
    usage: Usage


class Timed(Struct, frozen=True, tag="timed"):
    seconds: float  # of work since the last one


class LimitSet(Struct, frozen=True, tag="limit_set"):
    max_rounds: int


class Halted(Struct, frozen=True, tag="halted"):
    """An ending from outside the loop: the user, the key, the account, the machine."""

    status: Literal["paused", "stopped", "limit"]
    reason: str
    cause: EndCause = "unknown"


class Resumed(Struct, frozen=True, tag="resumed"):
    pass


class Moved(Struct, frozen=True, tag="moved"):
    """An ended goal's work does not fit a branch, so the goal goes on from that branch's last commit."""

    target: str  # the branch
    onto: str
    since: str  # the work is all that differs between this commit and the next
    work: str
    conflicts: tuple[str, ...] = ()  # as far as they are known
    failure: str = ""  # of the checks, for the developer
    checks: tuple[str, ...] = ()  # that the branch needs, and the goal does not have


class WorkApplied(Struct, frozen=True, tag="work_applied"):
    """The record that a moved goal's work is in the files again."""

    snapshot: int
    conflicts: tuple[str, ...]
    note: str  # for both roles
    instruction: str


Fact = (
    SetUp
    | Baselined
    | Planned
    | Approved
    | RoundBegan
    | Reported
    | HandedOver
    | DeveloperFailed
    | Gathered
    | RoundMeasured
    | Confirmed
    | FellShort
    | SetAside
    | BestPutBack
    | BroughtBack
    | Reviewed
    | Verified
    | UserSaid
    | Answered
    | GuidancePassed
    | DirectorFailed
    | Frozen
    | Saved
    | RolledBack
    | RoundCutShort
    | TermsSet
    | Spent
    | Timed
    | LimitSet
    | Halted
    | Resumed
    | Moved
    | WorkApplied
)
