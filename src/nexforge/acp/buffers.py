"""Reading and writing the project's files through the editor."""

import asyncio
import concurrent.futures
import contextlib
import errno
import itertools
from collections.abc import Coroutine, Iterable
from pathlib import Path
from typing import Any, TypeVar

from acp import RequestError

from nexforge.acp.editor import Editor
from nexforge.base.text import one_line
from nexforge.system.walking import walk
from nexforge.tools.buffers import Buffers
from nexforge.tools.tool import ToolError
from nexforge.tools.workspace import Workspace

READ_SECONDS, WRITE_SECONDS = 20, 120  # an editor may format a file first, or ask its user
# The protocol has no list of open files, so some likely ones are asked for: the last that were used, and saved.
ASKED_FILES, MAX_SEARCHED_FILES = 30, 20_000

Result = TypeVar("Result")


class EditorBuffers(Buffers):
    """The buffers of one project."""

    def __init__(self, editor: Editor, project: Path) -> None:
        super().__init__()
        self._editor, self._project, self._loop = editor, project, asyncio.get_running_loop()
        self._used: list[str] = []

    def fetch(self, path: Path) -> str | None:
        editor = self._editor
        if editor.files.read_text_file and (name := self._editors_name(path)):
            with contextlib.suppress(RequestError, ValueError):  # it has no such file, or no usable answer
                return self._wait_for(editor.connection.read_text_file(editor.session_id, name), READ_SECONDS).content
        return None

    def store(self, path: Path, text: str) -> bool:
        editor = self._editor
        if not (editor.files.write_text_file and (name := self._editors_name(path))):
            return False
        try:
            self._wait_for(editor.connection.write_text_file(editor.session_id, name, text), WRITE_SECONDS)
        except RequestError as error:
            said = f"{error} {error.data}" if error.data else str(error)
            raise OSError(errno.EIO, f"the editor says: {one_line(said, 300)}") from None
        return True

    def note_use(self, names: Iterable[str]) -> None:
        self._used = list(dict.fromkeys([*names, *self._used]))[:ASKED_FILES]

    def unsaved_names(self, workspace: Workspace) -> list[str]:
        """Of the files that are likely to be open. Blocking."""
        if not self._editor.files.read_text_file:
            return []
        found = []
        for name in dict.fromkeys([*self._used, *self._saved_last()]):
            with contextlib.suppress(ToolError, PermissionError):
                path = workspace.resolve(name)
                if self.unsaved(path) is not None:
                    found.append(workspace.name_of(path))
        return sorted({*found})

    def _saved_last(self) -> list[str]:
        times = {}
        for name, entry in itertools.islice(walk(self._project, self._project, True), MAX_SEARCHED_FILES):
            with contextlib.suppress(OSError):
                if entry.is_file():
                    times[name] = entry.stat().st_mtime
        return sorted(times, key=times.__getitem__)[-ASKED_FILES:]

    def _editors_name(self, path: Path) -> str:
        """Empty for an installed library's file."""
        if not path.is_relative_to(self._project):
            return ""
        return str(self._editor.folder / path.relative_to(self._project))

    def _wait_for(self, request: Coroutine[Any, Any, Result], seconds: int) -> Result:
        answer = asyncio.run_coroutine_threadsafe(request, self._loop)
        try:
            return answer.result(seconds)
        except (TimeoutError, concurrent.futures.CancelledError):
            answer.cancel()
            raise OSError(errno.ETIMEDOUT, f"the editor gave no answer within {seconds} s") from None
