"""The patches that OpenAI's Codex models write. They have no line numbers, and find their places by context."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from msgspec import Struct, field

from nexforge.base.text import unix_lines
from nexforge.tools.tool import ToolError

MAX_FILES = 500

_FILE = re.compile(r"^\*\*\* (Add|Update|Delete) File: *(.+?) *(?:\n\*\*\* Move to: *(.+?) *)?(?:\n|\Z)", re.MULTILINE)
_AT_THE_END = "*** End of File"
_LIKENESSES: tuple[Callable[[str], str], ...] = (str, str.rstrip, str.strip)  # the strictest first


class Hunk(Struct):
    anchors: list[str] = field(default_factory=list)  # lines that stand somewhere before it, each after an `@@`
    lines: list[str] = field(default_factory=list)  # each with its mark: a space, `-` or `+`
    is_at_the_end: bool = False

    def side(self, mark: str) -> list[str]:
        return [line[1:] for line in self.lines if line[0] in (" ", mark)]


class FilePatch(Struct, frozen=True):
    verb: str
    path: str
    moved_to: str
    hunks: list[Hunk]

    @property
    def content(self) -> str:
        """Of a new file."""
        return "".join(f"{line}\n" for hunk in self.hunks for line in hunk.side("+"))

    def as_plain_calls(self) -> Iterator[tuple[str, dict[str, Any]]]:
        """The calls of other tools that would do the same. Rules and hooks are written for those."""
        if self.verb == "Add":
            yield "write_file", {"path": self.path, "content": self.content}
        elif self.verb == "Delete":
            yield "delete", {"path": self.path}
        for hunk in self.hunks if self.verb == "Update" else ():
            yield (
                "edit_file",
                {"path": self.path, "search": "\n".join(hunk.side("-")), "replace": "\n".join(hunk.side("+"))},
            )
        if self.moved_to:
            yield "move", {"source": self.path, "destination": self.moved_to}


def read_patch(text: str) -> list[FilePatch]:
    body = re.sub(r"\n\*\*\* End Patch\s*\Z", "\n", unix_lines(text))
    before, *parts = _FILE.split(body)
    if not parts or before.strip() not in ("", "*** Begin Patch") or len(parts) > 4 * MAX_FILES:
        raise ToolError(f"A patch has 1 to {MAX_FILES} parts, each under a line such as `*** Update File: PATH`.")
    sections = zip(parts[::4], parts[1::4], parts[2::4], parts[3::4], strict=True)
    return [FilePatch(verb, path, moved_to or "", _hunks_in(lines, path)) for verb, path, moved_to, lines in sections]


def patched(text: str, patch: FilePatch, line_end: str) -> str:
    """Every line that the patch keeps stays as it was, with its own line end."""
    lines = re.findall(r"[^\n]*\n|[^\n]+", text)
    lacks_last_end = bool(lines) and not lines[-1].endswith("\n")
    if lacks_last_end:
        lines[-1] += line_end
    bare = [line.rstrip("\r\n") for line in lines]
    result: list[str] = []
    done = 0
    for hunk in patch.hunks:
        start = _place_of(hunk, bare, done, patch.path)
        result += lines[done:start]
        done = start
        for line in hunk.lines:
            if line[0] == " ":
                result.append(lines[done])
            elif line[0] == "+":
                result.append(line[1:] + line_end)
            done += line[0] != "+"
    whole = "".join([*result, *lines[done:]])
    return re.sub(r"\r?\n\Z", "", whole) if lacks_last_end else whole


def _hunks_in(section: str, path: str) -> list[Hunk]:
    hunks = [Hunk()]
    for line in section.rstrip("\n").split("\n") if section.strip() else ():
        if line.startswith("@@"):
            if hunks[-1].lines:
                hunks.append(Hunk())
            anchor = re.sub(r"^@@(?: -\d[\d,]* \+\d[\d,]* @@)?", "", line).strip()
            hunks[-1].anchors += filter(None, [anchor])
        elif line == _AT_THE_END:
            hunks[-1].is_at_the_end = True
        elif line[:1] in " +-":
            hunks[-1].lines.append(line or " ")
        else:
            raise ToolError(f"In the patch of {path}, this line begins with no space, + or -: {line[:200]}")
    return [hunk for hunk in hunks if hunk.lines]


def _place_of(hunk: Hunk, lines: list[str], earliest: int, path: str) -> int:
    """The first that fits, after the hunk before it. Lines with no context go behind their anchor, or to the end."""
    old = hunk.side("-")
    for number, anchor in enumerate(hunk.anchors, 1):
        found = _find([anchor], lines, earliest)
        if found is None:  # it may be that of the hunk before, or only a part of a line
            found = next((at for at in range(earliest, len(lines)) if anchor in lines[at]), None)
        if found is None and not any(anchor in line for line in lines[:earliest]):
            raise ToolError(f"{path} has no line `{anchor[:200]}`, so nothing was changed. Read it again.")
        is_its_first_line = number == len(hunk.anchors) and old and old[0].strip() == anchor
        earliest = earliest if found is None else found + (not is_its_first_line)
    if not old:
        return earliest if hunk.anchors and not hunk.is_at_the_end else len(lines)
    found = _find(old, lines, max(earliest, len(lines) - len(old)) if hunk.is_at_the_end else earliest)
    if found is None:
        shown = "\n".join(old[:15])
        raise ToolError(f"These lines are not in {path}, so nothing was changed. Read it again.\n{shown}")
    return found


def _find(wanted: list[str], lines: list[str], earliest: int) -> int | None:
    for plain in _LIKENESSES:
        plain_wanted, plain_lines = list(map(plain, wanted)), list(map(plain, lines))
        for at in range(earliest, len(lines)):
            if plain_lines[at] == plain_wanted[0] and plain_lines[at : at + len(wanted)] == plain_wanted:
                return at
    return None
