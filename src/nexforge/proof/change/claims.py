"""Reads the requirements' claims against a run in which every check has passed."""

from nexforge.base.text import is_binary
from nexforge.events import GAIN_WITNESS
from nexforge.proof.judging.check_round import CheckRound
from nexforge.proof.protection.edited_tests import EditedFile
from nexforge.proof.requirements.judging import Claims
from nexforge.proof.requirements.naming import Names
from nexforge.proof.running.check_runner import CheckRunner
from nexforge.proof.test_results.report import ReportedTest


def claims_in(checker: CheckRunner, checked: CheckRound) -> Claims:
    """Blocking."""
    terms = checker.terms
    if not terms.claims:
        return Claims((), Names({}, []))
    tests_by_check: dict[str, list[ReportedTest]] = {}
    for command, passed in checked.passes.items():
        tests_by_check[command] = list(passed.plain.report.tests.values()) if passed.plain.report else []
    if terms.measure:
        gain = ReportedTest(GAIN_WITNESS + terms.measure, "passed")
        tests_by_check.setdefault(terms.measure, []).append(gain)
    return Claims(terms.claims, Names(tests_by_check, _changed_files(checker, checked.snapshot)))


def _changed_files(checker: CheckRunner, now: int) -> list[EditedFile]:
    """Each with today's text alone."""
    snapshots, files = checker.snapshots, []
    with snapshots.for_many_reads():
        for change in snapshots.changes_by_agent(checker.earlier.start_snapshot, now):
            data = snapshots.content(change.after) or b""
            files.append(EditedFile(change.name, "", "" if is_binary(data) else data.decode(errors="replace")))
    return files
