"""Each requirement's state, always in view during a goal. Ctrl+B has the whole table."""

from textual.content import Content
from textual.widget import Widget

from nexforge.base.wording import t
from nexforge.display.reports.requirements import has_table, mark_of
from nexforge.events import RequirementView
from nexforge.tui.widgets.plain import plain

MAX_MARKS = 20

_COLOURS = {"✓": "$success", "◐": "$primary", "?": "$warning"}


class RequirementList(Widget):
    DEFAULT_CSS = (
        "RequirementList { display: none; height: auto; padding: 0 2; text-wrap: nowrap; text-overflow: ellipsis; }"
    )

    _rows: tuple[RequirementView, ...] = ()

    def show(self, rows: tuple[RequirementView, ...]) -> None:
        self._rows = rows
        self.display = has_table(rows)
        self.refresh(layout=True)

    def render(self) -> Content:
        width, height = self.app.size
        if len(self._rows) <= height // 6 - 1:
            return Content("\n").join(_row(row, width - 4) for row in self._rows)
        # Too many for a row each: one mark each, then the first that lacks evidence.
        wanted = [row for row in self._rows if row.status not in ("context", "waived")]
        unnamed = [row for row in wanted if row.status == "open" and not row.evidence]
        title = plain(t("requirements.in_short", done=len(wanted) - len(unnamed), all=len(wanted)), "$quiet")
        marks = [_mark(row) for row in self._rows] if len(self._rows) <= MAX_MARKS else []
        summary = Content(" ").join([*marks, title])
        return Content("\n").join([summary, *(_row(row, width - 4) for row in unnamed[:1])])


def _mark(row: RequirementView) -> Content:
    mark = mark_of(row, is_at_work=True)
    return plain(mark, _COLOURS.get(mark, "$quiet"))


def _row(row: RequirementView, width: int) -> Content:
    is_named = row.status == "open" and row.evidence
    status = plain(f"  {t('requirements.to_confirm' if is_named else f'requirement.{row.status}')}", "$quiet")
    text = plain(f" {row.number}. {row.text}").truncate(max(width - status.cell_length - 1, 10), ellipsis=True)
    return Content.assemble(_mark(row), text, status)
