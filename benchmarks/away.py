"""What detached goals and worktrees cost, on a scripted model: .venv/bin/python -m benchmarks.away

For Linux. It measures the NexForge that this Python has installed.
"""

import argparse
import asyncio
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.idle import JOB, SETTLING_SECONDS, WATCHED_SECONDS, share_of_a_core
from benchmarks.machine import machine
from benchmarks.night import goal_command, make_project, playing
from benchmarks.rig import Row, ms, staged, workers_in
from benchmarks.server import Say
from benchmarks.terminal import in_terminal
from nexforge import Goals, events
from nexforge.config.keys import Keys
from nexforge.config.places import Places
from nexforge.goal.store.event_log import EventLog, EventWriter
from nexforge.goal.worktree.creating import check_out_files, count_uncommitted, create_worktree
from nexforge.goal.worktree.environment import copy_ignored_files, make_own_repository
from nexforge.snapshots.taking import Snapshots
from nexforge.tools.workspace import Workspace

EVENTS, FILES, TIMED_EVENTS = 100_000, 50_000, 500
LAST = "the_last_file"
IDENTITY = "[user]\nname = Benchmark\nemail = benchmark@example.invalid\n"


def detach(stage, rounds=1):
    stage.start([*goal_command(stage, rounds), "--detach"]).wait()
    os.environ["NEXFORGE_HOME"] = str(stage.home / ".nexforge")
    return Goals(stage.project).current()


def time_until(stage, command, text, runs):
    def once():
        with in_terminal(stage, command) as terminal:
            terminal.expect(text)
            return time.perf_counter() - terminal.began

    return statistics.median(once() for _ in range(runs))


