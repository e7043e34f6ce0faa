"""The manual's links lead somewhere, and its tutorial and examples work as printed."""

import os
import re
import shlex
import subprocess
import sys
import typing
from pathlib import Path

import pexpect
import pytest

from nexforge import commands, events
from nexforge.base import errors
from nexforge.base.wording import template
from nexforge.display.reports.ending import result_lines
from tests.scripted_model import call, say
from tests.world import ROOT, write

PAGES = [*ROOT.glob("*.md"), *(ROOT / "manual").rglob("*.md"), *(ROOT / "docs").rglob("*.md")]
FIX = call(
    "edit_file", path="prices.py", search="sum(prices) - discount", replace="sum(prices) * (100 - discount) / 100"
)


def page(name):
    return (ROOT / "manual" / name).read_text(encoding="utf-8")


def blocks(name):
    return re.findall(r"^```(\w+)\n(.*?)^```", page(name), re.MULTILINE | re.DOTALL)


def make_shop(folder):
    folder.mkdir()
    sources = [text for language, text in blocks("tutorial.md") if language == "python"]
    for name, text in zip(("prices.py", "test_prices.py"), sources, strict=True):
        (folder / name).write_text(text)


@pytest.fixture
def variables(world):
    return os.environ | {"PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])}


def test_every_link_leads_to_a_file_and_a_heading():
    broken = []
    for file in PAGES:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", file.read_text(encoding="utf-8")):
            target = file.parent / path if path else file
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.M) if target.is_file() else None
            anchors = {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings or ()}
            if headings is None or (anchor and anchor not in anchors):
                broken.append(f"{file.name}: {path}#{anchor}")
    assert len(PAGES) > 40 and broken == []


def test_the_readmes_ending_is_drawn_as_it_shows():
    shown = re.search(r"```text\n(.*?)\n```", page("../README.md"), re.DOTALL)[1]
    rows = [
        events.RequirementView(int(number), text, "new", status, (evidence,))
        for number, text, status, evidence in re.findall(r"✓ (\d)  (.*)\n +(\w+): (.*)", shown)
    ]
    result = events.GoalResult("achieved", template("ending.achieved", "en"), 1, "proved", 0.0008, requirements=rows)
    assert "\n".join(result_lines(result)).startswith(shown) and len(rows) == 3


def test_every_event_command_and_cause_is_in_the_manual():
    wanted = {
        "reference/events.md": [
            name for kind in typing.get_args(events.GoalEvent) for name in (kind.__name__, kind.__struct_config__.tag)
        ],
        "reference/goals.md": typing.get_args(events.EndCause),
        "python.md": [
            *typing.get_args(errors.ErrorCause),
            *(kind.__name__ for kind in typing.get_args(commands.Command)),
        ],
    }
    assert [word for name, words in wanted.items() for word in words if not re.search(f"`{word}[`(]", page(name))] == []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "language", "yes"), [("tutorial.md", "en", "ok"), ("quick-start.zh.md", "zh", "确认")]
)
def test_the_tutorials_commands_print_what_it_shows(world, variables, name, language, yes):
    plan, report, review = re.findall(r"^(?:Director|Developer|总监|开发者):\n(.*?)\n\n", page(name), re.M | re.S)
    plan = plan.replace(template("marker.next", language), "NEXT:")
    review = review.replace(template("marker.goal_achieved", language), "GOAL_ACHIEVED")
    world.script([say(plan), say(review)], [FIX, say(report)])
    make_shop(shop := world.root / "shop")
    steps = blocks(name)
    first = steps.index(("sh", "python3 -m unittest\n"))
    printed = ""

    def without_figures(text):
        return re.sub(r"\$0\.\d+|\d{8}-\d{6}", "", text)

    for kind, text in steps[first:]:
        if kind == "sh":
            options = {"cwd": shop, "env": variables | {"NEXFORGE_LANG": language}, "encoding": "utf-8", "timeout": 60}
            printed = pexpect.run(text.strip(), events={r"\n> $": f"{yes}\n", r"\[y/N\] $": "y\n"}, **options)
        else:
            shown = [line for line in text.splitlines() if line != "…" and "bubblewrap" not in line]
            assert [line for line in shown if without_figures(line) not in without_figures(printed)] == []
    assert "sum(prices) - discount" in (shop / "prices.py").read_text()


@pytest.mark.slow
@pytest.mark.parametrize("number", [0, 2])
def test_the_python_examples_print_what_the_page_shows(world, variables, number):
    world.script([say("NEXT: Fix it."), say("GOAL_ACHIEVED")], [FIX, say("Done.")])
    make_shop(world.root / "shop")
    (_, program), (_, shown) = blocks("python.md")[number : number + 2]
    done = subprocess.run(
        [sys.executable, "-c", program], cwd=world.root, env=variables, capture_output=True, text=True
    )
    assert (done.stdout, done.stderr) == (shown, "")


@pytest.mark.slow
def test_the_example_of_a_goal_with_a_number_prints_what_the_page_shows(world, variables):
    steps = blocks("numbers.md")
    (folder := world.root / "guests").mkdir()
    sources = [text for language, text in steps if language == "python"]
    for name, text in zip(("guests.py", "test_guests.py", "bench.py"), sources, strict=True):
        (folder / name).write_text(text)
    ideas = ["sorted(set(names))", "[name for name, count in Counter(names).items() if count > 1]"]
    work = [
        write("guests.py", f"from collections import Counter\ndef repeated(names): return {idea}") for idea in ideas
    ]
    first, second = map(say, re.findall(r"^Done: .*", page("numbers.md"), re.M))
    world.script([say("NEXT: Speed it up.")], [work[0], first, work[1], second])
    words = shlex.split([text for language, text in steps if language == "sh"][1])
    options = {"cwd": folder, "env": variables, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    printed = subprocess.run([sys.executable, "-m", "nexforge", *words[1:]], encoding="utf-8", **options).stdout

    def without_figures(text):
        return re.sub(r"[-+]?\d[\d.,]*(?: m?s\b)?", "", text)

    shown = [line for language, text in steps if language == "text" for line in text.splitlines() if line != "…"]
    assert [line for line in shown if without_figures(line) not in without_figures(printed)] == []
