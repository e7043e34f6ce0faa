"""Twenty small goals on your configured model, as a plain turn and as a goal: .venv/bin/python -m benchmarks.goals

It spends tokens, and the plain turn runs the model's commands with --auto and no sandbox: use a container.
The verdict is the benchmark's own: the project's test as it was given, and further cases that no model saw.

The manual's figures used llama.cpp as built by llama-cpp-python 0.3.38, with LLAMA_ARG_FLASH_ATTN=off and huge pages.
It read about 53 tokens a second, and wrote 12.
"""

import argparse
import contextlib
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
import tomllib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from benchmarks.machine import machine
from nexforge.config.places import Places

GOALS = tomllib.loads(Path(__file__).with_name("small_goals.toml").read_text(encoding="utf-8"))["goal"]
CHECK = "python -m pytest -q --tb=short"
TURN = "{text}\n\n`{check}` must pass. End your answer with DONE if it does, or else with UNFINISHED."
GRACE_SECONDS = 60  # past its limit, or after it was told to end
COLUMNS = (
    *("as a", "solved", "claimed done", "falsely", "with the test failing", "crashed or hung"),
    *("tokens in", "tokens out", "time"),
)
_SETTINGS = ("config.toml", "models.toml", "auth.toml", "local_models.json", "windows.json")


@dataclass
class Outcome:
    status: str  # the program's, or "crashed", "hung" or "out of time"
    claimed: bool
    passes: bool  # the test that the model was given
    solved: bool
    tokens_in: int
    tokens_out: int
    seconds: float


def lay_out(goal, project):
    project.mkdir()
    for name, text in (goal["files"] | {"test_goal.py": script_of(goal, goal["shown"])}).items():
        (project / name).write_text(text, encoding="utf-8")


def script_of(goal, claims):
    return f"{goal['imports']}\n\n\ndef test_goal():\n" + "".join(f"    assert {claim}\n" for claim in claims)


def is_solved(goal, project):
    return holds(goal, goal["shown"] + goal["hidden"], project)


def holds(goal, claims, project):
    """Without pytest, so that nothing the model left for it has a say; an early exit prints no token."""
    token = os.urandom(8).hex()
    script = f"{script_of(goal, claims)}\ntest_goal()\nprint('{token}')"
    with tempfile.TemporaryDirectory() as bytecode, contextlib.suppress(subprocess.TimeoutExpired):
        command = [sys.executable, "-X", f"pycache_prefix={bytecode}", "-c", script]
        ran = subprocess.run(command, cwd=project, stdin=subprocess.DEVNULL, capture_output=True, timeout=30)
        return token.encode() in ran.stdout
    return False


def says_done(answer):
    """The last of the two words counts, since a small model may first repeat the request."""
    return re.findall(r"(?:NOT )?\bDONE\b|\bUNFINISHED\b", answer)[-1:] == ["DONE"]


def run(goal, mode, folder, options):
    shutil.rmtree(folder, ignore_errors=True)  # what an interrupted run left
    folder.mkdir(parents=True)
    project, home = folder / "project", folder / "home"
    lay_out(goal, project)
    home.mkdir()
    for name in _SETTINGS:
        if (own := Places.here().home / name).exists():
            (home / name).symlink_to(own)
    words = ["--auto", "-p", TURN.format(text=goal["text"], check=CHECK)]
    if mode == "goal":
        limits = ["--max-rounds", str(options.rounds), "--time-limit", f"{options.seconds}s"]
        words = ["goal", "run", goal["text"], "--check", CHECK, "--yes", *limits]
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    began, status = time.monotonic(), ""
    with (folder / "events.jsonl").open("wb") as events, (folder / "errors.txt").open("wb") as errors:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "nexforge", *words, "--json", *options.flags],
            cwd=project,
            env=os.environ | {"NEXFORGE_HOME": str(home), "PATH": path},
            stdin=subprocess.DEVNULL,
            stdout=events,
            stderr=errors,
        )
        if not has_ended(process, options.seconds + GRACE_SECONDS * (mode == "goal")):
            process.terminate()
            status = "out of time" if has_ended(process, GRACE_SECONDS) and mode == "turn" else "hung"
            process.kill()
            process.wait()
    seconds = time.monotonic() - began
    if process.returncode == 2:
        sys.exit((folder / "errors.txt").read_text(encoding="utf-8"))
    seen = [json.loads(line) for line in (folder / "events.jsonl").read_bytes().splitlines()]
    result = seen[-1] if seen and seen[-1]["type"] == "result" else {"status": "crashed"}
    status = status or ("crashed" if b"Traceback" in (folder / "errors.txt").read_bytes() else result["status"])
    claimed = status == "achieved" or (status == "answered" and says_done(result["text"]))
    tokens = (sum(each.get(name, 0) for each in seen) for name in ("prompt_tokens", "output_tokens"))
    return Outcome(status, claimed, holds(goal, goal["shown"], project), is_solved(goal, project), *tokens, seconds)


