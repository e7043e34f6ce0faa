"""Source code in the theme's colours, a stretch at a time, so that a growing block is not coloured again and again."""

import functools
from collections.abc import Iterator

from pygments.lexer import Lexer
from pygments.lexers import get_lexer_by_name
from pygments.token import Comment, Generic, Keyword, Name, Number, String, is_token_subtype
from pygments.util import ClassNotFound
from rich.text import Text

from nexforge.tui.theme import Palette

SHORTEST_STRETCH, LONGEST_STRETCH = 15, 80  # lines
LONGEST_COLOURED = 20_000  # characters of a stretch


def highlighted(code: str, language: str, palette: Palette) -> Iterator[Text]:
    """A stretch ends, if it can, before a line that begins at the margin after an empty one."""
    stretch: list[str] = []
    for line in code.removesuffix("\n").expandtabs(4).split("\n"):
        is_at_top = len(stretch) >= SHORTEST_STRETCH and not stretch[-1] and line[:1].strip()
        if is_at_top or len(stretch) == LONGEST_STRETCH:
            yield from _coloured("\n".join(stretch), language, palette)
            stretch = []
        stretch.append(line)
    yield from _coloured("\n".join(stretch), language, palette)


@functools.lru_cache(maxsize=128)
def _coloured(code: str, language: str, palette: Palette) -> list[Text]:
    colours = {
        Comment: palette.quiet,
        Keyword: palette.accent,
        String: palette.success,
        Number: palette.warning,
        Name.Function: palette.primary,
        Name.Class: palette.primary,
        Name.Builtin: palette.primary,
        Name.Tag: palette.primary,
        Generic.Inserted: palette.success,
        Generic.Deleted: palette.error,
    }
    text = Text(code)
    if len(code) <= LONGEST_COLOURED and (lexer := _lexer(language)):
        for start, kind, word in lexer.get_tokens_unprocessed(f"{code}\n"):
            colour = next((colour for family, colour in colours.items() if is_token_subtype(kind, family)), "")
            if colour:
                text.stylize(colour, start, start + len(word))
    return list(text.split(allow_blank=True))


@functools.lru_cache(maxsize=64)
def _lexer(language: str) -> Lexer | None:
    try:
        return get_lexer_by_name(language) if language else None
    except ClassNotFound:
        return None
