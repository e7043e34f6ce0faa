"""Reads the `REQUIREMENT` and `MET` lines of a reply or a report."""

import re
from collections.abc import Iterable, Sequence

from nexforge.base.text import one_line
from nexforge.display.marker_lines import MET, NO_TEST, REQUIREMENT, kind_named
from nexforge.goal.machine.facts import Met, RequirementMark
from nexforge.goal.machine.requirements import MAX_REQUIREMENTS

MAX_TEXT_CHARACTERS, MAX_WHY_CHARACTERS, MAX_EVIDENCE_CHARACTERS = 2000, 400, 16_000

_NOTHING = re.compile(r"\W*(?:none|nothing|n/?a|not (?:yet|met|done)\b.*|无|没有|未完成.*)?\W*", re.IGNORECASE)
_ITEM_BELOW = re.compile(r"\s*+[-*]\s++(.+)|\s{2,}+(\S.*)")


def requirement_marks_in(lines: Iterable[str]) -> tuple[RequirementMark, ...]:
    """The first line for a number stands, since an instruction below may speak of it again."""
    marks: dict[int, RequirementMark] = {}
    for line in lines:
        if not (found := REQUIREMENT.fullmatch(line[: 2 * MAX_TEXT_CHARACTERS].rstrip())):
            continue
        kind, text, why = kind_named(found["kind"]), one_line(found["rest"] or "", MAX_TEXT_CHARACTERS), ""
        if kind == "context":
            text, _, why = text.partition(" | ")
        for number in _numbers_in(found["numbers"]):
            marks.setdefault(number, RequirementMark(number, kind, text, one_line(why, MAX_WHY_CHARACTERS)))
    return tuple(marks.values())


def evidence_in(lines: Sequence[str], by_director: bool) -> tuple[Met, ...]:
    """Several lines for one number add up. The developer's `NO_TEST` is only a remark, for the director to read."""
    named: dict[int, list[str]] = {}
    reasons: dict[int, str] = {}
    for place, line in enumerate(lines):
        if not (found := MET.fullmatch(line[:MAX_EVIDENCE_CHARACTERS].rstrip())):
            continue
        words = found["rest"].strip() or _items_below(lines, place)
        no_test = NO_TEST.match(words)
        for number in _numbers_in(found["numbers"]):
            if not no_test:
                named.setdefault(number, []).append("" if _NOTHING.fullmatch(words) else words)
            elif by_director:
                reasons[number] = one_line(no_test[1], MAX_WHY_CHARACTERS) or "NO_TEST"
    said = {number: Met(number, "\n".join(words).strip()[:MAX_EVIDENCE_CHARACTERS]) for number, words in named.items()}
    said |= {number: Met(number, no_test=why) for number, why in reasons.items()}
    return tuple(said.values())


def _items_below(lines: Sequence[str], place: int) -> str:
    items = []
    for line in lines[place + 1 : place + 50]:
        item = _ITEM_BELOW.fullmatch(line[:MAX_EVIDENCE_CHARACTERS])
        if not item or MET.fullmatch(item[0]):
            break
        items.append(item[1] or item[2])
    return "\n".join(items)


def _numbers_in(words: str) -> list[int]:
    """As in `2`, `2, 5` and `2-4`."""
    numbers: list[int] = []
    for first, last in re.findall(r"(\d+)(?:\s*[-–]\s*(\d+))?", words):
        numbers += range(int(first), int(last or first) + 1)[:MAX_REQUIREMENTS]
    return [number for number in numbers if number]
