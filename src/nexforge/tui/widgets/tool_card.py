"""One tool call or check: what it is, how it went, and its diff or output."""

import re
from collections.abc import Sequence

from textual.content import Content

from nexforge.base.text import command_in_one_line, lines_of
from nexforge.base.wording import t
from nexforge.events import DECLINED, SYNTAX_ERROR
from nexforge.tui.widgets.fold import Fold
from nexforge.tui.widgets.plain import plain

FOLDED_DIFF_LINES, FOLDED_LINE_CHARACTERS = 14, 300
FOLDED_OUTPUT_LINES = 3
_SYNTAX_ERROR = re.compile(rf"^(.+?) {SYNTAX_ERROR} at line (\d+)", re.MULTILINE)


class ToolCard(Fold):
    DEFAULT_CSS = """
    ToolCard { border-left: solid $line; padding-left: 1; text-wrap: nowrap; text-overflow: ellipsis; }
    ToolCard.inner { padding-left: 3; text-opacity: 70%; }
    ToolCard.unfolded { text-wrap: wrap; text-overflow: fold; }
    """

    def __init__(self, name: str, subject: str, shows_output: bool) -> None:
        super().__init__()
        self._tool, self._subject, self._shows_output = name, subject, shows_output
        self.last_inner: ToolCard | None = None  # of the calls that this one has made
        self._ok: bool | None = None
        self._output = self._diff = ""
        self._summary: Sequence[str] = ()

    def on_mount(self) -> None:
        self.redraw()

    def show_output(self, last_lines: str) -> None:
        """While it runs. With as many rows as before, nothing else on the screen moves."""
        is_as_tall = len(lines_of(last_lines)) == len(lines_of(self._output)) and not self.unfolded
        self._output = last_lines
        if self.is_attached:
            self.update(self.drawn(), layout=not is_as_tall)

    def cut_short(self) -> None:
        """What it has printed stays."""
        self.finish(False, self._output)

    def finish(self, ok: bool, output: str, diff: str = "", summary: Sequence[str] = ()) -> None:
        """While it is folded, a `summary` is shown in place of the output's last lines."""
        self._ok, self._output, self._diff, self._summary = ok, output if ok else _for_the_user(output), diff, summary
        if self.is_attached:
            self.redraw()

    def drawn(self) -> Content:
        mark = {None: plain("● ", "$primary"), True: plain("✓ ", "$success"), False: plain("✗ ", "$error")}[self._ok]
        subject = self._subject if self.unfolded else command_in_one_line(self._subject, 120)
        heading = Content.assemble(mark, plain(self._tool, "bold"), " ", plain(subject))
        rows, hidden = self._diff_rows() if self._diff else self._output_rows()
        if hidden:
            heading += plain(f"  {t('app.hidden_lines', count=hidden)}", "$quiet")
        return Content("\n").join([heading, *rows])

    def _diff_rows(self) -> tuple[list[Content], int]:
        """Also says how many lines are hidden. While it is folded, only a changed line wraps."""
        from nexforge.tui.widgets.diff_lines import diff_lines  # not before the prompt takes keys

        lines = diff_lines(self._diff)
        lines = lines[lines[0].text == self._subject :]
        shown = lines if self.unfolded else lines[:FOLDED_DIFF_LINES]
        rows: list[Content] = []
        for line in shown if self.room else ():
            if self.unfolded:
                rows += line.rows(self.room)
            elif line.is_changed:
                rows += line.rows(self.room, FOLDED_LINE_CHARACTERS)
            else:
                rows.append(line.drawn(FOLDED_LINE_CHARACTERS))
        for name, number in _SYNTAX_ERROR.findall(self._output):
            rows.append(plain(t("app.syntax_error", name=name, line=number), "$warning"))
        return rows, len(lines) - len(shown)

    def _output_rows(self) -> tuple[list[Content], int]:
        """Also says how many lines are hidden."""
        lines = lines_of(self._output)
        if self.unfolded or self._ok is None:
            shown = lines
        elif (self._shows_output or not self._ok) and not self._summary:
            shown = lines[-FOLDED_OUTPUT_LINES:]
        else:
            shown = []
        rows = [plain(line if self.unfolded else line[:200], "$quiet") for line in shown]
        return [*map(plain, self._summary), *rows], len(lines) - len(shown)


def _for_the_user(error: str) -> str:
    """What the model is told of the user's own no."""
    if error.startswith(f"Error: {DECLINED}"):
        reason = error.partition(", and says: ")[2]
        return t("app.declined_because", reason=reason) if reason else t("app.declined")
    return error
