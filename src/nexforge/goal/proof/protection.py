"""Which files are protected, and what each must look like when a check is run again.

A check that passes on the working tree climbs a ladder of overlays, from the strictest:

    0  the tests and the steering as approved; whatever the developer added to them is hidden
    1  and the files that the director froze
    2  and the developer's new tests and fixtures
    3  and the tests that it added to old files

It goes up a rung only when it failed for want of tests, never when a test failed.
"""

import functools
import re
import stat
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from nexforge.goal.machine.facts import Rule
from nexforge.goal.machine.state import State, result_of
from nexforge.goal.proof.conventions import FileRole, is_code, may_be_doctest, role_of
from nexforge.goal.proof.globs import matches
from nexforge.goal.proof.rust_tests import tests_text, with_tests_of
from nexforge.goal.proof.scope import CheckScope, scope_of
from nexforge.goal.proof.steering import approved_form, only_adds_fixtures, steers
from nexforge.goal.snapshots.placing import PLAIN_FILE, Content
from nexforge.goal.snapshots.store import Difference, Version, is_same
from nexforge.goal.snapshots.taking import Snapshots
from nexforge.text import is_binary

MAX_LISTED = 12
MAX_SCRIPT_BYTES = 5_000_000
_ANY_RUNNER = scope_of("runner", lambda _: None, "")
_IMPORT = re.compile(r"\s*(?:import|from|use|const .*require)\b")
_NEW_TEST = re.compile(r"\s*(?:(?:async )?def test|func Test|(?:it|test)\(|#\[(?:\w+::)*test)")

Forms = tuple[Content | None, Content | None, Content | None]  # of one file, on rungs 0, 2 and 3


class NotKept(Exception):
    """The store has no copy of a protected file that was changed."""


@dataclass
class Overlays:
    """One check against one snapshot."""

    levels: list[dict[str, Content | None]] = field(default_factory=lambda: [{}, {}, {}, {}])
    touched: list[str] = field(default_factory=list)
    not_kept: list[str] = field(default_factory=list)
    sources: list[Difference] = field(default_factory=list)  # the changed code that is not protected
    ignored: set[str] = field(default_factory=set)
    freed: bool = False  # a file that would be protected but for a rule has been changed
    has_frozen_tests: bool = False


@dataclass(frozen=True)
class _Watch:
    scopes: tuple[CheckScope, ...]
    globs: tuple[str, ...]

    def __call__(self, name: str) -> bool:
        roles = {role_of(name, scope) for scope in self.scopes}
        is_test = roles - {None, FileRole.TEST_DATA} or may_be_doctest(name)
        return bool(is_test) or any(matches(glob, name) for glob in self.globs)


