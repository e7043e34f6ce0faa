"""All that the program tells its faces. `--json` prints these as they are, so a tag or a field is never renamed."""

from collections.abc import Callable
from typing import Any, Literal

import msgspec
from msgspec import Struct, field

Role = Literal["assistant", "director", "developer"]
Status = Literal["achieved", "failed", "limit", "paused", "blocked", "stopped"]
Proof = Literal["proved", "partly", "preserved", "guarded", "none"]
Verdict = Literal["passed", "failed"]
Required = Literal["guarded", "partly", "proved"]
# Why a change has no witness.
Lack = Literal["no_change", "no_code", "no_test", "passes_before", "unsteady", "no_breaks", "unnoticing", "out_of_time"]
RequirementKind = Literal["new", "keep", "docs", "context"]
RequirementStatus = Literal["proved", "kept", "written", "claimed", "context", "waived", "open"]
MeasureKind = Literal["minimize", "maximize", "faster"]
# What came of measuring a round. Only with `kept` does its work stay.
RoundOutcome = Literal[
    "start", "kept", "no_gain", "worse", "checks_fail", "unchanged", "measure_failed", "rejected", "held_out_fails"
]
EndCause = Literal[
    "achieved",
    "achieved_unchecked",
    "no_reports",
    "rounds",
    "budget",
    "shared_budget",
    "time",
    "proof_time",
    "balance",
    "director_failed",
    "stalled",
    "key_refused",
    "asked_to_pause",  # through the director
    "user_paused",
    "terminated",
    "interrupted",
    "unwritable",
    "error",
    "blocked",
    "requirements_open",
    "cannot_run",
    "user_stopped",
    "setup_failed",
    "cannot_measure",
    "unknown",  # a journal of an earlier release has only the sentence
]
# Where a paid model's cost is unknown, a dollar of a budget stands for so many tokens: a dear model's price.
TOKENS_PER_DOLLAR = 200_000
VISIBLE_DEVIATIONS = 2  # in a goal with a number, a gain of so many standard deviations is kept nine times in ten
GAIN_WITNESS = "measure: "  # with the measure's command, the id of the witness that a confirmed gain is
SYNTAX_ERROR = "now has a syntax error"  # in that line of an edit's output which tells of one
DECLINED = "The user declined this"  # how the error begins of a call to which the user has said no
INNER_CALL = " in "  # in the id of a call that is made in a second context, before the id of the call that asked
_LEFT_OUT: Any = msgspec.UNSET  # of the JSON


def budget_used_by(cost_usd: float, unpriced_tokens: int) -> float:
    return cost_usd + unpriced_tokens / TOKENS_PER_DOLLAR


class Event(Struct, frozen=True, tag_field="type", kw_only=True):
    """Something that happened. A goal's events have its `id` and a rising `seq`, and a chat's have neither."""

    id: str = _LEFT_OUT
    seq: int = _LEFT_OUT


Emit = Callable[[Event], None]
EventData = dict[str, Any]  # an event as `--json` prints it. Among many goals it has its own one's name as `goal`


class Notice(Event, frozen=True, tag="notice"):
    """A sentence for the user. One that tells of a failure in the goal loop has a `cause` to match."""

    text: str
    level: Literal["info", "warning", "error"] = "info"
    cause: str = ""


class RoleEvent(Event, frozen=True):
    """Something that happened inside one role's turn."""

    role: Role


class ThinkingPiece(RoleEvent, frozen=True, tag="thinking_piece"):
    """A piece of the model's reasoning, as it streams."""

    text: str


class TextPiece(RoleEvent, frozen=True, tag="text_piece"):
    """A piece of the model's message, as it streams."""

    text: str


class Replied(RoleEvent, frozen=True, tag="reply"):
    """One whole message of the model. `final` is false when the turn goes on."""

    text: str
    final: bool


class Output(RoleEvent, frozen=True, tag="output"):
    """Lines that an outside developer printed."""

    text: str


class Retrying(RoleEvent, frozen=True, tag="retry"):
    """A failed request that will be sent again. The pieces streamed since the last reply are void."""

    cause: str
    seconds: float
    attempt: int


class ToolStarted(RoleEvent, frozen=True, tag="tool_started"):
    call_id: str
    tool: str
    subject: str


class ToolPrinted(RoleEvent, frozen=True, tag="tool_printed"):
    """The last lines of a call's command, which is still running. They take the place of those before."""

    call_id: str
    text: str


