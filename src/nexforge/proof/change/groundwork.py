"""What the proof of a change can do while the checks are still being decided: read the change, and survey it."""

import asyncio
from collections.abc import Sequence

from nexforge.proof.change.starting_code import Change, change_since_start
from nexforge.proof.judging.attempts import Attempt
from nexforge.proof.lines.code import Code
from nexforge.proof.lines.side import Side
from nexforge.proof.lines.suite import Suite
from nexforge.proof.running.check_runner import CheckRunner


class Groundwork:
    """It begins once the checks pass on the real files. It runs tests meanwhile only where it disturbs no other run."""

    def __init__(self, checker: CheckRunner, is_wanted: bool) -> None:
        self.checker, self._is_wanted = checker, is_wanted
        self.suites: dict[str, Suite] = {}  # these two, by command
        self.changes: dict[str, Change] = {}
        self.running_code: list[Suite] = []  # the checks that do more than lint or grep
        self.change = Change()  # as the first of those sees it
        self.added = Side(Code([], {}, {}), is_removed=False)
        self._has_own_views: bool | None = None
        self._tasks: list[asyncio.Task[None]] = []

    def begin(self, plain: Sequence[Attempt], snapshot: int) -> None:
        for attempt in plain:
            command = attempt.result.command
            self.suites[command] = Suite(self.checker, self.checker.protection.scopes[command], attempt.run)
        self.running_code = [suite for suite in self.suites.values() if not suite.scope.only_inspects]
        if self._is_wanted:
            self._tasks.append(asyncio.create_task(asyncio.to_thread(self._find_changes, snapshot)))
            self._tasks.append(asyncio.create_task(self._read_and_survey()))

    async def wait_for_changes(self) -> None:
        await asyncio.shield(self._tasks[0])

    async def finish(self) -> None:
        await self._tasks[1]
        if not self.added.surveys:
            await self.added.begin_surveys(self.running_code, may_be_cut_off=False)
        await self.added.finish_surveys()

    async def has_own_views(self) -> bool:
        """Else a view is made by swapping the real files, and there can be only one."""
        if self._has_own_views is None:
            async with self.checker.viewing(self.running_code[0].scope, {}) as view:
                self._has_own_views = bool(view.mounts)
        return self._has_own_views

    async def stop(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def aclose(self) -> None:
        await self.stop()
        await self.added.close()

    def _find_changes(self, snapshot: int) -> None:
        for command, suite in self.suites.items():
            self.changes[command] = change_since_start(self.checker.protection, suite.scope, snapshot)
        changes = [self.changes[suite.scope.command] for suite in self.running_code or self.suites.values()]
        self.change = changes[0] if changes else Change()
        # To another check, one of these may be a test.
        sources = [file for file in self.change.sources if all(file in other.sources for other in changes[1:])]
        self.added = Side(Code(sources, {}, self.change.modes), is_removed=False)

    async def _read_and_survey(self) -> None:
        await self.wait_for_changes()
        await self.added.read()
        has_switches = any(each and each.site for line in self.added.all_lines for each in (line.trap, *line.breaks))
        if self.running_code and has_switches and await self.has_own_views():
            await self.added.begin_surveys(self.running_code, may_be_cut_off=True)
