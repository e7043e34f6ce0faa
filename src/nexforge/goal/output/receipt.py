"""What an ended goal proved, changed and cost, as `receipt.json` holds it. `receipt_files.py` writes it."""

import contextlib
import re
from collections.abc import Sequence
from datetime import datetime

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from nexforge.base.errors import UserError
from nexforge.base.text import ESCAPE_CODE, clip, last_line, one_line
from nexforge.config.keys import Keys
from nexforge.config.places import Places
from nexforge.display.marker_lines import MET
from nexforge.events import (
    ChangedFunction,
    ChangedTest,
    FailedTest,
    Findings,
    Lack,
    LineCounts,
    Measured,
    Metric,
    Proof,
    RequirementView,
    UnnoticedLine,
)
from nexforge.goal.machine.state import State, Tokens
from nexforge.goal.output.events import result_for
from nexforge.goal.output.metric import measurements_of, metric_of
from nexforge.goal.output.screenshots import ShownScreenshot, shown_screenshots
from nexforge.proof.check_result import CheckResult, result_of
from nexforge.proof.descriptions import objection_text
from nexforge.snapshots.diffs import FileSummary, summary_of
from nexforge.snapshots.taking import Snapshots
from nexforge.system.project import Project

RECEIPT_VERSION = 1
MAX_NOT_DONE_CHARACTERS, MAX_DONE_CHARACTERS = 4000, 400

# A heading of a report, at the start of a line or of a sentence, with a colon or alone on its line.
_HEADING = r"(?:^[ \t>#*_-]{{0,12}}|(?<=[.。;；]) ?[*_]{{0,2}})(?:{})[*_ ]{{0,4}}(?:[:：][*_]{{0,2}}|$)"
_NOT_DONE = re.compile(_HEADING.format("not done|未完成|未做|没做|尚未完成"), re.IGNORECASE | re.MULTILINE)
_DONE = re.compile(_HEADING.format("done|已完成|完成"), re.IGNORECASE | re.MULTILINE)
_OTHER_HEADING = re.compile(_HEADING.format("done|verified|已完成|完成|已验证|验证"), re.IGNORECASE | re.MULTILINE)


class Outcome(Struct):
    passed: bool
    exit_code: int | None
    tests_ran: int | None
    last_line: str
    objection: str
    failing: tuple[FailedTest, ...] = ()
    failing_count: int = 0


class Check(Struct):
    command: str
    before: Outcome | None
    after: Outcome | None
    rests_on: str | None  # the approved, the frozen or the developer's own tests


class Receipt(Struct):
    """The content of `receipt.json`."""

    version: int
    status: str
    reason: str
    ended: str
    id: str = ""
    goal: str = ""
    proof: Proof = "none"
    rounds: int = 0
    best_round: int | None = None
    checks: list[Check] = []
    protected_files: int = 0
    touched: tuple[str, ...] = ()
    unprotected: tuple[str, ...] = ()
    held_out_files: int = 0
    changes: list[FileSummary] | None = None  # None if the snapshots are gone
    tokens: Tokens = Tokens()
    cost_usd: float = 0.0
    unpriced_tokens: int = 0  # which `cost_usd` leaves out
    seconds: float = 0.0
    developer: str = ""  # an outside one's program
    # These are the fields of `Findings`.
    witnesses: tuple[str, ...] = ()
    lack: Lack | None = None
    candidates: tuple[str, ...] = ()
    changed_tests: tuple[ChangedTest, ...] = ()
    unnoticed: tuple[UnnoticedLine, ...] = ()
    untried_lines: int = 0
    flaky: tuple[str, ...] = ()
    allowed_failures: tuple[str, ...] = ()
    no_test: str = ""
    lines: LineCounts = LineCounts()
    untested: tuple[ChangedFunction, ...] = ()
    undecided: tuple[ChangedFunction, ...] = ()
    left_out: tuple[str, ...] = ()
    is_held: bool = False
    out_of_time: bool = False
    claimed: tuple[int, ...] = ()
    requirements: tuple[RequirementView, ...] = ()
    open_milestones: tuple[str, ...] = ()
    done: tuple[str, ...] = ()  # by the developer's first and last few reports
    not_done: str = ""  # by its last
    branch: str = ""
    metric: Metric | None = None  # these two, of a goal with a number
    measurements: list[Measured] = []
    screenshots: tuple[ShownScreenshot, ...] = ()


