"""`journal.jsonl`: a goal's start, then its facts. Everything else about a goal is computed from it."""

import contextlib
from collections.abc import Callable
from pathlib import Path

import msgspec

from nexforge.base.errors import UserError
from nexforge.base.wording import t
from nexforge.config.keys import Keys
from nexforge.goal.machine.facts import JOURNAL_VERSION, Fact, Started
from nexforge.goal.machine.rules import begin, step
from nexforge.goal.machine.state import State
from nexforge.goal.store.json_lines import JsonLines, read_records

JOURNAL = "journal.jsonl"


def replay(folder: Path, observe: Callable[[Fact, State], None] | None = None) -> State:
    """`observe` sees each fact with the state after it."""
    path = folder / JOURNAL
    records = read_records(path, Started | Fact, JOURNAL_VERSION) if path.is_file() else iter(())
    start = next(records, None)
    if not isinstance(start, Started):
        raise UserError(t("goal.no_journal", path=folder), "damaged")
    state = begin(start)
    for fact in records:
        state = step(state, fact)
        if observe:
            observe(fact, state)
    return state


def first_line_of(folder: Path) -> tuple[State, int]:
    """Where `replay_rest` begins."""
    with (folder / JOURNAL).open("rb") as journal:
        line = journal.readline()
        start = msgspec.json.decode(line, type=Started)
    if start.version > JOURNAL_VERSION:
        raise UserError(t("file.newer", path=folder / JOURNAL), "newer_format")
    return begin(start), len(line)


def replay_rest(folder: Path, state: State, position: int) -> tuple[State, int]:
    """The facts after this position, of a journal that is being added to. Returns the next position too."""
    with (folder / JOURNAL).open("rb") as journal:
        journal.seek(position)
        whole_lines = journal.read().rpartition(b"\n")[0]
    for line in whole_lines.splitlines():
        state = step(state, msgspec.json.decode(line, type=Fact))
    return state, position + len(whole_lines) + bool(whole_lines)


def goal_id_in(folder: Path) -> str:
    """Empty if the journal cannot be read. Only its first line is, so this is quick for any goal."""
    with contextlib.suppress(OSError, ValueError, RecursionError):
        if (folder / JOURNAL).is_file():
            with (folder / JOURNAL).open("rb") as journal:
                return msgspec.json.decode(journal.readline(), type=Started).id
    return ""


def count_facts(folder: Path) -> int:
    with contextlib.suppress(OSError):
        if (folder / JOURNAL).is_file():
            return max((folder / JOURNAL).read_bytes().count(b"\n") - 1, 0)
    return 0


def journal_stamp(folder: Path) -> tuple[Path, int, int] | None:
    """It differs whenever the journal does."""
    with contextlib.suppress(OSError):
        status = (folder / JOURNAL).stat()
        return folder, status.st_size, status.st_mtime_ns
    return None


def add_facts(folder: Path, keys: Keys, *facts: Fact) -> None:
    """To a goal that is not open."""
    for path in (folder, folder / JOURNAL):
        if path.is_symlink():
            raise UserError(t("goal.has_link", path=path), "damaged")
    with contextlib.closing(JsonLines(folder / JOURNAL, keys)) as journal:
        for fact in facts:
            journal.append(fact)
