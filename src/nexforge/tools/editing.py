"""Tools that write files. Every byte outside an edit stays as it was."""

import re
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

from nexforge.base.prompts import prompt
from nexforge.base.text import encoding_of, lines_of, rival_encodings, unix_lines
from nexforge.config.keys import MASK
from nexforge.tools.changes import plan_of
from nexforge.tools.indentation import places_apart_from_indentation, reindented
from nexforge.tools.tool import Access, FileChange, Plan, ToolError, tool
from nexforge.tools.workspace import Workspace

BOM = "\ufeff"
MAX_SHOWN_LINES = 15
_UNDECODED = re.compile("[\udc80-\udcff]")


class Edit(Struct, forbid_unknown_fields=True):
    path: str
    search: str
    replace: str


class _NotFound(ToolError):
    """The search text is not in the file, character for character."""


class _Source:
    """A file's text in a form that encodes back to the same bytes, BOM and line ends included."""

    def __init__(self, workspace: Workspace, path: Path) -> None:
        self.path, self.name = path, workspace.name_of(path)
        self.data = workspace.read_bytes(self.name)
        self.encoding = encoding_of(self.data)
        if self.encoding == "utf_16":
            self.encoding += "_be" if self.data.startswith(b"\xfe\xff") else "_le"
        self.text = self._as_read = self.data.decode(self.encoding, errors="surrogateescape")
        self.note = ""  # for the model

    @property
    def line_end(self) -> str:
        return "\r\n" if self.text.count("\r\n") * 2 > self.text.count("\n") else "\n"

    def as_change(self) -> FileChange:
        self._refuse_uncertain_encoding()
        try:
            return FileChange(
                self.path, self.name, self.data, self.text.encode(self.encoding, "surrogateescape"), self.note
            )
        except UnicodeEncodeError as error:
            character = error.object[error.start]
            raise ToolError(f"{self.name} is in {self.encoding}, which has no {character!r}. Use an escape.") from None

    def _refuse_uncertain_encoding(self) -> None:
        """ASCII is safe in any of them, and so is a character that the file has already."""
        is_unicode = self.encoding.startswith("utf") and not _UNDECODED.search(self._as_read)
        new = ""
        if not is_unicode:
            added = set(self.text) - set(self._as_read)
            new = "".join(sorted(character for character in added if not character.isascii()))
        if not new:
            return
        encoded = new.encode(self.encoding, "replace")
        rivals = [each for each in rival_encodings(self.data, self.encoding) if new.encode(each, "replace") != encoded]
        if rivals or self.encoding.startswith("utf"):
            raise ToolError(
                f"{self.name} is not UTF-8, and its encoding is uncertain ({' or '.join([self.encoding, *rivals])}). "
                f"Writing {new[0]!r} could leave it in two encodings, so nothing was changed. "
                "Write only ASCII (use escapes), or ask the user to convert the file."
            )

    def replace(self, search: str, replacement: str) -> None:
        if not search:
            raise ToolError("search is empty. To write a whole file, use write_file.")
        search, replacement = unix_lines(search), unix_lines(replacement)
        try:
            self._replace_exactly(search, replacement)
        except _NotFound:
            self._replace_exactly(*self._in_the_files_indentation(search, replacement))
            self.note = f" The white space in {self.name} differed from yours, and the edit follows the file's."

    def _replace_exactly(self, search: str, replacement: str) -> None:
        expression = re.compile(r"(?:\r\n|(?<!\r)\n|\r(?!\n))".join(map(re.escape, search.split("\n"))))
        match = expression.search(self.text)
        if not match:
            raise _NotFound(f"search was not found in {self.name}; nothing was changed.")
        if second := expression.search(self.text, match.start() + 1):
            lines = " and ".join(str(self.text.count("\n", 0, found.start()) + 1) for found in (match, second))
            raise ToolError(
                f"search occurs more than once in {self.name} (lines {lines}); nothing was changed. "
                "Include more of the text around it."
            )
        # In a file of mixed line ends each replaced line keeps its own, and further lines take the nearest one.
        ends = re.findall(r"\r\n|\n|\r", match[0]) or re.findall(r"\r?\n", self.text[match.end() :][:2000])[:1]
        ends = ends or [self.line_end]
        *lines_before, last = replacement.split("\n")
        new = "".join(line + ends[min(n, len(ends) - 1)] for n, line in enumerate(lines_before)) + last
        self.text = self.text[: match.start()] + new + self.text[match.end() :]

    def _in_the_files_indentation(self, search: str, replacement: str) -> tuple[str, str]:
        lines = lines_of(unix_lines(self.text.removeprefix(BOM)))
        wanted, missing = search.strip("\n").split("\n"), f"search was not found in {self.name}; nothing was changed."
        places = places_apart_from_indentation(lines, wanted) if search.strip() else []
        if not places:
            raise ToolError(missing + self._near_miss(search))
        if len(places) > 1:
            where = " and ".join(str(at + 1) for at in places)
            raise ToolError(
                f"{missing} With other indentation it stands at lines {where}. Copy one, with more around it."
            )
        found = lines[places[0] : places[0] + len(wanted)]
        if (new := reindented(replacement.split("\n"), wanted, found)) is None:
            shown = "\n".join(found[:MAX_SHOWN_LINES])
            kind = "tabs" if "\t" in shown else "spaces"
            raise ToolError(f"{missing} Only the indentation differs. From line {places[0] + 1}, in {kind}:\n{shown}")
        before, _, after = search.partition(search.strip("\n"))
        return before + "\n".join(found) + after, "\n".join(new)

    def _near_miss(self, search: str) -> str:
        from rapidfuzz import fuzz, process

        if all(re.match(r"\d+:", line) for line in search.strip().split("\n")):
            return " Leave out the line numbers, which are not in the file."
        lines = lines_of(unix_lines(self.text))[:20_000]
        wanted = search.strip().partition("\n")[0][:200]
        stripped = [line.strip()[:200] for line in lines]
        if not (close := process.extractOne(wanted, stripped, scorer=fuzz.ratio, score_cutoff=60)):
            return " Read the file again."
        at = stripped.index(close[0])
        return f" The closest text, from line {at + 1}:\n" + "\n".join(
            lines[at : at + min(search.count("\n") + 2, MAX_SHOWN_LINES)]
        )


