"""The files that are laid over the project when a passing check is run again.

There are four levels, from the strictest:

    0  the tests and the runner's settings as approved; whatever the developer added to them is hidden
    1  and the files that the director froze
    2  and the developer's new tests and fixtures
    3  and the tests that it added to old files

A check goes on to the next level only when it failed for want of tests, never when a test failed.
"""

import stat
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from nexforge.base.text import is_binary
from nexforge.proof.protection.conventions import inline_tests_of, is_code, marker_of_test, role_of
from nexforge.proof.protection.edited_tests import EditedFile
from nexforge.proof.protection.forms import Forms, ProtectedFile, keeps_every_line, text_of
from nexforge.proof.protection.protected_files import ANY_RUNNER, Protection
from nexforge.proof.scope import CheckScope
from nexforge.proof.terms import Rule
from nexforge.proof.test_runners.interface import FileRole
from nexforge.snapshots.placing import Content
from nexforge.snapshots.store import Difference, Version, is_same
from nexforge.snapshots.taking import Snapshots

_TOO_LARGE = Content(b"", 0)  # stands for a file that was not copied, and equals no other


class _NotKept(Exception):
    """The store has no copy of a protected file that was changed."""


@dataclass
class Overlays:
    """One check's overlay for each level, and what was found out on the way. It holds for one snapshot."""

    levels: list[dict[str, Content | None]] = field(default_factory=lambda: [{}, {}, {}, {}])
    touched: list[str] = field(default_factory=list)  # in another way than by adding tests
    edited: list[EditedFile] = field(default_factory=list)  # the old files that are put back, each as approved and now
    rewritten: list[EditedFile] = field(default_factory=list)  # those of them that have done more than gain lines
    has_touched_users_file: bool = False  # one that the user protected by name
    not_kept: list[str] = field(default_factory=list)
    sources: list[Difference] = field(default_factory=list)  # the changed code that is not protected
    ignored: set[str] = field(default_factory=set)
    freed: bool = False  # a file that would be protected but for a rule has been changed
    has_frozen_tests: bool = False


def overlays_by_check(protection: Protection, now: int) -> dict[str, Overlays]:
    """With no checks there is one, so that touched tests are still told. It blocks."""
    present, scopes = _changed_files(protection, now), protection.scopes or {"": ANY_RUNNER}
    return {command: _Builder(protection, scope).build(present) for command, scope in scopes.items()}


def overlays_for(protection: Protection, scope: CheckScope, now: int) -> Overlays:
    """For a command that is no check. It blocks."""
    return _Builder(protection, scope).build(_changed_files(protection, now))


def _changed_files(protection: Protection, now: int) -> dict[str, Version | None]:
    marks = {protection.origin or 0, *(rule.snapshot for rule in protection.rules if rule.snapshot)}
    changes = [each for mark in marks for each in protection.snapshots.differences(mark, now, with_ignored=True)]
    return {each.name: each.after for each in changes}


def added_lines(snapshots: Snapshots, differences: Iterable[Difference]) -> str:
    lines: list[bytes] = []
    for each in differences:
        old = Counter((snapshots.content(each.before) or b"").splitlines())
        lines += Counter((snapshots.content(each.after) or b"").splitlines()) - old
    return b"\n".join(lines).decode(errors="replace")


