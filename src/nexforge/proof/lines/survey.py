"""Runs a check once on code that has switches, to learn which tests reach which break, and how they can be run."""

import asyncio
import posixpath
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from nexforge.proof.breaking.breaks import Break, ChangedLine
from nexforge.proof.breaking.switched_code import SwitchedFile, switched
from nexforge.proof.judging.old_tests import stem_of
from nexforge.proof.lines.code import Code
from nexforge.proof.lines.line_map import LineMap, Reach
from nexforge.proof.lines.suite import Suite
from nexforge.proof.protection.edited_tests import EditedFile
from nexforge.proof.running.check_runner import Run, Seal
from nexforge.proof.running.reporting import readable
from nexforge.proof.test_results.orders import SWITCHES_VARIABLE
from nexforge.proof.test_results.report import ReportedTest
from nexforge.snapshots.swap import Overlay

MAX_BUILDS = 5  # a package's errors hide those of the packages that import it

_GO_ERROR = re.compile(r"^(?:\./)?(\S+\.go):(\d+):\d+: ", re.MULTILINE)


def turn_on(folder: Path, numbers: Sequence[int]) -> dict[str, str]:
    """Returns the variable by which the switches find the folder."""
    (folder / "on").unlink(missing_ok=True)  # ext4 would write a file that is overwritten to the disk at once
    (folder / "on").write_text(" ".join(map(str, numbers)), encoding="ascii")
    return {SWITCHES_VARIABLE: str(folder)}


class Survey:
    """Until `finish` has run, and where no code has switches, there is no map and every break is tried cold."""

    def __init__(self, suite: Suite, code: Code, lines: Sequence[ChangedLine], folder: Path) -> None:
        self.suite, self.code, self.folder = suite, code, folder
        wanted = (each for line in lines for each in (*line.breaks, line.trap) if each and each.site)
        self.numbers = {each: number for number, each in enumerate(dict.fromkeys(wanted))}
        self.overlay: Overlay = {}  # with the switches
        self.unbuilt: set[Break] = set()
        self.is_cut_off = False  # its tests pass with a network of their own, and so can run side by side
        self.seconds = suite.plain.seconds
        self.map: LineMap | None = None
        self.steady: dict[str, ReportedTest] = {}  # they pass with the switches in the code
        self._failing = list(suite.passing.values())

    @property
    def unmapped(self) -> list[ReportedTest]:
        """The tests that do not pass with switches, as one that counts a traceback's lines. They may reach anything."""
        return self._failing

    def reach_of(self, each: Break) -> Reach | None:
        if self.map and each in self.numbers:
            return self.map.reach_of(self.numbers[each])
        return None

    async def begin(self, may_be_cut_off: bool) -> None:
        """With `may_be_cut_off` it disturbs no other run."""
        if not self.numbers:
            return
        self.is_cut_off = may_be_cut_off
        (self.folder / "reached").touch()
        for _ in range(MAX_BUILDS):
            files = await asyncio.to_thread(self._write_switches)
            run = await self._run([])
            unbuilt = _unbuilt_in(run, files) - self.unbuilt
            if not unbuilt:
                break
            self.unbuilt |= unbuilt
        self.seconds = max(self.seconds, run.seconds)

    async def finish(self) -> None:
        if self._failing and self.is_cut_off:
            failed_when_cut_off, self.is_cut_off = len(self._failing), False
            await self._run(self._failing if self.steady else [])
            self.is_cut_off = bool(self.steady) and len(self._failing) == failed_when_cut_off
        if self.steady:
            root = self.suite.checker.project.root_for_commands
            self.map = await asyncio.to_thread(LineMap, self.folder / "reached", self.suite.tests.values(), root)

    def _write_switches(self) -> dict[str, SwitchedFile]:
        by_file: dict[EditedFile, dict[Break, int]] = {}
        for each, number in self.numbers.items():
            if each not in self.unbuilt:
                by_file.setdefault(each.file, {})[each] = number
        files = {file.name: switched(file, numbers) for file, numbers in by_file.items()}
        texts = {name: file.text for name, file in files.items()}
        for file in files.values():
            texts |= file.beside
        self.overlay = self.code.with_texts(texts)
        return files

    async def _run(self, tests: Sequence[ReportedTest]) -> Run:
        for report in self.folder.glob("*.*"):  # of the run before
            report.unlink()
        shutil.rmtree(self.folder / "programs", ignore_errors=True)
        seal = Seal(self.is_cut_off, task="map", folder=self.folder)
        run = await self.suite.run(self.overlay, tests, seal=seal, variables=turn_on(self.folder, []))
        failing = self.suite.not_passing_in(run, self._failing)
        failing_ids = {test.id for test in failing}
        self.steady |= {test.id: test for test in self._failing if test.id not in failing_ids}
        reported = run.report.tests if run.report else {}
        renamed = {stem_of(test) for test in reported.values() if test.id not in self.suite.tests and not test.fails}
        self._failing = [test for test in failing if test.id in reported or stem_of(test) not in renamed]
        return run


def _unbuilt_in(run: Run, files: dict[str, SwitchedFile]) -> set[Break]:
    """A break that Go's compiler refuses would keep all the others from being built."""
    unbuilt: set[Break] = set()
    for path, line in _GO_ERROR.findall(readable(run.output)) if run.exit_code else ():
        for name, file in files.items():
            if f"/{name}".endswith("/" + posixpath.normpath(path).replace("../", "")):
                unbuilt.update(file.breaks_on_line(int(line)))
    return unbuilt
