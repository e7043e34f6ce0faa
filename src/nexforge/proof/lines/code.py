"""The code whose lines are judged, and the overlays in which it is broken."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from nexforge.proof.breaking.breaks import Break, broken_text
from nexforge.proof.protection.edited_tests import EditedFile
from nexforge.proof.source_text import source_bytes
from nexforge.snapshots.placing import PLAIN_FILE, Content
from nexforge.snapshots.swap import Overlay


@dataclass(frozen=True)
class Code:
    """The new code, or the starting code with the new tests."""

    files: Sequence[EditedFile]  # that have changed. `after` is this code's text
    base: Overlay  # which turns the real files into this code
    modes: Mapping[str, int]

    def with_texts(self, texts: Mapping[str, str]) -> Overlay:
        laid = {name: Content(source_bytes(text), self.modes.get(name, PLAIN_FILE)) for name, text in texts.items()}
        return {**self.base, **laid}

    def with_breaks(self, breaks: Sequence[Break]) -> Overlay:
        """With none, each file only gains a comment. A test that fails for that would fail for any break."""
        files = {each.file.name: each.file for each in breaks}.values() or self.files
        texts = {file.name: broken_text(file, [each for each in breaks if each.file is file]) for file in files}
        return self.with_texts(texts)
