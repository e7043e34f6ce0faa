"""A command's output without what only a terminal wants: colours, redrawn lines, and one line many times over."""

import itertools

from nexforge.text import ESCAPE_CODE

MANY = 4


def terse(output: str) -> str:
    """Whatever is left out is counted in its place."""
    kept = []
    for line, same in itertools.groupby(map(_as_last_drawn, ESCAPE_CODE.sub("", output).split("\n"))):
        count = sum(1 for _ in same)
        note = f"[the same line {count - 1:,} more times]"
        kept += [line, note] if count >= MANY and (count - 1) * (len(line) + 1) > len(note) else [line] * count
    return "\n".join(kept)


def _as_last_drawn(line: str) -> str:
    states = line.strip("\r").split("\r")
    return f"{states[-1]} [drawn over {len(states) - 1:,} times]" if len(states) >= MANY else "\n".join(states)
