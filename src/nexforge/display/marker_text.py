"""A role's reply as a person reads it: each marker is replaced by what it means, in the user's language."""

import re

from nexforge.base.wording import t
from nexforge.display.marker_lines import (
    MET,
    MILESTONE,
    NO_TEST,
    NUMBER_MARKER,
    REQUIREMENT,
    STATES,
    VERIFIED_BY,
    kind_named,
    lines_with_fences,
    marker_on,
)
from nexforge.events import Role

MAX_LINE_CHARACTERS = 20_000  # a longer line is looked at only for the markers that end a section
_TAKE_CODE = ("CHECK", "PROTECT", "UNPROTECT")
_OPEN_MARKER = re.compile(
    r"(?:^|(?<=\n))[ \t#>*_.\d-]{0,12}"
    r"(?:[A-Z][A-Z_\\ -]{0,14}|(?:MILESTONE|REQUIREMENT|MET )[^:：\n]{0,20})?[*_]{0,3}\Z"
)
_REPORT_HEADING = re.compile(r"([*_]{0,2})(?P<name>Done|Verified|Not done)(?:\1:|:\1)(?: |$)")


def with_markers_in_words(reply: str, as_markdown: bool, role: Role = "director") -> str:
    in_words = _report_line_in_words if role == "developer" else _in_words
    lines = []
    for line, is_fenced in lines_with_fences(reply):
        lines.append(line if is_fenced else in_words(line, as_markdown))
    return "\n".join(lines)


def without_open_marker(streamed: str) -> str:
    """Without a last line that may yet become a marker, so that none shows for a moment."""
    found = _OPEN_MARKER.search(streamed, streamed.rfind("\n") + 1)
    return streamed[: found.start()] if found else streamed


def _in_words(line: str, as_markdown: bool) -> str:
    bold = "**" if as_markdown else ""
    quote = "> " if line.startswith(">") else ""
    if marker := marker_on(line):
        name, rest = marker
        if name in ("GOAL_ACHIEVED", "USER_PAUSE"):
            rest = re.sub(r"^.*?(?:ACHIEVED|PAUSE)[\s*_.。!！:：,，;；—–-]*", "", line)
        elif name == "CHANGE_TEST":
            rest = rest.replace(" | ", " · ", 1)
        elif name in _TAKE_CODE and as_markdown and rest and "`" not in rest:
            rest = f"`{rest}`"  # else its stars and underscores would be taken for emphasis
    elif found := NUMBER_MARKER.fullmatch(line[:MAX_LINE_CHARACTERS]):
        name, rest = found["name"], line[found.start("rest") :].strip() if found["rest"] else ""
    elif found := MILESTONE.match(line[:MAX_LINE_CHARACTERS]):
        return quote + _milestone_in_words(found, line[found.start("rest") :], bold)
    elif found := REQUIREMENT.match(line[:MAX_LINE_CHARACTERS]):
        return _requirement_in_words(found, line[found.start("rest") :], as_markdown)
    elif found := MET.match(line[:MAX_LINE_CHARACTERS]):
        return _evidence_in_words(found, line[found.start("rest") :], as_markdown)
    else:
        return line
    gap = f"{quote}\n" if as_markdown and name == "NEXT" else ""  # else Markdown takes it for more of a list above
    return f"{gap}{quote}{bold}{t(f'marker.{name.lower()}')}{bold} {rest}".rstrip()


def _report_line_in_words(line: str, as_markdown: bool) -> str:
    """A director's marker has no effect in a report, so there it stays as it was written."""
    if found := MET.match(line[:MAX_LINE_CHARACTERS]):
        return _evidence_in_words(found, line[found.start("rest") :], as_markdown)
    if found := _REPORT_HEADING.match(line):
        bold = "**" if as_markdown else ""
        name = found["name"].lower().replace(" ", "_")
        return f"{bold}{t(f'marker.report_{name}')}{bold} {line[found.end() :]}".rstrip()
    return line


def _requirement_in_words(found: re.Match[str], rest: str, as_markdown: bool) -> str:
    label = t("marker.requirement", number=found["numbers"])
    if kind := kind_named(found["kind"]):
        label += f" ({t(f'requirements.kind_{kind}')})"
    return _labelled(label, rest, as_markdown)


def _evidence_in_words(found: re.Match[str], rest: str, as_markdown: bool) -> str:
    if no_test := NO_TEST.match(rest):
        rest = f"{t('marker.no_test')} {no_test[1]}"
    elif as_markdown and rest and "`" not in rest:
        rest = f"`{rest}`"
    return _labelled(t("marker.met", number=found["numbers"]), rest, as_markdown)


def _labelled(label: str, text: str, as_markdown: bool) -> str:
    if text:
        label += ":"
    return (f"**{label}** {text}" if as_markdown else f"{label} {text}").rstrip()


def _milestone_in_words(found: re.Match[str], rest: str, bold: str) -> str:
    state = STATES.get((found["bracketed"] or found["bare"] or "").lower())
    label = t("marker.milestone", number=found["number"]).strip()
    if state:
        label += f" ({t(f'milestone.{state}')})"
    what, *how = VERIFIED_BY.split(rest, maxsplit=1)
    text = what.strip(" *|;；") + "".join(f" · {t('marker.verified_by')} {each.strip()}" for each in how)
    return f"{bold}{label}{':' if text else ''}{bold} {text}".rstrip()
