"""Breaks for a requirement's test that no wrong result can reach: one of an error's type, or one of an export.

They make a test fail by an error, which a test that asserts nothing meets too. So they are only for one that asserts.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from nexforge.base.line_diff import changed_stretches
from nexforge.proof.breaking.breaks import Break
from nexforge.proof.lines.side import Side
from nexforge.proof.lines.trials import Trials
from nexforge.proof.protection.edited_tests import EditedFile
from nexforge.proof.requirements.naming import function_of
from nexforge.proof.test_results.report import ReportedTest

MOST_LAST_RESORTS = 20  # since each is a cold run

_RAISE = re.compile(r"(?:raise|throw)\b")
_EXPECTS_AN_ERROR = re.compile(r"raises|throw|rejects|\bexcept\b|\bcatch\b", re.IGNORECASE)
_FRONT_DOOR = re.compile(r"(?:^|/)(?:__init__\.py|index\.[cm]?[jt]sx?)$")
_EXPORTS_ALONE = re.compile(
    r"""\s*(?:(?:from\ \S+\ )?import\ |export\ (?:\{|\*|type\ )|["']?[\w.]+["']?(?:\ as\ \w+)?,$|[)}]|$)""", re.VERBOSE
)


def last_resorts(
    side: Side, trials: Trials, tests: Sequence[ReportedTest], test_files: Sequence[EditedFile]
) -> Iterator[tuple[Break, list[ReportedTest]]]:
    """Each with those of the tests whose failure would count."""
    definitions = {}
    for test in tests:
        forms = (file.forms_of(function_of(test.id))[1] for file in test_files if file.holds(test))
        if definition := next(filter(None, forms), None):
            definitions[test.id] = definition
    asserting = [test for test in tests if test.id in definitions and definitions[test.id].assertions]
    for file in side.code.files:
        if asserting and (without_exports := _without_new_exports(file)):
            yield without_exports, asserting
    expecting = [test for test in asserting if _EXPECTS_AN_ERROR.search(definitions[test.id].text)]
    for trap in (line.trap for line in side.all_lines if line.trap):
        if _RAISE.match(trap.file.after, trap.start):  # the trap raises an error of another type in its place
            reaching = {test.id for test in trials.tests_reaching(trap)}
            if own := [test for test in expecting if test.id in reaching]:
                yield replace(trap, site=None), own


def _without_new_exports(file: EditedFile) -> Break | None:
    """A package's front door as it was, if it has gained only imports and exports. The code behind it stays."""
    lines = file.after.split("\n")
    changed = [lines[at] for _, new in changed_stretches(file.before.split("\n"), lines) for at in new]
    if _FRONT_DOOR.search(file.name) and file.before and all(map(_EXPORTS_ALONE.match, changed)):
        return Break(file, 1, 0, len(file.after), file.before)
    return None
