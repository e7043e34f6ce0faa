"""Long goals: the input bill of 30 rounds, and whether the thousandth round is as light as the hundredth."""

import itertools
import json
import os
import random
import statistics
import subprocess
import sys
import time

import psutil

from benchmarks.rig import Row, ms, running, staged
from benchmarks.server import Say, tools_in
from nexforge.providers.prices import own_rates
from nexforge.providers.token_counts import TokenCounts

ROUNDS, STEPS, LONG_ROUNDS = 30, 20, 1000
CHEAP, STRONG = "deepseek-flash", "deepseek-v4-pro"
MODULES, FUNCTIONS = 40, 40
CHECK = "sh check.sh"
GOAL = "Make every function of src/ check its argument."
THOUGHT = "The next thing to settle is how this function treats its argument, and who calls it. " * 4
REPORT = (
    "Done: " + "guarded the functions of this round's modules. " * 6 + "\nVerified: ran the check.\nNot done: the rest."
)


def make_project(project):
    """Modules of about 6 KB, and a check that fails with 25 lines of output."""
    seeded = random.Random(0)
    (project / "src").mkdir()
    for module in range(MODULES):
        functions = (
            f'def step_{module}_{n}(value):\n    """Scales the value, for stage {seeded.randrange(1000)}."""\n'
            f"    scaled = value * {seeded.randrange(10**6)}  # mark {n}.\n    return round(scaled, {n % 5})\n\n\n"
            for n in range(FUNCTIONS)
        )
        (project / f"src/module_{module}.py").write_text("".join(functions))
    (project / "check.sh").write_text("grep -c 'is checked' src/*.py | tail -n 24; cat src/*.py | cksum; exit 1\n")


def round_of_work(number):
    """Twenty steps. Two modules are needed in every round; of three more, one is new each round."""
    own = [2 + (number + offset) % (MODULES - 2) for offset in range(3)]
    steps = [("read_file", {"path": f"src/module_{module}.py"}) for module in (0, 1, *own)]
    for place, module in enumerate(own):
        steps.append(("search_content", {"pattern": f"step_{module}_1", "context": 1}))
        for mark in (2 * place, 2 * place + 1):
            edit = {"search": f"# mark {mark}.\n", "replace": f"# {mark} is checked\n    assert value is not None\n"}
            steps.append(("edit_file", {"path": f"src/module_{module}.py", **edit}))
        steps.append(("run_shell", {"command": CHECK}))
    steps += [("run_shell", {"command": f"tail -n 30 src/module_{own[0]}.py"}), ("list_dir", {"path": "src"})]
    says = [
        *(Say(tool=tool, arguments=given, reasoning=THOUGHT) for tool, given in steps),
        Say(REPORT, reasoning=THOUGHT),
    ]
    assert len(says) == STEPS
    return says


def round_of_commands(number):
    """Twenty commands, each of which prints a hundred short lines."""
    starts = range(number * STEPS, (number + 1) * STEPS)
    commands = (f"seq {start} {start + 99}" for start in starts)
    says = [Say(tool="run_shell", arguments={"command": command}, reasoning=THOUGHT) for command in commands]
    return [*says, Say(REPORT, reasoning=THOUGHT)]


def playing(rounds):
    """Both roles. The developer's replies come from `rounds`."""
    work, reviews = itertools.chain.from_iterable(rounds), itertools.count(1)

    def script(body):
        if "edit_file" in tools_in(body):
            return next(work)
        instruction = (
            f"NEXT: Take part {next(reviews)}. " + "Guard each function of its modules, and run the check. " * 5
        )
        return Say(f"The diff matches the report, and more is left.\n{instruction}", reasoning=THOUGHT * 3)

    return script


def goal_command(stage, rounds):
    return stage.nf("goal", "run", GOAL, "--check", CHECK, "--max-rounds", str(rounds), "--budget", "0", "-y", "--json")


