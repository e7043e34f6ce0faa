"""The director's markers for a goal with a number. Like milestones, they end no other marker's text."""

import contextlib
import re
from collections.abc import Iterable
from dataclasses import dataclass

from nexforge.base.errors import UserError
from nexforge.base.text import one_line
from nexforge.display.marker_lines import NUMBER_MARKER
from nexforge.events import MeasureKind
from nexforge.goal.machine.facts import Measure, Target
from nexforge.goal.measuring.reading import parse_target

MAX_WHY_CHARACTERS = 400

_MEASURE = re.compile(r"[`*]*+(?P<kind>minimi[sz]e|maximi[sz]e|faster)[*]*+[\s:：|]++(?P<command>.+)", re.IGNORECASE)
_KINDS: dict[str, MeasureKind] = {"min": "minimize", "max": "maximize", "fas": "faster"}
_DENIAL = re.compile(
    r"\W*(?:no|none|n/?a|false|not needed|否|无|不需要)\W*$|\W*(?:no|否)\s*[,.;—，。；-]", re.IGNORECASE
)


@dataclass(frozen=True)
class NumberMarkers:
    """What one reply says of the number."""

    measure: Measure | None = None
    target: Target | None = None
    carry: bool = False
    discard: str = ""


def number_markers_in(lines: Iterable[str]) -> NumberMarkers:
    """`lines` are those outside code fences."""
    said = {found["name"]: (found["rest"] or "").strip() for found in map(NUMBER_MARKER.fullmatch, lines) if found}
    said = {name: rest for name, rest in said.items() if not _DENIAL.match(rest)}
    measure, target = None, None
    if found := _MEASURE.fullmatch(said.get("MEASURE", "")):
        quoted = re.match(r"(`++)(.+?)\1(?!`)", found["command"])
        closing = "`" if found[0].startswith("`") else ""
        command = quoted[2] if quoted else found["command"].removesuffix(closing)
        measure = Measure(command.strip(), _KINDS[found["kind"][:3].lower()], by_user=False)
    with contextlib.suppress(UserError):  # then the terms show no target
        target = parse_target(re.split(r"\s*[(（—]", said.get("TARGET", ""))[0].strip("`* .。"))
    discard = one_line(said["DISCARD"] or "DISCARD", MAX_WHY_CHARACTERS) if "DISCARD" in said else ""
    return NumberMarkers(measure, target if target and target.value is not None else None, "CARRY" in said, discard)
