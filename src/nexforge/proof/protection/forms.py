"""What one changed file must look like when its check is run again, at each level that `overlays.py` describes."""

import stat
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from nexforge.proof.protection.conventions import inline_tests_of, with_approved_settings
from nexforge.proof.scope import CheckScope
from nexforge.proof.source_text import source_bytes, source_text
from nexforge.proof.test_runners import ECOSYSTEMS, any_pattern
from nexforge.proof.test_runners.interface import FileRole
from nexforge.snapshots.placing import PLAIN_FILE, Content

_IMPORT = any_pattern(lambda patterns: patterns.import_line, r"\s*{}\b")
_TEST_START = any_pattern(lambda patterns: patterns.test_start, r"\s*{}")


class Forms(NamedTuple):
    """The contents that one file may have, from the strictest. None hides the file."""

    approved: Content | None
    with_new_files: Content | None  # where the developer's new tests and fixtures are let in
    with_added_tests: Content | None  # and those that it added to old files


@dataclass(frozen=True)
class ProtectedFile:
    """One file, as one check sees it."""

    name: str
    role: FileRole | None
    scope: CheckScope
    is_named_by_rule: bool  # then all of it is protected, and not only its tests or settings
    lacked_a_set_up: Callable[[CheckScope], bool]

    def forms(self, approved: Content | None, present: Content | None) -> Forms:
        if self.is_named_by_rule and (approved or self.role in (None, FileRole.TEST_DATA)):
            return Forms(approved, approved or present, approved or present)
        match self.role:
            case FileRole.SHADOW:
                return Forms(None, None, None)
            case FileRole.RUNNER_SETTINGS:
                return self._of_settings(approved, present)
            case None:
                return self._of_source(approved, present)
            case _:
                return self._of_test(approved, present)

    def _of_settings(self, approved: Content | None, present: Content | None) -> Forms:
        old, new = text_of(approved), text_of(present)
        merged = approved
        if all(each is None or stat.S_ISREG(each.mode) for each in (approved, present)):
            merged = _content(with_approved_settings(self.name, old, new, self.scope), approved, present)
        if self.name in self.scope.check_files:
            return Forms(merged, approved or present, approved or present)
        adds_fixtures = new is not None and any(each.only_adds_fixtures(self.name, old, new) for each in ECOSYSTEMS)
        later = present if adds_fixtures or self.lacked_a_set_up(self.scope) else merged
        return Forms(approved if self.is_named_by_rule else merged, later, later)

    def _of_test(self, approved: Content | None, present: Content | None) -> Forms:
        if not approved:
            return Forms(present if self.role is FileRole.TEST_DATA else None, present, present)
        has_grown = self.name not in self.scope.check_files and _only_gained_tests(text_of(approved), text_of(present))
        return Forms(approved, approved, present if has_grown else approved)

    def _of_source(self, approved: Content | None, present: Content | None) -> Forms:
        old, new, tests = text_of(approved) or "", text_of(present), inline_tests_of(self.name)
        if not tests or self.scope.only_inspects or not (tests.text_of(old) or tests.text_of(new or "")):
            return Forms(present, present, present)
        if new is None:
            return Forms(approved, approved, approved)
        strict = _content(tests.with_approved(new, old, keep_new=False), approved, present)
        with_new = _content(tests.with_approved(new, old, keep_new=True), approved, present)
        has_grown = _only_gained_tests(tests.text_of(old), tests.text_of(new))
        return Forms(strict, with_new, present if has_grown else with_new)


def text_of(content: Content | None) -> str | None:
    return source_text(content.data) if content else None


def _content(text: str | None, approved: Content | None, present: Content | None) -> Content | None:
    """With the mode of the version that has this text, if one has."""
    if text is None:
        return None
    data = source_bytes(text)
    return next((each for each in (present, approved) if each and each.data == data), Content(data, PLAIN_FILE))


def keeps_every_line(old: str | None, new: str | None) -> bool:
    """Every old line is still there, imports aside."""
    before = [line for line in (old or "").splitlines() if not _IMPORT.match(line)]
    after = [line for line in (new or "").splitlines() if not _IMPORT.match(line)]
    remaining = iter(after)  # each search goes on where the last one ended, so the order must hold too
    return all(line in remaining for line in before)


def _only_gained_tests(old: str | None, new: str | None) -> bool:
    before, after = (sum(map(bool, map(_TEST_START.match, (text or "").splitlines()))) for text in (old, new))
    return after > before and keeps_every_line(old, new)
