"""`Goal`: one goal, with the same commands and events wherever it runs. Faces import it from `service.py`.

What `manual/python.md` lists is public. The other members serve NexForge's own faces.
"""

from __future__ import annotations

import asyncio
import contextlib
import itertools
import os
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from typing import TYPE_CHECKING, cast

import msgspec
from msgspec.structs import replace

from nexforge.base.errors import UserError
from nexforge.base.threads import finish_in_thread
from nexforge.base.wording import language, own_language, t
from nexforge.commands import Command, NextStep, Pause, Rollback, Say, SetLimit, SetTerm, Steering, Stop
from nexforge.config.loading import Config
from nexforge.config.places import Places
from nexforge.display.event_text import in_short, line_for
from nexforge.events import (
    AwaitingApproval,
    Emit,
    Event,
    GoalResult,
    GoalSummary,
    HandedOff,
    Measured,
    Notice,
    Progress,
    ProofTried,
    ToolFinished,
)
from nexforge.goal.landing_terms import Branch, Landing, Misfit
from nexforge.goal.local_run import LocalRun
from nexforge.goal.machine.facts import MilestoneState, Moved
from nexforge.goal.machine.milestones import as_shown
from nexforge.goal.machine.state import State
from nexforge.goal.output.diff import GoalDiff
from nexforge.goal.output.events import progress_of, with_worktree
from nexforge.goal.output.goal_hooks import hooks_in_checkout
from nexforge.goal.output.metric import measurements_of
from nexforge.goal.output.plan_page import plan_page, title_of
from nexforge.goal.output.stream import EventStream
from nexforge.goal.rollback import target_named
from nexforge.goal.store.command_channel import CommandChannel
from nexforge.goal.store.folder import GoalFolder, unseen_folder
from nexforge.goal.store.journal import count_facts
from nexforge.goal.stored import StoredGoal, running_status
from nexforge.goal.terms import changes_for, terms_shown, well_formed
from nexforge.goal.worktree.finding import is_there
from nexforge.goal.worktree.history import is_committed, is_merged
from nexforge.proof.running.sandbox import confine, sandbox_for
from nexforge.system.process_tree import MARK_VARIABLE
from nexforge.system.sandbox import Sandbox

if TYPE_CHECKING:
    from nexforge.proof.review.page import ReviewPart

MAX_LOOKED_BACK = 20_000  # events, in the search for the last few that a person reads
LOCK_POLL_SECONDS = 0.25


