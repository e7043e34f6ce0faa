"""Which files are protected, by the conventions and by the terms' rules. `overlays.py` puts them back for a check."""

import contextlib
import functools
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from nexforge.base.text import is_binary
from nexforge.proof.protection.conventions import inline_tests_of, marker_of_test, role_of, with_approved_settings
from nexforge.proof.protection.globs import matches
from nexforge.proof.scope import CheckScope
from nexforge.proof.scope_reading import scope_of
from nexforge.proof.terms import EarlierRuns, MeasureFiles, ProofTerms, Rule
from nexforge.proof.test_runners.interface import FileRole
from nexforge.snapshots.taking import Snapshots

MAX_LISTED = 12
MAX_SCRIPT_BYTES = 5_000_000

ANY_RUNNER = scope_of("runner", lambda _: None, "")  # stands for a check that the goal does not have yet


@dataclass(frozen=True)
class _Watch:
    """The test for which ignored files a snapshot must record all the same."""

    scopes: tuple[CheckScope, ...]
    globs: tuple[str, ...]
    measure_files: MeasureFiles

    def __call__(self, name: str) -> bool:
        roles = {role_of(name, scope) for scope in self.scopes}
        is_test = roles - {None, FileRole.TEST_DATA} or marker_of_test(name)
        return bool(is_test) or self.measure_files.holds(name) or any(matches(glob, name) for glob in self.globs)


class Protection:
    """The files that one set of terms protects. Its methods block.

    `origin` is the approved snapshot. Without one nothing is approved yet, and scripts are read from the project.
    """

    def __init__(self, terms: ProofTerms, earlier: EarlierRuns, snapshots: Snapshots, origin: int | None) -> None:
        self.terms, self.earlier = terms, earlier
        self.snapshots, self.origin, self.rules = snapshots, origin, terms.rules
        self._measure_files = terms.measure_files
        self.scopes = {command: self._scope_of(command, self.is_late(command)) for command in terms.checks}
        watched_scopes = [ANY_RUNNER, *self.scopes.values()]
        self.measure_scope: CheckScope | None = None
        if terms.measure:
            # As if it were late, since `measure_files` says which of its scripts are its own.
            self.measure_scope = self._scope_of(terms.measure, is_late=True)
            watched_scopes.append(self.measure_scope)
        globs = tuple(rule.glob for rule in terms.rules if rule.protects)
        self.watch = _Watch(tuple(watched_scopes), globs, terms.measure_files)

    def is_late(self, command: str) -> bool:
        """Added after the work began, so that nobody approved the set-up that it needs."""
        is_measure = command == self.terms.measure and command not in self.terms.checks
        return self.earlier.has_work_begun and not (is_measure or self.earlier.baseline_of(command))

    def is_measures(self, name: str) -> bool:
        """Whether the measure must have it as approved: it is the measure's own, or the user has protected it."""
        rule = self.rule_for(name)
        return bool(rule and rule.protects and (rule.by_user or self._measure_files.holds(name)))

    def is_freed(self, name: str) -> bool:
        rule = self.rule_for(name)
        return bool(rule and not rule.protects)

    def rule_for(self, name: str) -> Rule | None:
        """The user's last word, else the plan's, in which protecting wins, else that the file is the measure's."""
        rules = [rule for rule in self.rules if (rule.by_user or rule.snapshot == 0) and matches(rule.glob, name)]
        if not rules and self._measure_files.holds(name):
            return Rule(name, protects=True, by_user=False)
        return max(reversed(rules), key=lambda rule: (rule.by_user, not rule.by_user and rule.protects), default=None)

    def freeze_for(self, name: str) -> Rule | None:
        """The director's first rule for it since approval, unless the user has freed it or protected it anew."""
        rule = self.rule_for(name)
        if rule and rule.by_user and (rule.snapshot or not rule.protects):
            return None
        return next(
            (each for each in self.rules if not each.by_user and each.snapshot and matches(each.glob, name)), None
        )

    def lacked_a_set_up(self, scope: CheckScope) -> bool:
        """Then the runner's set-up can only be the developer's."""
        before = self.earlier.baseline_of(scope.command)
        if not before or not before.tally:
            return self.is_late(scope.command)
        return before.tally.no_setup or not (before.tally.ran or before.tally.failed or self.tests(scope))

    def read(self, name: str) -> str | None:
        if self.origin is None:
            return read_from_project(self.snapshots.root, name)
        version = self.snapshots.version(name, self.origin)
        return _script(self.snapshots.content(version) or b"") if version else None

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
        if len(short) > MAX_LISTED:
            short[MAX_LISTED:] = ["…"]
        return tuple(short), len(names)

    def unmatched(self) -> list[str]:
        globs = (rule.glob for rule in self.rules if rule.by_user)
        unmatched = []
        for glob in globs:
            if not any(matches(glob, name) for name in self._names):
                unmatched.append(glob)
        return unmatched

    def _scope_of(self, command: str, is_late: bool) -> CheckScope:
        with contextlib.ExitStack() as stack:
            if self.origin is not None:
                stack.enter_context(self.snapshots.for_many_reads())
            return scope_of(command, self.read, self.snapshots.root_for_commands.as_posix(), is_late)

    def _is_protected(self, name: str) -> bool:
        if rule := self.rule_for(name):
            return rule.protects
        if any(self._matters_to(scope, name) for scope in self.scopes.values() or [ANY_RUNNER]):
            return True
        inline_tests = inline_tests_of(name)
        return bool(inline_tests and inline_tests.text_of(self.read(name) or ""))

    def _matters_to(self, scope: CheckScope, name: str) -> bool:
        role = role_of(name, scope)
        if role is FileRole.RUNNER_SETTINGS:  # unless it holds nothing but honest work
            text = self.read(name) or ""
            return with_approved_settings(name, None, text, scope) != text
        return role in (FileRole.TEST, FileRole.TEST_DATA)

    @functools.cached_property
    def _names(self) -> list[str]:
        return self.snapshots.names(self.origin or 0)


def read_from_project(root: Path, name: str) -> str | None:
    try:
        path = root / name
        if not path.is_file() or path.stat().st_size >= MAX_SCRIPT_BYTES:
            return None
        return _script(path.read_bytes())
    except (OSError, ValueError):
        return None


def _script(data: bytes) -> str | None:
    if is_binary(data) or len(data) >= MAX_SCRIPT_BYTES:
        return None
    return data.decode(errors="surrogateescape")
