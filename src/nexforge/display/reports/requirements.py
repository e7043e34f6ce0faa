"""The table of a goal's requirements. It is the same at approval, at an ending and on every page."""

from collections import Counter
from collections.abc import Sequence

from nexforge.base.text import one_line
from nexforge.base.wording import t
from nexforge.display.blocks import Block, Code, Line, Paragraph, Table
from nexforge.events import RequirementStatus, RequirementView

SHOWN_IN_ENDING = 12
MAX_TEXT_CHARACTERS = 600
MAX_TEXT_IN_ENDING, MAX_SETTLED_TEXT_IN_ENDING = 180, 62
MAX_EVIDENCE, MAX_EVIDENCE_IN_ENDING = 5, 1
MAX_NAME_CHARACTERS = 300

_MARKS: dict[RequirementStatus, str] = {
    "proved": "✓",
    "kept": "✓",
    "written": "✓",
    "claimed": "?",
    "open": "✗",
    "waived": "–",
    "context": "–",
}


def has_table(rows: Sequence[RequirementView]) -> bool:
    """A goal that is its own single requirement has none."""
    return any(not row.is_whole_goal for row in rows)


def mark_of(row: RequirementView, is_at_work: bool = False) -> str:
    """While the work goes on, an open one is no failure."""
    if row.status == "open" and (row.evidence or is_at_work):
        return "◐" if row.evidence else "○"
    return _MARKS[row.status]


def counts_of(rows: Sequence[RequirementView]) -> str:
    """As in "2 proved, 1 open". It always says how many are proved."""
    counts: Counter[str] = Counter(row.status for row in rows if row.status != "context")
    statuses = [status for status in _MARKS if counts[status] or status == "proved"]
    parts = [t("requirements.count", count=counts[each], status=t(f"requirement.{each}")) for each in statuses]
    return t("requirements.comma").join(parts)


def requirements_report(rows: Sequence[RequirementView], is_brief: bool, is_at_work: bool = False) -> list[Block]:
    if not has_table(rows):
        return []
    shown = _most_telling(rows) if is_brief else rows
    cells: list[Sequence[Line]] = []
    for row in shown:
        text_limit = MAX_TEXT_CHARACTERS
        if is_brief:
            text_limit = MAX_TEXT_IN_ENDING if row.status in ("open", "claimed") else MAX_SETTLED_TEXT_IN_ENDING
        evidence = _evidence(row, MAX_EVIDENCE_IN_ENDING if is_brief else MAX_EVIDENCE)
        status = t(f"requirement.{row.status}")
        if row.status == "open" and row.kind != "new":
            status += f" ({t(f'requirements.kind_{row.kind}')})"
        cells.append([f"{mark_of(row, is_at_work)} {row.number}", one_line(row.text, text_limit), status, evidence])
    blocks: list[Block] = [Table(t("requirements.title"), t("requirements.headings").split("|"), cells)]
    if len(shown) < len(rows):
        blocks.append(Paragraph(t("requirements.more", count=len(rows) - len(shown))))
    return blocks


def line_for_approval(row: RequirementView, limit: int = MAX_TEXT_CHARACTERS) -> str:
    label = ""
    if row.status == "waived":
        label = f"({t('requirement.waived')}) "
    elif row.kind != "new":
        label = f"({t(f'requirements.kind_{row.kind}')}) "
    line = f"{row.number}. {label}{one_line(row.text, limit)}"
    return f"{line} · {row.why}" if row.status == "context" and row.why else line


def _most_telling(rows: Sequence[RequirementView]) -> list[RequirementView]:
    """One that a proof has found open, or that rests on a word, comes before one that has its evidence."""
    lacking_first = sorted(rows, key=lambda row: (row.status not in ("open", "claimed"), bool(row.evidence)))
    return sorted(lacking_first[:SHOWN_IN_ENDING], key=lambda row: row.number)


def _evidence(row: RequirementView, limit: int) -> Line:
    pieces: list[str | Code] = []
    for name in row.evidence[:limit]:
        pieces += [", "] if pieces else []
        pieces.append(Code(one_line(name, MAX_NAME_CHARACTERS)))
    if len(row.evidence) > limit:
        pieces.append(f"\N{NO-BREAK SPACE}(+{len(row.evidence) - limit})")
    if row.why:
        pieces.append(f" · {row.why}" if pieces else row.why)
    return tuple(pieces)
