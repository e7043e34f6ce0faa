"""Runs a check, on the real files or in a private view, and reads what its test runners report."""

import asyncio
import contextlib
import dataclasses
import os
import tempfile
import time
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from nexforge.base.text import ESCAPE_CODE, listed
from nexforge.base.wording import t
from nexforge.events import CheckFinished, CheckPrinted, Emit, Notice
from nexforge.proof.check_result import CheckResult
from nexforge.proof.descriptions import failure_cause, objection_text
from nexforge.proof.protection.overlays import Overlays, overlays_by_check
from nexforge.proof.protection.protected_files import Protection
from nexforge.proof.running.checkout_code import refuse_checkout_code, watching_variables
from nexforge.proof.running.pipes import with_pipes_watched
from nexforge.proof.running.reporting import command_and_variables, junit_files, report_of
from nexforge.proof.scope import CheckScope
from nexforge.proof.terms import EarlierRuns, ProofTerms
from nexforge.proof.test_results.files import MAX_REPORT_BYTES
from nexforge.proof.test_results.orders import Orders, Task
from nexforge.proof.test_results.report import Report, ReportedTest
from nexforge.proof.test_runners import ECOSYSTEMS
from nexforge.snapshots.diffs import change_of
from nexforge.snapshots.placing import PLAIN_FILE, SetAsideFolder
from nexforge.snapshots.restoring import clear_leftovers
from nexforge.snapshots.scanning import Listing, is_by_product
from nexforge.snapshots.store import Version
from nexforge.snapshots.swap import Overlay
from nexforge.snapshots.taking import Snapshots
from nexforge.snapshots.view import View, private_view
from nexforge.system.live_output import watched, watching
from nexforge.system.output import Collector
from nexforge.system.process import run_process
from nexforge.system.project import Project
from nexforge.system.sandbox import available_sandbox

KEPT_BYTES = 16_000_000  # of the head and of the tail, since some runners report in their output


@dataclass(frozen=True)
class Run:
    """One run of a check, before it is judged."""

    exit_code: int | None
    output: str
    report: Report | None  # None for a runner that is not known
    seconds: float
    rewritten: Sequence[str] = ()  # the replaced files that it wrote to
    was_in_place: bool = True  # on the real files, swapped or not
    flaky: tuple[str, ...] = ()  # tests that failed in an earlier try, or in this one alone
    # Where an allowed failure did not end the check: whether all else in it has passed.
    has_rest_passed: bool | None = None
    is_controlled: bool = False  # of broken code: its runner has seen for itself that the break is why tests fail

    def fails_only_by_tests(self, scope: CheckScope, forgiven: frozenset[str]) -> bool:
        """Whether its failing tests are the whole reason for its exit code, and have kept nothing from running."""
        if self.has_rest_passed is not None:
            return self.has_rest_passed
        if self.report and self.report.is_forgiving:
            return any(test.id not in forgiven for test in self.report.failing)
        return bool(self.report and self.report.failing) and not scope.has_steps_after_tests


@dataclass(frozen=True)
class Seal:
    """How a run of broken code is made. It changes nothing outside its view, wherever there is a sandbox."""

    is_cut_off: bool = False  # it has a network of its own and no services, so that several can run at once
    stops_at_failure: bool = False
    task: Task = ""
    folder: Path | None = None  # for the reports and the switches, where that must outlast the run


# The whole runs that were made on one state of the files, each with its command and its overlay.
Memory = list[tuple[str, Overlay | None, Run]]


