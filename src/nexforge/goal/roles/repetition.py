"""Evidence that a role has already is not sent again."""

import re
from collections.abc import Iterable

from nexforge.base.prompts import prompt
from nexforge.providers.messages import Message, UserMessage

SHORTEST = 120  # characters
# A block is known by the line above it, up to its verdict: a check's command, or "Uncommitted in git".
_BLOCK = re.compile(
    r"^(?P<title>(?P<name>- `.*?`(?=: )|Uncommitted in git|## The developer's report|## Requirements).*+)\n"
    r"(?P<fence>`{3,})\n(?P<body>(?s:.*?))\n(?P=fence)$",
    re.MULTILINE,
)
_TIMING = re.compile(r"(?<= in )\d+\.\d+s\b|(?<=duration_ms )[\d.]+")  # that a test runner adds to its summary


def without_repetition(text: str, earlier: Iterable[Message]) -> str:
    """`earlier` is what the role is still sent. Only the newest block of a name counts."""
    known = {
        name: body
        for message in earlier
        if isinstance(message, UserMessage)
        for name, body in map(_named, _BLOCK.finditer(message.text))
    }

    def once(block: re.Match[str]) -> str:
        name, body = _named(block)
        is_known = len(body) >= SHORTEST and known.get(name) == body
        return f"{block['title']}\n{prompt('same_evidence')}" if is_known else block[0]

    return _BLOCK.sub(once, text)


def _named(block: re.Match[str]) -> tuple[str, str]:
    return block["name"], _TIMING.sub("", block["body"])
