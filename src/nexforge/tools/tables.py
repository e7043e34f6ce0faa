"""Tools that read a CSV file or a SQLite database."""

import contextlib
import csv
import io
import itertools
import re
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Annotated

from msgspec import Meta

from nexforge.tools.tool import Access, ToolError, tool
from nexforge.tools.workspace import Workspace

MAX_CELL_CHARACTERS = 500
QUERY_TIMEOUT = 10
_SEPARATORS = ";\t|,"  # on a tie the comma loses, since it is also a decimal mark
_READING_PRAGMAS = {"table_info", "table_xinfo", "table_list", "index_list", "index_info", "foreign_key_list"}

Count = Annotated[int, Meta(ge=1, le=1000)]


@tool(Access.READ)
def read_csv(workspace: Workspace, path: str, rows: Count = 20, limit_cols: Count = 30) -> str:
    """The header, row count and first rows of a CSV or TSV file."""
    text = workspace.keys.mask(workspace.read_text(path))
    separators = list(_SEPARATORS)
    if declared := re.match(r'"?sep=([,;\t|])"?\n', text, re.IGNORECASE):  # Excel's hint
        text, separators = text[declared.end() :], [declared[1]]
    try:
        separator = max(separators, key=lambda separator: _shape(text, separator))
        _, width = _shape(text, separator)
        records = _records(text, separator)
        start = list(itertools.islice(records, 50))
        if not start:
            return "(empty file)"
        # A title or an export note above the header fills less than the table's width.
        header_at = next((n for n, row in enumerate(start[:10]) if len(row) >= width and _is_filled(row, width)), 0)
        titles, header = start[:header_at], start[header_at]
        body = itertools.chain(start[header_at + 1 :], records)
        shown = list(itertools.islice(body, rows))
        total = len(shown) + sum(1 for _ in body)
    except csv.Error as error:
        raise ToolError(f"{path} is not readable as CSV: {error}. Use read_file.") from None
    while not header[-1] and not any(any(row[len(header) - 1 :]) for row in shown):  # a trailing separator
        header, shown = header[:-1], [row[: len(header) - 1] for row in shown]
    report = [f"Above the table: {' '.join(filter(None, title))[:MAX_CELL_CHARACTERS]}" for title in titles]
    report.append(f"{total:,} rows, {len(header)} columns; showing {len(shown)} and {min(len(header), limit_cols)}.")
    return "\n".join([*report, _as_csv(row[:limit_cols] for row in [header, *shown])])


@tool(Access.READ)
def query_sqlite(workspace: Workspace, path: str, query: str, rows: Count = 50) -> str:
    """Run one read-only SQL query on a SQLite file."""
    import sqlite3

    def authorize(action: int, subject: str | None, *_: str | None) -> int:
        reads = action in (
            sqlite3.SQLITE_SELECT,
            sqlite3.SQLITE_READ,
            sqlite3.SQLITE_FUNCTION,
            sqlite3.SQLITE_RECURSIVE,
        )
        describes = action == sqlite3.SQLITE_PRAGMA and (subject or "").lower() in _READING_PRAGMAS
        # Asked for when a table-valued function such as json_each is first used; the read-only file refuses a write.
        declares = action == sqlite3.SQLITE_UPDATE and subject == "sqlite_master"
        return sqlite3.SQLITE_OK if reads or describes or declares else sqlite3.SQLITE_DENY

    file = workspace.file(path)
    # Opening a WAL database creates its side files, even to read, unless it is declared immutable.
    in_use = any(file.with_name(file.name + suffix).exists() for suffix in ("-wal", "-journal"))
    deadline = time.monotonic() + QUERY_TIMEOUT
    try:
        uri = f"{file.as_uri()}?mode=ro{'' if in_use else '&immutable=1'}"
        with contextlib.closing(sqlite3.connect(uri, uri=True)) as database:
            database.text_factory = lambda data: workspace.keys.mask(data.decode(errors="replace"))
            database.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, 50_000_000)
            database.set_authorizer(authorize)
            database.set_progress_handler(lambda: time.monotonic() > deadline, 10_000)
            cursor = database.execute(query)
            found = [[_cell(value) for value in row] for row in itertools.islice(cursor, rows + 1)]
            header = [column[0] for column in cursor.description or []]
    except sqlite3.Error as error:
        raise ToolError(f"{error}. Only one reading query is allowed, for up to {QUERY_TIMEOUT} s.") from None
    if len(found) > rows:
        more = f"\n[only the first {rows} rows]"
    else:
        more = "" if found else "\n(no rows)"
    return _as_csv([header, *found[:rows]]) + more


def _records(text: str, separator: str) -> Iterator[list[str]]:
    for row in csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True):
        cells = [cell.strip() for cell in row]
        if any(cells):
            yield cells


def _shape(text: str, separator: str) -> tuple[int, int]:
    """How many of the first rows agree on a width above one, and that width."""
    widths = Counter(map(len, itertools.islice(_records(text[:100_000], separator), 50)))
    rows, width = max(((count, width) for width, count in widths.items() if width > 1), default=(0, 1))
    return (rows, width) if rows * 3 > widths[1] else (0, 1)


def _is_filled(row: list[str], width: int) -> bool:
    return sum(map(bool, row)) >= min(width, 2) or not row[0]


def _cell(value: object) -> str:
    if value is None:
        text = "NULL"
    elif isinstance(value, bytes):
        text = f"<{len(value)} bytes>"
    else:
        text = str(value)
    return text if len(text) <= MAX_CELL_CHARACTERS else text[: MAX_CELL_CHARACTERS - 1] + "…"


def _as_csv(rows: Iterable[Sequence[str]]) -> str:
    out = io.StringIO()
    csv.writer(out, lineterminator="\n").writerows([_cell(cell) for cell in row] for row in rows)
    return out.getvalue().rstrip("\n")
