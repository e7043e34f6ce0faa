"""Reads tickets from Markdown: a file that is one ticket, or a file with a heading or a box for each."""

import bisect
import re
import textwrap
from collections import Counter
from dataclasses import dataclass

from markdown_it import MarkdownIt
from msgspec.structs import replace

from nexforge.agent.extensions.front_matter import split_front_matter
from nexforge.backlog.need_lines import needs_in
from nexforge.backlog.ticket import MAX_TICKETS, Draft, Need, Ticket, name_from
from nexforge.base.errors import UserError
from nexforge.base.text import clip, unix_lines
from nexforge.base.wording import t

MAX_BACKGROUND_CHARACTERS = 3000
MAX_LINES = 50_000
MAX_HEADINGS_AND_BOXES = 10_000  # ticked ones and requirements too

_FRONT_MATTER = re.compile(r"\s*---+[ \t]*\n(?=[\w-]+ *[:：]).*?\n---+[ \t]*(?:\n|$)", re.DOTALL)
_BOX = re.compile(r"(?P<indent>\s*)(?:[-*+]|\d+[.)])\s*\[(?P<mark>[ xX✓✔~-]?)\](?!\()\\?\*?(?!\*)\s*(?P<title>\S.*)")
_SPEC_KIT_ID = re.compile(r"\W*T-?\d+[a-z]?\b")
_KIRO_ID = re.compile(r"\W*(\d+)(?:\.(?!\d)|(\.\d+)+\.?)\s")
_TAGS = re.compile(r"\s?\[(?:P|US\d+)\]", re.IGNORECASE)
_REMARK_ON_NEEDS = re.compile(r"\s?[(（](?:depends on|blocked by|依赖)[^()（）]*[)）]", re.IGNORECASE)
_DONE_HEADING = re.compile(r"\[[xX✓✔]\]|✅|~~.*~~$")
_ABOUT_ALL = re.compile(
    r"overview|introduction|background|context|summary|notes?|dependencies|概述|简介|背景|说明|备注", re.IGNORECASE
)
_KIRO_REFERENCE = re.compile(r"^\s*[-*]\s+(?=[_*]+(?:Requirements|Validates|需求)\s*[:：])")
_LEADING_COMMENTS = re.compile(r"\A(?:<!--.*?-->\s*)+", re.DOTALL)
_RULE = re.compile(r"\s*(?:[-*_]\s*){3,}")


@dataclass(frozen=True)
class _Heading:
    at: int
    end: int  # of its own lines
    level: int
    title: str


@dataclass(frozen=True)
class _Box:
    at: int
    indent: int
    is_ticked: bool
    title: str


