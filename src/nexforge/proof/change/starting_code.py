"""Tells the work's changes to the code from its changes to the tests, so that each can be had without the other."""

from dataclasses import dataclass, field

from nexforge.base.text import is_binary
from nexforge.proof.protection.conventions import inline_tests_of, marker_of_test, role_of
from nexforge.proof.protection.edited_tests import EditedFile
from nexforge.proof.protection.forms import text_of
from nexforge.proof.protection.protected_files import Protection
from nexforge.proof.scope import CheckScope
from nexforge.proof.source_text import source_bytes
from nexforge.proof.test_runners import ECOSYSTEMS
from nexforge.proof.test_runners.interface import FileRole
from nexforge.snapshots.placing import PLAIN_FILE, Content
from nexforge.snapshots.store import Difference, Version


@dataclass
class Change:
    """All that differs from the start, as one check sees it."""

    original: dict[str, Content | None] = field(default_factory=dict)  # the overlay that undoes all of it
    with_new_tests: dict[str, Content | None] = field(default_factory=dict)  # and the one that undoes only the code
    tests: list[EditedFile] = field(default_factory=list)  # with their helpers and their data
    settings: list[EditedFile] = field(default_factory=list)
    sources: list[EditedFile] = field(default_factory=list)  # of text. Tests inside one are the same in both its forms
    deleted: list[str] = field(default_factory=list)  # the source files that are gone
    ignored: set[str] = field(default_factory=set)  # by git
    modes: dict[str, int] = field(default_factory=dict)

    def content(self, name: str, text: str) -> Content:
        return Content(source_bytes(text), self.modes.get(name, PLAIN_FILE))


def change_since_start(protection: Protection, scope: CheckScope, now: int) -> Change:
    """Blocking. A file that was too large to copy stays as it is."""
    snapshots, origin, change = protection.snapshots, protection.origin or 0, Change()

    def content(version: Version | None) -> Content | None:
        data = snapshots.content(version)
        return Content(data, version.mode) if version and data is not None else None

    ignored = [each for each in snapshots.changes_by_agent(origin, now) if each.is_ignored]
    for each in {
        each.name: each for each in [*ignored, *snapshots.differences(origin, now, with_ignored=True)]
    }.values():
        before, after = content(each.before), content(each.after)
        if before or not each.before:
            _add(change, each, before, after, scope)
    return change


def _add(
    change: Change, difference: Difference, before: Content | None, after: Content | None, scope: CheckScope
) -> None:
    name, role = difference.name, role_of(difference.name, scope)
    if (marker := marker_of_test(name)) and after and marker in after.data:
        role = FileRole.TEST
    is_text = not any(each and is_binary(each.data) for each in (before, after))
    file = EditedFile(name, "", "")
    if is_text:
        file = EditedFile(name, text_of(before) or "", text_of(after) or "")
    change.original[name] = before
    if difference.is_ignored:
        change.ignored.add(name)
    change.modes[name] = (after or before or Content(b"")).mode
    if role is FileRole.RUNNER_SETTINGS or any(each.is_build_file(name) for each in ECOSYSTEMS):
        change.settings.append(file)
    elif role in (FileRole.TEST, FileRole.TEST_DATA):
        if not difference.is_ignored:
            change.tests.append(file)
    else:
        change.with_new_tests[name] = before
        inline = None if scope.only_inspects else inline_tests_of(name)
        if inline and inline.text_of(file.before) != inline.text_of(file.after):
            change.tests.append(file)
            file = EditedFile(name, inline.with_approved(file.before, file.after, keep_new=False), file.after)
            change.with_new_tests[name] = before and change.content(name, file.before)
        if not difference.after:
            change.deleted.append(name)
        elif is_text and after and not difference.is_ignored:
            change.sources.append(file)
