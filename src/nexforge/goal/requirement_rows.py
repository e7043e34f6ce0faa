"""The table of requirements, as every face gets it."""

from collections.abc import Container, Sequence

from msgspec.structs import replace

from nexforge.base.text import listed, one_line
from nexforge.base.wording import t
from nexforge.events import Findings, RequirementView
from nexforge.goal.machine.facts import Requirement
from nexforge.goal.machine.requirements import lacking, with_whole_goal
from nexforge.goal.machine.state import State
from nexforge.proof.terms import Judged

MAX_GOAL_CHARACTERS = 400  # where the goal itself is the requirement
ABRIDGED_CHARACTERS = 120
MAX_NAMED_IN_A_SENTENCE = 8


def rows_of(state: State) -> tuple[RequirementView, ...]:
    judged = {each.number: each for each in state.judged}
    own = {each.number for each in state.requirements}
    rows = []
    for each in with_whole_goal(state):
        if each.number in own and not state.is_one_thing:
            rows.append(_row(state, each, judged.get(each.number)))
        else:
            rows.append(_whole_goal(state, each))
    return tuple(rows)


def abridged_rows_of(state: State) -> tuple[RequirementView, ...]:
    """For an event that is sent often."""
    return tuple(
        replace(row, text=one_line(row.text, ABRIDGED_CHARACTERS), evidence=row.evidence[:1], why="")
        for row in rows_of(state)
    )


def as_unconfirmed(rows: Sequence[RequirementView], failing: Container[str] = ()) -> tuple[RequirementView, ...]:
    """For files other than those that were proved, on which these tests fail."""
    unconfirmed = []
    for row in rows:
        if broken := [name for name in row.evidence if name in failing]:
            row = replace(row, status="open", evidence=(), why=t("shortfall.not_passing", names=listed(broken, 2)))
        elif row.status in ("proved", "kept", "written", "claimed"):
            row = replace(row, status="open", why=t("requirements.why_changed_since"))
        unconfirmed.append(row)
    return tuple(unconfirmed)


def lacking_in_words(state: State) -> str:
    """Of those that name one test, any may be the one that is not done, so they are all named."""
    rows = rows_of(state)
    names = []
    for each in lacking(state):
        name = in_words([row for row in rows if row.number == each.number])
        if each.shortfall == "shared":
            rivals = in_words([row for row in rows if str(row.number) in each.others])
            name = t("requirements.named_with_rivals", name=name, rivals=rivals)
        names.append(name)
    return listed(names, MAX_NAMED_IN_A_SENTENCE)


def in_words(rows: Sequence[RequirementView]) -> str:
    names = [t("requirements.named", number=row.number, text=one_line(row.text, ABRIDGED_CHARACTERS)) for row in rows]
    return listed(names, MAX_NAMED_IN_A_SENTENCE)


def _row(state: State, requirement: Requirement, judged: Judged | None) -> RequirementView:
    row = RequirementView(requirement.number, requirement.text, requirement.kind, "open")
    if requirement.is_waived:
        return replace(row, status="waived", why=t("requirements.why_waived"))
    if requirement.kind == "context":
        return replace(row, status="context", why=requirement.why)
    if judged and judged.status == "open":
        names, others = listed(judged.named, 2), listed(judged.others, 3)
        return replace(row, why=t(f"shortfall.{judged.shortfall}", names=one_line(names, 300), others=others))
    if judged and state.is_as_judged:
        return replace(row, status=judged.status, evidence=judged.evidence, why=requirement.no_test)
    if judged:
        return replace(row, evidence=judged.evidence, why=t("requirements.why_changed_since"))
    if requirement.evidence:
        named = one_line(requirement.evidence.replace("`", ""), ABRIDGED_CHARACTERS)
        return replace(row, evidence=(named,), why=t("requirements.why_unconfirmed"))
    return replace(row, why=t("shortfall.unnamed") if state.round else "")


def _whole_goal(state: State, goal: Requirement) -> RequirementView:
    row = RequirementView(goal.number, one_line(goal.text, MAX_GOAL_CHARACTERS), goal.kind, "open", is_whole_goal=True)
    if not (state.ending and state.ending.status == "achieved"):
        return row
    findings = state.findings or Findings()
    if findings.witnesses or state.proof == "proved":
        return replace(row, status="proved", evidence=findings.witnesses[:20])
    if findings.is_held:
        return replace(row, kind="keep", status="kept", evidence=state.checks)
    return replace(row, status="claimed", why=findings.no_test or t("requirements.why_no_witness"))
