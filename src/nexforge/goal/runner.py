"""Runs a goal: starts what the machine says is due, and records the fact that each action ends in."""

import asyncio
import contextlib
from collections.abc import Callable

import msgspec
from msgspec.structs import replace

from nexforge.clock import AwakeClock
from nexforge.config.loading import Config
from nexforge.errors import UserError
from nexforge.events import Emit, Event, GoalResult, HandedOff, Notice, Usage
from nexforge.extensions.registry import Extensions
from nexforge.figures import duration
from nexforge.goal.actions import Actions
from nexforge.goal.machine import facts
from nexforge.goal.machine.rules import DIRECTOR_ACTIONS, Action, due, step
from nexforge.goal.machine.state import Stage, State
from nexforge.goal.record import Record
from nexforge.goal.report.events import events_of_step, opening_events, result_for
from nexforge.goal.report.on_finish import run_on_finish
from nexforge.goal.store.lock import Slot
from nexforge.goal.terms import terms_shown
from nexforge.log import debug, explain, is_debugging
from nexforge.prompts import prompt
from nexforge.wording import t
from nexforge.wording.replies import is_approval, is_question, is_refusal

STOP_POLL_SECONDS = 0.25
UNRECORDED_SECONDS = 10  # of work, that a kill may leave out of the receipt
MAX_TEXT_CHARACTERS = 100_000