class _Builder:
    """What puts one check's overlays together, a changed file at a time."""

    def __init__(self, protection: Protection, scope: CheckScope) -> None:
        self._protection, self._snapshots, self._scope = protection, protection.snapshots, scope
        self._overlays = Overlays()

    def build(self, present: dict[str, Version | None]) -> Overlays:
        for name in sorted(present):
            try:
                self._add(name, present[name])
            except _NotKept:
                self._overlays.not_kept.append(name)
                self._overlays.touched.append(name)
        return self._overlays

    def _add(self, name: str, now: Version | None) -> None:
        rule, freeze = self._protection.rule_for(name), self._protection.freeze_for(name)
        role, is_named = self._role_of(name, now), bool(rule and rule.protects)
        if not (role or is_named or freeze or is_code(name)):
            return
        then = self._snapshots.version(name, (rule and rule.snapshot) or self._protection.origin or 0)
        change = Difference(name, then, now)
        if self._is_exempt(role, change):
            role = None
        if now and is_code(name) and not (role or is_named):
            self._overlays.sources.append(change)
        if role or is_named or freeze or inline_tests_of(name):
            file = ProtectedFile(name, role, self._scope, is_named, self._protection.lacked_a_set_up)
            self._lay(file, change, freeze)

    def _lay(self, file: ProtectedFile, change: Difference, freeze: Rule | None) -> None:
        if change.after and change.after.ignored:
            self._overlays.ignored.add(file.name)
        present = self._content(change.after) or (_TOO_LARGE if change.after else None)
        forms = self._forms_that_hold(file, change, present)
        wanted = [forms.approved, forms.approved, forms.with_new_files, forms.with_added_tests]
        is_touched = _is_tampering(file, change, forms, present)
        if freeze:
            wanted, is_touched = self._with_frozen(file, change, freeze, wanted, present)
        if is_touched:
            self._overlays.touched.append(file.name)
            rule = self._protection.rule_for(file.name)
            self._overlays.has_touched_users_file |= bool(rule and rule.by_user and rule.protects)
        if wanted[1] != present and (wanted[1] or is_touched):
            edited = EditedFile(file.name, text_of(wanted[1]) or "", text_of(present) or "")
            self._overlays.edited.append(edited)
            is_test = file.role in (FileRole.TEST, None) and not file.is_named_by_rule
            if not (is_test and keeps_every_line(edited.before, edited.after)):
                self._overlays.rewritten.append(edited)
        for level, content in zip(self._overlays.levels, wanted, strict=True):
            if content != present:
                level[file.name] = content

    def _forms_that_hold(self, file: ProtectedFile, change: Difference, present: Content | None) -> Forms:
        if not self._protection.is_freed(file.name):
            return self._forms(file, change, present)
        if not self._overlays.freed:
            was_not_copied = bool(change.before and not change.before.is_copied)
            self._overlays.freed = was_not_copied or self._forms(file, change, present).approved != present
        return Forms(present, present, present)

    def _with_frozen(
        self,
        file: ProtectedFile,
        change: Difference,
        freeze: Rule,
        wanted: list[Content | None],
        present: Content | None,
    ) -> tuple[list[Content | None], bool]:
        """The four levels with the director's freeze, and whether the file has changed since that."""
        version, is_freed = (
            self._snapshots.version(file.name, freeze.snapshot or 0),
            self._protection.is_freed(file.name),
        )
        frozen = present if is_same(version, change.after) else self._kept(version)
        if not is_freed:  # a freeze cannot make a weakened test stand
            frozen = self._forms(file, Difference(file.name, change.before, version), frozen).with_added_tests
        if not version:
            return [wanted[0], frozen, *wanted[2:]], False
        self._overlays.has_frozen_tests |= frozen != wanted[0] or is_freed
        return [wanted[0], frozen, frozen, frozen], frozen != present

    def _forms(self, file: ProtectedFile, change: Difference, content: Content | None) -> Forms:
        if is_same(change.before, change.after):
            return Forms(content, content, content)
        return file.forms(self._kept(change.before), content)

    def _role_of(self, name: str, now: Version | None) -> FileRole | None:
        marker = marker_of_test(name)
        if marker and not self._scope.only_inspects and marker in (self._snapshots.content(now) or b""):
            return FileRole.TEST
        return role_of(name, self._scope)

    def _is_exempt(self, role: FileRole | None, change: Difference) -> bool:
        """An old module shadows nothing anew. A compiled test is made from its source, which is what is protected."""
        if role is FileRole.SHADOW:
            return bool(change.before)
        version = change.before or change.after
        if not (role and version):
            return False
        may_be_built = version.mode & stat.S_IXUSR or change.name.endswith((".o", ".a", ".obj", ".exe", ".class"))
        return bool(may_be_built and is_binary(self._snapshots.content(version) or b""))

    def _content(self, version: Version | None) -> Content | None:
        data = self._snapshots.content(version)
        return Content(data, version.mode) if version and data is not None else None

    def _kept(self, version: Version | None) -> Content | None:
        content = self._content(version)
        if version and not content:
            raise _NotKept
        return content


def _is_tampering(file: ProtectedFile, change: Difference, forms: Forms, present: Content | None) -> bool:
    """A new test is hidden, but it is no tampering."""
    if forms.with_added_tests == present != forms.with_new_files:
        return False
    stays_hidden = forms.with_new_files != present
    if not file.role and inline_tests_of(file.name):
        return stays_hidden
    return forms.approved != present and bool(
        change.before or stays_hidden or (file.is_named_by_rule and not file.role)
    )
