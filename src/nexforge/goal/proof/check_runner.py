"""One run of a check, with or without an overlay, and whether its exit code can be believed."""

import asyncio
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from msgspec.structs import replace

from nexforge.events import CheckFinished, CheckStarted, Emit, Notice
from nexforge.goal.machine.facts import CheckResult, Objection
from nexforge.goal.machine.state import State, result_of
from nexforge.goal.proof.conventions import is_code
from nexforge.goal.proof.descriptions import failure_cause, objection_text
from nexforge.goal.proof.ecosystems import CACHE_FOLDERS, ECOSYSTEMS, any_pattern
from nexforge.goal.proof.fingerprints import fingerprints, missing_program
from nexforge.goal.proof.overlays import Overlays, added_lines, overlays_by_check
from nexforge.goal.proof.pipes import with_pipes_watched
from nexforge.goal.proof.protection import Protection
from nexforge.goal.proof.scope import CheckScope
from nexforge.goal.proof.tally import shortfall, tally_of, without_verbose_lines
from nexforge.goal.snapshots.diffs import change_of
from nexforge.goal.snapshots.placing import SetAsideFolder
from nexforge.goal.snapshots.restoring import clear_leftovers
from nexforge.goal.snapshots.scanning import Listing
from nexforge.goal.snapshots.swap import Overlay, swapped
from nexforge.goal.snapshots.taking import Snapshots
from nexforge.text import ESCAPE_CODE, clip, listed
from nexforge.tools.process import run_process
from nexforge.tools.workspace import Workspace
from nexforge.wording import t

MAX_OUTPUT_CHARACTERS = 4000
KEPT_BYTES = 16_000_000  # of the head and of the tail; Go's tests are counted line by line

_SKIPS = any_pattern(lambda patterns: patterns.skip)


@dataclass(frozen=True)
class Attempt:
    """One run of a check, and how it falls short of its baseline."""

    result: CheckResult
    shortfall: str = ""  # against the baseline, whatever the exit code


@dataclass(frozen=True)
class CheckRunner:
    """What runs a goal's checks and takes its snapshots. It is made anew for each state of the goal."""

    workspace: Workspace
    snapshots: Snapshots
    state: State
    protection: Protection
    timeout: float
    emit: Emit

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

    async def baseline(self, scope: CheckScope, timeout: float | None = None) -> CheckResult:
        self.emit(CheckStarted(scope.command))
        exit_code, output = await self.execute(scope, timeout=timeout)
        result = await asyncio.to_thread(self._result, scope, exit_code, output)
        return self.told(replace(result, runners=await asyncio.to_thread(fingerprints, self.workspace.root, scope)))

    async def attempt(
        self,
        command: str,
        overlays: Overlays,
        overlay: Overlay,
        variables: Mapping[str, str] | None = None,
        has_other_tests: bool = False,
    ) -> Attempt:
        scope, set_aside = self.protection.scopes[command], SetAsideFolder(self.workspace.places)
        await asyncio.to_thread(clear_leftovers, self.snapshots, self.state.origin.snapshot)
        async with swapped(self.workspace.places, overlay, set_aside):
            exit_code, output = await self.execute(scope, variables)
        written = [name for name in set_aside.names if name not in overlays.ignored and not _is_cache(name)]
        self.tell_of(set_aside, written)
        result = await asyncio.to_thread(self._result, scope, exit_code, output)
        short = await asyncio.to_thread(self._shortfall, result, output, overlays, has_other_tests)
        if result.passed and (rewritten := list(filter(is_code, written))):
            result = replace(result, objection=Objection("rewritten", self.names(rewritten)))
        elif result.passed and short:
            result = replace(result, objection=Objection("unfinished", short))
        return Attempt(result, short)

    async def execute(
        self, scope: CheckScope, extra: Mapping[str, str] | None = None, timeout: float | None = None, command: str = ""
    ) -> tuple[int | None, str]:
        variables = {name: value for each in ECOSYSTEMS for name, value in each.variables(scope).items()}
        variables |= extra or {}
        line, seconds = with_pipes_watched(command or scope.command, scope.mentions_tests), timeout or self.timeout
        try:
            finished = await run_process(self.workspace, line, seconds, variables, kept_bytes=KEPT_BYTES)
            if finished.has_slept and finished.exit_code != 0:  # its own timers and connections may have run out
                finished = await run_process(self.workspace, line, seconds, variables, kept_bytes=KEPT_BYTES)
        except (OSError, ValueError) as error:
            return 126, f"It could not be started: {error}"
        return finished.exit_code, await asyncio.to_thread(
            lambda: self.workspace.keys.mask(ESCAPE_CODE.sub("", finished.output))
        )

    def told(self, result: CheckResult) -> CheckResult:
        outcome = (result.passed, result.exit_code, result.output, objection_text(result), failure_cause(result))
        self.emit(CheckFinished(result.command, *outcome))
        return result

    def tell_of(self, set_aside: SetAsideFolder, names: list[str]) -> None:
        if names:
            self.emit(Notice(t("goal.set_aside", names=self.names(names), path=set_aside.folder), "warning"))

    def names(self, names: Iterable[str]) -> str:
        return self.workspace.keys.mask(listed(list(names), 10))

    def _shortfall(self, result: CheckResult, output: str, overlays: Overlays, has_other_tests: bool) -> str:
        before = result_of(result.command, self.state.baseline)
        is_refrozen = any(rule.by_user and rule.snapshot for rule in self.state.rules)
        if short := shortfall(before, result.tally, output, has_other_tests or overlays.freed or is_refrozen):
            return short
        # A baseline that broke off does not say how many tests there are, so a skip from the source is looked for.
        skipped = result.tally.skipped if result.tally else 0
        is_more = skipped > (before.tally.skipped if before and before.tally else 0)
        return f"{skipped} skipped" if is_more and _SKIPS.search(added_lines(self.snapshots, overlays.sources)) else ""

    def _result(self, scope: CheckScope, exit_code: int | None, output: str) -> CheckResult:
        shown = clip(without_verbose_lines(output).strip(), MAX_OUTPUT_CHARACTERS)
        tally = None if scope.only_inspects else tally_of(output, scope)
        missing = missing_program(scope.command, exit_code, output, self.workspace.root) if exit_code else ""
        return CheckResult(scope.command, exit_code, shown, tally, missing)


def _is_cache(name: str) -> bool:
    return any(folder in name for folder in CACHE_FOLDERS)
