"""A file's text while it is edited. Every byte outside an edit stays as it was."""

import re
from collections.abc import Callable
from pathlib import Path

from nexforge.base.text import encoding_of, lines_of, rival_encodings, unix_lines
from nexforge.tools.indentation import places_apart_from_indentation, reindented
from nexforge.tools.notebooks import HOW_TO_EDIT, Notebook, fault_in, is_notebook, notebook_in
from nexforge.tools.tool import FileChange, ToolError
from nexforge.tools.workspace import Workspace

BOM = "\ufeff"
MAX_SHOWN_LINES = 15
_UNDECODED = re.compile("[\udc80-\udcff]")


class _NotFound(ToolError):
    """The search text is not in the file, character for character."""


class FileText:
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

    def replace_all(self, content: str) -> None:
        if "\r" not in content:
            content = content.replace("\n", self.line_end)
        self.text = BOM + content.removeprefix(BOM) if self.text.startswith(BOM) else content

    def rewrite(self, change: Callable[[str], str]) -> None:
        start = BOM if self.text.startswith(BOM) else ""
        self.text = start + change(self.text.removeprefix(BOM))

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


class NotebookText(FileText):
    """An edit is made in the text of the cells. Only what they do not have is looked for in the JSON."""

    def __init__(self, workspace: Workspace, path: Path) -> None:
        super().__init__(workspace, path)
        self._bom = BOM if self.text.startswith(BOM) else ""
        self._was_valid = not fault_in(self.text.removeprefix(BOM))
        self._notebook = notebook_in(self.name, self.text.removeprefix(BOM))
        self._cells_as_text = self._notebook.as_text if self._notebook else ""
        self._has_edited_json = False

    def replace(self, search: str, replacement: str) -> None:
        is_only_in_json = search not in self._cells_as_text and search in self.text and self.text == self._as_read
        if not self._notebook or self._has_edited_json or is_only_in_json:
            self._has_edited_json = True
            super().replace(search, replacement)
            return
        self.text = self._cells_as_text
        super().replace(search, replacement)
        self._take_cells(self._notebook, self.text)

    def replace_all(self, content: str) -> None:
        if content.removeprefix(BOM).lstrip().startswith("{"):
            self._was_valid = True
            super().replace_all(content)
        else:
            self._take_cells(self._notebook or Notebook(), content)

    def rewrite(self, change: Callable[[str], str]) -> None:
        if self._notebook:
            self._take_cells(self._notebook, change(self._cells_as_text))
        else:
            super().rewrite(change)

    def as_change(self) -> FileChange:
        if self._was_valid:
            _refuse_broken_notebook(self.text.removeprefix(BOM))
        return super().as_change()

    def _take_cells(self, notebook: Notebook, cells_as_text: str) -> None:
        self._cells_as_text = cells_as_text
        text, self.note = notebook.changed_to(cells_as_text)
        self.text = self._bom + text


def _refuse_broken_notebook(text: str) -> None:
    if fault := fault_in(text):
        raise ToolError(
            f"That would not be a notebook's JSON ({fault}), so nothing was changed. "
            f"Write its cells as text, as read_file shows them. {HOW_TO_EDIT}"
        )


def new_notebook(content: str) -> str:
    if not content.lstrip().startswith("{"):
        return Notebook().changed_to(content)[0]
    _refuse_broken_notebook(content)
    return content


def text_of(workspace: Workspace, file: Path) -> FileText:
    kind = NotebookText if is_notebook(file.name) else FileText
    return kind(workspace, file)
