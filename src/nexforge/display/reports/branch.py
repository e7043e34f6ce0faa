"""The report of `nf prove` and `/prove`."""

from nexforge.base.text import command_in_one_line
from nexforge.base.wording import t
from nexforge.display.blocks import Block, Code, CodeBlock, Heading, Items, Line, Paragraph
from nexforge.display.check_text import failing_lines
from nexforge.display.figures import verdict_phrase
from nexforge.display.reports.findings import findings_report
from nexforge.events import ChangeTried, CheckOutcome, Proof

SHOWN_ROWS = 10

_MARKS: dict[Proof, str] = {"proved": "✅", "partly": "🟡", "preserved": "✅", "guarded": "🟡", "none": "❌"}


def branch_report(change: ChangeTried) -> list[Block]:
    mark = "✅" if change.lack == "no_code" else _MARKS[change.proof]
    blocks = [Heading(f"{mark} {title_of(change)}", level=3), summary_of(change), *checks_report(change)]
    return blocks + (findings_report(change.findings, SHOWN_ROWS) if change.findings else [])


def title_of(change: ChangeTried) -> str:
    return t("prove.title_no_code") if change.lack == "no_code" else verdict_phrase(change.proof).capitalize()


def summary_of(change: ChangeTried) -> Block:
    before, _, after = t("prove.compared", base="\0", count=change.changed_files).partition("\0")
    return Paragraph((f"{change.reason} {before}", Code(change.base[:10]), after))


def checks_report(change: ChangeTried) -> list[Block]:
    failures = [_failure(check) for check in change.checks if not check.passed]
    return [Items("", [_check_row(check) for check in change.checks]), *failures]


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
