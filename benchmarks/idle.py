"""What waiting costs: the share of a core, and the requests, while nothing happens."""

import time

import psutil

from benchmarks.night import GOAL, goal_command, make_project, playing
from benchmarks.rig import Row, staged, workers_in
from benchmarks.server import Say
from benchmarks.terminal import in_terminal

SETTLING_SECONDS, WATCHED_SECONDS = 5, 15
JOB = [
    Say(tool="run_background", arguments={"command": "sleep 100"}),
    Say(tool="wait_for_job", arguments={"job_id": 1, "timeout": 100}),
]
QUOTA = [Say(retry_after=100)]


def cost_of_waiting(installed, steps, in_app):
    with staged(installed, playing([steps])) as (stage, server):
        make_project(stage.project)
        words = [word for word in goal_command(stage, 1) if word != "--json"]
        with in_terminal(stage, stage.nf() if in_app else words) as terminal:
            if in_app:
                terminal.until_it_takes_keys()
            for keys in ("\x15", f"/goal {GOAL}", "\r", "y", "", "", "yes", "\r") if in_app and steps else ():
                terminal.type(keys)
                terminal.read(1)
            terminal.read(SETTLING_SECONDS)
            if steps and len(server.asked) != 1 + len(steps):
                raise RuntimeError(f"it is not waiting as planned, after {len(server.asked)} requests")
            ours, asked = [psutil.Process(terminal.process.pid), *workers_in(stage)], len(server.asked)
            return share_of_a_core(ours, lambda: terminal.read(WATCHED_SECONDS)), len(server.asked) - asked


def share_of_a_core(processes, wait):
    def used():
        return sum(sum(each.cpu_times()[:4]) for each in processes)

    before, began = used(), time.perf_counter()
    wait()
    return (used() - before) / (time.perf_counter() - began)


def measure(installed, _):
    cases = {
        "idle app": ([], True),
        "a job": (JOB, False),
        "a job in the app": (JOB, True),
        "a quota": (QUOTA, False),
        "a quota in the app": (QUOTA, True),
    }
    costs = {name: cost_of_waiting(installed, *case) for name, case in cases.items()}
    requests = sum(asked for _, asked in costs.values())
    figure = ", ".join(f"{name} {share:.1%}" for name, (share, _) in costs.items()) + f"; {requests} requests"
    is_met = not requests and all(share < 0.01 for share, _ in costs.values())
    return [Row("share of a core while waiting", figure, "under 1%; no tokens", is_met)]
