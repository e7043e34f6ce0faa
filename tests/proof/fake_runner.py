"""The proof over a test runner that lives in this process, so that a verdict takes milliseconds and needs no goal.

The project is `calc.py` and `test_calc.py`. All but the run of the check is real: files, snapshots, protection, breaks.
"""

import ast
from dataclasses import dataclass
from functools import partial

from msgspec.structs import replace

from nexforge.config.keys import Keys
from nexforge.proof.final_verdict import Reruns, final_verdict
from nexforge.proof.judging.baseline import take_baseline
from nexforge.proof.protection.protected_files import Protection
from nexforge.proof.running.check_runner import CheckRunner, Run
from nexforge.proof.terms import EarlierRuns, ProofTerms
from nexforge.proof.test_results.report import Report, ReportedTest
from nexforge.snapshots.taking import Snapshots
from nexforge.system.project import Project

CHECK, CODE, TESTS = "pytest", "calc.py", "test_calc.py"


class SkippedError(Exception):
    """What a test raises in order to be skipped."""


@dataclass(frozen=True)
class FakeRunner(CheckRunner):
    async def run(self, scope, overlay=None, *, chosen=(), seal=None, **_):
        if seal and seal.task:  # it knows no switches, so every break is tried cold
            return Run(1, "", None, 0, was_in_place=False)
        names = {"SkippedError": SkippedError}
        for file in (CODE, TESTS):
            if (loaded := _result_of(TESTS, partial(exec, self._text(file, overlay or {}), names))).fails:
                return Run(1, "", Report({TESTS: replace(loaded, outcome="unloaded")}, has_unloaded=True), 0)
        defined = [node.name for node in ast.parse(self._text(TESTS, overlay or {})).body if hasattr(node, "name")]
        wanted = {test.id for test in chosen}
        report = Report()
        for name in defined:
            if not wanted or f"{TESTS}::{name}" in wanted:
                report.add(_result_of(f"{TESTS}::{name}", names[name]))
        return Run(int(bool(report.failing)), "", report, 0, was_in_place=overlay is None)

    def _text(self, file, overlay):
        if file not in overlay:
            return (self.project.root / file).read_text()
        return overlay[file].data.decode() if overlay[file] else ""


def _result_of(test_id, function):
    try:
        function()
    except SkippedError:
        return ReportedTest(test_id, "skipped", TESTS)
    except BaseException as error:  # as a trap raises
        return ReportedTest(test_id, "failed", TESTS, repr(error), crashed=not isinstance(error, AssertionError))
    return ReportedTest(test_id, "passed", TESTS)


async def verdict_on(world, before, after, **terms):
    """Of the work that turns one pair of texts, the code and its tests, into the other."""
    world.drop_tests()
    project = Project(world.places, Keys())
    snapshots, terms = Snapshots(project), ProofTerms(checks=(CHECK,), **terms)

    def put(texts):
        for file, text in zip((CODE, TESTS), texts, strict=True):
            world.put(file, text)

    def runner(earlier, origin):
        return FakeRunner(project, Protection(terms, earlier, snapshots, origin), 60, world.events.append)

    put(before)
    first = runner(EarlierRuns(), None)
    start = await first.take()
    baseline = await take_baseline(first, first.protection.scopes[CHECK])
    put(after)
    second = runner(EarlierRuns(start_snapshot=start, baseline=(baseline,), has_work_begun=True), start)
    return await final_verdict(second, terms.checks, await second.take(), True, Reruns())
