"""What an ended goal proved, changed and cost: `receipt.json` for programs and `receipt.md` for people."""

import contextlib
import re
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from nexforge.base.errors import UserError
from nexforge.base.storage import write_atomically
from nexforge.base.text import ESCAPE_CODE, clip, fenced, last_line, visible
from nexforge.base.wording import t
from nexforge.config.keys import Keys
from nexforge.config.places import Places
from nexforge.display.figures import Meter, best_round_line, duration, ending_title, run_verdict
from nexforge.display.metric_text import measured_line, metric_lines
from nexforge.display.proof_text import failing_lines, findings_lines, findings_markdown, lack_sentence
from nexforge.events import ChangedTest, FailedTest, Findings, Lack, Measured, Metric, Proof, UnnoticedLine
from nexforge.goal.machine.state import State, Tokens
from nexforge.goal.report.events import result_for
from nexforge.goal.report.metric import measurements_of
from nexforge.proof.check_result import CheckResult, result_of
from nexforge.proof.descriptions import objection_text
from nexforge.snapshots.diffs import FileSummary, summary_of
from nexforge.snapshots.taking import Snapshots
from nexforge.system.project import Project

RECEIPT_VERSION = 1
CHART = "chart.svg"
RECEIPT_FILES = ("receipt.json", "receipt.md", CHART)
MAX_FILES_ON_PAGE = 200
MAX_NOT_DONE_CHARACTERS = 4000

# A heading of a report, at the start of a line or of a sentence, with a colon or alone on its line.
_HEADING = r"(?:^[ \t>#*_-]{{0,12}}|(?<=[.。;；]) ?[*_]{{0,2}})(?:{})[*_ ]{{0,4}}(?:[:：][*_]{{0,2}}|$)"
_NOT_DONE = re.compile(_HEADING.format("not done|未完成|未做|没做|尚未完成"), re.IGNORECASE | re.MULTILINE)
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
    not_done: str = ""  # by the developer's last report
    branch: str = ""
    metric: Metric | None = None  # these two, of a goal with a number
    measurements: list[Measured] = []


def bare_receipt(status: str, reason: str, goal: str = "", checks: Sequence[str] = ()) -> Receipt:
    """The receipt of a goal whose journal cannot be read, or that never began."""
    return Receipt(
        RECEIPT_VERSION, status, reason, _now(), goal=goal, checks=[Check(each, None, None, None) for each in checks]
    )


def write_receipt(folder: Path, receipt: Receipt) -> None:
    for name, data in receipt_files(receipt).items():
        (folder / name).unlink(missing_ok=True)  # it may be a link
        write_atomically(folder / name, data)


def receipt_files(receipt: Receipt, in_project: bool = True) -> dict[str, bytes]:
    """Away from its project, the page names no command that works only there."""
    receipt = msgspec.convert(_without_colours(msgspec.to_builtins(receipt)), Receipt)
    files = {
        "receipt.json": msgspec.json.format(msgspec.json.encode(receipt)) + b"\n",
        "receipt.md": _page(receipt, in_project).encode(),
    }
    if receipt.metric and len(receipt.measurements) > 1:
        from nexforge.goal.report.chart import chart_svg

        files[CHART] = chart_svg(receipt.metric, receipt.measurements)
    return files


def without_chart(page: str) -> str:
    """For a place where the page stands without its files."""
    return re.sub(rf"^!\[.*\]\({re.escape(CHART)}\)\n\n", "", page, count=1, flags=re.MULTILINE)


def _without_colours(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _without_colours(each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_without_colours, value))
    return ESCAPE_CODE.sub("", value) if isinstance(value, str) else value


def not_done_in(report: str) -> str:
    parts = _NOT_DONE.split(ESCAPE_CODE.sub("", report), maxsplit=1)
    return clip(_OTHER_HEADING.split(parts[1], maxsplit=1)[0].strip(), MAX_NOT_DONE_CHARACTERS) if parts[1:] else ""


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
        not_done=not_done_in(state.report),
        branch=state.start.branch.name if state.start.branch else "",
        metric=result.metric or None,
        measurements=measurements_of(state.number),
        **msgspec.structs.asdict(result.findings or Findings()),
    )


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