class ToolFinished(RoleEvent, frozen=True, tag="tool_finished"):
    call_id: str
    tool: str
    ok: bool
    output: str
    diff: str = ""


class Usage(RoleEvent, frozen=True, tag="usage"):
    """The tokens and cost of one request. `cost_usd` is None for a model with no known price."""

    model: str
    prompt_tokens: int
    cached_tokens: int
    output_tokens: int
    cost_usd: float | None
    estimated: bool = False
    unpriced_tokens: int = 0  # that count toward a goal's token limit, since the model is paid and its cost unknown
    second_context: bool = _LEFT_OUT  # true for a request outside the role's own conversation, as by `explore`


class ContextFilled(RoleEvent, frozen=True, tag="context"):
    """How full a role's context is. `tokens` is the provider's count of the last request, or else an estimate."""

    tokens: int
    window: int
    window_source: Literal["declared", "learned", "built_in", "assumed"]
    estimated: bool


class HandoffStarted(RoleEvent, frozen=True, tag="handoff_started"):
    percent: int  # of the window, used


class HandedOff(RoleEvent, frozen=True, tag="handoff"):
    text: str


class Balance(Event, frozen=True, tag="balance"):
    """What is left in the provider's account."""

    text: str
    empty: bool


class FailedTest(Struct, frozen=True, omit_defaults=True):
    """One test that fails, by its runner's id."""

    test: str
    reason: str = ""
    failed_at_start: bool = False


class ChangedTest(Struct, frozen=True):
    """An old test in both its forms. `why` is the director's reason, if it gave one. A removed test has no `after`."""

    test: str
    why: str
    before: str
    after: str


class UnnoticedLine(Struct, frozen=True):
    """A changed line that no test runs, or that was broken on purpose with no test failing for it."""

    file: str
    line: int  # of the starting code, if it is `removed`
    break_: str = field(name="break")  # empty for a line that has nothing to break
    run: bool | None = None  # by some test. None where that could not be found out
    removed: bool = False
    function: str = ""


class ChangedFunction(Struct, frozen=True):
    """A function in which a line has changed."""

    file: str
    line: int  # where it begins; in the starting code, if it is `removed`
    name: str
    removed: bool = False  # it is the function's old form


class LineCounts(Struct, frozen=True):
    """How many changed lines have each verdict."""

    noticed: int = 0  # a test fails when it is broken
    unnoticed: int = 0  # no test does
    not_run: int = 0
    untried: int = 0  # there was no time, or the tests gave no steady answer
    only_run: int = 0  # a test runs it, and it has nothing to break

    @property
    def total(self) -> int:
        return self.noticed + self.unnoticed + self.not_run + self.untried + self.only_run


class Findings(Struct, frozen=True):
    """What the proof found out about a change whose checks all pass."""

    witnesses: tuple[str, ...] = ()
    lack: Lack | None = None  # if there is no witness
    candidates: tuple[str, ...] = ()  # some of the tests that `lack` speaks of
    changed_tests: tuple[ChangedTest, ...] = ()
    unnoticed: tuple[UnnoticedLine, ...] = ()
    untried_lines: int = 0  # the same as `lines.untried`
    flaky: tuple[str, ...] = ()
    allowed_failures: tuple[str, ...] = ()
    no_test: str = ""  # the director's reason why no test can witness the work
    lines: LineCounts = LineCounts()
    untested: tuple[ChangedFunction, ...] = ()  # no test notices any break in these
    undecided: tuple[ChangedFunction, ...] = ()  # none has so far, and some of their lines are untried
    left_out: tuple[str, ...] = ()  # files with changed code whose lines were not judged
    is_held: bool = False  # there is no witness, and tests that pass before and after hold all of the change
    out_of_time: bool = False  # the proof's time ended before the verdict was sure
    claimed: tuple[int, ...] = ()  # the requirements that have only the director's word

    @property
    def proof(self) -> Proof:
        if not self.witnesses:
            return "preserved" if self.is_held and not self.claimed else "guarded"
        return "partly" if self.untested or self.undecided or self.out_of_time or self.claimed else "proved"

    @property
    def has_gaps(self) -> bool:
        """Whether a function has no test, or no test runs a line. A break that is only missed is no gap."""
        return bool(self.untested or self.lines.not_run)

    def with_witnesses(self, witnesses: tuple[str, ...]) -> "Findings":
        """Those that the search did not find itself, such as a gain. Removed code needs no test beside a witness."""
        untested = tuple(each for each in self.untested if not each.removed)
        undecided = tuple(each for each in self.undecided if not each.removed)
        return msgspec.structs.replace(
            self, witnesses=witnesses, lack=None, candidates=(), is_held=False, untested=untested, undecided=undecided
        )

    def meets(self, required: Required | None) -> bool:
        """With None it is what `nf prove` asks for by itself."""
        if required == "guarded" or self.proof == "proved":
            return True
        if required == "proved":
            return False
        if self.proof == "partly":
            return required == "partly"
        return self.proof == "preserved" or self.lack == "no_code"


