"""Which old tests the work has edited, and when their new forms stand in for approved ones that no longer build."""

from collections.abc import Iterable, Sequence

from nexforge.proof.judging.attempts import Attempts
from nexforge.proof.protection.conventions import is_code, role_of
from nexforge.proof.protection.edited_tests import EditedFile
from nexforge.proof.test_results.report import ReportedTest
from nexforge.proof.test_runners.interface import FileRole
from nexforge.snapshots.swap import Overlay

MAX_NAMED_IN_A_FILE = 15


def with_new_forms(attempts: Attempts, unbuilt: Sequence[ReportedTest]) -> tuple[Overlay, list[str]]:
    """The overlay in which a file stands as it now is, if the director has named each old test that it changes.

    Also the named tests that this is for. There are none unless each file or package that failed has one.
    """
    named = [test for test in unbuilt if attempts.may_change(test)]
    have_others_run = sum(test.ran for test in attempts.old.start.tests.values()) > len(unbuilt)
    if not named or (have_others_run and {test.unit for test in named} != {test.unit for test in unbuilt}):
        return {}, []
    overlay = dict(attempts.overlays.levels[2])
    old_tests = [test for test in attempts.old.start.tests.values() if test.ran]
    for file in attempts.overlays.edited:
        is_test = is_code(file.name) and role_of(file.name, attempts.scope) is not FileRole.RUNNER_SETTINGS
        if is_test and all(map(attempts.may_change, _edited_in(file, old_tests))):
            overlay.pop(file.name, None)
    return overlay, [test.id for test in edited_among(attempts.overlays.edited, named)]


def unnamed_edits(attempts: Attempts) -> list[str]:
    """The edited old tests that the director has yet to name. A file stands for edits outside any test. Blocking."""
    passing = [test for test in attempts.old.start.tests.values() if test.outcome == "passed"]
    names: list[str] = []
    for file in attempts.overlays.edited:
        is_anywhere = file.has_edits_outside_definitions
        if file in attempts.overlays.rewritten or file.edited_definitions or is_anywhere:
            held = [test for test in passing if file.holds(test)]
            edited = [test for test in held if file.has_edited(test) or file.has_edited_helper_of(test)]
            wanted = held if is_anywhere or not edited else edited
            ids = {test.id.partition("[")[0]: None for test in wanted if not attempts.may_change(test)}
            if ids and (wanted is held or len(ids) > MAX_NAMED_IN_A_FILE):
                names.append(file.name)
            else:
                names += ids
    return names


def edited_among(files: Iterable[EditedFile], tests: Sequence[ReportedTest]) -> list[ReportedTest]:
    """Those whose own lines have changed, or all of them if only their imports or helpers have."""
    edited = {test.id: test for file in files for test in _edited_in(file, tests)}
    return list(edited.values()) or list(tests)


def _edited_in(file: EditedFile, tests: Sequence[ReportedTest]) -> list[ReportedTest]:
    """A test whose definition cannot be found counts if any function of its file has changed."""
    has_edits = bool(file.edited_definitions)
    return [test for test in tests if file.has_edited(test) and (has_edits or any(file.forms_of(test.id)))]
