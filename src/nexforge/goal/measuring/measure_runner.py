"""Runs the measure once, in a private view, and reads its number."""

import json
import sys
import tempfile
from pathlib import Path

from nexforge.base.text import ESCAPE_CODE
from nexforge.display.figures import duration
from nexforge.goal.machine.facts import MeasureFailure
from nexforge.goal.machine.number import Number
from nexforge.goal.measuring.reading import SECONDS, Reading, last_number
from nexforge.proof.running.check_runner import CheckRunner
from nexforge.proof.running.checkout_code import refuse_checkout_code
from nexforge.proof.running.pipes import with_pipes_watched
from nexforge.snapshots.swap import Overlay
from nexforge.snapshots.view import View
from nexforge.system.output import Finished, OutputAndErrors
from nexforge.system.process import KEPT_BYTES, run_process
from nexforge.system.shells import launch_for

MAX_DETAIL_CHARACTERS = 1500
# A timed command that takes this much longer than at the start cannot be faster, and is not waited for.
SLOWEST_FACTOR, SLOWEST_MARGIN_SECONDS = 10, 10

_STOPWATCH = Path(__file__).with_name("stopwatch.py")


class MeasureRunner:
    """What runs one goal's measure. It is made anew for each state of the goal."""

    def __init__(self, checker: CheckRunner, number: Number) -> None:
        assert checker.protection.measure_scope
        self._checker, self._number, self._scope = checker, number, checker.protection.measure_scope
        self._is_timed = number.measure.kind == "faster"
        self.was_in_place = False  # on the real files, for want of mounts
        self.written: set[str] = set()  # of the measure's own files

    async def run(self, overlay: Overlay, has_other_inputs: bool = False) -> Reading | MeasureFailure:
        """Each run has a temporary folder of its own, so that none finds what an earlier one has worked out."""
        limit, start = self._checker.timeout, self._number.start
        if self._is_timed and start and start.seconds and not has_other_inputs:
            limit = min(limit, SLOWEST_FACTOR * start.seconds + SLOWEST_MARGIN_SECONDS)
        with tempfile.TemporaryDirectory(prefix="nf-", ignore_cleanup_errors=True) as scratch:
            refuse_checkout_code(self._checker.project.places, self._scope, Path(scratch))
            async with self._checker.viewing(self._scope, overlay) as view:
                self.was_in_place = not view.mounts
                if self._is_timed and self._number.files.builds:  # the view has to be built, which is not timed
                    built = await self._execute(view, Path(scratch), self._checker.timeout)
                    if isinstance(built, MeasureFailure):
                        return built
                before = self._write_times(view)
                reading = await self._execute(view, Path(scratch), limit)
                self.written.update(name for name, _ in self._write_times(view) - before)
                return reading

    def _write_times(self, view: View) -> set[tuple[str, int]]:
        paths = {name: view.files / name for name in self._number.files.own}
        return {(name, path.stat().st_mtime_ns) for name, path in paths.items() if path.is_file()}

    async def _execute(self, view: View, scratch: Path, limit: float) -> Reading | MeasureFailure:
        try:
            finished, errors = await self._finished(view, scratch, limit)
            if finished.has_slept:
                finished, errors = await self._finished(view, scratch, limit)
            mask = self._checker.project.keys.mask
            output, errors = mask(finished.output), mask(errors)
            if finished.exit_code is None:
                return MeasureFailure("timed_out", duration(limit))
            if finished.exit_code:
                told = ESCAPE_CODE.sub("", f"{output}\n{errors}").strip()[-MAX_DETAIL_CHARACTERS:]
                return MeasureFailure("crashed", told or f"exit {finished.exit_code}")
            if self._is_timed:
                return Reading(float((scratch / "seconds").read_text(encoding="ascii")), SECONDS, "")
        except (OSError, ValueError) as error:
            return MeasureFailure("crashed", str(error))
        found = last_number(output)
        is_missing = isinstance(found, MeasureFailure) and found.kind == "no_number"
        return last_number(errors) if is_missing and errors.strip() else found  # as `time` prints it

    async def _finished(self, view: View, scratch: Path, limit: float) -> tuple[Finished, str]:
        line = with_pipes_watched(self._number.measure.command, runs_tests=True)
        streams = OutputAndErrors(KEPT_BYTES)  # a warning's line number is not the measure's number
        temporary = dict.fromkeys(("TMPDIR", "TEMP", "TMP"), tempfile.mkdtemp(dir=scratch))
        with launch_for(line) as launch:
            (scratch / "command.json").write_text(json.dumps(launch.words), encoding="ascii")
            command = [sys.executable, "-I", "-S", str(_STOPWATCH), str(scratch)] if self._is_timed else line
            project, variables = self._checker.project, temporary | launch.variables
            finished = await run_process(
                project, command, limit, variables, collector=streams, apart=True, view=view.mounts
            )
        return finished, Finished(0, streams.errors.data, 0).output