@tool(Access.WRITE)
def write_file(workspace: Workspace, path: str, content: str) -> Plan:
    """Create a file, or replace all of it. For a part, use edit_file."""
    file = workspace.writable(path)
    if not file.exists() and workspace.unsaved(file) is None:
        refuse_mask(content, "")
        return plan_of(workspace, [FileChange(file, workspace.name_of(file), None, content.encode())])
    source = _Source(workspace, file)
    refuse_mask(content, source.text)
    example = prompt("example_file")
    if content.strip() == example and source.text.strip() and example.partition("\n")[0] not in source.text:
        raise ToolError(f"That is only the example of a call, and would wipe out {path}. Nothing was written.")
    if "\r" not in content:
        content = content.replace("\n", source.line_end)
    source.text = BOM + content.removeprefix(BOM) if source.text.startswith(BOM) else content
    change = source.as_change()
    if change.after == change.before:  # as when a write is repeated that a kill kept out of the record
        workspace.seen.note(source.name, source.data)
    elif workspace.seen.has_changed(source.name, source.data):
        raise ToolError(
            f"{path} has changed since you last read it, and write_file would destroy that change. "
            "Nothing was written. Read it again with read_file, or use edit_file."
        )
    return plan_of(workspace, [change])


@tool(Access.WRITE)
def edit_file(workspace: Workspace, path: str, search: str, replace: str) -> Plan:
    """Replace a piece of text, which must occur exactly once in the file."""
    source = _Source(workspace, workspace.writable(path))
    refuse_mask(replace, source.text)
    source.replace(search, replace)
    return plan_of(workspace, [source.as_change()])


@tool(Access.WRITE)
def multi_edit(workspace: Workspace, edits: Annotated[list[Edit], Meta(min_length=1, max_length=500)]) -> Plan:
    """Several edits as in edit_file, in order, in one or more files. All are made, or none."""
    sources: dict[Path, _Source] = {}
    for number, edit in enumerate(edits, 1):
        try:
            file = workspace.writable(edit.path)
            source = sources[file] = sources.get(file) or _Source(workspace, file)
            refuse_mask(edit.replace, source.text)
            source.replace(edit.search, edit.replace)
        except ToolError as error:
            raise ToolError(f"Edit {number} of {len(edits)} failed, so none was made: {error}") from None
    return plan_of(workspace, [source.as_change() for source in sources.values()])


def refuse_mask(new: str, old: str) -> None:
    if MASK in new and MASK not in old:
        raise ToolError(
            f"{MASK} stands for a key that you cannot see; writing it would destroy the key. Edit around it."
        )
