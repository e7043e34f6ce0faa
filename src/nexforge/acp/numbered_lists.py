"""Choosing from a list in an editor, whose buttons are only for yes and no: the next message is the number."""

from nexforge.base.errors import UserError
from nexforge.base.wording import t
from nexforge.display.figures import parse_count

MAX_LISTED = 100


class NumberedLists:
    """The lists of one command. It ends at a list with no answer, and is run again from its start with that answer."""

    def __init__(self) -> None:
        self._command = ""
        self._answers: list[tuple[list[str], int]] = []  # each list, with what was chosen from it
        self._used = 0
        self._unanswered: list[str] = []

    def begin(self, typed: str) -> str:
        """What is to be run for this message."""
        if self._unanswered and typed.isdecimal():
            if len(typed) > 6 or not 1 <= parse_count(typed) <= min(len(self._unanswered), MAX_LISTED):
                raise UserError(t("repl.not_listed", count=min(len(self._unanswered), MAX_LISTED)))
            self._answers.append((self._unanswered, parse_count(typed) - 1))
        else:
            self._command, self._answers = typed, []
        self._used, self._unanswered = 0, []
        return self._command

    def answer_to(self, labels: list[str]) -> int | None:
        """None if the user has to be asked, as when the list is not what it was."""
        if self._used < len(self._answers) and self._answers[self._used][0] == labels:
            self._used += 1
            return self._answers[self._used - 1][1]
        self._answers, self._unanswered = self._answers[: self._used], labels
        return None
