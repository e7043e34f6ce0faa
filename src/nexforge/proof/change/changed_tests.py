"""The old tests that the work has changed: whether each that the director let go may go, and both forms of each."""

import asyncio
from collections.abc import Iterator, Sequence

from nexforge.base.line_diff import changed_stretches
from nexforge.base.text import clip
from nexforge.events import ChangedTest, FailedTest
from nexforge.proof.change.candidates import CheckTrials
from nexforge.proof.protection.conventions import inline_tests_of
from nexforge.proof.protection.edited_tests import EditedFile
from nexforge.proof.protection.forms import keeps_every_line, text_of
from nexforge.proof.syntax import code_by_line
from nexforge.proof.terms import TestChange
from nexforge.proof.test_results.report import Report, ReportedTest

MAX_FORM_CHARACTERS = 3000


async def refused_changes(check: CheckTrials) -> list[FailedTest]:
    """A test that fails as approved may go for a new form that fails on the starting code, or with its own code."""
    start, failing = check.passed.attempts.old.start, check.found.failing_at_start
    refused, removed = [], []
    for test_id in check.passed.contradicted:
        old = start.tests.get(test_id, ReportedTest(test_id, "passed"))
        if any(each.id in failing for each in _new_forms(check, old)):
            if test_id in failing and not failing[test_id].ran and _has_lost_assertions(check, old):
                refused.append(FailedTest(test_id, "has fewer assertions, and does not load on the starting code"))
        elif test_id in check.passing:
            refused.append(FailedTest(test_id, "passes on the starting code"))
        elif not any(file.name == old.unit for file in check.change.sources):  # else an example in a doc comment
            removed.append(old)
    gone = await _gone_with_their_code(check, removed) if removed else set()
    return refused + [FailedTest(test.id, "has no new form") for test in removed if test.id not in gone]


async def _gone_with_their_code(check: CheckTrials, tests: list[ReportedTest]) -> set[str]:
    """Those that pass again once the code that was only taken away, and not rewritten, is put back."""
    change = check.change
    restored = {name: change.original[name] for name in change.deleted}
    for file in change.sources:
        if (text := await asyncio.to_thread(_with_removed_code, file)) != file.after:
            restored[file.name] = change.content(file.name, text)
    if not restored:
        return set()
    approved = check.passed.attempts.overlays.levels[1]
    for name in restored.keys() & approved.keys():
        if (inline := inline_tests_of(name)) and name not in change.deleted:
            text = inline.with_approved(text_of(restored[name]) or "", text_of(approved[name]) or "", keep_new=False)
            restored[name] = change.content(name, text)
    report = (await check.suite.run(approved | restored, tests)).report
    return {test.id for test in tests if report and report.passes(test.id)}


def _with_removed_code(file: EditedFile) -> str:
    old_lines, lines = file.before.split("\n"), file.after.split("\n")
    old_code, code = code_by_line(file.name, file.before), code_by_line(file.name, file.after)
    for old, new in reversed(changed_stretches(old_lines, lines)):
        old_words = (word for at in old for word in old_code[at])  # each search goes on where the last one ended
        if all(word in old_words for at in new for word in code[at]):
            lines[new.start : new.stop] = old_lines[old.start : old.stop]
    return "\n".join(lines)


def changed_tests(check: CheckTrials, leave: Sequence[TestChange]) -> Iterator[ChangedTest]:
    """Those that were contradicted, that no longer run, or that have lost or changed a line of their own. Blocking."""
    old = check.passed.attempts.old
    contradicted = dict.fromkeys(check.passed.contradicted)
    gone = {test.id for test in old.missing_from(check.passed.plain.report or Report())}
    tests = [old.start.tests.get(each, ReportedTest(each, "passed")) for each in contradicted]
    tests += [test for test in old.start.tests.values() if test.ran and test.id not in contradicted]
    listed = set()
    for test in tests:
        forms = _definitions(check, test)
        is_edited = forms and not keeps_every_line(*forms) and forms not in listed
        if test.id in contradicted or is_edited or (test.id in gone and forms not in listed):
            listed.add(forms or (test.id, ""))
            before, after = forms if forms and forms[0] != forms[1] else _changed_lines(check, test)
            why = old.changeable.get(test.id, leave[-1].why if leave and not check.has_report else "")
            yield ChangedTest(test.id, why, clip(before, MAX_FORM_CHARACTERS), clip(after, MAX_FORM_CHARACTERS))


def _new_forms(check: CheckTrials, old: ReportedTest) -> list[ReportedTest]:
    """A test's id changes with its title or its parameters, so for one that has gone any new one beside it will do."""
    if old.id in check.passing:  # the cases of one function are one test, as they would be in a loop
        return [test for test in check.passing.values() if test.id.partition("[")[0] == old.id.partition("[")[0]]
    start = check.passed.attempts.old.start
    new = [test for test in check.passing.values() if not start.passes(test.id)]
    is_file_gone = any(file.name == old.unit and not file.after for file in check.change.tests)
    return [test for test in new if test.unit == old.unit or is_file_gone]


def _has_lost_assertions(check: CheckTrials, old: ReportedTest) -> bool:
    forms = [file.forms_of(old.id) for file in check.change.tests if file.holds(old)]
    return any(before and after and after.assertions < before.assertions for before, after in forms)


def _definitions(check: CheckTrials, test: ReportedTest) -> tuple[str, str] | None:
    for file in check.change.tests:
        before, after = file.forms_of(test.id) if file.before and file.holds(test) else (None, None)
        if before:
            return before.text, after.text if after else ""
    return None


def _changed_lines(check: CheckTrials, test: ReportedTest) -> tuple[str, str]:
    """Where the change is not in the test's own definition: the lines of its file, or else of its helpers and data."""
    edited = [file for file in (*check.change.tests, *check.change.settings) if file.before]
    files: list[EditedFile] = [file for file in edited if file.holds(test)] or check.passed.attempts.overlays.rewritten
    before, after = [], []
    for file in files:
        old_lines, new_lines = file.before.splitlines(), file.after.splitlines()
        stretches = changed_stretches(old_lines, new_lines)
        for old, new in [each for each in stretches if each[0]] or stretches:
            before += old_lines[old.start : old.stop]
            after += new_lines[new.start : new.stop]
    return "\n".join(before), "\n".join(after)