def _page(receipt: Receipt, in_project: bool) -> str:
    """Outside text stands in code blocks, where no Markdown in it can pass for a part of the receipt."""
    tokens = receipt.tokens
    parts = [f"# {t('receipt.title')}: {ending_title(receipt.status, receipt.proof)}", fenced(receipt.reason)]
    parts += _proof_parts(receipt) + _number_parts(receipt)
    parts += [f"## {t('page.goal')}", fenced(receipt.goal)]
    parts += [f"## {t('receipt.not_done')}", fenced(receipt.not_done)] if receipt.not_done else []
    parts += [f"## {t('page.checks')}"]
    parts += [fenced(_check_lines(check)) for check in receipt.checks] or [t("goal.no_checks")]
    parts += [t("receipt.held_out", count=receipt.held_out_files)] if receipt.held_out_files else []
    parts += [
        f"## {t('receipt.protected')}",
        t("receipt.touched" if receipt.touched else "receipt.untouched", count=receipt.protected_files),
    ]
    parts += [fenced("\n".join(receipt.touched))] if receipt.touched else []
    parts += [t("receipt.unprotected"), fenced("\n".join(receipt.unprotected))] if receipt.unprotected else []
    parts += [f"## {t('receipt.changes')}", *_change_lines(receipt.changes), f"## {t('receipt.cost')}"]
    figures = {
        t("receipt.rounds"): receipt.rounds,
        t("receipt.time"): duration(receipt.seconds),
        t("receipt.tokens"): t(
            "receipt.token_counts",
            prompt=f"{tokens.prompt:,}",
            cached=f"{tokens.cached:,}",
            output=f"{tokens.output:,}",
        ),
        t("receipt.cost"): Meter(receipt.cost_usd, unpriced=bool(receipt.unpriced_tokens)).cost,
        t("receipt.ended"): receipt.ended,
    }
    parts.append("\n".join(f"- {name}: {value}" for name, value in figures.items()))
    parts += [t("receipt.outside"), fenced(receipt.developer)] if receipt.developer else []
    if in_project:
        parts += [best_round_line(receipt.best_round, receipt.rounds)] if receipt.best_round is not None else []
        parts += [t("receipt.how_to_verify")] if receipt.proof != "none" else []
    return visible("\n\n".join(parts)) + "\n"


def _proof_parts(receipt: Receipt) -> list[str]:
    findings = msgspec.convert(receipt, Findings, from_attributes=True)
    if receipt.proof == "none" or not (findings.witnesses or findings.lack):
        return findings_lines(receipt.proof, None)
    parts = [] if findings.witnesses else [f"{t('result.guarded')} {lack_sentence(findings)}"]
    parts += [fenced(t("proof.no_test", why=findings.no_test))] if findings.no_test and parts else []
    return parts + findings_markdown(findings, MAX_FILES_ON_PAGE)


def _number_parts(receipt: Receipt) -> list[str]:
    if not (receipt.metric and receipt.measurements):
        return []
    aim = t(f"number.aim_{receipt.metric.kind}", command=receipt.metric.command)
    parts = [f"## {t('number.heading')}", fenced("\n".join([aim, *metric_lines(receipt.metric)]))]
    parts += [f"![{t('number.heading')}]({CHART})"] if len(receipt.measurements) > 1 else []
    rows = [f"{each.round:>3}  {measured_line(each)}\n     {each.idea}".rstrip() for each in receipt.measurements]
    return [*parts, fenced("\n".join(rows))]


def _check_lines(check: Check) -> str:
    def told(outcome: Outcome | None) -> str:
        if outcome is None:
            return t("check.not_run")
        verdict = run_verdict(outcome.passed, outcome.exit_code)
        summary = " · ".join(filter(None, [verdict, outcome.objection or outcome.last_line]))
        return "\n  ".join([summary, *failing_lines(outcome.failing, outcome.failing_count, 10)])

    lines = [
        f"$ {check.command}",
        t("receipt.before", outcome=told(check.before)),
        t("receipt.after", outcome=told(check.after)),
    ]
    if check.rests_on == "own":
        lines.append(t("receipt.own_tests"))
    return "\n".join(lines)


def _change_lines(changes: list[FileSummary] | None) -> list[str]:
    if changes is None:
        return [t("rollback.no_snapshots")]
    added, changed, removed = (sum(each.change == kind for each in changes) for kind in ("added", "changed", "removed"))
    plus, minus = sum(each.lines_added or 0 for each in changes), sum(each.lines_removed or 0 for each in changes)
    rows = [
        f"{f'+{e.lines_added or 0}':>6} {f'-{e.lines_removed or 0}':>6}  {e.name}" for e in changes[:MAX_FILES_ON_PAGE]
    ]
    total = f"{t('goal.files', added=added, changed=changed, removed=removed)} (+{plus:,} -{minus:,})"
    if len(changes) > len(rows):
        rows.append("…")
    return [total, fenced("\n".join(rows))] if rows else [total]
