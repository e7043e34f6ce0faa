"""Outside text as Textual content: brackets are not markup, and control codes are shown."""

import re

from textual.content import Content

from nexforge.base.text import visible

MAX_LINE_CHARACTERS = 2000


def plain(text: str, style: str = "") -> Content:
    return Content.styled(visible(text).expandtabs(4), style)


def diff_lines(diff: str) -> list[Content]:
    """Coloured, with each pair of file headers shrunk to the name."""
    lines = diff.split("\n")
    shown = []
    for before, line, after in zip(["", *lines], lines, [*lines[1:], ""], strict=False):
        if line.startswith("--- a/") and after.startswith("+++ b/"):
            continue
        if line.startswith("+++ b/") and before.startswith("--- a/"):
            shown.append(plain(line.removeprefix("+++ b/"), "bold"))
        else:
            shown.append(plain(line, {"+": "$success", "-": "$error"}.get(line[:1], "$quiet")))
    return shown


def numbered_diff(diff: str, limit: int) -> list[Content]:
    """One file's diff without its headers. Each line has its number: the old one if removed, else the new."""
    shown: list[Content] = []
    old = new = 0
    for line in diff.split("\n")[2 : limit + 3]:
        if hunk := re.match(r"@@ -(\d+)\S* \+(\d+)", line):
            old, new = int(hunk[1]), int(hunk[2])
            if shown:
                shown.append(plain("    ⋮", "$quiet"))
        elif (mark := line[:1]) in ("+", "-", " "):
            number = plain(f"{old if mark == '-' else new:>5} ", "$quiet")
            colour = {"+": "$success", "-": "$error"}.get(mark, "")
            shown.append(number + plain(f"{mark} {line[1:MAX_LINE_CHARACTERS]}", colour))
            old, new = old + (mark != "+"), new + (mark != "-")
        else:
            shown.append(plain(line, "$quiet"))
    return shown
