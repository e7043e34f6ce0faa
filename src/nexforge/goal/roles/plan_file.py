"""A plan as a goal: a `plan.md` of ours, or any Markdown with a section of milestones."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from nexforge.base.errors import UserError
from nexforge.base.text import clip
from nexforge.base.wording import catalogue, t
from nexforge.display.marker_lines import STATE, STATES
from nexforge.goal.machine.facts import ImportedPlan, Milestone, MilestoneState
from nexforge.goal.machine.milestones import MAX_MILESTONES
from nexforge.goal.output.plan_page import PLAN_VERSION
from nexforge.goal.roles.check_scripts import require_within_limits
from nexforge.goal.roles.milestone_text import field, split_verification
from nexforge.goal.ticket import MILESTONES_TITLE

if TYPE_CHECKING:
    from markdown_it.tree import SyntaxTreeNode

MAX_PLAN_CHARACTERS = 400_000
MAX_NOTES_CHARACTERS = 20_000
_HEADER = re.compile(r"^<!--\s*nexforge plan (\d{1,9})\s*-->\s*$", re.MULTILINE | re.IGNORECASE)
_LEAD = re.compile(r"(?>(?:[\s#*+-]|\d{1,4}[.)、](?!\d)|(?:milestone|里程碑|m)\s*\d{1,4}\s*[:：.])*)", re.IGNORECASE)
_STATE_IN_TITLE = re.compile(
    rf"^\[(?P<box>[ x✓]?)\]|^[(\[（【](?P<first>{STATE})[)\]）】]"
    rf"|(?:[(\[（【]|[—–|]\s*|\s-\s)(?P<last>{STATE})[)\]）】]?[\s*.]*$",
    re.IGNORECASE,
)
_LABELLED = re.compile(
    r"(?P<label>state|status|状态|record|reason|记录|原因)[*_]*\s*[:：][*_\s]*(?P<text>.*)", re.IGNORECASE
)


@dataclass(frozen=True)
class _Section:
    title: str
    nodes: list["SyntaxTreeNode"]  # its heading first

    def is_called(self, key: str) -> bool:
        return self.title.casefold() in (name.casefold() for name in catalogue()[key].values())


def read_plan(text: str) -> tuple[str, ImportedPlan | None]:
    """The goal, and what else the text says. Only a page of ours is taken apart; any other is the goal, whole."""
    if len(text) > MAX_PLAN_CHARACTERS or not re.search("milestone|里程碑|nexforge plan", text, re.IGNORECASE):
        return text, None
    header = _HEADER.search(text)
    if header and int(header[1]) > PLAN_VERSION:
        raise UserError(t("file.newer", path="plan.md"), "newer_format")
    lines = text[header.end() if header else 0 :].split("\n")
    sections = list(_sections(lines))
    listed = next((each for each in sections if MILESTONES_TITLE.fullmatch(each.title)), None)
    items = _items(listed, lines) if listed else []
    if len(items) > MAX_MILESTONES:
        raise UserError(t("plan.too_many", limit=MAX_MILESTONES))
    numbered = [_milestone(number, item) for number, item in enumerate(items, 1)]
    milestones = tuple(each for each in numbered if each.title)
    goal = next((each for each in sections if each.is_called("page.goal") and each.nodes[1:]), None)
    if not (header and goal):
        return text, ImportedPlan(milestones) if milestones else None

    start, end = _span(goal.nodes)
    words = "\n".join(re.sub("^> ?", "", line) for line in lines[_span(goal.nodes[1:])[0] : end])
    blocks = [node for each in sections if each.is_called("page.checks") for node in each.nodes if node.type == "fence"]
    checks = tuple(dict.fromkeys(filter(None, (node.content.strip() for node in blocks))))
    require_within_limits(checks)
    notes = clip("\n".join(lines[:start] + lines[end:]).strip(), MAX_NOTES_CHARACTERS)
    return f"{text[: header.start()].strip()}\n\n{words}".strip(), ImportedPlan(milestones, checks, notes)


def _sections(lines: list[str]) -> Iterator[_Section]:
    """Each runs to the next heading of its rank or above."""
    from markdown_it import MarkdownIt
    from markdown_it.tree import SyntaxTreeNode

    nodes = SyntaxTreeNode(MarkdownIt().disable("inline").parse("\n".join(lines))).children
    headings = [at for at, node in enumerate(nodes) if node.type == "heading"]
    for place, at in enumerate(headings):
        later = (headings[each] for each in range(place + 1, len(headings)))
        end = next((each for each in later if nodes[each].tag <= nodes[at].tag), len(nodes))
        yield _Section(nodes[at].children[0].content.strip(" *:：")[:200], nodes[at:end])


def _span(nodes: list["SyntaxTreeNode"]) -> tuple[int, int]:
    return (nodes[0].map or (0, 0))[0], (nodes[-1].map or (0, 0))[1]


def _items(section: _Section, lines: list[str]) -> list[list[str]]:
    """Each milestone's lines: under a heading of its own, or else an item of a list."""
    body = section.nodes[1:]
    rank = min((node.tag for node in body if node.type == "heading"), default="")
    starts = [_span([node])[0] for node in body if node.type == "heading" and node.tag == rank]
    if starts:
        ends = [*starts[1:], _span(body)[1]]
        return [lines[start:end] for start, end in zip(starts, ends, strict=True)]
    return [lines[slice(*_span([item]))] for node in body if node.type.endswith("_list") for item in node.children]


def _milestone(number: int, lines: list[str]) -> Milestone:
    first, *rest = (_LEAD.sub("", line[:2000].replace("\xa0", " "), count=1) for line in lines)
    title, verified_by = split_verification(first)
    state: MilestoneState = "ready"
    if found := _STATE_IN_TITLE.search(title):
        state = STATES.get(
            (found["first"] or found["last"] or "").lower(), "done" if (found["box"] or "").strip() else state
        )
        title = field(_LEAD.sub("", title.replace(found[0], "", 1), count=1))
    note = ""
    for line in rest:
        before, how = split_verification(line)
        if how and not before:
            verified_by = how
        elif labelled := _LABELLED.match(line):
            if labelled["label"].lower() in ("state", "status", "状态"):
                state = STATES.get(labelled["text"].strip(" *`.。").lower(), state)
            else:
                note = field(labelled["text"])
    return Milestone(number, title, verified_by, state, note)
