"""What a break is, and what a changed line is to the proof."""

import enum
import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from nexforge.base.syntax_trees import language_of
from nexforge.events import ChangedFunction
from nexforge.proof.protection.edited_tests import EditedFile


class Form(enum.IntEnum):
    """How a switch is written. Around one piece of code, the lower form is the outer one."""

    STATEMENT = 0
    PROBE = 1  # it only notes that the statement behind it runs
    LONE_PROBE = 2  # for a statement that has no block around it
    ATTRIBUTE = 3  # of JSX
    EXPRESSION = 4


@dataclass(frozen=True)
class Site:
    """The piece of code around a break that can stand twice, behind a switch: once broken and once true."""

    start: int
    end: int
    form: Form


@dataclass(frozen=True, eq=False)
class Break:
    """One edit of one file's present text."""

    file: EditedFile
    line: int
    start: int
    end: int
    replacement: str
    description: str = ""
    site: Site | None = None  # with none, it can only be tried by writing the edit into the file

    @property
    def broken_site(self) -> str:
        text = self.file.after
        assert self.site
        return text[self.site.start : self.start] + self.replacement + text[self.end : self.site.end]


@dataclass(eq=False)
class ChangedLine:
    """A changed line that does something. A *trap* is a break that stops the program, and so tells if a line runs."""

    file: EditedFile
    number: int
    function: ChangedFunction | None
    breaks: list[Break] = field(default_factory=list)  # the likeliest to be noticed first
    trap: Break | None = None
    trap_of_function: Break | None = None  # before the function's first statement
    is_worth_testing: bool = True  # else it gets no verdict, though a witness may still notice its breaks


def broken_text(file: EditedFile, breaks: Iterable[Break]) -> str:
    """The true lines follow as a comment, so a test that only searches the source does not notice."""
    text = file.after
    true_lines = []
    for each in sorted(breaks, key=lambda each: each.start, reverse=True):
        line_start = file.after.rfind("\n", 0, each.start) + 1
        line_end = max(file.after.find("\n", each.end), each.end)
        true_lines.append(file.after[line_start:line_end])
        text = text[: each.start] + each.replacement + text[each.end :]
    return _with_comment(file.name, text, "\n".join(true_lines) or "unbroken")


def _with_comment(name: str, text: str, comment: str) -> str:
    if not language_of(name):
        return text
    if language_of(name) == "php":
        reopening = "<?php" if text.rstrip().endswith("?>") else ""
        return f"{text.rstrip()}{reopening}\n/* {comment.replace('*/', ' ')} */\n"
    if language_of(name) in ("python", "ruby"):
        return "\n".join([text, *(f"# {line}" for line in comment.splitlines()), ""])
    return f"{text}\n/* {re.sub(r'/[*]|[*]/', ' ', comment)} */\n"