class Goal:
    """One goal. It may be running in this process or in another, or be paused, or be archived."""

    def __init__(
        self,
        stored: StoredGoal,
        read_config: Callable[[Emit], Config],
        command_name: str,
        run: LocalRun | None = None,
        last_earlier_seq: int = 0,
    ) -> None:
        """`Goals` makes these. Events up to `last_earlier_seq` are not of the run that it has just begun."""
        self.id, self.last_earlier_seq = stored.id, run.last_earlier_seq if run else last_earlier_seq
        self._stored, self._read_checkouts_config, self._command_name = stored, read_config, command_name
        self._run, self._language = run, language()
        self._stream = run.stream if run else EventStream()

    def __repr__(self) -> str:
        return f"<Goal {self.id}>"

    @property
    def text(self) -> str:
        return self._state.start.goal

    @property
    def plan(self) -> str:
        """The director's plan, or nothing if there is none yet."""
        return self._state.plan

    @property
    def is_running(self) -> bool:
        """Whether it runs in this process, and has not yet reached an ending."""
        return bool(self._run and self._run.runner and self._run.runner.is_running)

    def status(self) -> GoalResult:
        """Where it stands now. It is no part of the stream, so its `seq` is 0."""
        with own_language(self._language):
            if self._run and self._run.runner:
                status = with_worktree(running_status(self._state), self._stored.places)
            else:
                status = self._stored.status()
        return replace(status, id=self.id, seq=0)

    def summary(self) -> GoalSummary:
        """Its status, with its text, its stage and what happened last."""
        with own_language(self._language):
            status, state, log = msgspec.structs.asdict(self.status()), self._state, self._stored.events
            last = next(filter(None, map(in_short, self._newest_events())), "")
        age = log.age
        if age is not None:
            age = round(age, 1)
        status.update(text=state.start.goal, stage=state.stage.value, max_rounds=state.max_rounds)
        status.update(merged=bool(status["archive"]) and is_merged(self._stored.places, self.id))
        status.update(committed=bool(status["archive"]) and is_committed(self._stored.places, self.id))
        return GoalSummary(**status, last_event=last, last_event_age=age)

    async def events(self, after: int = 0, *, follow: bool = True) -> AsyncIterator[Event]:
        """Those whose `seq` is above `after`, up to a result. Without `follow`, only those that there are by now.

        A `Goal` that has just been started or resumed gives the events of that run, and any other those of all runs.
        """
        if not (self._run and follow):
            async for event in self._stored_events(max(after, self.last_earlier_seq), follow):
                yield event
            return
        async for event in self._stream.read(after):
            yield event
        await self._run.finish()

    async def wait(self) -> GoalResult:
        """The result of the run that is under way, in whichever process, or else of the last."""
        if self._run:
            await self._run.finish()
            return self.status() if self._run.task.cancelled() else self._run.task.result()
        after = max(self.last_seq - 1, 0)
        results = [event async for event in self._stored_events(after, True) if isinstance(event, GoalResult)]
        return results[-1]

    async def send(self, command: Command, on_event: Emit = lambda event: None) -> Event | None:
        """Raises `UserError` if it cannot be done. `Pause`, `Stop` and `Rollback` return when it has been.

        A running goal answers in its events. The answer of any other is returned, and `on_event` gets its progress.
        """
        with own_language(self._language):
            command = well_formed(command, cast("type[Command]", Command))
            if os.environ.get(MARK_VARIABLE, "").startswith(f"{self.id}:"):
                raise UserError(t("away.own_goal"), "untrusted")
            if isinstance(command, Say):
                emit = self._run.stream.add if self._run and self.is_running else on_event
                config = self._run.config if self._run else self._read_checkouts_config(lambda event: None)
                await hooks_in_checkout(config, emit).check_prompt(command.text)
            if isinstance(command, Rollback) and self.is_running:
                await self._pause_for_rollback(str(command.target))
            elif isinstance(command, Steering) and self._run and self._run.runner and self.is_running:
                self._run.runner.obey(command)
                if isinstance(command, Pause | Stop):
                    await self._run.finish()
                return None
            elif isinstance(command, NextStep) and self.is_running:
                raise UserError(t("next.still_running"), "goal_running")
            await self._finish_here()
            if isinstance(command, Steering) and not isinstance(command, Stop) and self.has_worker:
                return await self._send_to_worker(command)
            self._begin_numbering()
            if isinstance(command, NextStep):
                return self._stream.numbered(Notice(await self._take_step(command, on_event)))
            return self._stream.numbered(await finish_in_thread(self._change_stored, command))

    def diff(self, round: int | None = None) -> GoalDiff:
        """What it changed in this round, or in all of them."""
        with own_language(self._language):
            return self._stored.diff(round)

    def review_page(self) -> str:
        """The HTML of its review page, which has its diff with each changed line's verdict."""
        with own_language(self._language):
            from nexforge.proof.review.page import page_of

            return page_of(self.review_part())

    async def verify(self, on_event: Emit = lambda event: None) -> ProofTried:
        """Tries its proof again on today's files, with no model."""
        emit = self._numbering(on_event)
        with own_language(self._language):
            self._begin_numbering()
            return self._stream.numbered(await self._stored.verify(self._read_checkouts_config(emit), emit))

    async def aclose(self) -> None:
        """Ends its run at once, if it has one in this process. The goal is then paused, as after a kill."""
        if self._run:
            self._run.task.cancel()
            await asyncio.wait([self._run.task])

    @property
    def is_approved(self) -> bool:
        return self._state.approved

    @property
    def is_open(self) -> bool:
        """Running or paused."""
        return self._stored.is_kept

    @property
    def has_worker(self) -> bool:
        """Whether some process runs it, and so takes its commands. It is quick to ask."""
        return self._stored.events.has_writer

    @property
    def needs_approval(self) -> bool:
        """Whether its run has asked, and nothing has happened since. It is quick to ask."""
        return isinstance(next(self._newest_events(), None), AwaitingApproval) and self.has_worker

    @property
    def last_seq(self) -> int:
        return self._stored.events.last_seq

    @property
    def is_in_worktree(self) -> bool:
        return bool(self._stored.places.worktree)

    @property
    def is_ticket(self) -> bool:
        with contextlib.suppress(UserError):  # its journal is damaged, which its status tells
            return bool(self._state.start.ticket)
        return False

    @property
    def has_files(self) -> bool:
        """Whether its worktree is still there."""
        return is_there(self._stored.places)

    @property
    def was_run_here(self) -> bool:
        return GoalFolder(self._stored.places).was_run_here(self.id)

    @property
    def progress(self) -> Progress:
        return progress_of(self._state)

    @property
    def measurements(self) -> list[Measured]:
        """Of a goal with a number: the start's, and each round's."""
        return measurements_of(self._state.number)

    @property
    def plan_page(self) -> str:
        """The plan with its milestones, as Markdown."""
        state = self._state
        return plan_page(state) if state.plan else ""

    @property
    def milestones(self) -> list[tuple[str, MilestoneState]]:
        """Each with its title. A plan that names none has one, for the whole goal."""
        return [(title_of(each), each.state) for each in as_shown(self._state)]

    @property
    def report(self) -> str:
        """The developer's last."""
        return self._state.report

    def recent_events(self, count: int) -> list[Event]:
        """The last ones that a person reads, oldest first. It takes no longer for a goal with very many."""
        readable = (event for event in self._newest_events() if line_for(event) is not None or _ends_a_card(event))
        return list(itertools.islice(readable, count))[::-1]

    def mark_as_unseen(self) -> None:
        """Until somebody has followed it to its result."""
        with contextlib.suppress(OSError):
            unseen_folder(self._stored.places).mkdir(parents=True, exist_ok=True)
            (unseen_folder(self._stored.places) / self.id).touch()

    def mark_as_seen(self) -> None:
        with contextlib.suppress(OSError):
            (unseen_folder(self._stored.places) / self.id).unlink()

    async def rollback_question(self, target: str, may_pause_worker: bool = False) -> str:
        """What a rollback would do. Like the rollback itself, it first pauses a goal that runs here."""
        if self.is_running or (may_pause_worker and self.has_worker):
            await self._pause_for_rollback(target)
        await self._finish_here()
        return await finish_in_thread(self._stored.rollback_question, target)

    async def question_for(self, step: NextStep) -> str:
        """What to ask the user before it. Empty if it would change nothing."""
        from nexforge.goal.next_steps import question_for

        with own_language(self._language):
            return await finish_in_thread(question_for, self._stored, step)

    async def question_of_doubt(self, command: NextStep | Rollback) -> str:
        """Whether files that may be the user's are the goal's. A yes sets `with_uncertain`. Empty if there are none."""
        from nexforge.goal.next_steps import question_of_doubt

        with own_language(self._language):
            return await finish_in_thread(question_of_doubt, self._stored, command)

    async def failing_without(self, names: Sequence[str], on_event: Emit) -> Sequence[str]:
        """The checks that fail once these files are as they were before the goal."""
        from nexforge.goal.next_steps.labelling import failing_without

        return await failing_without(self._stored, self._read_config(), names, on_event)

    async def land_on(self, branch: Branch, note: str, on_event: Emit) -> Landing | Misfit:
        """Tries its work on a backlog's branch. `note` goes into the commit's message."""
        from nexforge.goal.next_steps.landing import Trial

        return await Trial(self._stored, branch, self._read_config(), on_event).land(note)

    async def try_merge(self, source: str, work: str, branch: Branch, on_event: Emit) -> str:
        """In its worktree: a commit that merges `work`, the last of the branch `source`, and passes the checks."""
        from nexforge.goal.next_steps.landing import Trial

        return await Trial(self._stored, branch, self._read_config(), on_event).merge(work, source)

    def move_onto_checkout(self, failure: str) -> Moved:
        """For `Goals.move`, after a merge has failed. Blocking."""
        from nexforge.goal.next_steps.merge import move_onto_checkout

        return move_onto_checkout(self._stored, failure)

    def give_up_worktree(self) -> str:
        """And its branch, once its work has been merged as another commit. Returns what was kept. Blocking."""
        from nexforge.goal.next_steps.discard import give_up_worktree

        return give_up_worktree(self._stored)

    def review_part(self) -> ReviewPart:
        return self._stored.review_part(self.is_running)

    def export(self, reason: str, has_failed: bool = False) -> tuple[dict[str, bytes], list[str] | None]:
        """Its receipt with this reason and its pages, by name. Also the files that it added or changed, if known."""
        return self._stored.export(reason, has_failed)

    def sandbox_around(self, places: Places) -> Sandbox:
        """Its sandbox, for a folder that holds its project."""
        config = self._read_config()
        sandbox = sandbox_for(replace(config, places=places))
        confine(sandbox, config, self._state.proof_terms)
        return sandbox

    @property
    def _state(self) -> State:
        return self._run.runner.state if self._run and self._run.runner else self._stored.read_state()

    def _read_config(self) -> Config:
        if self._run:
            return self._run.config
        return replace(self._read_checkouts_config(lambda event: None), places=self._stored.places)

    def _newest_events(self) -> Iterator[Event]:
        return (event for _, event in itertools.islice(self._stored.events.backwards(), MAX_LOOKED_BACK))

    async def _stored_events(self, after: int, follow: bool) -> AsyncIterator[Event]:
        """A run that was killed, or a goal that was stopped while it was paused, has stored no result. It gets one."""
        while True:
            async for event in self._stored.events.read(after, follow):
                after = event.seq
                yield event
            last, status = next(self._newest_events(), None), await asyncio.to_thread(self.status)
            has_result = (
                isinstance(last, GoalResult) and last.seq <= after and status.status in ("running", last.status)
            )
            if has_result or (status.status == "running" and not follow):
                break
            if last and last.seq > after:
                continue
            if status.status != "running":
                yield replace(status, seq=after + 1)
                break
            await asyncio.sleep(LOCK_POLL_SECONDS)
        if status.status != "running":
            self.mark_as_seen()

    async def _send_to_worker(self, command: Steering) -> Event | None:
        answer = await CommandChannel(self._stored.events).send(command)
        if isinstance(command, Pause):
            await self.wait()
        return answer

    async def _take_step(self, step: NextStep, on_event: Emit) -> str:
        from nexforge.goal.next_steps import carry_out

        return await carry_out(self._stored, step, self._read_config(), self._numbering(on_event), self._command_name)

    def _numbering(self, on_event: Emit) -> Emit:
        return lambda event: on_event(self._stream.numbered(event))

    def _begin_numbering(self) -> None:
        self._stream.begin(self.id, count_facts(self._stored.folder), self.last_seq)

    async def _finish_here(self) -> None:
        if self._run:
            await self._run.finish()

    async def _pause_for_rollback(self, target: str) -> None:
        target_named(self._state, target)  # a slip must not pause the goal
        await self.send(Pause())

    def _change_stored(self, command: Steering | Rollback) -> Event:
        match command:
            case Stop():
                return Notice(self._stored.stop())
            case Rollback(target, with_uncertain):
                return self._stored.roll_back(str(target), self._command_name, with_uncertain)
            case SetLimit() | SetTerm():
                config = self._read_config()
                return terms_shown(config, self._stored.amend(lambda state: changes_for(config, state, command)))
            case Pause() if (status := self._stored.status()).status != "running":
                return status
        raise UserError(t("goal.not_running"), "not_running")


def _ends_a_card(event: Event) -> bool:
    return isinstance(event, ToolFinished | HandedOff | AwaitingApproval | GoalResult)
