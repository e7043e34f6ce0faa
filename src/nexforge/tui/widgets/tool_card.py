"""One tool call or check: what it is, how it went, and its diff or output."""

from collections.abc import Sequence

from textual.content import Content

from nexforge.base.text import command_in_one_line, lines_of
from nexforge.tui.widgets.fold import Fold
from nexforge.tui.widgets.plain import diff_lines, plain

FOLDED_DIFF_LINES = 14
FOLDED_OUTPUT_LINES = 3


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

    def finish(self, ok: bool, output: str, diff: str = "", summary: Sequence[str] = ()) -> None:
        """While it is folded, a `summary` is shown in place of the output's last lines."""
        self._ok, self._output, self._diff, self._summary = ok, output, diff, summary
        if self.is_attached:
            self.redraw()

    def drawn(self) -> Content:
        mark = {None: plain("● ", "$primary"), True: plain("✓ ", "$success"), False: plain("✗ ", "$error")}[self._ok]
        subject = self._subject if self.unfolded else command_in_one_line(self._subject, 120)
        heading = Content.assemble(mark, plain(self._tool, "bold"), " ", plain(subject))
        if self._diff:
            body = diff_lines(self._diff)
            body = body[body[0].plain == self._subject :]
            shown = body if self.unfolded else body[:FOLDED_DIFF_LINES]
        else:
            body = [plain(line if self.unfolded else line[:200], "$quiet") for line in lines_of(self._output)]
            if self.unfolded:
                shown = body
            elif self._shows_output or not self._ok:
                shown = body[-FOLDED_OUTPUT_LINES:]
            else:
                shown = []
            if self._summary:
                shown = [*map(plain, self._summary), *(body if self.unfolded else [])]
                body = [*map(plain, self._summary), *body]
        if hidden := len(body) - len(shown):
            heading += plain(f"  ▸ +{hidden}", "$quiet")
        return Content("\n").join([heading, *shown])
