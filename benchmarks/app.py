"""The full-screen app: how soon it takes keys, and how soon it shows them while text streams."""

import itertools
import json
import random
import statistics
import sys
import time
from functools import partial
from pathlib import Path

from benchmarks.programs import EMPTY_APP, OURS
from benchmarks.rig import Row, ms, running, staged
from benchmarks.server import Say
from benchmarks.terminal import in_terminal

FEW, MANY = 10, 10_000
KEYS = 300  # in each run
TOKENS_A_SECOND = 100
LIVE_STEPS = 125
FLOOD, FLOOD_BYTES = Path(__file__).with_name("flood.py"), 10_000_000  # a second
CLEAR = "\x15"
PARAGRAPH = (
    "## Step {0}\n\nThe parser in `src/parse_{0}.py` reads **each line** twice, which is why large files are slow. "
    "It can keep the first result, and the callers need no change.\n\n- read once\n- keep the result\n\n"
    "```python\ndef parse_{0}(lines):\n    return [line.split(',') for line in lines]\n```\n\n"
)


def streaming(body):
    text = "".join(map(PARAGRAPH.format, range(100)))
    return Say(f"Streaming now. {text}", pace=1 / TOKENS_A_SECOND)


def keep_a_chat(stage, server, count):
    """A question, a call, its result and an answer, again and again, after a real first turn."""
    script, server.script = server.script, lambda body: Say("Hello.")
    with running(stage.start(stage.nf("-p", "Hello"))) as process:
        process.wait(60)
    server.script = script
    stage.put(".nexforge/config.toml", "[models]\ncontext_window = 100_000_000\n")  # so that all of it is sent
    (file,) = stage.home.glob(".nexforge/projects/*/sessions/*.jsonl")
    with file.open("a") as chat:
        for number in range((count - 2) // 4):
            call = {"id": f"c{number}", "name": "read_file", "arguments": json.dumps({"path": f"parse_{number}.py"})}
            usage = {"type": "usage", "role": "assistant", "model": "scripted", "prompt_tokens": 400 * number}
            usage |= {"cached_tokens": 0, "output_tokens": 100, "cost_usd": 0.001}
            records = [
                {"type": "user", "text": f"Why is parse_{number} slow?"},
                usage,
                {"type": "assistant", "text": "", "calls": [call]},
                {"type": "tool", "call_id": call["id"], "text": "value = compute(value, 1)\n" * 40},
                usage,
                {"type": "assistant", "text": PARAGRAPH.format(number)},
            ]
            chat.writelines(json.dumps(record) + "\n" for record in records)


def opening(installed, name, shown="", messages=0):
    """The second start in its home, until it has drawn `shown` and takes a key."""
    with staged(installed, streaming) as (stage, server):
        if messages:
            keep_a_chat(stage, server, messages)
        for _ in range(2):
            with in_terminal(stage, stage.app(name)) as terminal:
                if shown:
                    terminal.expect(shown)
                seconds = terminal.until_it_takes_keys()
    return seconds


def timed_keys(terminal, shown):
    """The seconds from each key to the screen, once `shown` is there."""
    seeded, delays = random.Random(0), []
    terminal.until_it_takes_keys()
    terminal.read(1)
    terminal.type(CLEAR)
    terminal.read(0.2)  # a bare app would obey it only after the letters behind it
    terminal.type("Go on\r")
    terminal.expect(shown)
    ends = time.perf_counter() + len(streaming(None).text) / 4 / TOKENS_A_SECOND
    for number in range(1, KEYS + 1):
        delays.append(terminal.key_to_screen())
        terminal.type(CLEAR * (number % 40 == 0))
        terminal.read(seeded.uniform(0.05, 0.15))
        if time.perf_counter() > ends:  # a slow app gets fewer
            return delays[:-1]
    return delays


def typing(installed, messages, floods=False):
    """In the long chat the last steps happen before the user's eyes, so that the pane holds all that it can."""
    steps = [Say(f"Step {n} is next.", "list_jobs", {}) for n in range(LIVE_STEPS if messages == MANY else 0)]
    if floods:
        steps.append(Say("", "run_shell", {"command": f"{sys.executable} {FLOOD} {FLOOD_BYTES}", "timeout": 600}))
    replies = iter(steps)
    with staged(installed, lambda body: next(replies, None) or streaming(body)) as (stage, server):
        keep_a_chat(stage, server, messages)
        with in_terminal(stage, stage.nf("--auto")) as terminal:
            delays = timed_keys(terminal, "flooding" if floods else "Streaming")
            if floods and (rate := float((stage.project / "rate").read_text())) < 0.98 * FLOOD_BYTES:
                raise RuntimeError(f"the command could print only {rate:,.0f} bytes a second")
            return delays


def typing_in_bare_app(installed, widget):
    with staged(installed, streaming) as (stage, _), in_terminal(stage, stage.streaming_app(widget)) as terminal:
        return timed_keys(terminal, "Streaming")


def measure_opening(installed, runs):
    cases = {name: (name,) for name in (OURS, EMPTY_APP, "nexforge-cli")}
    cases |= {"new chat": (OURS, "NexForge 0."), "long chat": (OURS, f"parse_{MANY // 4 - 2} slow", MANY)}
    times = {name: [] for name in cases}
    for _, name in itertools.product(range(runs), cases):
        times[name].append(opening(installed, *cases[name]))
    ours, empty, peer, new, long = map(statistics.median, times.values())
    return [
        Row(
            "start to a prompt that takes keys",
            f"{ms(ours)}: {ours / empty:.2f} times an empty Textual app ({ms(empty)}), "
            f"{ours / peer:.2f} times nexforge-cli ({ms(peer)})",
            "at most 1.5 times; at most 0.5 times",
            ours <= 1.5 * empty and ours <= peer / 2,
        ),
        Row(
            f"opening a chat of {MANY:,} messages",
            f"{ms(long)}: {long / new:.2f} times an empty one ({ms(new)}, with all loaded)",
            "at most 2 times",
            long <= 2 * new,
        ),
    ]


def measure_keys(installed, runs):
    """The target goes by the faster of two bare apps: one with Textual's Markdown, and one with plain text."""
    bare = {f"bare, {widget}": partial(typing_in_bare_app, installed, widget) for widget in ("Markdown", "Log")}
    ours = {
        f"while text streams, with {FEW} messages": partial(typing, installed, FEW),
        f"while text streams, with {MANY:,} messages": partial(typing, installed, MANY),
        f"while a command prints {FLOOD_BYTES // 10**6} MB a second there": partial(typing, installed, MANY, True),
    }
    delays = {name: [] for name in bare | ours}
    for _, (name, measure) in itertools.product(range(max(runs // 4, 1)), (bare | ours).items()):
        delays[name] += measure()
    p99 = {name: statistics.quantiles(each, n=100)[98] for name, each in delays.items()}
    fastest = min(p99[name] for name in bare)
    rows = []
    for name, each in delays.items():
        figure = f"{ms(p99[name])}: {p99[name] / fastest:.2f} times (median {ms(statistics.median(each))})"
        target = "" if name in bare else "at most 1.5 times"
        rows.append(Row(f"key to screen at p99, {name}", figure, target, name in bare or p99[name] <= 1.5 * fastest))
    return rows