class RequirementView(Struct, frozen=True):
    """One thing that a goal asks for, with its evidence."""

    number: int
    text: str
    kind: RequirementKind
    status: RequirementStatus
    evidence: tuple[str, ...] = ()  # tests, checks or files. Of an open one: what is named, and not yet confirmed
    why: str = ""  # it has no evidence
    is_whole_goal: bool = False  # the goal has no requirements of its own, and so is one


class CheckView(Struct, frozen=True):
    """One check, with its result before the work and now."""

    command: str
    baseline: Verdict | None
    latest: Verdict | None
    missing: str = ""  # the program for want of which it cannot run
    baseline_timed_out: bool = False  # the verdict is then "failed"
    latest_timed_out: bool = False
    allowed_count: int = 0  # of the tests that fail in its latest run, and may


class Metric(Struct, frozen=True):
    """A goal's number: where it began, where it stands, and how sure that is. Every value is in `unit`."""

    before: float | None  # None until the measure has given a number
    after: float | None
    improved: bool  # true only for a gain that is not noise
    kept_rounds: tuple[int, ...]
    command: str
    kind: MeasureKind
    unit: str = ""
    target: float | None = None
    confirmed: bool | None = None  # by fresh runs against the start. None if there have been none
    interval: tuple[float, float] | None = None  # in which `after - before` lies, with 95% confidence
    runs: int = 0  # that `before` and `after` rest on
    held_out: tuple[float, float] | None = None  # before and after, on the held-out inputs


class MeasureShown(Struct, frozen=True):
    """The measure, as the user approves it."""

    command: str
    kind: MeasureKind
    start: float | None  # None if it has not run, or has failed
    unit: str
    noise: float  # the standard deviation of its runs
    smallest_gain: float  # that is seen nine times in ten
    runs: int
    seconds: float  # that one run takes
    line: str  # from which the number was read
    files: tuple[str, ...]  # that are protected as the measure's own
    target: float | None = None
    target_share: float | None = None  # 0.3 for 30%
    has_failed: bool = False  # the terms' warnings say why


class Progress(Event, frozen=True, tag="progress"):
    """Where the goal stands. Sent whenever one of these fields changes."""

    stage: str
    round: int
    max_rounds: int
    checks: tuple[CheckView, ...]
    unanswered: int  # messages of the user's that the director has yet to reply to
    milestones_done: int = 0
    milestones: int = 0  # 0 until there is a plan
    requirements: tuple[RequirementView, ...] = ()  # abridged, and none for a goal that is its own single one
    metric: Metric = _LEFT_OUT  # of a goal with a number


class PlanProposed(Event, frozen=True, tag="plan"):
    text: str
    checks: tuple[str, ...]
    needs_approval: bool


class TermsShown(Event, frozen=True, tag="terms"):
    """What the user approves besides the plan. A limit of 0 is none."""

    checks: tuple[CheckView, ...]
    protected: tuple[str, ...]  # files, and folders with their counts
    protected_count: int
    protect: tuple[str, ...]
    unprotect: tuple[str, ...]
    held_out: int
    budget_usd: float
    time_limit: float
    max_rounds: int
    sandbox: str  # its name, or "off", or "none" where the system has none
    network: bool
    warnings: tuple[str, ...]
    needs_approval: bool
    off_peak: bool = False
    developer: str = ""  # the command line of an outside one
    failing: tuple[FailedTest, ...] = ()  # at the start, and not allowed to go on failing; the first of them
    failing_count: int = 0
    allowed_failures: tuple[str, ...] = ()  # the first of them
    allowed_count: int = 0
    require: Required = "guarded"
    branch: str = ""  # of a goal in a worktree
    base: str = ""  # the branch or commit that it began at
    uncommitted: int = 0  # the checkout's changed files, which the worktree does not have
    borrowed: tuple[str, ...] = ()  # the checkout's folders that its commands can read
    setup: str = ""
    token_limit: int = 0  # that the budget stands for, where a paid model has no known price
    measure: MeasureShown = _LEFT_OUT  # of a goal with a number
    requirements: tuple[RequirementView, ...] = ()


