"""A whole file inside a message: how it is written there, and found again."""

import re

from nexforge.base.prompts import prompt
from nexforge.base.text import fenced

SHORTEST = 300  # characters. Below it a note in a text's place saves too little
_BLOCK = r"(?m)^({name}):\n(`{{3,}})\n((?s:.*?))\n\2$"


def shown_file(name: str, text: str) -> str:
    return name + ":\n" + fenced(text.removesuffix("\n"))


def texts_shown(name: str, message: str) -> list[str]:
    return [block[3] for block in re.finditer(_BLOCK.format(name=re.escape(name)), message)]


def without_known_files(attached: str, known: dict[str, str]) -> str:
    """`known` has each name's newest text, and learns those of this message."""

    def once(block: re.Match[str]) -> str:
        name, text = block[1], block[3]
        is_known, known[name] = known.get(name) == text and len(text) >= SHORTEST, text
        return f"{name}:\n{prompt('as_attached')}" if is_known else block[0]

    return re.sub(_BLOCK.format(name=".+"), once, attached)
