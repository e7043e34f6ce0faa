"""One ticket, and the names by which people refer to it."""

import hashlib
import re
import unicodedata

from msgspec import Struct

MAX_TICKETS = 500
MAX_NAME_CHARACTERS = 200

# As in "T012 Add", "T-3: Add", "2.1 Add", "07-add" and "PROJ-12 Add".
_LEADING_ID = re.compile(r"(?:(?:task|ticket)[ -]?)?#?([a-z]{1,10}-?\d+|\d+(?:\.\d+)*)(?!\w)", re.IGNORECASE)


class Need(Struct, frozen=True):
    """A text that names the tickets which must land first."""

    text: str
    line: int
    is_sure: bool = True  # else it may be a sentence, and counts only if it names a ticket


class Ticket(Struct, frozen=True, omit_defaults=True):
    name: str
    title: str
    text: str  # the goal's
    place: str  # for a message: a file with its line, or an issue's address
    needs: tuple[str, ...] = ()  # by their keys
    issue: int = 0
    background: str = ""  # what its file says before the tickets
    is_gone: bool = False  # it has landed, and is no longer in the source

    @property
    def key(self) -> str:
        """An issue stays the same ticket when its title changes."""
        return f"#{self.issue}" if self.issue else name_from(self.name)

    @property
    def digest(self) -> str:
        """When it changes, the ticket has been edited."""
        words = unicodedata.normalize("NFC", self.text).split()
        return hashlib.sha256(" ".join(words).encode()).hexdigest()[:16]

    @property
    def other_names(self) -> set[str]:
        """Besides its name and its key, in the form that `name_from` gives."""
        if self.issue:
            return {str(self.issue), name_from(self.place)}
        names = {name_from(self.title)}
        for whole in (self.name, self.title):
            if found := _LEADING_ID.match(whole):
                names.update([name_from(found[1]).lstrip("0"), name_from(whole[found.end() :])])
        return names - {""}


class Draft(Struct, frozen=True):
    """A ticket as it was read, before its needs are looked up."""

    ticket: Ticket
    needs: tuple[Need, ...] = ()
    after: tuple[str, ...] = ()  # the keys of those that its place in a task list makes it wait for
    is_done: bool = False  # its box is ticked


def name_from(title: str) -> str:
    """In lower case, with hyphens."""
    text = re.sub("['’]", "", unicodedata.normalize("NFKC", title[: 4 * MAX_NAME_CHARACTERS]).lower())
    return "-".join(re.findall(r"[^\W_]+", text))[:MAX_NAME_CHARACTERS]
