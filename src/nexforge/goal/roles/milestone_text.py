"""Milestones in words: as the director marks them, and as both roles are told of them."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from nexforge.base.text import one_line
from nexforge.display.marker_lines import MILESTONE, STATES, VERIFIED_BY
from nexforge.goal.machine.facts import Mark, Milestone
from nexforge.goal.machine.milestones import count_done

MAX_FIELD_CHARACTERS = 400


def marks_in(lines: Iterable[str]) -> Iterator[Mark]:
    """How a milestone is verified may stand on the line below it."""
    mark = None
    for line in lines:
        line = line[: 4 * MAX_FIELD_CHARACTERS]
        if mark:
            before, verified_by = split_verification(line)
            yield mark if before or mark.verified_by else replace(mark, verified_by=verified_by)
        mark = None
        if match := MILESTONE.match(line):
            state = STATES.get((match["bracketed"] or match["bare"] or "").lower())
            mark = Mark(int(match["number"] or 0), state, *split_verification(match["rest"]))
    if mark:
        yield mark


def split_verification(text: str) -> tuple[str, str]:
    before, *after = VERIFIED_BY.split(text, maxsplit=1)
    return field(before), one_line("".join(after), MAX_FIELD_CHARACTERS)


def field(text: str) -> str:
    return one_line(text, MAX_FIELD_CHARACTERS).strip(" *|;；,，—–-")


def milestones_section(milestones: tuple[Milestone, ...]) -> str:
    rows = [
        f"{each.number} ({each.state}): {each.title}" + (each.verified_by and f" | verify: {each.verified_by}")
        for each in milestones
    ]
    if not rows:
        return ""
    return "\n".join([f"# Milestones, {count_done(milestones)}/{len(rows)} done", *rows, "\n"])


def milestones_line(milestones: tuple[Milestone, ...]) -> str:
    """For each review, so it has no word that the director has had before."""
    states = ", ".join(f"{each.number} {each.state}" for each in milestones if each.state != "done")
    return f"Milestones not done: {states or 'none'}.\n\n" if milestones else ""