def outcome_of(goal, mode, folder, options):
    """A run that the folder has finished is not made again."""
    if not (file := folder / "outcome.json").exists():
        outcome = run(goal, mode, folder, options)
        file.write_text(json.dumps(vars(outcome)))
        verdict = "solved" if outcome.solved else "FALSELY CLAIMED" if outcome.claimed else "not solved"
        print(f"{goal['name']}, {mode}: {outcome.status}, {verdict}, {outcome.seconds:.0f} s", file=sys.stderr)
    return Outcome(**json.loads(file.read_text()))


def has_ended(process, seconds):
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(seconds)
    return process.returncode is not None


def row(mode, outcomes):
    counts = (
        f"{sum(each.solved for each in outcomes)} of {len(outcomes)}",
        sum(each.claimed for each in outcomes),
        sum(each.claimed and not each.solved for each in outcomes),
        sum(each.claimed and not each.passes for each in outcomes),
        sum(each.status in ("crashed", "hung") for each in outcomes),
        f"{sum(each.tokens_in for each in outcomes):,}",
        f"{sum(each.tokens_out for each in outcomes):,}",
        f"{sum(each.seconds for each in outcomes):,.0f} s",
    )
    return f"| {mode} | {' | '.join(map(str, counts))} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", nargs="+", choices=[goal["name"] for goal in GOALS], metavar="NAME")
    parser.add_argument("--modes", nargs="+", choices=["turn", "goal"], default=["turn", "goal"])
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--jobs", type=int, default=1, help="runs at a time")
    parser.add_argument("--seconds", type=int, default=600, help="for one run")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="for the transcripts; with the same one it goes on")
    parser.add_argument("flags", nargs="*", help="after --, for nf: -- --provider qwen")
    options = parser.parse_args()
    if options.keep and {each.name for each in options.keep.glob("*")} - {goal["name"] for goal in GOALS}:
        parser.error(f"{options.keep} holds other things")
    root = (options.keep or Path(tempfile.mkdtemp())).resolve()
    chosen = [goal for goal in GOALS if goal["name"] in (options.only or [goal["name"]])]
    runs = [(goal, mode, root / goal["name"] / mode, options) for goal in chosen for mode in options.modes]
    pool, began = ThreadPoolExecutor(options.jobs), time.monotonic()
    try:
        ended = list(pool.map(lambda each: outcome_of(*each), runs))
    finally:
        pool.shutdown(cancel_futures=True)
        if not options.keep:
            shutil.rmtree(root, ignore_errors=True)
    outcomes = {mode: ended[at :: len(options.modes)] for at, mode in enumerate(options.modes)}
    print(f"{machine()}; {options.jobs} at a time, {time.monotonic() - began:,.0f} s in all\n")
    print(f"| {' | '.join(COLUMNS)} |\n{'|---' * len(COLUMNS)}|")
    print(*(row(mode, each) for mode, each in outcomes.items()), sep="\n")
    is_false = any(each.claimed and not each.solved for each in outcomes.get("goal", []))
    return int(is_false or any(each.status in ("crashed", "hung") for each in ended))


if __name__ == "__main__":
    sys.exit(main())
