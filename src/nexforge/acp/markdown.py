"""NexForge's own sentences as the Markdown that an editor draws. The names and outputs in them stay text."""

import re

from nexforge.base.text import code_span, lines_of, unix_lines

# What an editor would mark up, or turn into a dash, goes into a code span. Backslashes would show in some.
_CODE_OR_WORD = re.compile(r"(?P<code>(?<![!-~])`[^`\s](?:[^`]*[^`\s])?`(?=[.,:;)]*(?![!-~])))|[!-~]+")
_MARKS_UP = re.compile(r"[`~]|--|(?<!\()\*|\*.|<.|\][(:\[]|\\(?![A-Za-z0-9])|&#?\w+;|(?<![A-Za-z0-9])_")
_BEGINS_A_BLOCK = re.compile(r"[#>]|[-+]+$")


def as_markdown(text: str) -> str:
    """Each line stays a line. An indented one becomes an item of a list."""
    parts, was_item = [], False
    for line in filter(str.strip, lines_of(unix_lines(text))):
        is_item = line[0].isspace()
        body = _CODE_OR_WORD.sub(_as_text, line.strip())
        is_numbered = re.match(r"\d+[.)]\s", body)
        parts += ["\n" if is_item and was_item else "\n\n", f"- {body}" if is_item and not is_numbered else body]
        was_item = is_item
    return "".join(parts[1:])


def _as_text(word: re.Match[str]) -> str:
    is_first = re.fullmatch(r"(?:\d+[.)]\s+)*", word.string[: min(word.start(), 99)])
    is_active = _MARKS_UP.search(word[0]) or (is_first and _BEGINS_A_BLOCK.match(word[0]))
    return code_span(word[0]) if is_active and not word["code"] else word[0]
