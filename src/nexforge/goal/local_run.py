"""A run of a goal in this process. It stores its events and takes commands, so that any terminal can join in."""

import asyncio
import contextlib

from msgspec.structs import replace

from nexforge.base.threads import finish_in_thread
from nexforge.base.wording import t
from nexforge.config.loading import Config
from nexforge.events import GoalResult, Notice
from nexforge.goal.detaching import FollowUps
from nexforge.goal.output.goal_hooks import GoalHooks, run_on_finish
from nexforge.goal.output.stream import EventStream
from nexforge.goal.runner import Runner
from nexforge.goal.store.command_channel import CommandChannel
from nexforge.goal.store.event_log import EventWriter
from nexforge.goal.store.journal import count_facts
from nexforge.goal.stored import StoredGoal
from nexforge.system.log import explain


class LocalRun:
    """It begins at once, as a task of the running event loop. It does `cleanup` when it ends."""

    def __init__(
        self,
        config: Config,
        stored: StoredGoal,
        runner: Runner,
        stream: EventStream,
        cleanup: contextlib.AsyncExitStack,
    ) -> None:
        self.config, self.stream = config, stream
        self.runner: Runner | None = runner  # until it has ended
        self._goal_id, self._channel = stored.id, CommandChannel(stored.events)
        self._writer: EventWriter | None = None
        self.last_earlier_seq = 0
        try:
            self.last_earlier_seq = stored.events.last_seq
            self._writer = EventWriter(stored.events, config.keys)
            self._channel.open()
            stream.store = self._writer.append
        except OSError as error:
            stream.add(Notice(t("goal.events_not_stored", error=error.strerror), "warning", "events_dropped"))
        self._hooks = GoalHooks(config, stored.id, stream.add)
        stream.observe = self._hooks.notice
        stream.begin(stored.id, count_facts(stored.folder), self.last_earlier_seq)
        self.task = asyncio.create_task(self._run(runner, cleanup))

    async def finish(self) -> None:
        """Waits for the end, and raises what broke the run. Giving up the wait leaves the run alone."""
        await asyncio.wait([self.task])
        if not self.task.cancelled():
            self.task.result()

    async def _run(self, runner: Runner, cleanup: contextlib.AsyncExitStack) -> GoalResult:
        serving = asyncio.create_task(self._channel.serve(runner.obey))
        try:
            async with cleanup:
                result = await runner.run()
                serving.cancel()  # the lock is free, so the next command may be for another run
                self.runner = None
                follow_ups = FollowUps(self.config.places, self._goal_id)
                is_achieved = result.status == "achieved" and bool(result.archive)
                if notice := await finish_in_thread(follow_ups.after_ending, is_achieved):
                    self.stream.add(notice)
                # Before the result is published, since a failure of the command must not follow the last event.
                numbered = replace(result, id=self._goal_id, seq=self.stream.next_seq)
                await run_on_finish(self.config, numbered, self.stream.add)
                await self._hooks.end(numbered)
            return self.stream.publish(result)
        except Exception as error:  # for those who watch from another process
            with contextlib.suppress(OSError):
                told = explain(error, self.config.places, self.config.keys)
                self.stream.store(self.stream.numbered(Notice(told, "error", "error")))
            raise
        finally:
            serving.cancel()
            self._hooks.cancel()
            self.runner = None
            self.stream.close()
            if self._writer:
                self._writer.close()
