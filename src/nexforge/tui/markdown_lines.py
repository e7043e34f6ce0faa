"""Markdown as styled lines. Textual's own widget mounts one widget a block, which a long reply makes too slow."""

import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode
from rich import box
from rich.console import Console
from rich.style import Style
from rich.table import Table
from rich.text import Text

from nexforge.tui.code_colours import highlighted
from nexforge.tui.theme import Palette

NARROWEST = 20  # columns that the deepest list leaves for its text
_EMPHASES = {"em": "italic", "strong": "bold", "s": "strike"}
# `List<int>` and `[BLOCKED]: why` are text.
_parse = MarkdownIt("gfm-like", {"html": False, "linkify": False, "maxNesting": 100}).disable("reference").parse
_CONSOLE = Console(force_terminal=False, legacy_windows=False)


class Line(NamedTuple):
    text: Text
    indent: str = ""  # of its further rows. The text begins with as many characters
    is_code: bool = False


def blocks_in(source: str, width: int, palette: Palette) -> list[tuple[int, list[Line]]]:
    """Each top-level block, with the line of the source that it begins on."""
    blocks = SyntaxTreeNode(_parse(source)).children
    return [((each.map or (0, 0))[0], list(_lines(each, width, palette))) for each in blocks]


def _lines(node: SyntaxTreeNode, width: int, palette: Palette) -> Iterator[Line]:
    match node.type:
        case "paragraph" | "heading":
            text = _inline(node, palette)
            text.stylize("bold" if node.type == "heading" else "")
            yield from map(Line, text.split(allow_blank=True))  # a report's lines stay lines
        case "fence" | "code_block":
            language = node.info.partition(" ")[0]
            yield from (Line(text, is_code=True) for text in highlighted(node.content, language, palette))
        case "table":
            yield from _table(node, width, palette)
        case "hr":
            yield Line(Text("─" * width, palette.line))
        case "blockquote":
            yield from _nested(node, Text("▌ ", palette.quiet), "▌ ", width, palette)
        case _:
            for item in node.children:
                mark = f"{item.info}{item.markup} " if node.type == "ordered_list" else "• "
                yield from _nested(item, Text(mark, palette.primary), " " * len(mark), width, palette)


def _nested(node: SyntaxTreeNode, mark: Text, indent: str, width: int, palette: Palette) -> Iterator[Line]:
    inner = [line for child in node.children for line in _lines(child, max(width - len(indent), NARROWEST), palette)]
    leads = itertools.chain([mark], itertools.repeat(Text(indent, palette.quiet)))
    for line, lead in zip(inner or [Line(Text())], leads, strict=False):
        yield Line(Text.assemble(lead, line.text), indent + line.indent, line.is_code)


def _inline(node: SyntaxTreeNode, palette: Palette) -> Text:
    match node.type:
        case "text":
            return Text(re.sub(r"[ \t\n]+", " ", node.content))
        case "softbreak" | "hardbreak":
            return Text("\n")
        case "code_inline":
            return Text.assemble((node.content.expandtabs(4), palette.accent))
    text = Text.assemble(*(_inline(child, palette) for child in node.children))
    if node.type == "strong" and node.markup == "__" and text.plain.isidentifier():  # as in `__init__.py`
        return Text.assemble("__", text, "__")
    text.stylize(_EMPHASES.get(node.type, ""))
    if address := node.attrs.get("href") or node.attrs.get("src"):
        text = text or Text(str(address))
        text.stylize(Style(color=palette.primary, underline=True, meta={"address": address}))
    return text


def _table(node: SyntaxTreeNode, width: int, palette: Palette) -> Iterator[Line]:
    head, *rows = (row.children for part in node.children for row in part.children)
    table = Table(box=box.SQUARE, border_style=palette.line)
    for cell in head:
        side = str(cell.attrs.get("style", ""))
        justify = "right" if "right" in side else "center" if "center" in side else "left"
        table.add_column(_inline(cell, palette), overflow="fold", justify=justify)  # type: ignore[arg-type]
    for row in rows:
        table.add_row(*(_inline(cell, palette) for cell in row))
    options = _CONSOLE.options.update(width=max(width, 8 * len(head)))
    options.encoding = "utf-8"
    for segments in _CONSOLE.render_lines(table, options, pad=False):
        yield Line(Text.assemble(*((each.text, each.style or "") for each in segments)))
