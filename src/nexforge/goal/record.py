"""An open goal: its state, with the journal and the pages that follow it."""

from collections.abc import Callable

import msgspec

from nexforge.base.errors import UserError
from nexforge.base.wording import t
from nexforge.config.keys import MASK, Keys
from nexforge.config.places import Places
from nexforge.goal.machine.facts import Fact, Spent, Timed
from nexforge.goal.machine.rules import step
from nexforge.goal.machine.state import State
from nexforge.goal.output.pages import PageWriter, write_all_pages
from nexforge.goal.roles.director_history import DirectorHistory
from nexforge.goal.store.backup import StateBackup
from nexforge.goal.store.folder import GoalFolder
from nexforge.goal.store.journal import JOURNAL, replay
from nexforge.goal.store.json_lines import JsonLines


class Record:
    """The open goal: its state, its journal and its pages. It lives only while the project's lock is held.

    `warn` gets a line when something else has changed the folder.
    """

    def __init__(self, places: Places, keys: Keys, warn: Callable[[str], None] = lambda text: None) -> None:
        self.folder = GoalFolder(places).path
        # The folder may have come with a clone, and its pages are about to be written.
        for path in (self.folder, *self.folder.rglob("*")):
            if path.is_symlink():
                raise UserError(t("goal.has_link", path=path), "damaged")
        self._keys, self._warn = keys, warn
        self.director_history = DirectorHistory()
        self._page_writer = PageWriter(self.folder)
        self.state = replay(self.folder, self._observe)
        self._page_writer.write(self.state)
        self.backup = StateBackup(places)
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
        if not self._page_writer.write(self.state):
            self._repair()
        return fact

    def close(self) -> None:
        """If it fails, the backup stays, and the next start repairs the folder from it."""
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
        self._page_writer.observe(fact, state)
