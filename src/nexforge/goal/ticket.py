"""The points of the lists in a goal's text, however people write lists. Markdown knows too few of the ways."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from nexforge.base.text import ESCAPE_CODE, unix_lines
from nexforge.display.marker_lines import lines_with_fences

MILESTONES_TITLE = re.compile(r"\W*(?:\d+\W+)?(?:milestones?|里程碑)[\W\d]*", re.IGNORECASE)

_CHINESE_NUMBER = "[一二三四五六七八九十百]{1,4}"
_BOX = r"(?:\[[\sxX✓✔]?\]|[☐☑☒□✅])"
# One line in a style of the first kind makes a list. Those of the second also begin sentences, and so need two.
_SURE_STYLES = {
    "box": rf"{_BOX}\s*+(?!\()",
    "bullet": r"[-*+]\s++|[•◦▪●○■◆‣·・]\s*+",
    "number": r"\d{1,3}(?:[.)]\s++|[、．）]\s*+(?!\d))",
    "bracketed": r"[(（]\d{1,3}[)）]\s*+",
    "circled": r"[①-⑳]\s*+",
    "chinese": rf"{_CHINESE_NUMBER}[、．.]\s*+",
    "chinese_bracketed": rf"[(（]{_CHINESE_NUMBER}[)）]\s*+",
}
_UNSURE_STYLES = {
    "outline": r"\d{1,3}(?:\.\d{1,2}){1,5}\.?\s++",
    "close_number": r"\d{1,3}(?:[.)](?!\d)|、|\s?[:：]\s*+(?!\d)|\s[-–]\s++)",
    "dash": r"[–—－]\s++|-(?=[^\W\d])",
    "letter": r"\(?(?:[a-zA-Z]|[ivx]{2,4}|[IVX]{2,4})[.)]\s++",
    "label": r"(?:R|REQ|AC|FR|NFR)[- ]?\d{1,3}(?:[.:：)]|\s[-–])\s*+",
    "ordinal": rf"第(?:{_CHINESE_NUMBER}|\d{{1,3}})[条点项]?[，、：:.\s]\s*+",
}
_STYLES = "|".join(f"(?P<{name}>{pattern})" for name, pattern in (_SURE_STYLES | _UNSURE_STYLES).items())
_MARK = re.compile(rf"(?:\*\*(?=\w))?(?:{_STYLES})(?:{_BOX}\s++)?(?=\S)")
_SAME_STYLE = {"close_number": "number", "box": "bullet", "dash": "bullet"}
_INVISIBLE = re.compile(rf"{ESCAPE_CODE.pattern}|[\ufeff\u200b]")  # from a terminal or a web page
_RULE = re.compile(r"(?:[-*_=]\s*+){3,}")
_HEADING = re.compile(r"(#{1,6})\s++(.*)")
_QUOTE = re.compile(r"(?: {0,3}> ?)*")
# Front matter, a template's comments, and the hunk of a diff that was pasted with no fence.
_NO_LIST = re.compile(
    r"\A---\n(?=\w[\w -]*+:)(?s:.*?)\n---$|^ *+<!--(?s:.{0,5000}?)-->|^@@ -\d.*+(?:\n[-+ @\\].*+)*", re.MULTILINE
)


@dataclass
class Point:
    """One point, with the points that are nested in it."""

    style: str
    indent: int
    lines: list[str]
    places: list[int] = field(default_factory=list)  # of its lines in the text, counted from 0
    inner_styles: set[str] = field(default_factory=set)

    @property
    def text(self) -> str:
        return "\n".join(self.lines).strip()


@dataclass(frozen=True)
class _Line:
    place: int
    indent: int
    words: str
    is_code: bool
    style: str = ""  # of the mark that it begins with
    after_mark: str = ""


def points_in(text: str) -> list[Point]:
    points: list[Point] = []
    point, follows_blank = None, False
    for line in _outside_milestones(_marked_lines(text)):
        if not line.words:
            follows_blank = True
            continue
        if point and _belongs_to(point, line, follows_blank):
            point.lines += [""] * follows_blank + [" " * max(line.indent - point.indent, 0) + line.words]
            point.places.append(line.place)
            point.inner_styles.add(line.style)
        elif line.style:
            point = Point(line.style, line.indent, [line.after_mark], [line.place])
            points.append(point)
        else:
            point = None
        follows_blank = False
    return points


def without_points(text: str) -> str:
    taken = {place for point in points_in(text) for place in point.places}
    lines = [line for place, line in enumerate(unix_lines(text).split("\n")) if place not in taken]
    return re.sub(r"\n\s*\n", "\n\n", "\n".join(lines)).strip()


def _belongs_to(point: Point, line: _Line, follows_blank: bool) -> bool:
    if not line.style:  # at the margin, only a sentence that goes on
        return line.indent > point.indent or (not follows_blank and not line.is_code and line.words[0].islower())
    if line.indent > point.indent + 1:  # numbers may be aligned at their right
        return True
    if line.style == point.style or point.style == "bullet":
        return False
    # Under a numbered point, people begin another kind of list without indenting it.
    return not follows_blank or line.style in point.inner_styles or line.style == "outline"


def _marked_lines(text: str) -> list[_Line]:
    text = _NO_LIST.sub(lambda found: "\n" * found[0].count("\n"), _INVISIBLE.sub("", unix_lines(text)))
    lines = []
    was_fenced = False
    for place, (whole, is_fenced) in enumerate(lines_with_fences(text)):
        unquoted = whole if is_fenced else _QUOTE.sub("", whole, count=1)
        spaced = unquoted.replace("\u3000", "  ").rstrip()
        words = spaced.lstrip()
        indent = len(spaced[: len(spaced) - len(words)].expandtabs(4))
        is_code, was_fenced = is_fenced or was_fenced, is_fenced
        mark = None if is_code or _RULE.fullmatch(words) else _MARK.match(words)
        if mark and mark.lastgroup:
            rest = words[mark.end() :]
            if words.startswith("**"):
                rest = rest.removeprefix("** ") if rest.startswith("** ") else f"**{rest}"
            lines.append(_Line(place, indent, words, is_code, mark.lastgroup, rest))
        else:
            lines.append(_Line(place, indent, words, is_code))
    counts = Counter(_SAME_STYLE.get(line.style, line.style) for line in lines)
    return [_with_settled_style(line, counts) for line in lines]


def _with_settled_style(line: _Line, counts: Counter[str]) -> _Line:
    style = _SAME_STYLE.get(line.style, line.style)
    if line.style in _UNSURE_STYLES and counts[style] < 2:
        style = ""
    return _Line(line.place, line.indent, line.words, line.is_code, style, line.after_mark)


def _outside_milestones(lines: list[_Line]) -> Iterator[_Line]:
    """Their section runs to the next heading of its rank or above. Below a bare title, it is the one list."""
    rank, is_below_title = 0, False
    for line in lines:
        heading = None if line.is_code else _HEADING.match(line.words)
        is_title = not (line.is_code or line.style) and MILESTONES_TITLE.fullmatch(line.words[:200])
        if heading and (not rank or len(heading[1]) <= rank):
            rank, is_below_title = len(heading[1]) if is_title else 0, False
        elif line.words and not (line.style or line.indent or _RULE.fullmatch(line.words)):
            is_below_title = bool(is_title)
        if not (rank or is_below_title) or is_title:
            yield line
