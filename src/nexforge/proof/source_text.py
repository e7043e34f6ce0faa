"""A source file's bytes as a text that can be parsed, and that gives the same bytes back."""

import codecs
import re

# As Python and Ruby read it, in one of the first two lines.
_DECLARED = re.compile(r"(?:.*\n)??[ \t\f]*#.*?coding[:=][ \t]*([-\w.]+)", re.ASCII)
# A parser takes no lone surrogate, so a byte that is not of the encoding becomes a character for private use.
_AS_PRIVATE = {0xDC00 + byte: 0x10FF00 + byte - 0x80 for byte in range(0x80, 0x100)}
_AS_SURROGATE = {private: surrogate for surrogate, private in _AS_PRIVATE.items()}
_SURROGATE, _PRIVATE = re.compile("[\udc80-\udcff]"), re.compile("[\U0010ff00-\U0010ff7f]")


def source_text(data: bytes) -> str:
    text = data.decode(_encoding_in(data[:1000].decode("latin-1")), "surrogateescape")
    if _PRIVATE.search(text):
        text = _PRIVATE.sub(lambda found: found[0].encode().decode("ascii", "surrogateescape"), text)
    return text.translate(_AS_PRIVATE) if _SURROGATE.search(text) else text


def source_bytes(text: str) -> bytes:
    if _PRIVATE.search(text):
        text = text.translate(_AS_SURROGATE)
    try:
        return text.encode(_encoding_in(text[:1000]), "surrogateescape")
    except UnicodeEncodeError:  # old lines have been put back into a file that now declares another
        return text.encode("utf-8", "surrogateescape")


def _encoding_in(start: str) -> str:
    """Only one in which the declaration itself reads the same, and that keeps no state."""
    declared = _DECLARED.match(start)
    try:
        name = codecs.lookup(declared[1]).name if declared else ""
    except LookupError:
        name = ""
    is_usable = re.fullmatch(
        r"iso8859-\d+|cp(?:125\d|9[345]\d|8[56]\d|437)|gb\w+|big5\w*|euc_\w+|shift_jis|koi8-\w", name
    )
    return name if is_usable else "utf-8"
