"""Each check's state, always in view during a goal."""

from textual.content import Content
from textual.widget import Widget

from nexforge.base.text import command_in_one_line
from nexforge.base.wording import t
from nexforge.display.check_text import check_state, verdicts_of
from nexforge.events import CheckView
from nexforge.tui.widgets.plain import plain

_MARKS = {
    "passed": ("✓", "$success"),
    "failed": ("✗", "$error"),
    "timed_out": ("…", "$warning"),
    None: ("○", "$quiet"),
}


class CheckList(Widget):
    DEFAULT_CSS = "CheckList { height: auto; padding: 0 2; text-wrap: nowrap; text-overflow: ellipsis; }"

    _checks: tuple[CheckView, ...] = ()

    def show(self, checks: tuple[CheckView, ...]) -> None:
        self._checks = checks
        self.refresh(layout=True)

    def render(self) -> Content:
        width, height = self.app.size
        if not self._checks:
            return plain(f"○ {t('check.none')}", "$quiet")
        if len(self._checks) <= height // 8:
            return Content("\n").join(_row(check, width - 4) for check in self._checks)
        # Too many for a row each: one mark each, then the first that does not pass.
        marks = [plain(*_mark_of(check)) for check in self._checks]
        open_checks = [_row(check, width - 4) for check in self._checks if check.latest != "passed"]
        return Content("\n").join([Content(" ").join(marks), *open_checks[:1]])


def _mark_of(check: CheckView) -> tuple[str, str]:
    baseline, latest = verdicts_of(check)
    return _MARKS[latest or baseline]


def _row(check: CheckView, width: int) -> Content:
    mark, colour = _mark_of(check)
    state = plain(f"  {check_state(check)}", "$quiet")
    command = plain(command_in_one_line(check.command, 300)).truncate(
        max(width - state.cell_length - 2, 10), ellipsis=True
    )
    return Content.assemble(plain(f"{mark} ", colour), command, state)
