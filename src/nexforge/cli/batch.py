"""`nf batch`."""

import argparse
import asyncio
import contextlib
import importlib.util
from collections import Counter, defaultdict

from nexforge.base.errors import UserError
from nexforge.base.text import listed, one_line
from nexforge.base.wording import t
from nexforge.batch.events import BatchEnded
from nexforge.batch.file import Batch, read_batch, without_login
from nexforge.batch.results import Results
from nexforge.batch.run import BatchRun
from nexforge.cli.batch_table import BatchTable
from nexforge.cli.console import agrees, on_signals, show_json, tell
from nexforge.cli.live_table import EXIT_CODES
from nexforge.config.loading import Config, load_config
from nexforge.config.places import Places, typed_path
from nexforge.display.figures import checked_jobs, dollars
from nexforge.events import EventData
from nexforge.goal.service import Goals
from nexforge.providers.endpoint import director_endpoint, require_usable

JOBS_HERE, LEAST_JOBS_ON_CLUSTER = 4, 16


def run_batch(config: Config, arguments: argparse.Namespace) -> int:
    file = typed_path(arguments.file)
    batch = read_batch(file, config)
    out = typed_path(arguments.out) if arguments.out else file.with_name(f"{file.stem}-results")
    checked_jobs(arguments.jobs)
    if not arguments.scheduler:
        home = config.places.home  # this folder's own settings are none of a clone's
        own = load_config(Places(home, home), config.flags)
        require_usable(own, director_endpoint(own))
    elif not importlib.util.find_spec("distributed"):
        raise UserError(t("batch.no_dask"))
    if arguments.yes:
        programs = filter(None, (Goals.outside_program(entry.developer) for entry in batch.entries))
        for program in dict.fromkeys(programs):  # the question's warning
            tell(t("outside.spending", name=program))
    elif not _is_approved(batch, Results(out, batch.entries)):
        return EXIT_CODES["stopped"]
    with Results.held(out, batch.entries) as results:
        ended = asyncio.run(_run(config, batch, results, arguments))
    return EXIT_CODES[ended.status]


def _is_approved(batch: Batch, results: Results) -> bool:
    """Every command that the file would run is shown whole, once."""
    entries = [entry for entry in batch.entries if not results.finished(entry)]
    if not entries:
        return True
    alike: dict[tuple[str, tuple[str, ...], str | None], Counter[str]] = defaultdict(Counter)
    for entry in entries:
        alike[entry.text, entry.checks, entry.developer][
            without_login(entry.project) + (entry.ref and f"@{entry.ref}")
        ] += 1
    lines = []
    for (text, checks, developer), counts in alike.items():
        projects = [f"{project} ({count})" if count > 1 else project for project, count in counts.items()]
        lines += [one_line(text, 200), f"  {t('batch.projects', names=listed(projects, 50))}"]
        lines += [f"  $ {check}" for check in checks] or [f"  {t('batch.no_checks')}"]
        if program := Goals.outside_program(developer):
            lines.append(f"  {t('outside.developer', command=developer)}")
            lines.append(f"  {t('outside.spending', name=program)}")
    budget = dollars(batch.budget_usd) if batch.budget_usd else "∞"
    lines += ["", t("batch.terms", count=len(entries), budget=budget, spent=dollars(sum(results.spent.values())))]
    return agrees("\n".join([*lines, t("batch.question")]))


async def _run(config: Config, batch: Batch, results: Results, arguments: argparse.Namespace) -> BatchEnded:
    table = BatchTable(batch, results, is_quiet=arguments.json)

    def show(event: EventData) -> None:
        if arguments.json:
            show_json(event)
        table.on_event(event)

    batch_run = BatchRun(config, batch, results, show)
    async with contextlib.AsyncExitStack() as stack:
        cluster, jobs = None, JOBS_HERE
        if arguments.scheduler:
            from nexforge.batch.cluster import Cluster

            cluster = await stack.enter_async_context(Cluster.connected(arguments.scheduler, results.budget_used))
            jobs = max(cluster.threads, LEAST_JOBS_ON_CLUSTER)
            if not cluster.threads:
                tell(f"nf: {t('batch.no_workers')}")
        on_signals(lambda: batch_run.pause(t("batch.interrupted")), lambda: batch_run.pause(t("ending.terminated")))
        with table.shown():
            ended = await batch_run.run(arguments.jobs or jobs, cluster)
    if arguments.json:
        show_json(ended)
    else:
        table.conclude(ended)
    return ended