class Runner:
    """Takes over a claimed slot, and releases it when `run` ends."""

    def __init__(self, config: Config, slot: Slot, record: Record, emit: Emit, extensions: Extensions | None) -> None:
        self._config, self._keys, self._slot, self._record, self._emit = config, config.keys, slot, record, emit
        self._actions = Actions(config, record, self.record, self._on_event, self._take_guidance, extensions)
        self._tasks: dict[Action, asyncio.Task[facts.Fact]] = {}
        self._changed = asyncio.Event()
        self._closed = False
        self._worked = self._unrecorded = 0.0  # seconds in this run; waiting for approval is not work
        slot.mark_as_run_here(record.state.start.id)

    @property
    def state(self) -> State:
        return self._record.state

    async def run(self) -> GoalResult:
        """If it is cancelled, the goal is left as a kill would leave it."""
        for event in opening_events(self.state):
            self._emit(event)
        if self.state.round or self.state.stage in (Stage.APPROVAL, Stage.READY):
            self.show_terms()
        try:
            try:
                while not self.state.ending:
                    self._start_due_actions()
                    await self._wait_for_change()
            finally:
                await self._shut_down()
            result = await self._conclude()
        finally:
            self._slot.release()
        await run_on_finish(self._config, result, self._emit)
        self._emit(result)
        return result

    def say(self, text: str) -> None:
        """The user's words: a yes or a no to the plan, or a message for the director."""
        if len(text) > MAX_TEXT_CHARACTERS:
            raise UserError(t("turn.message_too_long", limit=f"{MAX_TEXT_CHARACTERS:,}"))
        if self.state.plan and not self.state.approved and is_refusal(text):
            self.stop()
        elif self.state.approved or not is_approval(text):
            self.record(facts.UserSaid(self._keys.mask(text.strip()), is_question(text)))
        elif self.state.plan and self.state.stage in (Stage.APPROVAL, Stage.BASELINE):
            self.record(facts.Approved())
        else:
            self._emit(Notice(t("goal.plan_not_ready")))

    def stop(self) -> None:
        self.record(facts.Halted("stopped", t("ending.user_stopped")))

    def pause(self, reason: str = "") -> None:
        self.record(facts.Halted("paused", reason or t("ending.asked_to_pause")))

    def set_max_rounds(self, max_rounds: int) -> None:
        self.record(facts.LimitSet(max_rounds))

    def amend(self, terms: facts.TermsSet) -> None:
        self.record(terms)
        self._actions.apply_terms(self.state)
        if self.state.round:  # before the work they are shown with the new baseline
            self.show_terms()

    def share_budget(self, objection: Callable[[], str]) -> None:
        """It is asked before each request, and any words of its end the goal at a limit."""
        self._actions.outer_objection = objection

    def show_terms(self) -> None:
        self._emit(terms_shown(self._config, self.state))

    def skip_turn(self) -> bool:
        """Cancels the developer's turn, if one is running. The director gets a failure receipt."""
        return Action.DEVELOP in self._tasks and self._tasks[Action.DEVELOP].cancel()

    def record(self, fact: facts.Fact) -> None:
        if self._closed:
            return
        before = self.state
        try:
            fact = self._record.add(fact)
        except OSError as error:  # going on unrecorded would lose work, so it pauses
            fact = facts.Halted("paused", t("file.unwritable", path=self._slot.folder, error=error.strerror))
            self._record.state = step(self.state, fact)
        if is_debugging():
            self._log_decision(fact)
        for event in events_of_step(before, fact, self.state):
            self._emit(event)
        if (
            before.stage is Stage.BASELINE
            and self.state.stage in (Stage.APPROVAL, Stage.READY)
            and self._is_news(before)
        ):
            self.show_terms()
        self._changed.set()

    def _log_decision(self, fact: facts.Fact) -> None:
        state = self.state
        outcome = f"ends as {state.ending.status}" if state.ending else f"due: {[each.name for each in due(state)]}"
        heading = f"decision in round {state.round}: after {type(fact).__name__}, {outcome}"
        debug(self._config.places, self._keys, heading, msgspec.json.encode(fact))

    def _is_news(self, before: State) -> bool:
        """A user who has just approved the terms need not see them again."""
        return self.state.stage is Stage.APPROVAL or before.start.approved_in_advance

    def _start_due_actions(self) -> None:
        for action in due(self.state):
            if _performer_of(action) not in map(_performer_of, self._tasks):
                task = self._tasks[action] = asyncio.create_task(self._actions.perform(action, self.state))
                task.add_done_callback(lambda _: self._changed.set())

    async def _wait_for_change(self) -> None:
        clock = AwakeClock()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(STOP_POLL_SECONDS):
                await self._changed.wait()
        self._changed.clear()
        if self._tasks:
            seconds = clock.read()
            self._worked += seconds
            self._unrecorded += seconds
        for action, task in list(self._tasks.items()):
            if task.done() and not self.state.ending:
                del self._tasks[action]
                self.record(self._fact_from(action, task))
        if self._slot.stop_request.exists():
            self.stop()
        if 0 < self.state.time_limit <= self._worked and not self.state.ending:
            self.record(facts.Halted("limit", t("ending.time", limit=duration(self.state.time_limit))))
        if self._unrecorded >= UNRECORDED_SECONDS:
            self._record_time()

    def _record_time(self) -> None:
        seconds, self._unrecorded = round(self._unrecorded, 2), 0
        self.record(facts.Timed(seconds))

    def _fact_from(self, action: Action, task: asyncio.Task[facts.Fact]) -> facts.Fact:
        """However an action ended, it gives one fact."""
        if task.cancelled():
            cause = t("turn.cancelled")
        elif error := task.exception():
            cause = explain(error, self._config.places, self._keys)
        else:
            return task.result()
        if action is Action.DEVELOP:
            return facts.DeveloperFailed(cause)
        return facts.DirectorFailed(cause) if action in DIRECTOR_ACTIONS else facts.Halted("paused", cause)

    async def _shut_down(self) -> None:
        for task in self._tasks.values():
            task.cancel()
        try:
            await asyncio.gather(*self._tasks.values(), return_exceptions=True)
            with contextlib.suppress(UserError, OSError):  # it was reported when it paused the goal
                if fact := await self._actions.final_snapshot(self.state):
                    self.record(fact)
            self._record_time()
            await self._actions.close()
        finally:
            self._closed = True
            with contextlib.suppress(OSError):  # a full disk was reported when it paused the goal
                self._record.close()

    async def _conclude(self) -> GoalResult:
        result = result_for(self.state)
        if result.status == "paused":
            return result
        try:
            return replace(result, archive=await asyncio.to_thread(self._slot.archive, result.status))
        except OSError as error:
            self._emit(Notice(t("goal.not_archived", path=self._slot.folder, error=error.strerror), "error"))
            return result

    def _on_event(self, event: Event) -> None:
        if isinstance(event, Usage):
            self.record(facts.Spent(event))
        elif isinstance(event, HandedOff):
            self.record(facts.HandedOver(event.text))
        self._emit(event)

    def _take_guidance(self) -> str:
        guidance = "\n\n".join(self.state.guidance)
        if guidance:
            self.record(facts.GuidancePassed())
        return guidance and prompt("guidance", guidance=guidance)


def _performer_of(action: Action) -> str:
    """Each does one thing at a time."""
    return "director" if action in DIRECTOR_ACTIONS else "developer" if action is Action.DEVELOP else "program"
