"""Finds the lines of a ticket that say what must land first."""

import re
from collections.abc import Container, Sequence

from nexforge.backlog.ticket import Need

_WORDS = r"depends[ _-]?on|blocked[ _-]?by|depends|dependenc(?:y|ies)|依赖于?|前置(?:任务|工单)|阻塞于"
_LEAD = r"\s*(?:[-*+>]\s+|(?P<heading>#{1,6})\s+)?[*_]{0,3}"
_REST = r"(?![a-z])[*_]{0,3} ?(?P<colon>[:：])?[*_]{0,3}(?P<names>.*)"
_IN_TEXT = re.compile(rf"{_LEAD}(?P<word>{_WORDS}){_REST}", re.IGNORECASE)
_IN_FRONT_MATTER = re.compile(rf"{_LEAD}(?P<word>{_WORDS}|after|needs){_REST}", re.IGNORECASE)
_IN_BRACKETS = re.compile(r"[(（](?:depends on|blocked by|依赖于?)[:：]? ?([^()（）]{1,500})[)）]", re.IGNORECASE)
_IN_SENTENCE = re.compile(r"(?:depends on|blocked by):? (#\d+(?:(?:,|,? and)? ?#\d+)*)", re.IGNORECASE)
_ITEM = re.compile(r"(?P<indent>\s*)(?:[-*+]|\d+[.)])\s+(?:\[[ xX]\]\s+)?(?P<text>.+)")


def needs_in(
    lines: Sequence[str], first: int, code: Container[int] = (), is_front_matter: bool = False
) -> tuple[list[Need], list[str]]:
    """Also the lines without those that only name needs, which would else be taken for requirements.

    `first` is the number of the first line. `code` has the lines that are code or comments, counted from 0.
    """
    needs: list[Need] = []
    taken: set[int] = set()
    for at, line in enumerate(lines):
        if at in taken or first + at - 1 in code:
            continue
        found = (_IN_FRONT_MATTER if is_front_matter else _IN_TEXT).fullmatch(line)
        if not found:
            needs += [Need(names, first + at, is_sure=False) for names in _IN_BRACKETS.findall(line)]
            needs += [Need(names, first + at) for names in _IN_SENTENCE.findall(line)]
            continue
        names = found["names"].strip()
        named = {at: names} if names else _items_below(lines, at)
        is_sure = _is_sure(found, names)
        needs += [Need(text, first + place, is_sure) for place, text in named.items()]
        if is_sure and named:
            taken.update([at, *named])
    return needs, [line for at, line in enumerate(lines) if at not in taken]


def _is_sure(found: re.Match[str], names: str) -> bool:
    """Dependencies may be libraries, "Dependency extraction" is a title, and "Depends on the locale" a sentence."""
    is_noun = found["word"].lower().startswith(("dependenc", "依赖"))
    has_only_words = names.isascii() and all(len(part.split()) <= 1 for part in names.split(","))
    if names.startswith("#"):
        return True
    if found["colon"]:
        return has_only_words or not found["word"].lower().startswith("dependenc")
    return has_only_words and not is_noun


def _items_below(lines: Sequence[str], at: int) -> dict[int, str]:
    """The list under a label. Under a heading it may also be one plain line."""
    own = _ITEM.fullmatch(lines[at])
    items: dict[int, str] = {}
    for place in range(at + 1, len(lines)):
        line = lines[place]
        item = _ITEM.fullmatch(line)
        if item and not (own and len(item["indent"]) <= len(own["indent"])):
            items[place] = item["text"]
        elif line.strip() and not items and lines[at].startswith("#") and not re.match(r"#+\s", line):
            return {place: line.strip()}
        elif line.strip() or items:
            break
    return items
