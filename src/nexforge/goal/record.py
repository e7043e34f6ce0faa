"""An open goal: its state, with the journal and the pages that follow it."""

from collections.abc import Callable

import msgspec

from nexforge.config.keys import MASK, Keys
from nexforge.errors import UserError
from nexforge.goal.machine.facts import Fact, Spent, Timed
from nexforge.goal.machine.rules import step
from nexforge.goal.machine.state import State
from nexforge.goal.report.pages import PageWriter, write_all_pages
from nexforge.goal.roles.director_history import DirectorHistory
from nexforge.goal.store.backup import StateBackup
from nexforge.goal.store.journal import JOURNAL, replay
from nexforge.goal.store.json_lines import JsonLines
from nexforge.goal.store.lock import Slot
from nexforge.wording import t


class Record:
    """Open it only while holding the slot. `warn` gets a line when something else has been at the folder."""

    def __init__(self, slot: Slot, keys: Keys, warn: Callable[[str], None] = lambda text: None) -> None:
        # The folder may have come with a clone, and its pages are about to be written.
        if link := next((path for path in (slot.folder, *slot.folder.rglob("*")) if path.is_symlink()), None):
            raise UserError(t("goal.has_link", path=link))
        self.folder, self._keys, self._warn = slot.folder, keys, warn
        self.director_history = DirectorHistory()
        self._pages_writer = PageWriter(slot.folder)
        self.state = replay(slot.folder, self._observe)
        self._pages_writer.write(self.state)
        self.backup = StateBackup(slot.places)
        self.backup.open()
        self._files: list[JsonLines] = []
        self._journal = self.open_file(JOURNAL)

    def open_file(self, name: str) -> JsonLines:
        self._files.append(JsonLines(self.backup.goal / name, self._keys, self.folder / name, self._repair))
        return self._files[-1]

    def add(self, fact: Fact) -> Fact:
        """On disk first: a fact that was acted on is never forgotten. Returns it as stored, with no secret."""
        stored = self._journal.append(fact, sync=not isinstance(fact, Spent | Timed))
        if MASK.encode() in stored:
            fact = msgspec.json.decode(stored, type=type(fact))
        self.state = step(self.state, fact)
        self._observe(fact, self.state)
        if not self._pages_writer.write(self.state):
            self._repair()
        return fact

    def close(self) -> None:
        """If it fails, the safe stays, and the next start repairs the folder from it."""
        try:
            self._repair()
        finally:
            for file in self._files:
                file.close()
        self.backup.close()

    def _repair(self) -> None:
        if told := self.backup.repair():
            self._warn(told)
        write_all_pages(self.folder)

    def _observe(self, fact: Fact, state: State) -> None:
        self.director_history.observe(fact, state)
        self._pages_writer.observe(fact, state)