class AwaitingApproval(Event, frozen=True, tag="awaiting_approval"):
    """A sign that nothing more happens until the user replies. It comes again after each reply that is no yes."""


class UserSpoke(Event, frozen=True, tag="user"):
    """What the user has told the goal, from any terminal."""

    text: str


class Detached(Event, frozen=True, tag="detached"):
    """The only event of `--detach`: the goal runs on in a process of its own."""


class OffPeakWait(Event, frozen=True, tag="off_peak"):
    """A wait for the provider's cheap hours before the next round. It is sent again, with 0 seconds, at its end."""

    until: str  # ISO 8601
    seconds: float


class RoundStarted(Event, frozen=True, tag="round"):
    round: int
    max_rounds: int
    instruction: str


class CheckStarted(Event, frozen=True, tag="check_started"):
    command: str
    run: Literal["plain", "protected", "deciding", "base", "setup"] = "plain"


class CheckPrinted(Event, frozen=True, tag="check_printed"):
    """The last lines of a check that is still running. They take the place of those before."""

    command: str
    text: str


class CheckFinished(Event, frozen=True, tag="check"):
    command: str
    passed: bool
    exit_code: int | None
    output: str
    objection: str = ""  # why an exit code of 0 does not count
    cause: str = ""  # of a failure: "exit_code", "timed_out", or the kind of the objection
    failing: tuple[FailedTest, ...] = ()  # the first of them, where the runner reports each test
    failing_count: int = 0
    flaky: tuple[str, ...] = ()  # tests that failed, and passed when they were run again
    allowed_count: int = 0  # of the tests that fail, and may


class ProofStep(Event, frozen=True, tag="proof_step"):
    """The start of a step in the search for witnesses. `count` is of tests, or of the lines that will be broken."""

    step: Literal["starting_code", "breaks", "removed_lines"]
    command: str
    count: int


class ProofProgress(Event, frozen=True, tag="proof_progress"):
    """How far a long proof has come with the changed lines. It is sent every few seconds."""

    done: int
    lines: int
    seconds: int  # so far, counted in the steps at which this is sent
    seconds_left: int  # an estimate


class MeasureStarted(Event, frozen=True, tag="measure_started"):
    """The start of a series of runs of the measure."""

    command: str
    series: Literal["start", "round", "confirm", "held_out"]


class Measured(Event, frozen=True, tag="measured"):
    """What came of one round, or of the start as round 0. It is sent again if a kept round is rejected after all."""

    round: int
    outcome: RoundOutcome
    value: float | None  # None if there is no number
    best: float  # of the state that it was compared with
    smallest_gain: float  # half the height of the noise band around `best`
    unit: str
    runs: int
    idea: str = ""
    detail: str = ""  # why the measure failed, or why the round was rejected


class GainTried(Event, frozen=True, tag="gain"):
    """The outcome of measuring the best state against the start, with fresh runs."""

    metric: Metric


class FilesChanged(Event, frozen=True, tag="changes"):
    added: tuple[str, ...]
    changed: tuple[str, ...]
    removed: tuple[str, ...]


class ProtectedTouched(Event, frozen=True, tag="touched"):
    files: tuple[str, ...]


class FilesRolledBack(Event, frozen=True, tag="rolled_back"):
    """The outcome of the user's rollback. `text` tells all of it, and how to undo it."""

    target: str
    restored: int
    text: str