@dataclass(frozen=True)
class CheckRunner:
    """What runs the checks and takes the snapshots. It is made anew when the terms or the earlier runs change."""

    project: Project
    protection: Protection
    timeout: float
    emit: Emit
    memory: Memory = field(default_factory=list)
    _start_reports: dict[str, Report | None] = field(default_factory=dict)

    @property
    def terms(self) -> ProofTerms:
        return self.protection.terms

    @property
    def earlier(self) -> EarlierRuns:
        return self.protection.earlier

    @property
    def snapshots(self) -> Snapshots:
        return self.protection.snapshots

    async def take(self, may_hurry: bool = False) -> int:
        return await asyncio.to_thread(self.snapshots.take, self.protection.watch, may_hurry)

    async def changes_between(self, old: int, new: int) -> dict[str, str]:
        differences = await asyncio.to_thread(self.snapshots.differences, old, new, with_ignored=True)
        return {each.name: change_of(each) for each in differences}

    async def written_since(self, old: int, listing: Listing, new: int) -> dict[str, str]:
        """`listing` is that of the old snapshot. With it a change is seen even if it was taken back."""
        return await asyncio.to_thread(self.snapshots.written_since, listing) | await self.changes_between(old, new)

    async def overlays_by_check(self, snapshot: int) -> dict[str, Overlays]:
        return await asyncio.to_thread(overlays_by_check, self.protection, snapshot)

    def start_report(self, command: str) -> Report | None:
        """Each test's result at the baseline. Blocking."""
        if command not in self._start_reports:
            self._start_reports[command] = self.stored_report(self.earlier.baseline_of(command))
        return self._start_reports[command]

    def stored_report(self, result: CheckResult | None) -> Report | None:
        if not (result and result.report):
            return None
        data = self.snapshots.content(Version(result.report, PLAIN_FILE))
        return msgspec.json.decode(data, type=Report) if data else None

    def remembered(self, command: str, overlay: Overlay | None) -> Run | None:
        return next((run for *key, run in reversed(self.memory) if key == [command, overlay]), None)

    async def run(
        self,
        scope: CheckScope,
        overlay: Overlay | None = None,
        *,
        chosen: Iterable[ReportedTest] = (),
        only_tests: bool = False,
        allowed: frozenset[str] = frozenset(),
        variables: Mapping[str, str] | None = None,
        timeout: float | None = None,
        allows_all: bool = False,
        seal: Seal | None = None,
    ) -> Run:
        """With no overlay it runs on the real files. With one, even an empty one, it runs in a private view."""
        root, named = self.project.root, self.terms.junit
        if self.earlier.has_work_begun:
            await asyncio.to_thread(clear_leftovers, self.snapshots, self.earlier.start_snapshot)
        earlier = await asyncio.to_thread(_write_times, junit_files(scope, root, named))
        with _folder_for_reports(seal) as folder:
            may_stop_early = self.earlier.has_work_begun and overlay is None and not allowed
            places, seen = self.project.places, self.project.root_for_commands
            orders = Orders(Path(folder), seen, tuple(chosen), allowed, only_tests, may_stop_early, allows_all, root)
            if seal:
                orders = dataclasses.replace(orders, stops_at_failure=seal.stops_at_failure, task=seal.task)
            repository = places.as_commands_see(places.repository) if overlay and places.repository else None
            command, reporting = await asyncio.to_thread(command_and_variables, scope, orders, repository)
            reporting |= watching_variables(places)
            runner = await asyncio.to_thread(self._sealed, orders.folder, seal) if seal else self
            async with self.viewing(scope, overlay, is_sealed=bool(seal)) as view:
                began = time.monotonic()
                with self._shown_live(scope, overlay, seal):
                    exit_code, output = await runner.execute(
                        scope, command, reporting | dict(variables or {}), view, timeout
                    )
                seconds = time.monotonic() - began
                written = await asyncio.to_thread(_write_times, junit_files(scope, view.files, named))
                junit = [path for path, at in written.items() if earlier.get(root / path.relative_to(view.files)) != at]
                report = await asyncio.to_thread(self.report_of, scope, orders, output, junit)
            await asyncio.to_thread(refuse_checkout_code, places, scope, orders.folder)
            run = Run(exit_code, output, report, seconds, view.rewritten, not view.mounts)
            return _with_true_exit_code(run, orders)

    def _sealed(self, reports: Path, seal: Seal) -> "CheckRunner":
        if not (self.project.sandbox and available_sandbox()):
            return self
        spare_cache = self.project.places.make_private() / "cache_of_breaks"
        spare_cache.mkdir(exist_ok=True)
        sandbox = self.project.sandbox.sealed(reports, spare_cache, seal.is_cut_off)
        return dataclasses.replace(self, project=msgspec.structs.replace(self.project, sandbox=sandbox))

    @contextlib.asynccontextmanager
    async def viewing(self, scope: CheckScope, overlay: Overlay | None, is_sealed: bool = False) -> AsyncIterator[View]:
        if overlay is None:
            yield View(self.project.root)
            return
        set_aside = SetAsideFolder(self.project.places)
        async with private_view(self.project.places, overlay, set_aside, self._built_outside(scope), is_sealed) as view:
            yield view
        self.tell_of(set_aside, [name for name in set_aside.names if not is_by_product(name)])

    async def execute(
        self, scope: CheckScope, command: str, extra: Mapping[str, str], view: View, timeout: float | None = None
    ) -> tuple[int | None, str]:
        wanted = {name: value for each in ECOSYSTEMS for name, value in each.variables(scope).items()} | dict(extra)
        # One of ours must not keep a script's own default from holding, which may choose other tests.
        variables = {name: wanted[name] for name in wanted if name in os.environ or not scope.has_default_for(name)}
        line, seconds = with_pipes_watched(command, scope.mentions_tests), timeout or self.timeout
        kept_bytes = KEPT_BYTES
        if any(each.prints_a_long_report(scope) for each in ECOSYSTEMS):
            kept_bytes = MAX_REPORT_BYTES // 2
        try:
            for _ in range(2):
                collector = watched(Collector(kept_bytes))
                finished = await run_process(
                    self.project, line, seconds, variables, collector=collector, view=view.mounts
                )
                if finished.exit_code == 0 or not finished.has_slept:  # in a sleep its own timers may have run out
                    break
        except (OSError, ValueError) as error:
            return 126, f"It could not be started: {error}"
        return finished.exit_code, await asyncio.to_thread(
            lambda: self.project.keys.mask(ESCAPE_CODE.sub("", finished.output))
        )

    def _shown_live(
        self, scope: CheckScope, overlay: Overlay | None, seal: Seal | None
    ) -> contextlib.AbstractContextManager[object]:
        """Not of code that is broken on purpose, nor of a view that may hold the held-out tests."""
        if seal or (overlay and self.terms.holdout):
            return contextlib.nullcontext()
        return watching(self.project.keys, lambda lines: self.emit(CheckPrinted(scope.command, lines)))

    def told(self, result: CheckResult) -> CheckResult:
        outcome = (result.passed, result.exit_code, result.output, objection_text(result), failure_cause(result))
        self.emit(
            CheckFinished(
                result.command, *outcome, result.failing, result.failing_count, result.flaky, len(result.allowed)
            )
        )
        return result

    def tell_of(self, set_aside: SetAsideFolder, names: list[str]) -> None:
        if names:
            self.emit(Notice(t("goal.set_aside", names=self.names(names), path=set_aside.folder), "warning"))

    def names(self, names: Iterable[str]) -> str:
        return self.project.keys.mask(listed(list(names), 10))

    def report_of(self, scope: CheckScope, orders: Orders, output: str, junit: list[Path]) -> Report | None:
        if not (report := report_of(scope, orders, output, junit)):
            return None
        encoded = msgspec.json.encode(report)
        masked = self.project.keys.mask_json(encoded)
        return report if masked == encoded else msgspec.json.decode(masked, type=Report)

    def _built_outside(self, scope: CheckScope) -> list[Path]:
        places, sandbox = self.project.places, self.project.sandbox
        named = {(places.project / name).resolve() for each in ECOSYSTEMS for name in each.folders_built_in(scope)}
        apart = [places.project, places.home, *(sandbox.hidden if sandbox else ())]
        folders = []
        for folder in sorted(named):
            overlaps = any(path.is_relative_to(folder) or folder.is_relative_to(path) for path in apart)
            holds_reports = Path(tempfile.gettempdir()).resolve().is_relative_to(folder)
            if folder.is_dir() and not (overlaps or holds_reports):
                folders.append(folder)
        return folders


def _folder_for_reports(seal: Seal | None) -> contextlib.AbstractContextManager[str | Path]:
    if seal and seal.folder:
        return contextlib.nullcontext(seal.folder)
    return tempfile.TemporaryDirectory(prefix="nf-", ignore_cleanup_errors=True)


def _with_true_exit_code(run: Run, orders: Orders) -> Run:
    """Of a run whose test runners were told to go on after a failure."""
    if run.exit_code is None or not orders.hidden_exit_code.is_file():
        return run
    hidden = orders.hidden_exit_code.read_bytes().strip()  # empty from a runner that was told so before it ran
    has_failing_tests = bool(run.report and run.report.failing)
    if not (hidden or has_failing_tests):
        return run
    exit_code = run.exit_code or (int(hidden) if hidden.isdigit() else 0) or 1
    return dataclasses.replace(run, exit_code=exit_code, has_rest_passed=run.exit_code == 0 and has_failing_tests)


def _write_times(paths: list[Path]) -> dict[Path, int]:
    return {path: path.stat().st_mtime_ns for path in paths}