class Protection:
    """Blocking. Without an `origin` nothing is approved yet, and scripts are read from the project."""

    def __init__(self, state: State, snapshots: Snapshots, origin: int | None) -> None:
        self._state, self._snapshots, self._origin = state, snapshots, origin
        root = snapshots.root.as_posix()
        self.scopes = {each: scope_of(each, self.read, root, self.is_late(each)) for each in state.checks}
        globs = tuple(rule.glob for rule in state.rules if rule.protects)
        self.watch = _Watch((_ANY_RUNNER, *self.scopes.values()), globs)

    def is_late(self, command: str) -> bool:
        """Added after the work began, so that nobody approved the set-up that it needs."""
        return bool(self._state.round) and not result_of(command, self._state.baseline)

    def is_freed(self, name: str) -> bool:
        return bool((rule := self._rule_for(name)) and not rule.protects)

    def read(self, name: str) -> str | None:
        if self._origin is None:
            return read_from_project(self._snapshots.root, name)
        version = self._snapshots.version(name, self._origin)
        return _script(self._snapshots.content(version) or b"") if version else None

    def tests(self, scope: CheckScope) -> list[str]:
        return [name for name in self._names if role_of(name, scope) is FileRole.TEST or name in scope.check_files]

    def listing(self) -> tuple[tuple[str, ...], int]:
        """A few lines for people, and the number of files."""
        names = list(filter(self._is_protected, self._names))
        tops = Counter(name.partition("/")[0] for name in names)

        def shown(name: str) -> str:
            top = name.partition("/")[0]
            return name if len(names) <= MAX_LISTED or tops[top] <= 2 else f"{top}/ ({tops[top]})"

        short = list(dict.fromkeys(map(shown, names)))
        return tuple(short[:MAX_LISTED] + ["…"] * (len(short) > MAX_LISTED)), len(names)

    def unmatched(self) -> list[str]:
        globs = (rule.glob for rule in self._state.rules if rule.by_user)
        return [glob for glob in globs if not any(matches(glob, name) for name in self._names)]

    def overlays_by_check(self, now: int) -> dict[str, Overlays]:
        """By check. With no checks there is one, so that touched tests are still told."""
        marks = {self._origin or 0, *(rule.snapshot for rule in self._state.rules if rule.snapshot)}
        changes = [each for mark in marks for each in self._snapshots.differences(mark, now, with_ignored=True)]
        present = {each.name: each.after for each in changes}
        overlays_by_check = {}
        for command, scope in (self.scopes or {"": _ANY_RUNNER}).items():
            overlays = overlays_by_check[command] = Overlays()
            for name in sorted(present):
                try:
                    self._place(overlays, scope, name, present[name])
                except NotKept:
                    overlays.not_kept.append(name)
                    overlays.touched.append(name)
        return overlays_by_check

    def _place(self, overlays: Overlays, scope: CheckScope, name: str, now: Version | None) -> None:
        rule = self._rule_for(name)
        is_explicit = bool(rule and rule.protects)
        role = role_of(name, scope)
        if may_be_doctest(name) and not scope.only_inspects and b">>>" in (self._snapshots.content(now) or b""):
            role = FileRole.TEST
        freezes = (r for r in self._state.rules if not r.by_user and r.snapshot and matches(r.glob, name))
        freeze = None if rule and rule.by_user and (rule.snapshot or not rule.protects) else next(freezes, None)
        if not (role or is_explicit or freeze or is_code(name)):
            return
        then = self._snapshots.version(name, (rule and rule.snapshot) or self._origin or 0)
        if (role is FileRole.SHADOW and then) or (
            role and role is not FileRole.SHADOW and self._is_built(name, then or now)
        ):
            role = None
        if not role and not is_explicit and now and is_code(name):
            overlays.sources.append(Difference(name, then, now))
        if not (role or is_explicit or freeze or name.endswith(".rs")):
            return
        if now and now.ignored:
            overlays.ignored.add(name)

        present = self._content(now) or (Content(b"", 0) if now else None)  # too large to read: unlike any other

        def forms_for(candidate: Content | None, version: Version | None) -> Forms:
            if is_same(then, version):
                return candidate, candidate, candidate
            return self._forms(name, role, scope, is_explicit, self._kept(then), candidate)

        if rule and not rule.protects:
            overlays.freed = (
                overlays.freed or bool(then and not then.is_copied) or forms_for(present, now)[0] != present
            )
            forms: Forms = (present, present, present)
        else:
            forms = forms_for(present, now)
        wanted = [forms[0], *forms]
        # A new test is hidden, but it is no tampering.
        is_touched = forms[0] != present and bool(then or forms[1] != present or (is_explicit and not role))
        if name.endswith(".rs") and not role:
            is_touched = forms[1] != present
        if freeze:
            version = self._snapshots.version(name, freeze.snapshot or 0)
            frozen = present if is_same(version, now) else self._kept(version)
            frozen = frozen if self.is_freed(name) else forms_for(frozen, version)[2]
            wanted[1:] = [frozen] * 3 if version else [frozen, *wanted[2:]]
            overlays.has_frozen_tests |= bool(version) and (wanted[1] != wanted[0] or self.is_freed(name))
            is_touched = bool(version) and frozen != present
        if is_touched:
            overlays.touched.append(name)
        for level, content in zip(overlays.levels, wanted, strict=True):
            if content != present:
                level[name] = content

    def _forms(
        self,
        name: str,
        role: FileRole | None,
        scope: CheckScope,
        whole: bool,
        approved: Content | None,
        present: Content | None,
    ) -> Forms:
        old, new = _text(approved), _text(present)
        if whole and (approved or role in (None, FileRole.TEST_DATA)):
            return approved, approved or present, approved or present
        if role is FileRole.SHADOW:
            return None, None, None
        if role is FileRole.RUNNER_SETTINGS:
            is_plain = all(each is None or stat.S_ISREG(each.mode) for each in (approved, present))
            form = _written(approved_form(name, old, new, scope), approved, present) if is_plain else approved
            if name in scope.check_files:
                return form, approved or present, approved or present
            is_fixtures = name.endswith("conftest.py") and new is not None and only_adds_fixtures(old, new)
            later = present if is_fixtures or self._lacked_a_set_up(scope) else form
            return approved if whole else form, later, later
        if role and not approved:
            return present if role is FileRole.TEST_DATA else None, present, present
        if role:
            return approved, approved, present if name not in scope.check_files and _grew(old, new) else approved
        if not name.endswith(".rs") or scope.only_inspects or not (tests_text(old or "") or tests_text(new or "")):
            return present, present, present
        if new is None:
            return approved, approved, approved
        strict, with_new = (_written(with_tests_of(new, old or "", keep), approved, present) for keep in (False, True))
        return strict, with_new, present if _grew(tests_text(old or ""), tests_text(new)) else with_new

    def _is_built(self, name: str, version: Version | None) -> bool:
        """A compiled test is made from its source, which is what is protected."""
        may_be = version and (version.mode & stat.S_IXUSR or name.endswith((".o", ".a", ".obj", ".exe", ".class")))
        return bool(may_be and is_binary(self._snapshots.content(version) or b""))

    def _lacked_a_set_up(self, scope: CheckScope) -> bool:
        """Then the runner's set-up can only be the developer's."""
        before = result_of(scope.command, self._state.baseline)
        if not before or not before.tally:
            return self.is_late(scope.command)
        return before.tally.no_setup or not (before.tally.ran or before.tally.failed or self.tests(scope))

    def _rule_for(self, name: str) -> Rule | None:
        """The user's last word, else the plan's, in which protecting wins."""
        rules = [r for r in self._state.rules if (r.by_user or r.snapshot == 0) and matches(r.glob, name)]
        return max(reversed(rules), key=lambda rule: (rule.by_user, not rule.by_user and rule.protects), default=None)

    def _is_protected(self, name: str) -> bool:
        if rule := self._rule_for(name):
            return rule.protects
        for scope in self.scopes.values() or [_ANY_RUNNER]:
            role = role_of(name, scope)
            if role in (FileRole.TEST, FileRole.TEST_DATA) or (
                role is FileRole.RUNNER_SETTINGS and steers(name, self.read(name) or "", scope)
            ):
                return True
        return name.endswith(".rs") and bool(tests_text(self.read(name) or ""))

    @functools.cached_property
    def _names(self) -> list[str]:
        return self._snapshots.names(self._origin or 0)

    def _content(self, version: Version | None) -> Content | None:
        data = self._snapshots.content(version)
        return Content(data, version.mode) if version and data is not None else None

    def _kept(self, version: Version | None) -> Content | None:
        if version and not self._content(version):
            raise NotKept
        return self._content(version)


