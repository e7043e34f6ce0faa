"""`nf backlog`."""

import argparse
import asyncio
import contextlib
from collections.abc import Callable

from nexforge.backlog.events import BacklogStatus
from nexforge.backlog.planning import Plan
from nexforge.backlog.service import Backlog
from nexforge.backlog.sources import Source
from nexforge.backlog.text import headline_of
from nexforge.base.errors import UserError
from nexforge.base.wording import t
from nexforge.chat.backlog_commands import BacklogSession
from nexforge.chat.goal_commands.session import GoalSession
from nexforge.cli.backlog_morning import COMMAND, show_morning
from nexforge.cli.console import agrees, on_signals, run_until_signal, show, show_json, tell
from nexforge.cli.goal_view import ShellGoalView
from nexforge.cli.live_table import EXIT_CODES, LiveTable
from nexforge.cli.progress import notify
from nexforge.cli.terms import terms_from
from nexforge.config.loading import Config, load_config
from nexforge.config.places import Places, typed_path
from nexforge.display.figures import Meter, checked_jobs, dollars
from nexforge.events import EventData
from nexforge.goal.service import Goals


def run_backlog(config: Config, arguments: argparse.Namespace) -> int:
    backlog, source = Backlog(Goals.for_face(config)), None
    if arguments.label:
        source = Source(label=arguments.label)
    elif arguments.source:
        source = Source(str(typed_path(arguments.source).resolve()))
    config = backlog.config_for(config, source)
    plan = backlog.plan(config, source, terms_from(arguments), checked_jobs(arguments.jobs))
    for warning in plan.warnings:
        tell(f"nf: {warning}")
    if plan.question and not (arguments.yes or agrees(plan.question)):
        return EXIT_CODES["stopped"]
    return _start(backlog, config, plan, arguments)


def administer_backlog(places: Places, arguments: argparse.Namespace) -> int:
    with contextlib.suppress(UserError):
        load_config(places)  # for its language
    session = BacklogSession(GoalSession(ShellGoalView(Goals.for_face(places), names_id=True)))
    backlog = session.backlog
    if arguments.verb == "status":
        _show_status(backlog.take_news() or backlog.status(), arguments.json, arguments.all)
        return 0
    if arguments.verb == "answer":
        config = backlog.config_of_last_run()
        tell(t("backlog.answered", name=backlog.answer(arguments.name, arguments.message, config.keys.mask)))
        return 0 if backlog.is_running else _start(backlog, config, backlog.plan_as_approved(), arguments)

    async def run() -> int:
        if arguments.verb == "pause":
            await session.pause()
        elif arguments.verb == "review":
            await session.review(arguments.html)
        else:
            await session.take_step(arguments.verb, arguments.name, arguments.yes)
        return 0

    try:
        exit_code = run_until_signal(run())
    except UserError as error:
        if error.cause not in ("conflict", "checks_fail"):
            raise
        tell(f"nf: {error}")
        return 1
    return EXIT_CODES["stopped"] if exit_code is None else exit_code


def _start(backlog: Backlog, config: Config, plan: Plan, arguments: argparse.Namespace) -> int:
    if arguments.detach:
        backlog.detach(config, plan)
        if arguments.json:
            show_json(backlog.status())
        else:
            show(t("backlog.detached", command=COMMAND))
        return 0
    status = asyncio.run(_run(backlog, config, plan, arguments.json))
    notify(headline_of(status))
    _show_status(status, arguments.json)
    return EXIT_CODES[status.status]


async def _run(backlog: Backlog, config: Config, plan: Plan, as_json: bool) -> BacklogStatus:
    table = _BacklogTable(plan, is_quiet=as_json)

    def show_event(event: EventData) -> None:
        if as_json:
            show_json(event)
        table.on_event(event)

    with backlog.running(config, plan, show_event) as run:
        table.spent_on = run.spent_on
        on_signals(lambda: run.pause(t("backlog.paused")), lambda: run.pause(t("ending.terminated")))
        with table.shown():
            return await run.run()


def _show_status(status: BacklogStatus, as_json: bool, shows_all: bool = False) -> None:
    if as_json:
        show_json(status)
    else:
        show_morning(status, shows_all)


class _BacklogTable(LiveTable):
    def __init__(self, plan: Plan, is_quiet: bool) -> None:
        super().__init__([ticket.name for ticket in plan.tickets], is_quiet)
        self._budget = plan.terms.budget_usd
        self.spent_on: Callable[[str | None], Meter] = lambda name: Meter()

    def cost_of(self, name: str) -> str:
        spent = self.spent_on(name)
        return spent.cost if spent.cost_usd or self.rows[name].round else ""

    def totals(self) -> str:
        landed = sum(row.state == "landed" for row in self.rows.values())
        budget = dollars(self._budget) if self._budget else "∞"
        counted = t("backlog.count_landed", landed=landed, all=len(self.rows))
        return f"{counted} · {t('backlog.spent', cost=self.spent_on(None).cost)} · {t('backlog.budget', budget=budget)}"
