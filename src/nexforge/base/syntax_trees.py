"""Source files as syntax trees."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ast_grep_py import SgNode

MAX_PARSED_CHARACTERS = 1_000_000

_LANGUAGES = {
    "py": "python",
    **dict.fromkeys(("js", "cjs", "mjs", "jsx"), "javascript"),
    **dict.fromkeys(("ts", "cts", "mts"), "typescript"),
    "tsx": "tsx",
    "go": "go",
    "rs": "rust",
    "c": "c",
    **dict.fromkeys(("h", "cc", "cpp", "cxx", "hh", "hpp"), "cpp"),
    "java": "java",
    "rb": "ruby",
    "php": "php",
}
_ONLY_PHP = re.compile(
    r"\ufeff?(?:#!.*\n)?\s*<\?php\b(?!(?s:.*)^\s*\?>\s*\S|(?s:.*)<\?(?:php|=)\s)(?s:.*)", re.MULTILINE
)


def language_of(name: str) -> str:
    return _LANGUAGES.get(name.rpartition(".")[2].lower(), "")


def tree_of(name: str, text: str) -> "SgNode | None":
    """None for another language, and a file that is too long or no text. A page with PHP in it has none either."""
    if language_of(name) == "php" and not _ONLY_PHP.fullmatch(text):
        return None
    if not language_of(name) or len(text) > MAX_PARSED_CHARACTERS or re.search("[\ud800-\udfff]", text):
        return None
    from ast_grep_py import SgRoot

    return SgRoot(text, language_of(name)).root()


def nodes_under(root: "SgNode") -> Iterator["SgNode"]:
    """In the order of the text. It does not recurse, since a file can be nested deeply."""
    waiting = [root]
    while waiting:
        node = waiting.pop()
        yield node
        waiting += reversed(node.children())


def lines_of_node(node: "SgNode") -> range:
    span = node.range()
    return range(span.start.line, span.end.line + 1)


def field_text(node: "SgNode", name: str) -> str:
    part = node.field(name)
    return part.text() if part else ""
