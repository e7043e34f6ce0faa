"""`Backlog`: the only way into a project's backlog, for every face."""

import asyncio
import contextlib
from collections.abc import Callable, Iterator

from nexforge.backlog import delivering
from nexforge.backlog.board import Board
from nexforge.backlog.dropping import Drop
from nexforge.backlog.events import BacklogStatus
from nexforge.backlog.order import Names
from nexforge.backlog.planning import Plan, overridden, plan_for
from nexforge.backlog.record import DEFAULT_JOBS, RECORD_VERSION, Answer, Record, Store
from nexforge.backlog.run import BacklogRun
from nexforge.backlog.sources import Source
from nexforge.backlog.status import status_of
from nexforge.backlog.text import by_urgency, overview_of
from nexforge.base.errors import UserError
from nexforge.base.text import one_line
from nexforge.base.threads import finish_in_thread
from nexforge.base.wording import t
from nexforge.commands import MAX_TEXT_CHARACTERS, Terms
from nexforge.config.loading import Config, load_config
from nexforge.events import Emit, EventData
from nexforge.goal.service import Goals
from nexforge.system.background import order_for, start_worker
from nexforge.system.git import current_branch

WORKER = "nexforge.backlog.worker"
POLL_SECONDS = 0.1


class Backlog:
    """The backlog that was last run in a project. Methods that are not async block."""

    def __init__(self, goals: Goals) -> None:
        self._goals, self._store = goals, Store(goals.places)

    # The evening

    def plan(self, config: Config, source: Source | None, given: Terms, jobs: int | None = None) -> Plan:
        """With no source it is the last one, on its terms unless others are given."""
        if self._store.is_locked:
            raise UserError(t("backlog.is_running"), "goal_running")
        if not source:
            last = self._board().record
            source, given, jobs = last.source, overridden(last.terms, given), jobs or last.jobs
        return plan_for(Board(self._goals, self._store, self._record_for(source)), config, given, jobs or DEFAULT_JOBS)

    def plan_as_approved(self) -> Plan:
        """The last one again, so that nothing needs to be asked."""
        record = self._board().record
        return Plan(record.source, record.tickets, record.terms, record.jobs)

    @contextlib.contextmanager
    def running(self, config: Config, plan: Plan, show: Callable[[EventData], None]) -> Iterator[BacklogRun]:
        with self._store.locked():
            record = self._record_for(plan.source)
            record.tickets, record.terms, record.jobs = plan.tickets, plan.terms, plan.jobs
            record.flags = dict(config.flags)
            board = Board(self._goals, self._store, record)
            board.catch_up()
            board.save()
            yield BacklogRun(config, board, show)

    def detach(self, config: Config, plan: Plan) -> None:
        start_worker(config.places, WORKER, order_for(config, plan))

    def config_for(self, config: Config, source: Source | None) -> Config:
        """The last backlog goes on with its own models, unless a flag names others."""
        return config if source or config.flags.get("models") else self.config_of_last_run()

    def config_of_last_run(self) -> Config:
        return load_config(self._goals.places, self._board().record.flags)

    async def pause(self) -> bool:
        """Returns when it has paused. False if it was not running."""
        was_running = False
        while await asyncio.to_thread(lambda: self._store.is_locked):
            was_running = True
            self._store.pause_request.touch()
            await asyncio.sleep(POLL_SECONDS)
        return was_running

    # The morning

    @property
    def is_running(self) -> bool:
        return self._store.is_locked

    def status(self) -> BacklogStatus:
        is_running = self._store.is_locked  # first, so that a run which has just ended is read whole
        return status_of(self._board(), is_running)

    def take_news(self) -> BacklogStatus | None:
        """Of one that is running, or has ended in the background with nobody looking. The latter is told once."""
        mark = self._goals.places.unseen_backlog
        if not mark.exists():
            return None
        status = self.status()
        if status.status != "running":
            mark.unlink(missing_ok=True)
        return status

    def mark_as_unseen(self) -> None:
        self._goals.places.unseen_backlog.touch()

    def review_page(self) -> str:
        board = self._board()
        status = status_of(board, self._store.is_locked)
        landed = [each for each in board.record.attempts if each.goal_id in board.landed_ids]
        goals = {}
        for view in by_urgency(status.tickets):
            key = next(ticket.key for ticket in board.record.tickets if ticket.name == view.name)
            on_branch = [each for each in landed if each.key == key]  # several, if it was edited after it had landed
            for number, attempt in enumerate(on_branch, 1):
                if goal := board.goal_of(attempt):
                    goals[one_line(view.title, 200) + (f" ({number})" if number > 1 else "") + f" · {view.name}"] = goal
        return self._goals.review_page(
            t("backlog.page_title", source=board.record.source.title), overview_of(status), goals
        )

    def answer(self, name: str, text: str, mask: Callable[[str], str]) -> str:
        """It is stored, and the backlog's run passes it on. Returns the ticket's name."""
        board = self._board()
        ticket = Names(board.record.tickets).chosen(name)
        if not text.strip():
            raise UserError(t("away.empty_message"))
        if len(text) > MAX_TEXT_CHARACTERS:
            raise UserError(t("turn.message_too_long", limit=f"{MAX_TEXT_CHARACTERS:,}"))
        if ticket not in board.unfinished():
            raise UserError(t("backlog.nothing_to_answer", name=ticket.name))
        attempt = board.attempt_at(ticket)
        goal = board.goal_of(attempt)
        if attempt and goal and not attempt.trouble and goal.status().status == "achieved":
            raise UserError(t("backlog.only_to_land", name=ticket.name))
        self._store.add_answer(board.record, Answer(ticket.key, mask(text.strip())))
        return ticket.name

    def question_for(self, word: str, name: str = "") -> str:
        """Before `drop`, `merge` or `pr`. Empty if it would change nothing."""
        with self._store.locked():
            board = self._board()
            if word == "drop":
                return Drop(board, Names(board.record.tickets).chosen(name)).question
            return delivering.merge_question(board) if word == "merge" else delivering.pull_request_question(board)

    async def carry_out(self, word: str, name: str, emit: Emit) -> str:
        """Returns what to tell the user."""
        with self._store.locked():
            board = await asyncio.to_thread(self._board)
            if word == "drop":
                drop = await asyncio.to_thread(Drop, board, Names(board.record.tickets).chosen(name))
                return await drop.carry_out(emit)
            if word == "merge":
                return await delivering.merge(board, emit)
            return await finish_in_thread(delivering.open_pull_request, board, self.config_of_last_run(), emit)

    def _board(self) -> Board:
        if not (record := self._store.latest()):
            raise UserError(t("backlog.none"), "not_found")
        return Board(self._goals, self._store, record)

    def _record_for(self, source: Source) -> Record:
        branch, head = self._goals.new_branch(f"backlog {source.title}")
        new = Record(RECORD_VERSION, source, branch, head, current_branch(self._goals.places.project))
        return self._store.of_source(source) or new
