"""How long a round's snapshot and evidence take in a large project: .venv/bin/python -m benchmarks.evidence

It runs a real goal against the scripted model, and times each round from the developer's report to the director's
request: two snapshots, the diff, git's state, the protection, and a check that does nothing. It also times the
developer's turn, which is one quick command with a snapshot before and after it.
"""

import argparse
import asyncio
import itertools
import os
import random
import shlex
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks.machine import machine
from nexforge import Goals, Terms
from nexforge.config.loading import load_config
from nexforge.config.places import Places
from nexforge.events import Progress, TermsShown
from tests.scripted_model import ScriptedModel, call, say

CHANGED_FILES = 10
FILES_A_FOLDER = 10
IGNORE_RULES = [*(f"*.ext{n}" for n in range(50)), *(f"generated{n}/" for n in range(50))]


def make_project(root, count, with_git):
    files = []
    for number in range(count):
        folder = number // FILES_A_FOLDER
        top, name = ("tests", f"test_{number}.py") if folder % 10 == 0 else ("src", f"module_{number}.py")
        files.append(root / top / f"package{folder // 50}" / f"part{folder}" / name)
        files[-1].parent.mkdir(parents=True, exist_ok=True)
        files[-1].write_text("".join(f"value_{line} = {number + line}\n" for line in range(50)))
    (root / ".gitignore").write_text("\n".join(IGNORE_RULES))
    time.sleep(2)  # as in any real project, the files are older than the clock's tick
    identity = ["-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid", "-c", "gc.auto=0"]
    for words in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "start"]) if with_git else ():
        subprocess.run(["git", *identity, *words], cwd=root, check=True)
    return files


async def measure(places, files, rounds):
    seeded, stages, sandbox = random.Random(0), [], []

    def develop(request):
        if request.messages[-1]["role"] == "tool":
            return say("Done.")
        names = shlex.join(map(str, seeded.sample(files, CHANGED_FILES)))
        return call("run_shell", command=f"echo 'changed = {seeded.random()}' | tee -a {names}")

    def note(event):
        if isinstance(event, Progress) and (not stages or stages[-1][0] != event.stage):
            stages.append((event.stage, time.perf_counter()))
        elif isinstance(event, TermsShown):
            sandbox.append(event.sandbox)

    with ScriptedModel() as model:
        model.script("director", say("NEXT: Go on."))
        model.script("developer", develop)
        config = load_config(
            places, {"models": {"base_url": model.url, "model": "developer", "director_model": "director"}}
        )
        terms = Terms(text="Change files", checks=["sh -c :"], max_rounds=rounds)
        goal = await Goals.for_face(config).start(terms, approved=True)
        async for event in goal.events():
            note(event)
        result = await goal.wait()
    assert (result.status, result.rounds) == ("limit", rounds), result.reason
    spans = [(stage, after - at) for (stage, at), (_, after) in itertools.pairwise(stages)]
    return (
        sandbox[0],
        sum(s for stage, s in spans if stage == "baseline"),
        [s for stage, s in spans if stage == "gather"],
        [s for stage, s in spans if stage == "develop"],
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=50_000)
    parser.add_argument("--rounds", type=int, default=15)
    arguments = parser.parse_args()
    for name in [name for name in os.environ if name.startswith("NEXFORGE_") or name.endswith("_API_KEY")]:
        del os.environ[name]
    print(machine())
    for with_git in (True, False):
        with tempfile.TemporaryDirectory() as scratch:
            places = Places(Path(scratch).resolve() / "project", Path(scratch).resolve() / "home")
            files = make_project(places.project, arguments.files, with_git)
            sandbox, start, rounds, turns = asyncio.run(measure(places, files, arguments.rounds))
        print(
            f"{arguments.files:,} files, {'git' if with_git else 'no git'}, sandbox {sandbox}: "
            f"before round 1 {start:.1f} s; "
            f"a round, median {statistics.median(rounds):.2f} s, slowest {max(rounds):.2f} s of {len(rounds)}; "
            f"a turn of one command, median {statistics.median(turns):.2f} s"
        )


if __name__ == "__main__":
    main()