class GoalResult(Event, frozen=True, tag="result"):
    """The last event of a goal. `running` and `none` come only from `nf goal status`."""

    status: Status | Literal["running", "none"]
    reason: str
    rounds: int = 0
    proof: Proof = "none"
    cost_usd: float = 0.0
    archive: str | None = None
    best_round: int | None = None  # of a goal that ended short
    cause: EndCause | None = None
    findings: Findings | None = None  # of an achieved goal
    requirements: tuple[RequirementView, ...] = ()
    open_milestones: tuple[str, ...] = ()  # of an achieved goal, by their titles
    branch: str = _LEFT_OUT  # these two, of a goal in a worktree
    worktree: str = _LEFT_OUT
    unpriced_tokens: int = _LEFT_OUT  # if there are any. `cost_usd` leaves them out
    metric: Metric = _LEFT_OUT  # of a goal with a number
    screenshots: int = _LEFT_OUT  # how many the review page has, if any


class GoalSummary(GoalResult, frozen=True, tag="result"):
    """A goal as `nf goal status` and `nf goal list` show it."""

    text: str = ""
    stage: str = ""
    max_rounds: int = 0
    merged: bool = False  # the checkout has all of its branch
    committed: bool = False  # of a goal in the checkout
    last_event: str = ""  # in words
    last_event_age: float | None = None  # in seconds


class ProofTried(Event, frozen=True, tag="verified"):
    """The last event of `nf goal verify`."""

    holds: bool
    proof: Proof
    reason: str
    archive: str
    cause: Literal["checks_fail", "never_proved", "no_checks", "weaker"] | None = None  # if it does not hold
    witnesses: tuple[str, ...] = ()  # those that still hold
    metric: Metric = _LEFT_OUT  # of a goal with a number, as measured today
    findings: Findings | None = None  # today's, if it holds
    requirements: tuple[RequirementView, ...] = ()  # as they stand today


class CheckOutcome(Struct, frozen=True):
    """One check of `nf prove`."""

    command: str
    passed: bool
    passed_before: bool
    tests_ran: int | None
    objection: str
    failing: tuple[FailedTest, ...]
    failing_count: int
    output: str


class ChangeTried(Event, frozen=True, tag="change"):
    """The last event of `nf prove`. The fields after `checks` are those of `Findings`."""

    proof: Proof
    reason: str
    base: str  # the commit
    changed_files: int
    checks: tuple[CheckOutcome, ...]
    witnesses: tuple[str, ...] = ()
    lack: Lack | None = None
    changed_tests: tuple[ChangedTest, ...] = ()
    unnoticed: tuple[UnnoticedLine, ...] = ()
    untried_lines: int = 0
    flaky: tuple[str, ...] = ()
    allowed_failures: tuple[str, ...] = ()
    lines: LineCounts = LineCounts()
    untested: tuple[ChangedFunction, ...] = ()
    undecided: tuple[ChangedFunction, ...] = ()
    left_out: tuple[str, ...] = ()
    is_held: bool = False
    out_of_time: bool = False

    @property
    def findings(self) -> Findings | None:
        """None if a check fails."""
        return None if self.proof == "none" else msgspec.convert(self, Findings, from_attributes=True)


class AnswerResult(Event, frozen=True, tag="result"):
    """The last event of a one-shot."""

    status: Literal["answered", "failed"]
    text: str
    reason: str
    cost_usd: float


GoalEvent = (
    Notice
    | ThinkingPiece
    | TextPiece
    | Replied
    | Output
    | Retrying
    | ToolStarted
    | ToolPrinted
    | ToolFinished
    | Usage
    | ContextFilled
    | HandoffStarted
    | HandedOff
    | Balance
    | Progress
    | PlanProposed
    | TermsShown
    | AwaitingApproval
    | UserSpoke
    | Detached
    | OffPeakWait
    | RoundStarted
    | CheckStarted
    | CheckPrinted
    | CheckFinished
    | ProofStep
    | ProofProgress
    | MeasureStarted
    | Measured
    | GainTried
    | FilesChanged
    | ProtectedTouched
    | FilesRolledBack
    | GoalResult
    | ProofTried
    | ChangeTried
)

# What only a face that is watching has a use for: a later event says all of it again.
Passing = TextPiece | ThinkingPiece | ToolPrinted | CheckPrinted


def encode(event: Event) -> bytes:
    return msgspec.json.encode(event)


def decode(data: bytes | str) -> Event:
    """Reads one of a goal's events, such as a line of `nf goal run --json`. Raises `ValueError` for anything else."""
    event: Event = msgspec.json.decode(data, type=GoalEvent)
    return event


class Archived(Struct, frozen=True):
    """One archived goal, as `nf goal archive` lists it."""

    name: str
    rounds: int
    bytes: int
    status: str
