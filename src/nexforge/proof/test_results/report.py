"""The results of one run of a check, test by test."""

import re
from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

from nexforge.base.text import ESCAPE_CODE, one_line

MAX_REASON_CHARACTERS = 200

# `unloaded` is for a file or a package that could not be imported or built, and so ran none of its tests.
Outcome = Literal["skipped", "passed", "failed", "unloaded"]
Problem = Literal["report_missing", "report_cut", "report_unreadable", "report_huge"]

_WORST_LAST: tuple[Outcome, ...] = ("skipped", "passed", "failed", "unloaded")
_BEFORE_A_PART, _AFTER_A_PART = r"(?:^|::| > |[./#])", r"(?:$|::| > |[./#\[(])"


class ReportedTest(Struct, frozen=True, gc=False, omit_defaults=True):
    """One test in one run. One that is expected to fail, and does, counts as skipped."""

    id: str
    outcome: Outcome
    unit: str = ""  # what is loaded or built as one: its file if the runner tells it, or else its package
    reason: str = ""
    crashed: bool = False  # it failed by an error, and not by an assertion
    crashed_in_code: bool = False  # that error is known to come from the project's code, and not from the test

    @property
    def fails(self) -> bool:
        return self.outcome in ("failed", "unloaded")

    @property
    def ran(self) -> bool:
        return self.outcome in ("passed", "failed")


class Report(Struct):
    """All the tests of one run, by id."""

    tests: dict[str, ReportedTest] = {}
    problem: Problem | None = None
    cause: str = ""  # why it is unreadable
    has_unloaded: bool = False
    is_forgiving: bool = False  # the runner itself has left the allowed failures out of its exit code

    def add(self, test: ReportedTest) -> None:
        """Where two have one id, the worse result stands."""
        earlier = self.tests.get(test.id)
        self.has_unloaded |= test.outcome == "unloaded"
        if not earlier or _WORST_LAST.index(test.outcome) > _WORST_LAST.index(earlier.outcome):
            self.tests[test.id] = test

    def passes(self, test_id: str) -> bool:
        return test_id in self.tests and self.tests[test_id].outcome == "passed"

    @property
    def failing(self) -> list[ReportedTest]:
        return [test for test in self.tests.values() if test.fails]


def short_reason(text: str) -> str:
    return one_line(ESCAPE_CODE.sub("", text[: 8 * MAX_REASON_CHARACTERS]), MAX_REASON_CHARACTERS)


def is_named(test_id: str, name: str) -> bool:
    """A name is an id, or whole parts of one: a file, a class, a function with all its cases. `*` names any test."""
    if name == "*":
        return True
    return name in test_id and bool(re.search(_BEFORE_A_PART + re.escape(name) + _AFTER_A_PART, test_id))


def named_among(test_ids: Iterable[str], names: Iterable[str]) -> frozenset[str]:
    wanted = tuple(names)
    return frozenset(each for each in test_ids if any(is_named(each, name) for name in wanted))