class Page:
    """One Markdown text. Its lines are counted from 0."""

    def __init__(self, text: str, place: str) -> None:
        text = unix_lines(text).removeprefix("\ufeff").replace("\xa0", " ")
        if text.count("\n") > MAX_LINES:
            raise UserError(t("backlog.too_many_lines", place=place, limit=f"{MAX_LINES:,}"))
        front = _FRONT_MATTER.match(text)
        self._front = front[0] if front else ""
        body = "\n" * self._front.count("\n") + text[len(self._front) :]
        self._place, self._lines = place, body.split("\n")
        self._code: set[int] = set()
        self._headings: list[_Heading] = []
        tokens = MarkdownIt().disable(["inline", "code"]).parse(body)
        for token, following in zip(tokens, [*tokens[1:], None], strict=False):
            start, end = token.map or (0, 0)
            if token.type == "fence" or (token.type == "html_block" and token.content.lstrip().startswith("<!--")):
                self._code.update(range(start, end))
            elif token.type == "heading_open" and following and not token.level:
                is_text_above_a_rule = token.markup == "-" and (
                    end - start > 2 or len(self._lines[end - 1].strip()) == 3
                )
                if not is_text_above_a_rule:
                    self._headings.append(_Heading(start, end, int(token.tag[1]), following.content))

    def as_one_ticket(self, name: str, issue: int = 0, title: str = "") -> Draft:
        needs, _ = needs_in(self._front.split("\n"), 1, is_front_matter=True)
        own_needs, text = self._between(0, len(self._lines))
        text = _LEADING_COMMENTS.sub("", text)  # the first line is the title
        if title := title or split_front_matter(self._front)[0].text("title"):
            text = text if name_from(text.partition("\n")[0]) == name_from(title) else f"# {title}\n\n{text}".strip()
        title = text.partition("\n")[0].strip("# ")
        place = self._place if issue else f"{self._place}:1"
        return Draft(Ticket(name, title, text, place, issue=issue), (*needs, *own_needs))

    def as_many_tickets(self) -> list[Draft]:
        boxes, headings = self._boxes(), self._ticket_headings()
        if len(boxes) + len(self._headings) > MAX_HEADINGS_AND_BOXES:
            raise UserError(t("backlog.too_many", source=self._place, limit=MAX_TICKETS))
        if boxes and not self._are_tickets(headings, boxes):
            return self._from_boxes(boxes)
        return self._from_headings(headings)

    def _between(self, start: int, end: int) -> tuple[list[Need], str]:
        needs, lines = needs_in(self._lines[start:end], start + 1, self._code)
        while lines and (not lines[-1].strip() or _RULE.fullmatch(lines[-1][:200])):
            lines.pop()
        return needs, textwrap.dedent("\n".join(lines)).strip()

    def _before(self, end: int) -> str:
        return clip("\n".join(self._lines[:end]).strip(), MAX_BACKGROUND_CHARACTERS)

    def _boxes(self) -> list[_Box]:
        boxes = []
        for at, line in enumerate(self._lines):
            if at not in self._code and (found := _BOX.match(line)):
                is_ticked = found["mark"] not in ("", " ", "-", "~")  # the last two: Kiro has begun, or queued it
                boxes.append(_Box(at, len(found["indent"].expandtabs(4)), is_ticked, found["title"].strip()))
        return boxes

    def _ticket_headings(self) -> list[_Heading]:
        """Those that have a task's id. Else those of the highest level, unless that is the page's one title."""
        with_id = [each for each in self._headings if _SPEC_KIT_ID.match(each.title)]
        if len(with_id) > 1:
            return [each for each in with_id if each.level == with_id[0].level]
        candidates = [each for each in self._headings if not _ABOUT_ALL.fullmatch(each.title.strip(" *:："))]
        counts = Counter(each.level for each in candidates)
        levels = sorted(counts)
        has_title = len(levels) > 1 and levels[0] == 1 == counts[1]
        return [each for each in candidates if each.level == levels[has_title]]

    def _are_tickets(self, headings: list[_Heading], boxes: list[_Box]) -> bool:
        """Else they only group the boxes. The boxes of a ticket are its requirements, beside words of its own."""
        if _SPEC_KIT_ID.match(boxes[0].title) or _KIRO_ID.match(boxes[0].title) or len(headings) < 2:
            return False
        for heading in headings:
            lines = range(heading.end, self._end_of(heading))
            if any(re.match(r"[^\s#]", self._lines[at]) and not self._is_box_or_rule(at) for at in lines):
                return True
        return False

    def _is_box_or_rule(self, at: int) -> bool:
        return bool(at in self._code or _BOX.match(self._lines[at]) or _RULE.fullmatch(self._lines[at][:200]))

    def _end_of(self, heading: _Heading) -> int:
        following = self._headings[bisect.bisect(self._headings, heading.at, key=lambda each: each.at) :]
        return next((each.at for each in following if each.level <= heading.level), len(self._lines))

    def _from_headings(self, headings: list[_Heading]) -> list[Draft]:
        drafts, background = [], self._before(headings[0].at if headings else 0)
        for heading in headings:
            needs, body = self._between(heading.end, self._end_of(heading))
            is_done = bool(_DONE_HEADING.match(heading.title))
            title = re.sub(r"^\[.?\]\s*", "", heading.title)
            drafts.append(self._draft(heading.at, title, body, needs, background, is_done))
        return drafts

    def _from_boxes(self, boxes: list[_Box]) -> list[Draft]:
        """Kiro's tasks run in turn. So do spec-kit's, but for neighbours that are marked `[P]`."""
        drafts: list[Draft] = []
        earlier: list[str] = []  # what the present step waits for
        step: list[str] = []
        was_parallel, last_end = False, 0
        heading_lines, background = {each.at for each in self._headings}, self._before(boxes[0].at)
        for box in boxes:
            if box.at < last_end:
                continue
            is_new_phase = not heading_lines.isdisjoint(range(last_end, box.at))
            last_end = self._end_of_box(box)
            is_in_turn = _SPEC_KIT_ID.match(box.title) or _KIRO_ID.match(box.title)
            if drafts and not is_in_turn and _SPEC_KIT_ID.match(drafts[0].ticket.title):
                continue  # a checklist at the end
            needs, body = self._between(box.at + 1, last_end)
            draft = self._draft(box.at, box.title, _still_to_do(body), needs, background, box.is_ticked)
            if is_in_turn and not box.is_ticked:
                is_parallel = "[p]" in box.title.lower()
                if step and (is_new_phase or not (is_parallel and was_parallel)):
                    earlier, step = step, []
                step.append(draft.ticket.key)
                draft, was_parallel = replace(draft, after=tuple(earlier)), is_parallel
            drafts.append(draft)
        return drafts

    def _end_of_box(self, box: _Box) -> int:
        """It holds what is indented below it, and Kiro's task 2 holds 2.1 however that is indented."""
        own = _KIRO_ID.match(box.title)
        for at in range(box.at + 1, len(self._lines)):
            line = self._lines[at].expandtabs(4)
            inner = _BOX.match(line)
            number = _KIRO_ID.match(inner["title"]) if inner else None
            is_subtask = own and number and not own[2] and number[2] and number[1] == own[1]
            is_label = not inner and self._lines[at - 1].strip() and needs_in([line], at)[0]
            is_kiros_text = own and not inner and not line.startswith("#")  # Kiro often loses a line's indent
            if line[: box.indent + 1].strip() and not (is_subtask or is_label or is_kiros_text):
                return at
        return len(self._lines)

    def _draft(self, at: int, title: str, body: str, needs: list[Need], background: str, is_done: bool) -> Draft:
        in_title, _ = needs_in([f"({title})"], at + 1)
        title = _TAGS.sub("", _REMARK_ON_NEEDS.sub("", title)).replace("**", "").strip()
        text, place = f"# {title}\n\n{body}".strip(), f"{self._place}:{at + 1}"
        return Draft(
            Ticket(name_from(title), title, text, place, background=background), (*in_title, *needs), (), is_done
        )


def _still_to_do(body: str) -> str:
    """Without the subtasks that are ticked. Kiro's references to its other files are no requirements."""
    lines = []
    ticked_indent = None
    for line in body.split("\n"):
        indent = len(line) - len(line.lstrip())
        if ticked_indent is not None and (indent > ticked_indent or not line.strip()):
            continue
        box = _BOX.match(line)
        ticked_indent = indent if box and box["mark"] in ("x", "X", "✓", "✔") else None
        if ticked_indent is None:
            lines.append(_KIRO_REFERENCE.sub(" " * indent, line).replace("- [ ]* ", "- [ ] ", 1))
    return "\n".join(lines).strip()