def add_events(stage, goal):
    """Of a long night: calls with their results, and the pieces of thought between them."""
    log = EventLog(Places.of(stage.project), goal.id)
    writer, first = EventWriter(log, Keys()), log.last_seq + 1
    for number in range(EVENTS):
        call, name = str(number // 5), LAST if number >= EVENTS - 5 else f"src/module_{number}.py"
        started, numbered = ("developer", call, "read_file"), {"id": goal.id, "seq": first + number}
        kinds = {
            3: events.ToolStarted(*started, name, **numbered),
            4: events.ToolFinished(*started, True, "a line of the file\n" * 50, **numbered),
        }
        writer.append(kinds.get(number % 5, events.ThinkingPiece("developer", "thought ", **numbered)))
    writer.close()


def measure_waiting_and_attaching(installed, runs):
    with staged(installed, playing([JOB])) as (stage, _):
        make_project(stage.project)
        empty = time_until(stage, stage.nf(), "deepseek-flash", runs)
        goal = detach(stage)
        time.sleep(SETTLING_SECONDS)
        [worker] = workers_in(stage)
        share = share_of_a_core([worker], lambda: time.sleep(WATCHED_SECONDS))
        memory = worker.memory_info().rss / 1e6
        short = time_until(stage, stage.nf("goal", "attach"), "wait_for_job", runs)
        add_events(stage, goal)
        app, lines = (time_until(stage, stage.nf(*words), LAST, runs) for words in ((), ("goal", "attach")))
    many = f"a goal with {EVENTS:,} events"
    return [
        Row(
            f"`nf` shows the last event of {many}",
            f"{ms(app)}: {app / empty:.2f} times an empty start ({ms(empty)})",
            "at most 1.5 times",
            app <= 1.5 * empty,
        ),
        Row(
            "`nf goal attach` does",
            f"{ms(lines)}: {lines / short:.2f} times a new goal ({ms(short)})",
            "at most 1.5 times",
            lines <= 1.5 * short,
        ),
        Row(
            "a worker that waits",
            f"{share:.2%} of a core, {memory:.0f} MB",
            "under 1%; under 100 MB",
            share < 0.01 and memory < 100,
        ),
    ]


def measure_delay(installed, _):
    """From the model's reply, through the worker, to a reader in this process."""
    seeded = random.Random(0)

    def steps():
        time.sleep(1)  # for the reader to begin
        for number in range(TIMED_EVENTS):
            time.sleep(seeded.uniform(0, 0.04))
            given = {
                "path": f"src/module_{number % 40}.py",
                "start_line": number // 40 + 1,
                "end_line": number // 40 + 1,
            }
            yield Say(tool="read_file", arguments=given)
        yield Say("Done.")

    async def delays(goal, server):
        return [
            time.perf_counter() - server.asked[int(event.call_id.removeprefix("call_")) - 1].answered
            async for event in goal.events()
            if isinstance(event, events.ToolStarted)
        ]

    with staged(installed, playing([steps(), [Say("Done.")] * 5])) as (stage, server):
        make_project(stage.project)
        found = asyncio.run(delays(detach(stage, 6), server))
    p99 = statistics.quantiles(found, n=100)[98]
    figure = f"{ms(p99)} at p99, {ms(statistics.median(found))} at the median, of {len(found)}"
    return [Row("an event reaches a viewer", figure, "50 ms at p99", p99 <= 0.05)]


def timed(function, *arguments):
    os.sync()  # or one run would pay for the writes of the one before
    began = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - began, result


def whole_worktree(checkout):
    places = create_worktree(checkout, "Measure it")
    check_out_files(places)
    count_uncommitted(checkout)
    copy_ignored_files(places)
    if places.is_mounted:
        make_own_repository(places)
    return places


def measure_large_project(_, runs):
    def git(*arguments):
        subprocess.run(["git", "-c", "gc.auto=0", *arguments], cwd=project, check=True, capture_output=True)

    def first_snapshot(places):
        snapshots = Snapshots(Workspace(places, Keys()))
        return timed(snapshots.take)[0], timed(snapshots.finish_copying)[0]

    with tempfile.TemporaryDirectory() as folder:
        root, seeded = Path(folder).resolve(), random.Random(0)
        (root / "gitconfig").write_text(IDENTITY)
        os.environ["GIT_CONFIG_GLOBAL"] = str(root / "gitconfig")
        project = root / "project"
        for number in range(FILES):
            (file := project / f"part{number // 500}/unit{number // 10}/f{number}.py").parent.mkdir(
                parents=True, exist_ok=True
            )
            file.write_text("".join(f"value_{n} = {seeded.randrange(10**9)}\n" for n in range(100)))
        (project / ".gitignore").write_text("__pycache__/\n*.log\n/build/\n")
        for arguments in (("init", "-q"), ("add", "-A"), ("commit", "-qm", "start"), ("gc", "-q"), ("status",)):
            git(*arguments)
        checkout, plain, ours, snapshots = Places(project, root / "home"), [], [], []
        for number in range(min(runs, 3)):
            plain.append(timed(git, "worktree", "add", "-q", "-b", f"plain{number}", root / f"plain{number}")[0])
            seconds, places = timed(whole_worktree, checkout)
            ours.append(seconds)
            snapshots.append((*first_snapshot(checkout), first_snapshot(places)[0]))
    plain, ours = statistics.median(plain), statistics.median(ours)
    here, copying, there = map(statistics.median, zip(*snapshots, strict=True))
    return [
        Row(
            f"a worktree of {FILES:,} files",
            f"{ours:.1f} s: {ours / plain:.2f} times `git worktree add` ({plain:.1f} s)",
            "at most 1.2 times",
            ours <= 1.2 * plain,
        ),
        Row(
            "its first snapshot",
            f"{here:.1f} s in the checkout, {there:.1f} s in the new worktree; "
            f"then {copying:.1f} s of copying while the director plans",
            "at most 2 s",
            max(here, there) <= 2,
        ),
    ]


MEASURES = {"attach": measure_waiting_and_attaching, "delay": measure_delay, "large": measure_large_project}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", nargs="+", choices=MEASURES, default=list(MEASURES))
    parser.add_argument("--runs", type=int, default=9, help="of each start")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "nexforge").symlink_to(sys.prefix)
        rows = [row for name in options.only for row in MEASURES[name](Path(folder), options.runs)]
    print(f"{machine()}; a scripted model\n\n| measure | measured | target | |\n|---|---|---|---|", *rows, sep="\n")
    return int(not all(row.is_met for row in rows))


if __name__ == "__main__":
    sys.exit(main())