def bare_receipt(status: str, reason: str, goal: str = "", checks: Sequence[str] = ()) -> Receipt:
    """The receipt of a goal whose journal cannot be read, or that never began."""
    return Receipt(
        RECEIPT_VERSION, status, reason, _now(), goal=goal, checks=[Check(each, None, None, None) for each in checks]
    )


def not_done_in(report: str) -> str:
    parts = _NOT_DONE.split(_prose_of(report), maxsplit=1)
    if len(parts) < 2:
        return ""
    section = _OTHER_HEADING.split(parts[1], maxsplit=1)[0]
    return clip(section.strip(), MAX_NOT_DONE_CHARACTERS)


def done_in(report: str) -> str:
    """A report with no such heading begins with what was done."""
    before_not_done = _NOT_DONE.split(_prose_of(report), maxsplit=1)[0]
    section = _DONE.split(before_not_done, maxsplit=1)[-1]
    return one_line(_OTHER_HEADING.split(section, maxsplit=1)[0], MAX_DONE_CHARACTERS)


def _prose_of(report: str) -> str:
    return "\n".join(line for line in ESCAPE_CODE.sub("", report).split("\n") if not MET.match(line[:2000]))


def _done_in_rounds(state: State) -> tuple[str, ...]:
    """With a number, only the work of a kept round stands."""
    kept = metric_of(state, state.number).kept_rounds if state.number else state.reports
    reports = (report for number, report in state.reports.items() if number in kept)
    return tuple(dict.fromkeys(filter(None, map(done_in, reports))))


def receipt_of(places: Places, state: State, developer: str) -> Receipt:
    result, checks = result_for(state), []
    for command in state.checks:
        before, after = result_of(command, state.baseline), result_of(command, state.latest)
        checks.append(
            Check(command, _outcome(before), _outcome(after), after.basis if after and after.passed else None)
        )
    return Receipt(
        RECEIPT_VERSION,
        result.status,
        result.reason,
        _now(),
        id=state.start.id,
        goal=state.start.goal,
        proof=result.proof,
        rounds=state.round,
        best_round=result.best_round,
        checks=checks,
        protected_files=state.origin.protected_count,
        touched=state.touched,
        unprotected=tuple(rule.glob for rule in state.rules if not rule.protects),
        held_out_files=state.holdout.files if state.holdout else 0,
        changes=_changes(places, state),
        tokens=state.tokens,
        cost_usd=result.cost_usd,
        unpriced_tokens=state.unpriced_tokens,
        seconds=round(state.seconds, 1),
        developer=developer,
        requirements=result.requirements,
        open_milestones=result.open_milestones,
        done=_done_in_rounds(state),
        not_done=not_done_in(state.report),
        branch=state.start.branch.name if state.start.branch else "",
        metric=result.metric or None,
        measurements=measurements_of(state.number),
        **msgspec.structs.asdict(result.findings or Findings()),
    )


def screenshots_of(places: Places, state: State) -> dict[ShownScreenshot, bytes]:
    with contextlib.suppress(UserError):
        snapshots = Snapshots(Project(places, Keys.to_mask(places), state.start.id))
        if state.screenshots and snapshots.exists:
            return shown_screenshots(state, snapshots)
    return {}


def _now() -> str:
    return datetime.now().astimezone().isoformat(timespec="seconds")


def _outcome(result: CheckResult | None) -> Outcome | None:
    if result is None:
        return None
    ran = result.tally.ran if result.tally else None
    told = (last_line(result.output, 200), objection_text(result), result.failing, result.failing_count)
    return Outcome(result.passed, result.exit_code, ran, *told)


def _changes(places: Places, state: State) -> list[FileSummary] | None:
    if not state.round:
        return []
    with contextlib.suppress(UserError):
        snapshots = Snapshots(Project(places, Keys.to_mask(places), state.start.id))
        if snapshots.has(state.origin.snapshot):
            summary = summary_of(snapshots, snapshots.changes_by_agent(state.origin.snapshot, state.last_snapshot))
            return [replace(each, name=snapshots.mask(each.name)) for each in summary]
    return None
