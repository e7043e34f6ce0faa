"""The blocks that a report is built of, and their drawing as lines. `markdown.py` draws them as Markdown.

A block holds plain text. Only the drawing adds marks, so no name or output in a report can pass for a part of it.
"""

import textwrap
from collections.abc import Iterable, Sequence

from msgspec import Struct

TABLE_COLUMNS = 72  # which fit into a pane of the app on a screen of 80


class Code(Struct, frozen=True):
    """A command, a name or other words that are not NexForge's own, inside a line."""

    text: str


Line = str | Code | tuple[str | Code, ...]


class Heading(Struct, frozen=True):
    text: str
    level: int = 2


class Paragraph(Struct, frozen=True):
    line: Line


class Items(Struct, frozen=True):
    """A list. With no rows it is left out, title and all."""

    title: str
    rows: Sequence[Line]
    is_numbered: bool = False


class Table(Struct, frozen=True):
    """Four columns: a short key, a text, a status, and what that rests on. In a terminal a row takes two lines."""

    title: str
    headings: Sequence[str]
    rows: Sequence[Sequence[Line]]


class CodeBlock(Struct, frozen=True):
    text: str
    language: str = ""


class Picture(Struct, frozen=True):
    description: str
    file: str


Block = Heading | Paragraph | Items | Table | CodeBlock | Picture


def pieces_of(line: Line) -> tuple[str | Code, ...]:
    return line if isinstance(line, tuple) else (line,)


def as_lines(blocks: Iterable[Block], columns: int = TABLE_COLUMNS) -> list[str]:
    """For a terminal or a commit message. A text of several lines stays one entry. Only a table is wrapped."""
    lines = []
    for block in blocks:
        match block:
            case Heading(text) | CodeBlock(text):
                lines.append(text)
            case Paragraph(line):
                lines.append(_plain(line))
            case Items():
                lines += _item_lines(block)
            case Table():
                lines += _table_lines(block, columns)
            case Picture(description, file):
                lines.append(f"{description}: {file}")
    return lines


def _item_lines(items: Items) -> list[str]:
    lines = []
    if items.title and items.rows:
        lines.append(items.title)
    for number, row in enumerate(items.rows, 1):
        start = f"  {number}. " if items.is_numbered else "  "
        lines.append(start + _plain(row).replace("\n", "\n" + " " * len(start)))
    return lines


def _table_lines(table: Table, columns: int) -> list[str]:
    rows = [list(map(_plain, row)) for row in table.rows]
    indent = " " * (max(len(row[0]) for row in rows) + 4)
    wrapper = textwrap.TextWrapper(columns, indent, indent, break_long_words=False, break_on_hyphens=False)
    lines = [table.title]
    for key, text, status, detail in rows:
        start = f"  {key}".ljust(len(indent))
        lines.append(start + wrapper.fill(text)[len(indent) :])
        basis = f"{status}:\0{detail}" if detail else status  # a long name stays on the line of its status
        lines.append(wrapper.fill(basis).replace("\0", " "))
    return lines


def _plain(line: Line) -> str:
    return "".join(piece if isinstance(piece, str) else piece.text for piece in pieces_of(line))
