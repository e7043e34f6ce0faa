"""Lets a line break between Chinese characters.

Rich and Textual break only at spaces, which leaves half a line empty wherever Chinese follows an English word.
Neither has a setting for it, so their pattern for a word is replaced. A test shows when that stops working.
"""

import re

import rich._wrap
import textual._wrap

_WIDE = "\u3001-\u30ff\u3400-\u9fff\uff01-\uff60"
_OPENING, _CLOSING = "（《「『【“‘", "，。、；：！？）》」』】”’…"
_WORD = rf"(?:[{_OPENING}]*(?:[{_WIDE}]|[^\s{_WIDE}]+)[{_CLOSING}]*)"


def break_between_wide_characters() -> None:
    rich._wrap.re_word = re.compile(rf"\s*{_WORD}\s*")
    textual._wrap.re_chunk = re.compile(rf"{_WORD}\s*|\s+")
