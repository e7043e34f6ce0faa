"""Reads the director's plain-text reply for the markers that the program acts on."""

import re
from dataclasses import dataclass

from nexforge.base.text import one_line
from nexforge.display.marker_lines import lines_with_fences, marker_on, takes_back
from nexforge.goal.machine.facts import Mark, Met, RequirementMark
from nexforge.goal.roles.check_scripts import as_one_command, continued_command
from nexforge.goal.roles.milestone_text import marks_in
from nexforge.goal.roles.number_markers import NumberMarkers, number_markers_in
from nexforge.goal.roles.requirement_markers import evidence_in, requirement_marks_in
from nexforge.proof.terms import TestChange

# For a model that is held to a grammar. A small one would else repeat its prompt, or act out the whole loop.
# It cannot say GOAL_BLOCKED, which it takes for the answer to any failing check: the limits end such a goal.
_NEXT = r'"NEXT: " [^\n]{1,500} ("\n"{1,2} "```" [^`]{1,1000} "\n```")?'  # its code is better than its words
PLAN_FORM = rf'("CHECK: " [^\n]{{1,200}} "\n")? {_NEXT}'
REVIEW_FORM = f'"GOAL_ACHIEVED" | {_NEXT}'
PLAN_FORM_WITH_KINDS = rf'("REQUIREMENT " [0-9]{{1,3}} (" (docs)" | " (keep)") "\n"){{0,20}} {PLAN_FORM}'
REVIEW_FORM_WITH_EVIDENCE = rf'("MET " [0-9]{{1,3}} ": " [^\n]{{1,200}} "\n"){{0,20}} ({REVIEW_FORM})'

MAX_TEST_CHANGES = 500  # in one reply
MAX_WHY_CHARACTERS = 400

_ROUND = re.compile(r"[`*\s]*+(?:(?:to|round|回到|第|#)\s*+){0,3}(\d{1,7})(?![\d]|\.\d)", re.IGNORECASE)
# A remark is set off by a bracket, a dash or a hash; a comma inside braces is part of the glob.
_REMARK = re.compile(r"\s+(?:[(#—–]|-\s)|[（—]")
_GLOB = re.compile(r"(?:\{[^{}]*\}|[^\s,，、;；\"'])+")
_NOTHING = re.compile(r"\W*(?:none|nothing|n/?a|无|没有)?\W*", re.IGNORECASE)
_FILLER = re.compile(r"\W*(?:none|nothing|n/?a|无|没有|no (?:further|more|other)\b.*)\W*", re.IGNORECASE)


@dataclass(frozen=True)
class Directive:
    """What the markers in one of the director's replies ask for."""

    next: str  # empty when no NEXT was given
    prose: str  # the reply without its markers
    checks: tuple[str, ...]
    achieved: bool
    blocked: str | None
    pause: bool
    protect: tuple[str, ...]
    unprotect: tuple[str, ...]
    rollback: int | None
    marks: tuple[Mark, ...]  # these end no other marker's text
    test_changes: tuple[TestChange, ...]
    no_test: str
    number: NumberMarkers
    requirements: tuple[RequirementMark, ...]
    met: tuple[Met, ...]

    @property
    def instruction(self) -> str:
        return self.next or self.prose