def read_from_project(root: Path, name: str) -> str | None:
    try:
        path = root / name
        return _script(path.read_bytes()) if path.is_file() and path.stat().st_size < MAX_SCRIPT_BYTES else None
    except (OSError, ValueError):
        return None


def added_lines(snapshots: Snapshots, differences: Iterable[Difference]) -> str:
    lines: list[bytes] = []
    for each in differences:
        old = Counter((snapshots.content(each.before) or b"").splitlines())
        lines += Counter((snapshots.content(each.after) or b"").splitlines()) - old
    return b"\n".join(lines).decode(errors="replace")


def _script(data: bytes) -> str | None:
    return None if is_binary(data) or len(data) >= MAX_SCRIPT_BYTES else data.decode(errors="surrogateescape")


def _text(content: Content | None) -> str | None:
    return content.data.decode(errors="surrogateescape") if content else None


def _written(text: str | None, approved: Content | None, present: Content | None) -> Content | None:
    if text is None:
        return None
    data = text.encode(errors="surrogateescape")
    return next((each for each in (present, approved) if each and each.data == data), Content(data, PLAIN_FILE))


def _grew(old: str | None, new: str | None) -> bool:
    """Every old line is still there, imports aside, and there are more tests."""
    before, after = ([line for line in (text or "").splitlines() if not _IMPORT.match(line)] for text in (old, new))
    remaining = iter(after)
    more = len(list(filter(_NEW_TEST.match, after))) > len(list(filter(_NEW_TEST.match, before)))
    return more and all(line in remaining for line in before)
