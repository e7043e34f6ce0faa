"""Tool calls as an editor draws them: each with its kind, its files, and its diff or its output."""

import itertools
import operator
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from acp import schema

from nexforge.acp.editor import Editor
from nexforge.base.text import command_in_one_line, decode, fenced, lines_of
from nexforge.tools.tool import Plan

MAX_DRAWN_BYTES = 1_000_000  # of a file whose two forms are sent whole. A larger one's diff is sent as text
MAX_TITLE_CHARACTERS = 200

_TOOLS_BY_KIND: dict[schema.ToolKind, str] = {
    "read": "read_file list_dir inspect_text read_csv query_sqlite git_status git_diff job_output list_jobs use_skill",
    "search": "search_content search_files kb_search",
    "edit": "write_file edit_file multi_edit apply_patch copy create_dir kb_write",
    "move": "move",
    "delete": "delete",
    "execute": "run_shell run_background run_remote transfer_file service_manage stop_job",
    "fetch": "web_fetch search_web health_check browser",
    "think": "explore",
}
_KINDS = {tool: kind for kind, tools in _TOOLS_BY_KIND.items() for tool in tools.split()}
_SUBJECT_IS_A_PATH = ("read_file", "inspect_text", "read_csv", "write_file", "edit_file")


def new_call_id() -> str:
    """A model's own ids may come twice in a chat, and an editor would then draw over the earlier call."""
    return os.urandom(8).hex()


def as_content(markdown: str) -> list[Any]:
    return [schema.ContentToolCallContent(content=schema.TextContentBlock(text=markdown))]


class Call:
    """One call on the editor's screen, from its start to its result."""

    def __init__(self, editor: Editor, tool: str, subject: str, kind: schema.ToolKind | None = None) -> None:
        self._editor, self._tool, self._subject = editor, tool, subject
        self.id, self.kind = new_call_id(), kind or _KINDS.get(tool, "other")
        self.title = command_in_one_line(subject if tool == "run_shell" else f"{tool} {subject}", MAX_TITLE_CHARACTERS)
        self.arguments: dict[str, Any] | None = None
        self.locations: list[schema.ToolCallLocation] = []
        self.diffs: list[Any] = []

    def start(self, arguments: dict[str, Any] | None = None, has_place: bool = True) -> list[str]:
        """A goal's events have no arguments. Returns the files that it is about."""
        self.arguments = arguments
        given = arguments or ({"path": self._subject} if self._tool in _SUBJECT_IS_A_PATH else {})
        is_about_files = has_place and self._tool in _KINDS and self.kind != "execute"
        names = [given.get(key) for key in ("path", "source", "destination")] if is_about_files else []
        line = given.get("start_line")
        files = [name for name in names if name and isinstance(name, str)]
        if type(line) is not int or not 0 < line < 2**31:
            line = None
        self.locations = [self._location(name, line) for name in files]
        self._editor.update(schema.ToolCallStart(**self.fields(), status="in_progress"))
        return files

    def fields(self, title: str = "") -> dict[str, Any]:
        fields = {"tool_call_id": self.id, "title": title or self.title, "kind": self.kind, "raw_input": self.arguments}
        return fields | {"locations": self.locations}

    def plan(self, plan: Plan, mask: Callable[[str], str]) -> None:
        """The files as they will be."""
        texts = [(each.name, decode(each.before or b""), decode(each.after)) for each in plan.changes]
        if texts:
            self.locations = [self._location(name, _first_differing_line(old, new)) for name, old, new in texts]
        if all(len(each.before or b"") + len(each.after) <= 2 * MAX_DRAWN_BYTES for each in plan.changes):
            self.diffs = [
                self._diff(name, mask(new), None if change.before is None else mask(old))
                for change, (name, old, new) in zip(plan.changes, texts, strict=True)
            ]

    def recall_edits(self) -> None:
        """For a saved chat, which has the replaced pieces and not the files."""
        given = self.arguments or {}
        edits: Sequence[Any] = given["edits"] if isinstance(given.get("edits"), list) else [given]
        for edit in edits if self._tool in ("write_file", "edit_file", "multi_edit") else ():
            match edit:
                case {"path": str(path), "search": str(old), "replace": str(new)}:
                    self.diffs.append(self._diff(path, new, old))
                case {"path": str(path), "content": str(new)}:
                    self.diffs.append(self._diff(path, new, None))

    def go_on(self) -> None:
        self._editor.update(schema.ToolCallProgress(tool_call_id=self.id, status="in_progress"))

    def show_output(self, last_lines: str) -> None:
        self._editor.update(schema.ToolCallProgress(tool_call_id=self.id, content=as_content(fenced(last_lines))))

    def finish(self, ok: bool, output: str, diff: str = "") -> None:
        if ok and (self.diffs or diff):
            content = self.diffs or as_content(fenced(diff, "diff"))
        else:
            content = as_content(fenced(output.removesuffix("\n"))) if output.strip() else []
        self._editor.update(
            schema.ToolCallProgress(**self.fields(), content=content, status="completed" if ok else "failed")
        )

    def _diff(self, name: str, new: str, old: str | None) -> schema.FileEditToolCallContent:
        return schema.FileEditToolCallContent(path=self._path(name), new_text=new, old_text=old)

    def _location(self, name: str, line: int | None) -> schema.ToolCallLocation:
        return schema.ToolCallLocation(path=self._path(name), line=line)

    def _path(self, name: str) -> str:
        return os.path.normpath(self._editor.folder / Path(name))


def _first_differing_line(old: str, new: str) -> int:
    return sum(itertools.takewhile(bool, map(operator.eq, lines_of(old), lines_of(new)))) + 1