def read_markers(reply: str) -> Directive:
    sections: list[tuple[str, list[str]]] = [("", [])]
    unfenced = []
    for line, is_fenced in lines_with_fences(reply):
        unfenced.append("" if is_fenced else line)
        if not is_fenced and (marker := marker_on(line)):
            sections.append((marker[0], [marker[1]]))
        else:
            sections[-1][1].append(line)

    def bodies(*names: str) -> list[str]:
        return ["\n".join(lines).strip() for name, lines in sections if name in names]

    checks, prose = [], bodies("")
    globs: dict[str, list[str]] = {"PROTECT": [], "UNPROTECT": []}
    rollback, test_changes, no_test = None, [], ""
    for name, lines in sections:
        if name == "CHECK":
            commands, remainder = _commands_in(lines)
            checks += commands
            prose.append(remainder)
        elif name in globs:
            found, remainder = _globs_in(lines)
            globs[name] += found
            prose.append(remainder)
        elif name == "ROLLBACK":
            first, _, remainder = "\n".join(lines).strip().partition("\n")
            if (number := _ROUND.match(first)) and not takes_back(first[number.end() :].lstrip("`* 轮")):
                rollback = int(number[1])
            prose.append(remainder.strip())
        elif name in ("CHANGE_TEST", "NO_TEST"):
            first, _, remainder = "\n".join(lines).strip().partition("\n")
            if not (_NOTHING.fullmatch(first) and "*" not in first):
                if name == "CHANGE_TEST":
                    test_changes.append(_test_change_in(first))
                no_test = one_line(first, MAX_WHY_CHARACTERS) if name == "NO_TEST" else no_test
            prose.append(remainder.strip())
    next_ = "\n\n".join(body for body in bodies("NEXT") if not _NOTHING.fullmatch(body))
    blocked = next((body for body in bodies("GOAL_BLOCKED") if not _FILLER.fullmatch(body)), None)
    return Directive(
        next=next_,
        prose="\n".join(filter(None, prose)),
        checks=tuple(dict.fromkeys(checks)),
        # Consent that comes with more work to do is not consent.
        achieved=bool(bodies("GOAL_ACHIEVED")) and blocked is None and (not next_ or bool(_FILLER.fullmatch(next_))),
        blocked=blocked,
        pause=bool(bodies("USER_PAUSE")),
        protect=tuple(dict.fromkeys(globs["PROTECT"])),
        unprotect=tuple(dict.fromkeys(globs["UNPROTECT"])),
        rollback=rollback,
        marks=tuple(marks_in(unfenced)),
        test_changes=tuple(each for each in test_changes if each.test not in ("", "*"))[:MAX_TEST_CHANGES],
        no_test=no_test,
        number=number_markers_in(unfenced),
        requirements=requirement_marks_in(unfenced),
        met=evidence_in(unfenced, by_director=True),
    )


def _test_change_in(line: str) -> TestChange:
    """An id may hold a bar itself, so one with spaces around it is preferred."""
    line = line[:4000].removeprefix("- ")
    found = re.match(r"(`+)(.+?)\1(.*)", line) or re.match(r"()(.+?)\s+[|｜—]\s+(.*)", line)
    found = found or re.match(r"()([^|｜]*)(.*)", line)
    test, why = (found[2], found[3]) if found else ("", "")
    return TestChange(test.strip(), one_line(why.lstrip(" |｜—-:："), MAX_WHY_CHARACTERS))


def _globs_in(lines: list[str]) -> tuple[list[str], str]:
    """Those on the marker's line, or else those in a list just below it."""
    below = "\n".join(lines[1:]).strip()
    rows = [lines[0]]
    if not lines[0] and (items := re.match(r"(?:[ \t]*[-*][ \t].+\n?)+", below)):
        rows, below = [row.strip()[2:] for row in items[0].splitlines()], below[items.end() :].strip()
    globs = []
    for row in rows:
        row = _REMARK.split(row)[0]
        if not (_FILLER.fullmatch(row) and "*" not in row):
            words = [word.rstrip(".。") for word in _GLOB.findall(row)]
            # Among several words, only those that look like paths: the others are prose.
            globs += re.findall(r"`([^`]+)`", row) or [w for w in words if len(words) == 1 or re.search(r"[./*]", w)]
    return list(filter(None, globs)), below


def _commands_in(lines: list[str]) -> tuple[list[str], str]:
    """The command on the marker's line, or else those in a code block or a list of code spans just below it."""
    first, below = lines[0], "\n".join(lines[1:]).strip()
    if first:
        quoted = re.match(r"(`++)(.+?)\1(?!`)", first)
        command, below = (quoted[2], below) if quoted else continued_command(first, below)
        commands = [command]
    elif block := re.match(r"(```+|~~~+).*\n((?s:.*?))\n\s*\1", below):
        commands = [as_one_command(block[2])]
        below = below[block.end() :].strip()
    elif spans := re.match(r"(?:[-*\s]*+`[^`\n]+`.*\n?)+", below):
        commands = re.findall(r"^[-*\s]*+`([^`\n]+)`", spans[0], re.MULTILINE)
        below = below[spans.end() :].strip()
    else:
        commands = []
    return [command.strip() for command in commands if command.strip() and not _FILLER.fullmatch(command)], below
