"""The test files that the work has changed, and which of a report's tests each of them holds."""

import functools
import posixpath
import re
from collections.abc import Iterable
from dataclasses import dataclass

from nexforge.base.line_diff import changed_stretches
from nexforge.proof.syntax import Definition, definition_of, definitions_in
from nexforge.proof.test_results.report import ReportedTest


@dataclass(frozen=True)
class EditedFile:
    """One file's text at the start and now. It is empty where the file does not exist."""

    name: str
    before: str
    after: str

    def forms_of(self, test_id: str) -> tuple[Definition | None, Definition | None]:
        return (
            definition_of(test_id, definitions_in(self.name, self.before)),
            definition_of(test_id, definitions_in(self.name, self.after)),
        )

    def holds(self, test: ReportedTest) -> bool:
        """A runner that names no files is matched by the test's name, or by the file's."""
        if is_a_file(test.unit):
            return test.unit == self.name
        return any(self.forms_of(test.id)) or self._stem in re.split(r"::|[./#]", test.id)

    def has_edited(self, test: ReportedTest) -> bool:
        """Where its definition cannot be found, as for a generated test, the whole file stands for it."""
        before, after = self.forms_of(test.id)
        return self.holds(test) and (_words(before) != _words(after) or not (before or after))

    def has_edited_helper_of(self, test: ReportedTest) -> bool:
        """Whether the test's own lines name a function or a table of this file that has changed."""
        definition = self.forms_of(test.id)[1] if self.holds(test) else None
        named = set(re.findall(r"\w+", definition.text)) if definition else set()
        return any(each.name in named for each in self.edited_definitions)

    @property
    def has_edits_outside_definitions(self) -> bool:
        """As in an expected text or an import, which any of its tests may use. Only gaining words is no edit."""
        old_lines, lines = self.before.split("\n"), self.after.split("\n")
        defined = {at for each in _all_in(self.name, self.before) for at in each.lines}
        for old, new in changed_stretches(old_lines, lines):
            outside = "\n".join(old_lines[at] for at in old if at not in defined)
            if set(re.findall(r"\w+", outside)) - set(re.findall(r"\w+", "\n".join(lines[new.start : new.stop]))):
                return True
        return False

    @functools.cached_property
    def edited_definitions(self) -> list[Definition]:
        """The old ones that are no longer as they were."""
        now = {(each.groups, each.name, _words(each)) for each in _all_in(self.name, self.after)}
        return [each for each in _all_in(self.name, self.before) if (each.groups, each.name, _words(each)) not in now]

    @property
    def _stem(self) -> str:
        return posixpath.basename(self.name).rpartition(".")[0]


def tests_held_by(files: Iterable[EditedFile], tests: Iterable[ReportedTest]) -> list[ReportedTest] | None:
    """None if one of the files holds no test. It is then a helper or data, which any test may use."""
    held: dict[str, ReportedTest] = {}
    candidates = list(tests)
    for file in files:
        own = [test for test in candidates if file.holds(test)]
        if not own:
            return None
        held |= {test.id: test for test in own}
    return list(held.values())


def is_a_file(unit: str) -> bool:
    return bool(re.search(r"\.(?:py|[cm]?[jt]sx?|rs|rb|php|txt|rst|md)$", unit))


def _all_in(name: str, text: str) -> list[Definition]:
    return [each for same_name in definitions_in(name, text).values() for each in same_name]


def _words(definition: Definition | None) -> str:
    return " ".join(definition.text.split()) if definition else ""
