"""What the two roles are told of the requirements."""

from nexforge.base.prompts import prompt
from nexforge.base.text import clip, fenced, one_line
from nexforge.goal.machine.facts import Requirement
from nexforge.goal.machine.requirements import next_number
from nexforge.goal.machine.state import State

ABRIDGED_CHARACTERS = 90  # of a point of the user's list, which the role has whole in the goal
MAX_TEXT_CHARACTERS = 600
MAX_SOURCE_CHARACTERS, MAX_SOURCE_IN_SMALL_WINDOW = 24_000, 2000  # of all requirements, in one review
LEAST_SOURCE_CHARACTERS = 200  # of each, however many there are


def for_planning(state: State, is_short: bool) -> str:
    """A small model is not asked to split prose."""
    given = [each for each in state.requirements if each.source != "director" or each.by_user]
    if not given:
        return "" if is_short else f"{prompt('requirements/split')} {prompt('requirements/kinds')}\n\n"
    if is_short:
        return f"{_list_of(given)}{prompt('requirements/kinds_short')}\n\n"
    rules = [prompt("requirements/given", number=next_number(given)), prompt("requirements/kinds")]
    if any(each.source == "earlier" for each in given):
        rules.append(prompt("requirements/inherited"))
    return f"{_list_of(given)}{' '.join(rules)}\n\n"


def for_developer(state: State, is_short: bool) -> str:
    if not state.requirements:
        return ""
    parts = [prompt("requirements/developer_short" if is_short else "requirements/developer")]
    unnamed = _without_evidence([each for each in state.requirements if each.needs_evidence])
    if unnamed and state.round > 1 and not is_short:
        parts.append(prompt("requirements/still_unnamed", numbers=unnamed))
    return _list_of(list(state.requirements)) + "".join(f"{part}\n\n" for part in parts)


def for_review(state: State, is_short: bool) -> str:
    wanted = {each.number: each for each in state.requirements if each.needs_evidence}
    if not state.requirements:
        return ""
    parts = []
    exhibits = [each for each in state.exhibits if each.number in wanted]
    if exhibits:
        parts.append(prompt("requirements/exhibits_short" if is_short else "requirements/exhibits"))
    room = MAX_SOURCE_IN_SMALL_WINDOW if is_short else MAX_SOURCE_CHARACTERS
    share = _fair_share([len(each.source) for each in exhibits], room)
    for each in exhibits:
        lines = [f"Requirement {_row(wanted[each.number], MAX_TEXT_CHARACTERS)}", each.finding]
        if each.source:
            lines.append(fenced(clip(each.source, share)))
        parts.append("\n".join(lines))
    unnamed = _without_evidence(list(wanted.values()))
    if unnamed and not state.is_one_thing:
        parts.append(prompt("requirements/unnamed_short" if is_short else "requirements/unnamed", numbers=unnamed))
    return _list_of(list(state.requirements)) + "".join(f"{part}\n\n" for part in parts)


def _fair_share(sizes: list[int], room: int) -> int:
    """The limit for each at which all fit. What the short ones leave goes to the long ones."""
    for done, size in enumerate(sorted(sizes)):
        share = room // (len(sizes) - done)
        if size > share:
            return max(share, LEAST_SOURCE_CHARACTERS)
        room -= size
    return max(sizes, default=0)


def _list_of(requirements: list[Requirement]) -> str:
    """A block, which is not sent again while the role still has it."""
    rows = []
    for each in requirements:
        is_in_goal = each.source in ("list", "goal") and not each.by_user
        rows.append(_row(each, ABRIDGED_CHARACTERS if is_in_goal else MAX_TEXT_CHARACTERS))
    listing = fenced("\n".join(rows))
    return f"## Requirements\n{listing}\n\n"


def _row(requirement: Requirement, limit: int) -> str:
    kind = "" if requirement.kind == "new" else f" ({requirement.kind})"
    if requirement.is_waived:
        kind = " (waived by the user: not wanted)"
    return f"{requirement.number}{kind}: {one_line(requirement.text, limit)}"


def _without_evidence(requirements: list[Requirement]) -> str:
    return ", ".join(str(each.number) for each in requirements if not (each.evidence or each.no_test))
