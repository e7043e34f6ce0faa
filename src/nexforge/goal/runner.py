"""Runs a goal: starts what the machine says is due, and records the fact that each action ends in."""

import asyncio
import contextlib
from dataclasses import dataclass
from typing import Literal

import msgspec
from msgspec.structs import replace

from nexforge.agent.extensions.registry import Extensions
from nexforge.base.clock import AwakeClock
from nexforge.base.errors import UserError
from nexforge.base.prompts import prompt
from nexforge.base.threads import finish_in_thread
from nexforge.base.wording import t
from nexforge.base.wording.replies import is_approval, is_question, is_refusal
from nexforge.commands import Approve, Pause, Say, SetLimit, SetTerm, SkipTurn, Steering, Stop
from nexforge.config.loading import Config
from nexforge.events import AwaitingApproval, Emit, EndCause, Event, GoalResult, HandedOff, Notice, Usage, UserSpoke
from nexforge.goal.actions import Actions
from nexforge.goal.branch_keeping import check_branch, keep_on_branch
from nexforge.goal.limits import Limits, SharedBudget
from nexforge.goal.machine import facts
from nexforge.goal.machine.rules import DIRECTOR_ACTIONS, Action, due, due_at_ending, step
from nexforge.goal.machine.state import Stage, State
from nexforge.goal.measuring.descriptions import problem_sentence
from nexforge.goal.output.events import events_of_step, opening_events, result_for, with_worktree
from nexforge.goal.record import Record
from nexforge.goal.store.folder import GoalFolder
from nexforge.goal.store.lock import GoalLock
from nexforge.goal.stored import archive_kept_goal
from nexforge.goal.terms import changes_for, require_short_enough, terms_shown
from nexforge.system.log import debug, explain, is_debugging

STOP_POLL_SECONDS = 0.25


@dataclass(frozen=True)
class RunSetup:
    """What a run of a goal gets from outside, besides its terms."""

    config: Config
    emit: Emit
    approved: bool = False  # the user has said yes in advance, as with `--yes`
    extensions: Extensions | None = None
    shared_budget: SharedBudget | None = None


