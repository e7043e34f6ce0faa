"""The project as tools see it, and the checks that keep them inside it."""

import contextlib
import os
import re
from pathlib import Path

from msgspec import field

from nexforge.base.spellings import as_on_disk
from nexforge.base.text import decode, is_binary
from nexforge.config.claude_settings import Rule
from nexforge.config.credentials import credential_stores, is_credential
from nexforge.config.places import FOLDER, typed_path
from nexforge.config.settings import Web
from nexforge.config.worktrees import record_of
from nexforge.system.project import Project
from nexforge.tools.buffers import Buffers
from nexforge.tools.job_table import JobTable
from nexforge.tools.notebooks import notebook_in
from nexforge.tools.seen_files import SeenFiles
from nexforge.tools.tool import ToolError
from nexforge.tools.undo import UndoLog

MAX_FILE_BYTES = 50_000_000
# A colon names a hidden stream of another file, a last dot is dropped (`.git.` is `.git`), and the rest are devices.
_NO_NAME_ON_WINDOWS = r'[:*?"<>|]|[^./][. ]+(/|$)|(^|/)(con|prn|aux|nul|com[1-9]|lpt[1-9])(/|$)'


class Workspace(Project, frozen=True):
    """The project as one role's tools see it."""

    web: Web = field(default_factory=Web)
    undo: UndoLog | None = None  # a goal has its snapshots instead
    jobs: JobTable = field(default_factory=JobTable)
    seen: SeenFiles = field(default_factory=SeenFiles)  # by one model
    numbers_every_line: bool = False  # for a model that cites lines, and edits none
    buffers: Buffers | None = None  # in an editor
    opened: tuple[str, ...] = ()  # the credentials that the user lets the file tools read

    def resolve(self, path: str) -> Path:
        try:
            resolved = self._named(path).resolve()
        except (RuntimeError, ValueError) as error:  # a loop of links, a NUL
            raise ToolError(f"{path!r} is not a usable path: {error}.") from None
        refuse_if_denied(self.permissions.denial_of("read", self._named(path)))
        is_from_home = path.startswith(("~/", "~\\"))
        real_path = Path(os.path.realpath(typed_path(path))) if is_from_home else resolved
        if self.is_credential(real_path):
            raise ToolError(
                f"{path} holds the user's credentials and is off limits. Only they can open it: goal.sandbox_readable."
            )
        if not resolved.is_relative_to(self.root) or is_from_home:
            raise ToolError(
                f"{path} is outside the project. Of what lies outside, only installed libraries can be read."
            )
        if os.name == "nt" and re.search(_NO_NAME_ON_WINDOWS, self.name_of(resolved), re.IGNORECASE):
            raise ToolError(f"{path} is no file's name on Windows.")
        if resolved in (self.places.key_file, self.places.models_file) or self.places.sign_ins in resolved.parents:
            raise ToolError(f"{path} holds the user's API keys and is off limits.")
        self._refuse_borrowed(resolved)
        return resolved

    def is_credential(self, path: Path) -> bool:
        return is_credential(path, self.root, self.opened)

    def _named(self, path: str) -> Path:
        named = self.root_for_commands / path
        is_inside = named.is_relative_to(self.root_for_commands)
        if not is_inside:
            return named
        try:
            return as_on_disk(self.root / named.relative_to(self.root_for_commands))
        except OSError as error:
            raise ToolError(f"{path} does not exist. {error.strerror}") from None

    def _refuse_borrowed(self, path: Path) -> None:
        if (worktree := self.places.worktree) and self.places.is_mounted:
            for name in record_of(self.places).borrowed:
                if path.is_relative_to(worktree / name):
                    raise ToolError(f"{name} is the user's own and read-only.")

    def existing(self, path: str) -> Path:
        resolved = self.resolve(path)
        if not resolved.exists():
            raise ToolError(f"{path} does not exist. list_dir shows what does.")
        return resolved

    def file(self, path: str) -> Path:
        resolved = self.existing(path)
        if not resolved.is_file():
            raise ToolError(f"{path} is a folder; use list_dir." if resolved.is_dir() else f"{path} is not a file.")
        return resolved

    def writable(self, path: str) -> Path:
        resolved = self.resolve(path)
        self._refuse_reserved(resolved)
        for parent in resolved.parents:
            if parent.is_file():
                raise ToolError(
                    f"{self.name_of(parent)} is a file, so nothing can be inside it. Did you mean that file?"
                )
        if resolved.exists() and not os.access(self.file(path), os.W_OK):
            raise ToolError(f"{path} is read-only.")
        return resolved

    def entry(self, path: str) -> Path:
        """Something to move, delete or make. A link is itself, not what it points to."""
        named = self._named(path)
        is_link = "\0" not in path and named.name != ".." and named.is_symlink()
        entry = self.resolve(str(named.parent)) / named.name if is_link else self.resolve(path)
        if entry == self.root:
            raise ToolError("That is the project itself. Name something inside it.")
        self._refuse_reserved(entry)
        self.refuse_home(entry)
        return entry

    def refuse_home(self, path: Path) -> None:
        if self.places.home.is_relative_to(path):
            raise ToolError(f"{self.name_of(path)} holds NexForge's own files and keys, and is off limits.")
        if any(store.is_relative_to(path) for store in credential_stores(self.root, self.opened)):
            raise ToolError(f"{self.name_of(path)} holds the user's credentials and is off limits.")

    def changing(self, path: Path, before: bytes | None = None) -> contextlib.AbstractContextManager[None]:
        return self.undo.writing(path, before) if self.undo else contextlib.nullcontext()

    def _refuse_reserved(self, path: Path) -> None:
        refuse_if_denied(self.permissions.denial_of("edit", path))
        parts = {part.lower() for part in path.relative_to(self.root).parts}
        is_at_home = path.is_relative_to(self.places.home) and self.places.home.is_relative_to(self.root)
        if {".git", FOLDER} & parts or is_at_home:
            raise ToolError(f"{self.name_of(path)} belongs to git or to NexForge and cannot be edited.")
        if self.sandbox and self.sandbox.active and any(map(path.is_relative_to, self.sandbox.git_files.executed)):
            raise ToolError(f"Git would execute {self.name_of(path)} outside the sandbox, so it cannot be edited.")

    def unsaved(self, file: Path) -> bytes | None:
        """What an editor holds of it, if that is not what the disk has."""
        return self.buffers.unsaved(file) if self.buffers else None

    def read_bytes(self, path: str) -> bytes:
        if (unsaved := self.unsaved(self.resolve(path))) is not None:
            return unsaved
        file = self.file(path)
        if (size := file.stat().st_size) > MAX_FILE_BYTES:
            raise ToolError(f"{path} has {size:,} bytes; the limit is {MAX_FILE_BYTES:,}. Use search_content.")
        data = file.read_bytes()
        if is_binary(data):
            raise ToolError(f"{path} is a binary file of {size:,} bytes.")
        return data

    def read_text(self, path: str) -> str:
        """For the model, which then counts as having seen the file."""
        data = self.read_bytes(path)
        self.seen.note(self.name_of(self.resolve(path)), data)
        text = decode(data)
        notebook = notebook_in(path, text)
        return notebook.for_model if notebook else text


def refuse_if_denied(rule: Rule | None) -> None:
    if not rule:
        return
    advice = " search_content leaves such files out." if rule.tool == "read" and rule.pattern else ""
    raise ToolError(f"The rule {rule.text} in {rule.file} denies this. Do not try it another way.{advice}")
