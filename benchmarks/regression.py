"""This checkout beside an earlier commit, on a scripted model: .venv/bin/python -m benchmarks.regression REVISION

It installs both, and runs them in turn, so that a machine whose speed drifts slows both alike.
"""

import argparse
import itertools
import json
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks.app import opening
from benchmarks.machine import machine
from benchmarks.night import goal_command, make_project, playing, short_round
from benchmarks.one_shots import STEPS, run_once
from benchmarks.programs import OURS, ROOT, install_python_package
from benchmarks.rig import ms, running, staged

ROUNDS = 30


def one_shot_start(installed):
    return run_once(installed, OURS, 0)[0]


def tool_step(installed):
    _, asked = run_once(installed, OURS, STEPS)
    return statistics.mean(new.arrived - old.answered for old, new in itertools.pairwise(asked))


def goal(installed):
    """Seconds to the first request, and for a round."""
    with staged(installed, playing(map(short_round, itertools.count()))) as (stage, server):
        make_project(stage.project)
        started = time.perf_counter()
        with running(stage.start(goal_command(stage, ROUNDS), stdout=subprocess.PIPE)) as process:
            began = [time.perf_counter() for line in process.stdout if json.loads(line)["type"] == "round"]
        if len(began) != ROUNDS:
            raise RuntimeError(f"The goal ran {len(began)} of {ROUNDS} rounds")
        return server.asked[0].arrived - started, (began[-1] - began[0]) / (ROUNDS - 1)


def measure(installed):
    goal_start, goal_round = goal(installed)
    return {
        "a one-shot, start to first request": one_shot_start(installed),
        "own time per tool step": tool_step(installed),
        "the app, start to a prompt": opening(installed, OURS),
        "a goal, start to first request": goal_start,
        "a round of a goal": goal_round,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("revision")
    parser.add_argument("--runs", type=int, default=21)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        source, earlier, present = (Path(folder, name).resolve() for name in ("source", "earlier", "present"))
        subprocess.run(["git", "clone", "-q", ROOT, source], check=True)
        subprocess.run(["git", "-C", source, "checkout", "-q", options.revision], check=True)
        install_python_package(earlier, OURS, source)
        install_python_package(present, OURS, ROOT)
        runs = {earlier: [], present: []}
        for number in range(options.runs):
            for installed in (earlier, present) if number % 2 else (present, earlier):
                runs[installed].append(measure(installed))
    print(f"{machine()}; a scripted model; medians of {options.runs} runs\n")
    print(f"| measure | {options.revision} | now | ratio of each pair: median (quartiles) |\n|---|---|---|---|")
    for name in runs[present][0]:
        old, new = ([run[name] for run in runs[installed]] for installed in (earlier, present))
        low, middle, high = statistics.quantiles([after / before for before, after in zip(old, new, strict=True)])
        ratio = f"{middle:.2f} ({low:.2f} to {high:.2f})"
        print(f"| {name} | {ms(statistics.median(old))} | {ms(statistics.median(new))} | {ratio} |")


if __name__ == "__main__":
    main()
