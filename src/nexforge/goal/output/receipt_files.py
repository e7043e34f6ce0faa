"""A receipt's files: `receipt.json` for programs, and `receipt.md` with its chart for people."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from nexforge.base.storage import remove, write_atomically
from nexforge.base.text import ESCAPE_CODE, visible
from nexforge.base.wording import t
from nexforge.display.blocks import Block, CodeBlock, Heading, Items, Paragraph, Picture
from nexforge.display.check_text import failing_lines, run_verdict
from nexforge.display.figures import Meter, duration
from nexforge.display.markdown import as_markdown
from nexforge.display.metric_text import confirmation_lines, measured_line, metric_lines
from nexforge.display.reports.ending import best_round_line, open_milestones_report, title_with_counts
from nexforge.display.reports.findings import proof_report
from nexforge.display.reports.requirements import requirements_report
from nexforge.events import Findings
from nexforge.goal.output.receipt import Check, Outcome, Receipt
from nexforge.goal.output.screenshots import SCREENSHOT_FOLDER, ShownScreenshot
from nexforge.snapshots.diffs import FileSummary

CHART = "chart.svg"
RECEIPT_FILES = ("receipt.json", "receipt.md", CHART)
MAX_ROWS = 200  # of each list on the page


def write_receipt(folder: Path, receipt: Receipt, screenshots: Mapping[ShownScreenshot, bytes]) -> None:
    remove(folder / SCREENSHOT_FOLDER)  # of an earlier ending
    files = {each.file: data for each, data in screenshots.items()}
    files |= receipt_files(replace(receipt, screenshots=tuple(screenshots)))
    for name, data in files.items():
        (folder / name).unlink(missing_ok=True)  # it may be a link
        write_atomically(folder / name, data)


def receipt_files(receipt: Receipt, in_project: bool = True) -> dict[str, bytes]:
    """Away from its project, the page names no command that works only there."""
    receipt = msgspec.convert(_without_colours(msgspec.to_builtins(receipt)), Receipt)
    page = visible(as_markdown(_report(receipt, in_project)))
    files = {
        "receipt.json": msgspec.json.format(msgspec.json.encode(receipt)) + b"\n",
        "receipt.md": f"{page}\n".encode(),
    }
    if receipt.metric and len(receipt.measurements) > 1:
        from nexforge.display.chart import chart_of
        from nexforge.display.chart_svg import as_svg

        caption = confirmation_lines(receipt.metric) if receipt.metric.kept_rounds else []
        files[CHART] = as_svg(chart_of(receipt.metric, receipt.measurements), caption)
    return files


def without_pictures(page: str) -> str:
    """For a place where the page stands without its files."""
    page = re.sub(rf"^!\[.*\]\({re.escape(CHART)}\)\n\n", "", page, count=1, flags=re.MULTILINE)
    section = rf"^## .*\n\n.*\n\n(?:.*\n\n!\[.*\]\({SCREENSHOT_FOLDER}/.*\)\n\n)+"
    return re.sub(section, "", page, count=1, flags=re.MULTILINE)


def _without_colours(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _without_colours(each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_without_colours, value))
    return ESCAPE_CODE.sub("", value) if isinstance(value, str) else value


def _report(receipt: Receipt, in_project: bool) -> list[Block]:
    title = f"{t('receipt.title')}: {title_with_counts(receipt.status, receipt.proof, receipt.requirements)}"
    blocks: list[Block] = [Heading(title, level=1), CodeBlock(receipt.reason)]
    blocks.append(Items(t("receipt.done"), receipt.done))
    blocks += requirements_report(receipt.requirements, is_brief=False)
    blocks += open_milestones_report(receipt.open_milestones, MAX_ROWS)
    blocks += _proof_section(receipt)
    blocks += _number_section(receipt)
    blocks += _screenshots_section(receipt)
    blocks += [Heading(t("page.goal")), CodeBlock(receipt.goal)]
    if receipt.not_done:
        blocks += [Heading(t("receipt.not_done")), CodeBlock(receipt.not_done)]
    blocks += _checks_section(receipt)
    blocks += _protection_section(receipt)
    blocks += [Heading(t("receipt.changes")), *_changes(receipt.changes)]
    blocks += _cost_section(receipt)
    if in_project and receipt.best_round is not None:
        blocks.append(Paragraph(best_round_line(receipt.best_round, receipt.rounds)))
    if in_project and receipt.proof != "none":
        blocks.append(Paragraph(t("receipt.how_to_verify")))
    return blocks


def _proof_section(receipt: Receipt) -> list[Block]:
    findings = msgspec.convert(receipt, Findings, from_attributes=True)
    if not (findings.witnesses or findings.lack):
        return proof_report(receipt.proof, None)
    return proof_report(receipt.proof, findings, MAX_ROWS)


def _number_section(receipt: Receipt) -> list[Block]:
    if not (receipt.metric and receipt.measurements):
        return []
    aim = t(f"number.aim_{receipt.metric.kind}", command=receipt.metric.command)
    blocks: list[Block] = [Heading(t("number.heading")), CodeBlock("\n".join([aim, *metric_lines(receipt.metric)]))]
    if len(receipt.measurements) > 1:
        blocks.append(Picture(t("number.heading"), CHART))
    rows = [f"{each.round:>3}  {measured_line(each)}\n     {each.idea}".rstrip() for each in receipt.measurements]
    return [*blocks, CodeBlock("\n".join(rows))]


def _screenshots_section(receipt: Receipt) -> list[Block]:
    if not receipt.screenshots:
        return []
    blocks: list[Block] = [Heading(t("review.screenshots")), Paragraph(t("review.screenshots_prove_nothing"))]
    for each in receipt.screenshots:
        blocks += [Paragraph(each.caption), Picture(t("review.screenshots"), each.file)]
    return blocks


def _checks_section(receipt: Receipt) -> list[Block]:
    blocks: list[Block] = [Heading(t("page.checks")), *map(_check, receipt.checks)]
    if not receipt.checks:
        blocks.append(Paragraph(t("goal.no_checks")))
    if receipt.held_out_files:
        blocks.append(Paragraph(t("receipt.held_out", count=receipt.held_out_files)))
    return blocks


def _check(check: Check) -> CodeBlock:
    lines = [
        f"$ {check.command}",
        t("receipt.before", outcome=_outcome(check.before)),
        t("receipt.after", outcome=_outcome(check.after)),
    ]
    if check.rests_on == "own":
        lines.append(t("receipt.own_tests"))
    return CodeBlock("\n".join(lines))


def _outcome(outcome: Outcome | None) -> str:
    if outcome is None:
        return t("check.not_run")
    summary = run_verdict(outcome.passed, outcome.exit_code)
    if detail := outcome.objection or outcome.last_line:
        summary += f" · {detail}"
    return "\n  ".join([summary, *failing_lines(outcome.failing, outcome.failing_count, 10)])


def _protection_section(receipt: Receipt) -> list[Block]:
    blocks: list[Block] = [Heading(t("receipt.protected"))]
    if receipt.touched:
        blocks.append(Paragraph(t("receipt.touched", count=receipt.protected_files)))
        blocks.append(CodeBlock("\n".join(receipt.touched)))
    else:
        blocks.append(Paragraph(t("receipt.untouched", count=receipt.protected_files)))
    if receipt.unprotected:
        blocks += [Paragraph(t("receipt.unprotected")), CodeBlock("\n".join(receipt.unprotected))]
    return blocks


def _changes(changes: list[FileSummary] | None) -> list[Block]:
    if changes is None:
        return [Paragraph(t("rollback.no_snapshots"))]
    kinds = [file.change for file in changes]
    files = t("goal.files", added=kinds.count("added"), changed=kinds.count("changed"), removed=kinds.count("removed"))
    lines_added = sum(file.lines_added or 0 for file in changes)
    lines_removed = sum(file.lines_removed or 0 for file in changes)
    total = Paragraph(f"{files} (+{lines_added:,} -{lines_removed:,})")
    if not changes:
        return [total]
    rows = []
    for file in changes[:MAX_ROWS]:
        plus, minus = f"+{file.lines_added or 0}", f"-{file.lines_removed or 0}"
        rows.append(f"{plus:>6} {minus:>6}  {file.name}")
    if len(changes) > MAX_ROWS:
        rows.append("…")
    return [total, CodeBlock("\n".join(rows))]


def _cost_section(receipt: Receipt) -> list[Block]:
    tokens = receipt.tokens
    counts = t(
        "receipt.token_counts", prompt=f"{tokens.prompt:,}", cached=f"{tokens.cached:,}", output=f"{tokens.output:,}"
    )
    figures = {
        t("receipt.rounds"): receipt.rounds,
        t("receipt.time"): duration(receipt.seconds),
        t("receipt.tokens"): counts,
        t("receipt.cost"): Meter(receipt.cost_usd, unpriced=bool(receipt.unpriced_tokens)).cost,
        t("receipt.ended"): receipt.ended,
    }
    rows = [f"{name}: {value}" for name, value in figures.items()]
    blocks: list[Block] = [Heading(t("receipt.cost")), Items("", rows)]
    if receipt.developer:
        blocks += [Paragraph(t("receipt.outside")), CodeBlock(receipt.developer)]
    return blocks