def requests_of(installed, as_goal, work=round_of_work):
    """The growing history is our own chat, with no director and an endless window."""
    with staged(installed, playing(map(work, range(ROUNDS)))) as (stage, server):
        make_project(stage.project)
        if not as_goal:
            stage.put(".nexforge/config.toml", "[models]\ncontext_window = 100_000_000\n")
        turns = [stage.nf("--auto", "--resume", "-p", f"{GOAL} Take part {n}.") for n in range(ROUNDS)]
        for command in [[*goal_command(stage, ROUNDS), "--director", STRONG]] if as_goal else turns:
            with running(stage.start(command)) as process:
                process.wait(900)
        expected = ROUNDS * len(work(0)) + (ROUNDS + 1) * as_goal
        expected_edits = ROUNDS * sum(step.tool == "edit_file" for step in work(0))
        edits = sum(file.read_text().count("is checked") for file in stage.project.glob("src/*.py"))
        if (len(server.asked), edits) != (expected, expected_edits):
            raise RuntimeError(f"{len(server.asked)} of {expected} requests were made, and {edits} edits")
    return server.asked


def bill(requests, model=""):
    """At one model's prices, or else each at those of the model that it named."""
    return sum(
        own_rates(model or each.model, at_peak=True).cost(TokenCounts(each.prompt_tokens, each.cached_tokens))
        for each in requests
    )


def measure_bill(installed, _):
    goal, growing = requests_of(installed, as_goal=True), bill(requests_of(installed, as_goal=False), CHEAP)
    ours, mixed, strong = bill(goal, CHEAP), bill(goal), bill(goal, STRONG)
    commands = bill(requests_of(installed, as_goal=True, work=round_of_commands), CHEAP)
    all_commands = bill(requests_of(installed, as_goal=False, work=round_of_commands), CHEAP)
    cached = sum(each.cached_tokens for each in goal) / sum(each.prompt_tokens for each in goal)
    return [
        Row(
            f"input bill of {ROUNDS} rounds of {STEPS} steps",
            f"${ours:.3f}: {ours / growing:.2f} times one growing history (${growing:.3f}); {cached:.1%} cached",
            "at most 0.5 times; at least 97%",
            ours <= growing / 2 and cached >= 0.97,
        ),
        Row(
            f"the same with `--director {STRONG}`",
            f"${mixed:.3f}: {mixed / strong:.2f} times that model in both roles (${strong:.3f})",
            "less than in both roles",
            ours < mixed < strong,
        ),
        Row(
            f"the same where each round is {STEPS} commands that print 100 short lines",
            f"${commands:.3f}: {commands / all_commands:.2f} times one growing history (${all_commands:.3f})",
            "at most 0.5 times",
            commands <= all_commands / 2,
        ),
    ]


def short_round(number):
    module = f"src/module_{number % MODULES}.py"
    return [
        Say(tool="read_file", arguments={"path": module}, reasoning=THOUGHT),
        Say(tool="run_shell", arguments={"command": f"sed -i '1s/(.*/(value):  # {number}/' {module}"}),
        Say(REPORT, reasoning=THOUGHT),
    ]


def measure_long_goal(installed, _):
    began, memory = [], []
    with staged(installed, playing(map(short_round, itertools.count()))) as (stage, _):
        make_project(stage.project)
        with running(stage.start(goal_command(stage, LONG_ROUNDS), stdout=subprocess.PIPE)) as process:
            for line in process.stdout:
                if (event := json.loads(line))["type"] == "round":
                    began.append(time.perf_counter())
                    memory.append(psutil.Process(process.pid).memory_info().rss / 1e6)
            peak = os.wait4(process.pid, 0)[2].ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    if (event["status"], event["rounds"]) != ("limit", LONG_ROUNDS):
        raise RuntimeError(event["reason"])
    rounds = [after - before for before, after in itertools.pairwise(began)]
    early, late = statistics.median(rounds[50:150]), statistics.median(rounds[-100:])
    return [
        Row(
            f"a goal of {LONG_ROUNDS:,} rounds: the end beside round 100",
            f"{ms(late)} a round, {late / early:.2f} times; {memory[-1]:.0f} MB, {memory[-1] / memory[99]:.2f} times; "
            f"peak {peak:.0f} MB",
            "at most 1.2 times; under 150 MB",
            late <= 1.2 * early and memory[-1] <= 1.2 * memory[99] and peak < 150,
        )
    ]
