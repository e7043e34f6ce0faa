"""A model's message, rendered as Markdown while it streams. Only its open block is read again."""

import itertools
import operator
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from rich._wrap import divide_line
from rich.style import Style
from rich.text import Text
from textual.events import Click
from textual.geometry import Size
from textual.selection import Selection
from textual.strip import Strip

from nexforge.base.text import visible
from nexforge.tui.theme import palette_of
from nexforge.tui.widgets.growing import Growing

if TYPE_CHECKING:
    from nexforge.tui.markdown_lines import Line

SHORTEST_PAUSE = 0.1  # seconds between drawings
PAUSE_FOR_WORK = 5  # times what the last drawing took, so that a huge block leaves time for the keys
KEPT_STRIPS = 200


class _Row(NamedTuple):
    line: int
    start: int  # in its line's text
    end: int


class Reply(Growing):
    DEFAULT_CSS = """
    Reply { height: auto; margin-top: 1; color: $foreground; }
    Reply.director { border-left: outer $accent; background: $accent 9%; padding: 0 1; }
    Reply.void { text-opacity: 45%; text-style: strike; }
    """

    def __init__(self, role: str, text: str = "") -> None:
        super().__init__(classes=role)
        self.auto_links = False
        self._pieces = [text]
        self._lines: list[Line] = []
        self._rows: list[_Row] = []
        self._strips: dict[_Row, Strip] = {}
        self._made_for: tuple[int, object] = (0, None)  # a width and a palette
        self._closed_lines, self._open_source = 0, ""
        self._read = 0  # of the pieces
        self._pause, self._is_due = SHORTEST_PAUSE, False

    def write(self, piece: str) -> None:
        self._pieces.append(piece.replace("\r", ""))
        if not self._is_due:
            self._is_due = True
            self.set_timer(self._pause, self._draw)

    def finish(self, whole: str | None = None) -> None:
        if whole is not None and whole.strip() != "".join(self._pieces).strip():
            self._replace(whole)
        else:
            self._draw()

    def _replace(self, text: str) -> None:
        self._pieces, self._made_for = [text], (0, None)
        self.refresh(layout=True)

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        self._fit(width)
        return len(self._rows)

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._strips.clear()

    def get_selection(self, selection: Selection) -> tuple[str, str]:
        return selection.extract("\n".join(line.text.plain for line in self._lines)), "\n"

    def selection_updated(self, selection: Selection | None) -> None:
        self._strips.clear()
        self.refresh()

    def on_click(self, event: Click) -> None:
        if address := event.style.meta.get("address"):
            self.app.open_url(address)

    def render_line(self, y: int) -> Strip:
        self._fit(self._made_for[0] or self.size.width)
        if y >= len(self._rows):
            return Strip.blank(self.size.width, self.rich_style)
        if (row := self._rows[y]) not in self._strips:
            if len(self._strips) > KEPT_STRIPS:
                self._strips.clear()
            self._strips[row] = self._strip(row)
        return self._strips[row]

    def _fit(self, width: int) -> None:
        if self._made_for != (wanted := (max(width, 1), palette_of(self.app.theme))):
            self._made_for, self._lines, self._rows, self._strips = wanted, [], [], {}
            self._closed_lines, self._open_source, self._read = 0, "", 0
            self._take_in()

    def _draw(self) -> None:
        self._is_due = False
        if self._made_for[0] and self._read < len(self._pieces):
            began, height = time.perf_counter(), len(self._rows)
            self._take_in()
            self._pause = max(SHORTEST_PAUSE, PAUSE_FOR_WORK * (time.perf_counter() - began))
            self.refresh(layout=len(self._rows) != height)

    def _take_in(self) -> None:
        from nexforge.tui.markdown_lines import Line, blocks_in  # not before the app takes keys

        source = self._open_source + visible("".join(self._pieces[self._read :]))
        self._read, first = len(self._pieces), self._closed_lines
        lines: list[Line] = []
        open_from, unsure_from = 0, source.count("\n") - 1  # a block in the last two lines may yet join the one above
        for begins, block in blocks_in(source, self._made_for[0], palette_of(self.app.theme)):
            if begins < unsure_from:
                open_from, self._closed_lines = begins, first + len(lines)
            if first or lines:
                lines.append(Line(Text()))
            lines += block
        self._open_source = source.split("\n", open_from)[-1]
        same = first + sum(itertools.takewhile(bool, map(operator.eq, lines, self._lines[first:])))
        self._lines[first:] = lines
        while self._rows and self._rows[-1].line >= same:
            self._strips.pop(self._rows.pop(), None)
        self._rows += (row for number in range(same, len(self._lines)) for row in self._wrapped(number))

    def _wrapped(self, number: int) -> Iterator[_Row]:
        line, lead = self._lines[number], len(self._indent(number))
        breaks = [lead + at for at in divide_line(line.text.plain[lead:], self._room(number) - lead)]
        return (_Row(number, *span) for span in zip([0, *breaks], [*breaks, len(line.text)], strict=True))

    def _indent(self, number: int) -> str:
        return self._lines[number].indent[: self._made_for[0] // 2]

    def _room(self, number: int) -> int:
        return max(self._made_for[0] - self._lines[number].is_code, 2)

    def _strip(self, row: _Row) -> Strip:
        line, palette = self._lines[row.line], palette_of(self.app.theme)
        text = line.text[row.start : row.end]
        if self.text_selection and (span := self.text_selection.get_span(row.line)):
            end = len(line.text) if span[1] == -1 else span[1]
            selected = self.screen.get_component_rich_style("screen--selection", partial=True)
            text.stylize(selected, max(span[0] - row.start, 0), max(end - row.start, 0))
        lead = " " if line.is_code else ""
        if row.start:
            lead += self._indent(row.line)
        text = Text.assemble((lead, palette.quiet), text, end="")
        base = self.rich_style + Style(bgcolor=palette.surface) if line.is_code else self.rich_style
        strip = Strip(text.render(self.app.console)).apply_style(base).adjust_cell_length(self._made_for[0], base)
        return strip.apply_offsets(row.start - len(lead), row.line)
