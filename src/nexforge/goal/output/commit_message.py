"""A commit's message, written from the goal and its proof with no model."""

import re
import textwrap
from collections.abc import Container

from msgspec.structs import replace

from nexforge.base.text import ESCAPE_CODE, clip, command_in_one_line, visible
from nexforge.base.wording import t
from nexforge.display.blocks import as_lines
from nexforge.display.metric_text import metric_lines
from nexforge.display.reports.findings import proof_report
from nexforge.display.reports.requirements import has_table, requirements_report
from nexforge.events import Findings
from nexforge.goal.evidence.delivery import AS_ENDED, Label
from nexforge.goal.machine.state import State
from nexforge.goal.output.events import result_for
from nexforge.goal.requirement_rows import as_unconfirmed
from nexforge.goal.ticket import without_points

MIN_TITLE_CHARACTERS, MAX_TITLE_CHARACTERS = 20, 72
MAX_GOAL_CHARACTERS = 4000
GOAL_TRAILER = "NexForge-Goal: "
_SENTENCE_END = re.compile(r"(?<![ .][a-z])\. |。")


def title_of(state: State, label: Label = AS_ENDED) -> str:
    return _title_and_rest(state, label)[0]


def _title_and_rest(state: State, label: Label, goal: str = "") -> tuple[str, str]:
    """The goal's first line, or its first sentence, or as many words as fit. The rest does not repeat them."""
    prefix = ""
    if label.kind == "failing":
        prefix = "FAILING: "
    elif not (state.ending and state.ending.status == "achieved"):
        prefix = "WIP: "
    first_line, _, _ = ESCAPE_CODE.sub("", state.start.goal).strip().partition("\n")
    rest = goal.removeprefix(first_line.rstrip())
    line, room = " ".join(first_line.lstrip("# ").split()), MAX_TITLE_CHARACTERS - len(prefix)
    if state.requirements:
        line = line.rstrip(":：")  # before the list
    if len(line) <= room:
        return visible(prefix + line), rest.strip()
    if sentence := _SENTENCE_END.search(line, MIN_TITLE_CHARACTERS, room + 1):
        return visible(prefix + line[: sentence.start()]), f"{line[sentence.end() :]}{rest}".strip()
    cut = max(line.rfind(" ", MIN_TITLE_CHARACTERS, room), 0) or room - 1
    return visible(f"{prefix}{line[:cut]}…"), f"…{line[cut:].lstrip()}{rest}".strip()


def commit_message(state: State, label: Label) -> str:
    result, goal = result_for(state), ESCAPE_CODE.sub("", state.start.goal).strip()
    has_proof = label.keeps_proof and label.kind != "unchecked"
    is_as_judged = has_proof or (result.status != "achieved" and label.kind != "failing")
    rows = result.requirements if is_as_judged else as_unconfirmed(result.requirements)
    if has_table(rows):  # the points stand in it, each with what became of it
        goal = without_points(goal)
    title, rest = _title_and_rest(state, label, goal)
    parts = [title, clip(rest, MAX_GOAL_CHARACTERS)]
    parts.append("\n".join(as_lines(requirements_report(rows, is_brief=False), MAX_TITLE_CHARACTERS)))
    if result.metric and (has_proof or result.status != "achieved"):
        parts.append("\n".join(metric_lines(result.metric)))
    if result.status != "achieved":
        parts.append(_wrapped(t("worktree.unfinished", reason=result.reason)))
    elif has_proof:
        findings = result.findings and _without_files(result.findings, label.differing)
        report = proof_report(result.proof, findings, with_witnesses=not has_table(rows))
        parts.append("\n".join(map(_wrapped, as_lines(report))) or result.reason)
    else:
        parts.append(_wrapped(t("worktree.not_as_proved")))
    if result.status == "achieved" or label.kind == "failing":
        parts.append(checks_paragraph(state, label))
    return visible("\n\n".join([*filter(None, parts), f"{GOAL_TRAILER}{state.start.id}"])) + "\n"


def _without_files(findings: Findings, names: Container[str]) -> Findings:
    """A file of the user's that stays behind is neither named nor quoted."""
    return replace(
        findings,
        unnoticed=tuple(each for each in findings.unnoticed if each.file not in names),
        untested=tuple(each for each in findings.untested if each.file not in names),
        undecided=tuple(each for each in findings.undecided if each.file not in names),
        left_out=tuple(name for name in findings.left_out if name not in names),
    )


def checks_paragraph(state: State, label: Label) -> str:
    if not state.checks:
        return ""
    if label.kind == "unchecked":
        return t("worktree.checks_not_run")
    heading = t("worktree.checks_fail" if label.kind == "failing" else "worktree.checks_pass")
    rows = [f"  {command_in_one_line(each, 200)}" for each in label.failing or state.checks]
    return visible("\n".join([heading, *rows]))


def _wrapped(text: str) -> str:
    """Each line keeps its indentation, and no name is cut."""
    lines = []
    for line in text.split("\n"):
        indent = line[: len(line) - len(line.lstrip(" "))]
        wrapper = textwrap.TextWrapper(MAX_TITLE_CHARACTERS, "", indent, break_long_words=False, break_on_hyphens=False)
        lines.append(wrapper.fill(line))
    return "\n".join(lines)
