"""What each role is told when the program sends the work back for want of evidence."""

from msgspec.structs import replace

from nexforge.base.prompts import prompt
from nexforge.base.text import clip, fenced, one_line
from nexforge.goal.machine.requirements import lacking
from nexforge.goal.machine.state import State
from nexforge.proof.descriptions import describe_findings, describe_shortfall
from nexforge.proof.terms import Judged

MAX_REQUIREMENT_CHARACTERS, MAX_INSTRUCTION_CHARACTERS = 600, 4000


def ask_for_evidence(state: State, judged: tuple[Judged, ...]) -> str:
    """For the developer. Empty where no requirement lacks any."""
    texts = {each.number: one_line(each.text, MAX_REQUIREMENT_CHARACTERS) for each in state.requirements}
    rows = [
        f"Requirement {each.number}: {texts[each.number]}\n  Why: {describe_shortfall(each)}"
        for each in lacking(replace(state, judged=judged))
    ]
    return prompt("requirements/open", rows="\n".join(rows)) if rows else ""


def why_sent_back(state: State) -> str:
    """For the director, which did not write this round's instruction."""
    if state.is_sent_back:
        return prompt("requirements/sent_back", instruction=fenced(clip(state.instruction, MAX_INSTRUCTION_CHARACTERS)))
    return describe_findings(state.findings)