class Runner:
    """One run of a goal, from a start or a resume to an ending. It takes over a held lock, and releases it then."""

    def __init__(self, setup: RunSetup, lock: GoalLock, record: Record) -> None:
        self._config, self._emit, self._lock, self._record = setup.config, setup.emit, lock, record
        self._approves_itself, self._has_approved_itself = setup.approved, False
        self.limits = Limits(lambda: self.state, self.record, setup.shared_budget)
        self._actions = Actions(
            setup.config, record, self.limits, self.record, self._on_event, self._take_guidance, setup.extensions
        )
        self._tasks: dict[Action, asyncio.Task[facts.Fact]] = {}
        self._changed = asyncio.Event()
        self._is_closed = self._have_actions_ended = False
        self._confirming: asyncio.Task[facts.Fact] | None = None  # after the ending
        self._is_just_approved = (
            False  # and the director has said nothing since, to which a bare yes could be the reply
        )
        self._asked_in: State | None = None  # the state in which approval was last asked for
        GoalFolder(lock.places).mark_as_run_here(record.state.start.id)

    @property
    def state(self) -> State:
        return self._record.state

    @property
    def is_running(self) -> bool:
        """Whether a pause or a stop would still cut something short."""
        return not self.state.ending or bool(self._confirming)

    async def run(self) -> GoalResult:
        """If it is cancelled, the goal is left as a kill would leave it."""
        try:
            try:
                self._tell_where_it_stands()
                while not self.state.ending:
                    self._start_due_actions()
                    self._ask_for_approval()
                    await self._wait_for_change()
                await self._end_actions()
                await self._settle_number()
            finally:
                await self._shut_down()
            return await self._conclude()
        finally:
            self._lock.release()

    def obey(self, command: Steering) -> Notice | None:
        """If it had no effect, that is told in the events, and returned too."""
        if self._confirming and isinstance(command, Pause | Stop):
            self._confirming.cancel()
            return None
        if self.state.ending:
            raise UserError(t("goal.not_running"), "not_running")
        match command:
            case Approve():
                return self.approve()
            case Say(text):
                return self.say(text)
            case Pause(reason, cause):
                self.pause(reason, cause)
            case Stop():
                self.stop()
            case SkipTurn():
                if not self.skip_turn():
                    raise UserError(t("app.no_turn_running"), "not_running")
            case SetLimit() | SetTerm():
                self.amend(*changes_for(self._config, self.state, command))
        return None

    def say(self, text: str, is_answer: bool = False) -> Notice | None:
        """The user's words: a yes or a no to the plan, or a message for the director, as an answer to it always is."""
        require_short_enough(text)
        masked = self._config.keys.mask(text.strip())
        self._emit(UserSpoke(masked))
        if is_answer:
            self.record(facts.UserSaid(masked, is_question(text)))
            return None
        if self._is_just_approved and (is_approval(text) or is_refusal(text)):  # from a second terminal, too late
            return self.approve()
        if not self.state.approved and is_approval(text):
            return self.approve()
        if self.state.plan and not self.state.approved and is_refusal(text):
            self.stop()
        else:
            self._is_just_approved = False
            self.record(facts.UserSaid(masked, is_question(text)))
        return None

    def approve(self) -> Notice | None:
        if self.state.approved:
            notice = Notice(t("goal.approved_already"), cause="approved_already")
        elif self.state.plan and self.state.stage in (Stage.APPROVAL, Stage.BASELINE):
            self.record(facts.Approved())
            return None
        else:
            notice = Notice(t("goal.plan_not_ready"), cause="plan_not_ready")
        self._emit(notice)
        return notice

    def stop(self) -> None:
        self.record(facts.Halted("stopped", t("ending.user_stopped"), "user_stopped"))

    def pause(self, reason: str = "", cause: EndCause = "user_paused") -> None:
        self.record(facts.Halted("paused", reason or t("ending.asked_to_pause"), cause))

    def amend(self, *changes: facts.Fact) -> None:
        for change in changes:
            self.record(change)
        self._actions.apply_terms(self.state)
        # Before the work, changed terms are shown with their new baseline. A round limit needs none.
        has_new_terms = any(isinstance(change, facts.TermsSet) for change in changes)
        if self.state.stage is Stage.APPROVAL or (has_new_terms and self.state.round):
            self._show_terms()

    def skip_turn(self) -> bool:
        """Cancels the developer's turn, if one is running. The director is told that it failed."""
        return Action.DEVELOP in self._tasks and self._tasks[Action.DEVELOP].cancel()

    def record(self, fact: facts.Fact) -> None:
        if self._is_closed:
            return
        before = self.state
        try:
            fact = self._record.add(fact)
        except OSError as error:  # going on unrecorded would lose work, so it pauses
            reason = t("file.unwritable", path=self._record.folder, error=error.strerror)
            fact = facts.Halted("paused", reason, "unwritable")
            self._record.state = step(self.state, fact)
        if isinstance(fact, facts.Approved | facts.Reviewed | facts.Answered):
            self._is_just_approved = isinstance(fact, facts.Approved)
        if is_debugging():
            self._log_decision(fact)
        for event in events_of_step(before, fact, self.state):
            self._emit(event)
        if before.stage is Stage.BASELINE and self._are_terms_unseen():
            self._show_terms()
        self._changed.set()

    def _tell_where_it_stands(self) -> None:
        for event in opening_events(self.state):
            self._emit(event)
        if self.state.round or self.state.stage in (Stage.APPROVAL, Stage.READY):
            self._show_terms()

    def _show_terms(self) -> None:
        self._emit(terms_shown(self._config, self.state))

    def _are_terms_unseen(self) -> bool:
        """A user who has just approved the terms need not see them again."""
        stage = self.state.stage
        return stage is Stage.APPROVAL or (stage is Stage.READY and self.state.start.approved_in_advance)

    def _log_decision(self, fact: facts.Fact) -> None:
        state = self.state
        if state.ending:
            outcome = f"ends as {state.ending.status}"
        else:
            outcome = f"due: {[each.name for each in due(state)]}"
        heading = f"decision in round {state.round}: after {type(fact).__name__}, {outcome}"
        debug(self._config.places, self._config.keys, heading, msgspec.json.encode(fact))

    def _start_due_actions(self) -> None:
        for action in due(self.state):
            if action is Action.SET_UP and Action.DEVELOP in self._tasks:
                continue  # what it writes would pass for the developer's work
            if _performer_of(action) not in map(_performer_of, self._tasks):
                task = self._tasks[action] = asyncio.create_task(self._actions.perform(action, self.state))
                task.add_done_callback(lambda _: self._changed.set())

    def _ask_for_approval(self) -> None:
        state = self.state
        if state.stage is not Stage.APPROVAL or due(state) or state is self._asked_in:
            return
        self._asked_in = state
        if not self._approves_itself:
            self._emit(AwaitingApproval())
        elif self._has_approved_itself and state.number and state.number.problem:
            self.pause(problem_sentence(state.number), "cannot_measure")
        elif self._has_approved_itself and state.unrunnable:  # another yes would only come back here
            self.pause(t("ending.cannot_run", detail=state.unrunnable[0].command), "cannot_run")
        else:
            self._has_approved_itself = True
            self.approve()

    async def _wait_for_change(self) -> None:
        clock = AwakeClock()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(STOP_POLL_SECONDS):
                await self._changed.wait()
        self._changed.clear()
        if self._tasks:
            self.limits.count_time(clock.read())
        for action, task in list(self._tasks.items()):
            if task.done() and not self.state.ending:
                del self._tasks[action]
                self.record(self._fact_from(action, task))
        if self._lock.stop_request.exists():
            self.stop()
        if not self.state.ending and (ending := self.limits.out_of_time()):
            self.record(ending)

    def _fact_from(self, action: Action, task: asyncio.Task[facts.Fact]) -> facts.Fact:
        """However an action ended, it gives one fact."""
        if task.cancelled():
            cause = t("turn.cancelled")
        elif error := task.exception():
            cause = explain(error, self._config.places, self._config.keys)
        elif isinstance(fact := task.result(), facts.Halted) and fact.status == "limit":
            return self.limits.out_of_money() or fact  # a role does not know which budget stopped it
        else:
            return fact
        if action is Action.DEVELOP:
            return facts.DeveloperFailed(cause)
        if action in DIRECTOR_ACTIONS:
            return facts.DirectorFailed(cause)
        return facts.Halted("paused", cause, "error")

    async def _end_actions(self) -> None:
        for task in self._tasks.values():
            task.cancel()
        await asyncio.gather(*self._tasks.values(), return_exceptions=True)
        if not self._have_actions_ended:
            self._have_actions_ended = True
            with contextlib.suppress(UserError, OSError):  # it was reported when it paused the goal
                if fact := await self._actions.final_snapshot(self.state):
                    self.record(fact)

    async def _settle_number(self) -> None:
        """The ending stands whatever comes of this. A pause or a stop only cuts the confirming runs short."""
        for action in due_at_ending(self.state):
            task = self._tasks[action] = asyncio.create_task(self._actions.perform(action, self.state))
            self._confirming = task if action is Action.CONFIRM else None
            clock = AwakeClock()
            while not (await asyncio.wait([task], timeout=STOP_POLL_SECONDS))[0]:
                if self._confirming and self._lock.stop_request.exists():
                    task.cancel()
                clock.read()
            self._confirming = None
            self.limits.count_time(clock.read())
            if task.cancelled():
                return
            if error := task.exception():
                self._emit(Notice(explain(error, self._config.places, self._config.keys), "error", "error"))
                return
            self.record(task.result())

    async def _shut_down(self) -> None:
        try:
            await self._end_actions()
            self.limits.record_time()
            await self._actions.close()
        finally:
            self._is_closed = True
            with contextlib.suppress(OSError):  # a full disk was reported when it paused the goal
                self._record.close()

    async def _conclude(self) -> GoalResult:
        places = self._config.places
        result = with_worktree(result_for(self.state), places)
        try:
            if told := await finish_in_thread(keep_on_branch, places, self.state, ends_a_run=True):
                self._emit(Notice(told, "warning"))
            await check_branch(self._config, self.state, self._emit)
        except (UserError, OSError) as error:  # it stays kept, so that resuming tries again
            self._emit(Notice(t("worktree.not_kept", path=places.worktree, error=error), "error", "not_archived"))
            return result
        if result.status == "paused":
            return result
        try:
            archive = await finish_in_thread(archive_kept_goal, places, result.status)
        except (UserError, OSError) as error:
            told = t("goal.not_archived", path=self._record.folder, error=getattr(error, "strerror", error))
            self._emit(Notice(told, "error", "not_archived"))
            return result
        return replace(result, archive=archive)

    def _on_event(self, event: Event) -> None:
        if isinstance(event, Usage):
            self.limits.count_usage(event)
        elif isinstance(event, HandedOff):
            self.record(facts.HandedOver(event.text))
        self._emit(event)

    def _take_guidance(self) -> str:
        if not (guidance := "\n\n".join(self.state.guidance)):
            return ""
        self.record(facts.GuidancePassed())
        return prompt("guidance", guidance=guidance)


def _performer_of(action: Action) -> Literal["director", "developer", "program"]:
    """Each does one thing at a time."""
    if action in DIRECTOR_ACTIONS:
        return "director"
    return "developer" if action is Action.DEVELOP else "program"
