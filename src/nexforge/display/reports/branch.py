"""The report of `nf prove` and `/prove`."""

from nexforge.base.text import command_in_one_line
from nexforge.base.wording import t
from nexforge.display.blocks import Block, Code, CodeBlock, Heading, Items, Line, Paragraph
from nexforge.display.check_text import failing_lines
from nexforge.display.reports.findings import findings_report
from nexforge.events import ChangeTried, CheckOutcome, Proof

SHOWN_ROWS = 10

_MARKS: dict[Proof, str] = {"proved": "✅", "guarded": "🟡", "none": "❌"}


def branch_report(change: ChangeTried) -> list[Block]:
    compared = t("prove.compared", base=f"`{change.base[:10]}`", count=change.changed_files)
    return [
        Heading(f"{_MARKS[change.proof]} {t(f'prove.title_{change.proof}')}", level=3),
        Paragraph(f"{change.reason} {compared}"),
        Items("", [_check_row(check) for check in change.checks]),
        *(_failure(check) for check in change.checks if not check.passed),
        *findings_report(change, SHOWN_ROWS),
    ]


def _check_row(check: CheckOutcome) -> Line:
    notes = [t("check.passed" if check.passed else "check.failed")]
    if check.tests_ran:
        notes.append(t("prove.tests_ran", count=f"{check.tests_ran:,}"))
    if not check.passed_before:
        notes.append(t("prove.failed_at_base"))
    mark = "✓" if check.passed else "✗"
    return f"{mark} ", Code(command_in_one_line(check.command, 200)), f" {' · '.join(notes)}"


def _failure(check: CheckOutcome) -> CodeBlock:
    lines = [f"$ {check.command}"]
    if check.objection:
        lines.append(check.objection)
    if check.failing or check.failing_count:
        lines += failing_lines(check.failing, check.failing_count, SHOWN_ROWS)
    else:
        lines += check.output.split("\n")[-SHOWN_ROWS:]
    return CodeBlock("\n".join(lines))
