"""What a check's tests owe to its baseline, by id. No I/O."""

import functools
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from nexforge.events import FailedTest
from nexforge.proof.check_result import CheckResult
from nexforge.proof.protection.edited_tests import EditedFile
from nexforge.proof.terms import ProofTerms
from nexforge.proof.test_results.report import Report, ReportedTest, is_named, named_among

MAX_LISTED_TESTS = 50
MAX_LISTED_ALLOWED = 1000

_CHANGING_PART = re.compile(r"\[.*\]|0x[\da-f]+|[\da-f-]{32,}|\d{4}[\d:.TZ-]*")


def stem_of(test: ReportedTest) -> str:
    """Its id without its parameters, and without an address, a date or the like, which differ from run to run."""
    return _CHANGING_PART.sub("", test.id)


@dataclass(frozen=True)
class OldTests:
    """The tests of one check's baseline, with the leave that the user and the director have given."""

    start: Report
    allowed: frozenset[str]  # these may fail
    changeable: dict[str, str]  # these passed, and the director has named them, each with its reason

    @classmethod
    def of(
        cls, terms: ProofTerms, before: CheckResult | None, start: Report | None, edited: Sequence[EditedFile] = ()
    ) -> "OldTests":
        """A whole id allows its test whatever that did at the start. A part of one allows only old failures."""
        start = start or Report()
        failing = [test.id for test in start.failing]
        allows_all = before and (before.command in terms.guards or before.exit_code == 0)
        allowed = named_among(failing, ["*"] if allows_all else terms.allow_failing) | {*terms.allow_failing}
        changeable: dict[str, str] = {}
        for change in terms.test_changes:
            files = [file for file in edited if file.name == change.test]  # some runners' ids do not name the file
            for test in start.tests.values():
                if test.outcome == "passed" and (
                    is_named(test.id, change.test) or any(each.holds(test) for each in files)
                ):
                    changeable[test.id] = change.why
        return cls(start, allowed, changeable)

    def also_allowing(self, test_ids: Iterable[str]) -> "OldTests":
        return OldTests(self.start, self.allowed.union(test_ids), self.changeable)

    def failing_in(self, now: Report) -> list[ReportedTest]:
        return [test for test in now.failing if test.id not in self.allowed]

    def missing_from(self, now: Report) -> list[ReportedTest]:
        """Those that ran at the start and did not now. A file that did not load then must not be skipped now."""

        def is_missing(old: ReportedTest) -> bool:
            new = now.tests.get(old.id)
            return bool(new and new.outcome == "skipped") or (old.ran and not new)

        owed = (test for test in self.start.tests.values() if test.outcome != "skipped" and test.id not in self.allowed)
        if not (missing := list(filter(is_missing, owed))):
            return []
        before = Counter(stem_of(test) for test in self.start.tests.values() if test.ran)
        after = Counter(stem_of(test) for test in now.tests.values() if test.ran)
        return [test for test in missing if test.id in now.tests or after[stem_of(test)] < before[stem_of(test)]]

    def is_new_case(self, test: ReportedTest, now: Report) -> bool:
        """And not an old one under another id."""
        absent = (old for old in self.start.tests.values() if old.id not in now.tests)
        return not self.outcome_at_start(test) and stem_of(test) not in map(stem_of, absent)

    def outcome_at_start(self, test: ReportedTest) -> str:
        """Empty for a new test."""
        old = self.start.tests.get(test.id)
        if old:
            return old.outcome
        return "unloaded" if test.unit in self._unloaded_units else ""

    @functools.cached_property
    def _unloaded_units(self) -> set[str]:
        return {test.unit for test in self.start.failing if test.unit and not test.ran}

    def listed(self, tests: list[ReportedTest]) -> tuple[FailedTest, ...]:
        """What went from passing to failing comes first."""
        first = sorted(tests, key=lambda test: not self.start.passes(test.id))[:MAX_LISTED_TESTS]
        return tuple(
            FailedTest(test.id, test.reason, test.id in self.start.tests and self.start.tests[test.id].fails)
            for test in first
        )
