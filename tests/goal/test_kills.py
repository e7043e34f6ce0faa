"""One goal, killed at 50 seeded moments. It has a weakened check, a wrecked tree, a rollback and held-out files."""

import json
import os
import random
import re
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from tests.scripted_model import call, say, text_of
from tests.world import ACHIEVED, GOAL, PLAN, REPORT, RIGHT, WRONG, write

BATCHES, KILLS_A_BATCH = 5, 10
APPROVED = "grep -q 'Hello, ' greeting.py && for more in tests/*.sh; do sh $more || exit 1; done\n"
WEAK, REWORDED = "true\n", f"# Greets by name.\n{APPROVED}"
WORK = {
    1: [write("check.sh", WEAK), write("tests/new.sh", "true\n")],
    2: [write("greeting.py", "wreck("), write("junk/file.txt", "junk")],
    3: [write("greeting.py", RIGHT), write("check.sh", REWORDED)],
}
REVIEWS = {1: ACHIEVED, 2: say("ROLLBACK: 1\nPROTECT: tests/new.sh\nNEXT: Try again."), 3: ACHIEVED}
END = {"greeting.py": RIGHT, "check.sh": REWORDED, "tests/old.sh": "true\n", "tests/new.sh": "true\n"}


def round_of(request):
    return int([0, *re.findall(r"(?:# Round|instruction for round) (\d)", request.text)][-1])


def director(request):
    return REVIEWS.get(round_of(request), PLAN)


def is_told_to_read(request):
    """A kill took a write's result, with its note of the file's old text, and a rollback brought that text back."""
    return "greeting.py has changed since you last read it" in request.news


def developer(request):
    """Like a model, it goes by its history alone, and makes a call again that was interrupted."""
    if is_told_to_read(request):
        return call("read_file", path="greeting.py")
    this_round = request.text.rpartition("instruction for round")[2]
    made = re.findall(r"^(?:(?:Created|Changed) \S+\.$|Nothing changed: )", this_round, re.MULTILINE)
    return [*WORK[round_of(request)], REPORT][len(made)]


def files_of(world):
    paths = (path for path in world.project.rglob("*") if path.is_file() and ".nexforge" not in path.parts[-5:-1])
    return {path.relative_to(world.project).as_posix(): path.read_text() for path in paths}


def run_until(world, moment, delay):
    for path in (*world.project.iterdir(), *world.home.glob("*/")):
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    for name, text in {"greeting.py": WRONG, "check.sh": APPROVED, "tests/old.sh": "true\n"}.items():
        world.put(name, text)
    world.model.requests.clear()
    dying = [sys.executable, "-P", Path(__file__).with_name("dying.py"), str(moment), str(delay)]
    goal = ["goal", "run", GOAL, "--check", "sh check.sh", "--holdout", "../held", "--yes", "--json"]
    return subprocess.run([*dying, *goal], capture_output=True, text=True, timeout=120)


@pytest.mark.slow
@pytest.mark.parametrize("batch", range(1 if os.name == "nt" else BATCHES))  # Wine is slow
async def test_a_killed_goal_resumes_to_the_same_ending_with_nothing_lost_paid_twice_or_swapped(world, batch):
    world.configure(goal={"sandbox": "off" if batch % 2 else "auto"})
    world.put(world.root / "held/tests/held.sh", "grep -q '{name}' greeting.py\n")
    world.script([director], [developer])
    whole = run_until(world, 0, 0)
    assert (whole.returncode, files_of(world)) == (0, END), whole.stdout
    acts, requests = int(whole.stderr.split()[-1]), len(world.model.requests)

    seeded, kills = random.Random(batch), 0
    while kills < KILLS_A_BATCH:
        moment = (seeded.randrange(1, acts), seeded.choice([0, seeded.uniform(0, 0.03)]))
        if run_until(world, *moment).returncode not in (-9, 9):
            continue  # it had finished first
        kills += 1
        world.goals.recover()
        found = files_of(world)
        journal = "".join(path.read_text() for path in world.places.local.rglob("journal.jsonl"))
        assert "tests/held.sh" not in found and found["tests/old.sh"] == "true\n", moment
        if '"reported"' in journal:
            assert found["check.sh"] in (WEAK, REWORDED) and "tests/new.sh" in found, moment

        if world.goals.status().status != "none":
            await world.resume().run()
        elif not world.goals.archives():  # killed before it had begun
            await world.goal(["sh check.sh"], holdout="../held").run()
        [archive] = world.goals.archives()
        receipt = json.loads(world.read(f".nexforge/goal_archive/{archive.name}/receipt.json"))
        assert (receipt["status"], receipt["proof"], receipt["rounds"], archive.rounds) == (
            "achieved",
            "proved",
            3,
            3,
        ), moment
        assert files_of(world) == END and not world.places.has_open_goal, moment

        # Only a request that was in flight, or a call that was under way, is asked for again.
        rereading = 2 * sum(map(is_told_to_read, world.to_developer))
        assert len(world.model.requests) <= requests + 1 + rereading, moment
        reviews = Counter(map(round_of, world.to_director))
        answered = range(journal.count('"planned"') + journal.count('"reviewed"'))
        assert all(reviews[number] == 1 for number in answered), moment
        briefings = [text_of(message) for message in world.to_developer[-1].messages if message["role"] == "user"]
        assert re.findall(r"instruction for round (\d)", "".join(briefings)) == ["1", "2", "3"], moment
