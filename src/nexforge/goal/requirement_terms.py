"""The requirements that a goal starts with, and the user's changes to them, checked as the user gives them."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

from nexforge.base.errors import UserError
from nexforge.base.wording import t
from nexforge.commands import TERM_ARGUMENTS
from nexforge.display.marker_lines import KIND, kind_named
from nexforge.goal.machine.facts import Requirement, RequirementMark
from nexforge.goal.machine.requirements import MAX_REQUIREMENTS, count_own, next_number, with_whole_goal
from nexforge.goal.machine.state import State
from nexforge.goal.requirement_rows import rows_of
from nexforge.goal.ticket import points_in

MAX_TYPED_CHARACTERS = 4000

# A number is that of a requirement only if a colon, a kind or nothing follows it. "404 is returned" is a new one.
_TYPED = re.compile(
    rf"(?:#?(?P<number>\d{{1,4}})(?=\s*(?:[:：(（]|\.\s|$))\.?)?\s*(?:[(（](?P<kind>{KIND})[)）])?[\s:：]*(?P<text>.*)",
    re.IGNORECASE | re.DOTALL,
)


def first_requirements(text: str, previous: State | None) -> tuple[Requirement, ...]:
    """Those of the goal that it follows up keep their numbers, and its own points come after them."""
    points = points_in(text)
    if len(points) > MAX_REQUIREMENTS:
        raise UserError(t("requirements.too_many", count=f"{len(points):,}", limit=MAX_REQUIREMENTS))
    inherited = _inherited_from(previous) if previous else []
    own = (Requirement(number, point.text, "list") for number, point in enumerate(points, next_number(inherited)))
    return (*inherited, *own)


def _inherited_from(previous: State) -> list[Requirement]:
    """What had a test must stay true, and what was open is still wanted. The rest is settled."""
    inherited = []
    for old, row in zip(previous.requirements, rows_of(previous), strict=False):
        new = Requirement(old.number, old.text, "earlier", old.kind, old.why, is_waived=old.is_waived)
        was_shown_by_gain = previous.number and row.status == "proved"
        if row.status in ("written", "claimed") or was_shown_by_gain or (old.kind == "docs" and row.evidence):
            why = t("requirements.why_settled", status=t(f"requirement.{row.status}"))
            new = Requirement(old.number, old.text, "earlier", "context", why)
        elif row.evidence:
            evidence = old.evidence or "\n".join(row.evidence)
            new = Requirement(old.number, old.text, "earlier", "keep", evidence=evidence)
        inherited.append(new)
    return inherited[-MAX_REQUIREMENTS:]


def require_known(numbers: Iterable[int], requirements: Sequence[Requirement]) -> None:
    known = [each.number for each in requirements]
    for number in numbers:
        if not known:
            raise UserError(t("requirements.no_list", number=number))
        if number not in known:
            raise UserError(t("requirements.no_such", number=number, first=known[0], last=known[-1]))


def known_requirements(state: State) -> tuple[Requirement, ...]:
    """Until there is a plan, it is not known whether the goal is a single requirement."""
    return with_whole_goal(state) if state.plan else state.requirements


def waived_by(typed: str, state: State) -> tuple[int, ...]:
    words = unicodedata.normalize("NFKC", typed).strip()
    if not re.fullmatch(r"(?:#?\d{1,4}(?:[\s,、]+|$))+", words):
        raise UserError(t("terms.usage", usage=f"/waive {TERM_ARGUMENTS['waive']}"))
    numbers = tuple(map(int, re.findall(r"\d+", words)))
    require_known(numbers, known_requirements(state))
    return numbers


def requirement_typed(typed: str, state: State) -> RequirementMark:
    """With no number it is a new one."""
    if not state.plan:
        raise UserError(t("goal.plan_not_ready"))
    if len(typed) > MAX_TYPED_CHARACTERS:
        raise UserError(t("requirements.too_long", limit=f"{MAX_TYPED_CHARACTERS:,}"))
    known, found = known_requirements(state), _TYPED.fullmatch(typed.strip())
    if not found or not (found["number"] or found["text"]):
        raise UserError(t("terms.usage", usage=f"/requirement {TERM_ARGUMENTS['requirement']}"))
    number = int(found["number"] or next_number(known))
    if number != next_number(known) or not found["text"]:
        require_known([number], known)
    elif count_own(known) >= MAX_REQUIREMENTS:
        raise UserError(t("requirements.full", limit=MAX_REQUIREMENTS))
    return RequirementMark(number, kind_named(found["kind"]), found["text"].strip())
