"""Draws a report, or one of NexForge's own sentences, as Markdown. The names and outputs in them stay text."""

import re
from collections.abc import Iterable

from nexforge.base.text import code_span, fenced, lines_of, unix_lines
from nexforge.display.blocks import Block, Code, CodeBlock, Heading, Items, Line, Paragraph, Picture, Table, pieces_of

# What a viewer would mark up, or turn into a dash, goes into a code span. Backslashes would show in some.
_CODE_OR_WORD = re.compile(r"(?P<code>(?<![!-~])`[^`\s](?:[^`]*[^`\s])?`(?=[.,:;)]*(?![!-~])))|[!-~]+")
_MARKS_UP = re.compile(r"[`~]|--|(?<!\()\*|\*.|<.|\][(:\[]|\\(?![A-Za-z0-9])|&#?\w+;|(?<![A-Za-z0-9])_")
_BEGINS_A_BLOCK = re.compile(r"[#>]|[-+]+$")


def as_markdown(blocks: Iterable[Block]) -> str:
    drawn = (_block(block) for block in blocks)
    return "\n\n".join(filter(None, drawn))


def text_as_markdown(text: str) -> str:
    """For a notice, which is text and no report. Each line stays a line, and an indented one becomes an item."""
    parts = []
    was_item = False
    for line in filter(str.strip, lines_of(unix_lines(text))):
        is_item = line[0].isspace()
        body = _escaped(line.strip())
        if is_item and not re.match(r"\d+[.)]\s", body):
            body = f"- {body}"
        parts.append("\n" if is_item and was_item else "\n\n")
        parts.append(body)
        was_item = is_item
    return "".join(parts[1:])


def _block(block: Block) -> str:
    match block:
        case Heading(text, level):
            return f"{'#' * level} {_line(text)}"
        case Paragraph(str(text)):
            return text_as_markdown(text)
        case Paragraph(line):
            return _line(line)
        case Items():
            return _items(block)
        case Table():
            return _table(block)
        case CodeBlock(text, language):
            return fenced(text, language)
        case Picture(description, file):
            return f"![{description}]({file})"


def _items(items: Items) -> str:
    rows = []
    for number, row in enumerate(items.rows, 1):
        mark = f"{number}." if items.is_numbered else "-"
        rows.append(f"{mark} {_line(row)}")
    if rows and items.title:
        rows.insert(0, f"**{_line(items.title)}**\n")
    return "\n".join(rows)


def _table(table: Table) -> str:
    """A bar would end its cell even inside a code span."""
    rows = [table.headings, *table.rows]
    lines = ["| " + " | ".join(_line(cell).replace("|", "\\|") for cell in row) + " |" for row in rows]
    lines.insert(1, "|---" * len(table.headings) + "|")
    return "\n".join(lines)


def _line(line: Line) -> str:
    """A line break shows as a mark, since it would end a code span or a list's item."""
    drawn = []
    for piece in pieces_of(line):
        text = piece.text if isinstance(piece, Code) else piece
        text = " ↵ ".join(unix_lines(text).split("\n"))
        if isinstance(piece, Code) and text.strip():
            drawn.append(code_span(text))
        else:
            drawn.append(_escaped(re.sub(" +", " ", text)))
    return "".join(drawn).strip()


def _escaped(line: str) -> str:
    return _CODE_OR_WORD.sub(_as_text, line)


def _as_text(word: re.Match[str]) -> str:
    before = word.string[: min(word.start(), 99)]
    is_first = re.fullmatch(r"\s*(?:\d+[.)]\s+)*", before)
    is_active = _MARKS_UP.search(word[0]) or (is_first and _BEGINS_A_BLOCK.match(word[0]))
    if is_active and not word["code"]:
        return code_span(word[0])
    return word[0]
