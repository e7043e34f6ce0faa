"""Pictures that a developer names, in the receipt and on the review page."""

import base64
import json

from nexforge.commands import Rollback, Terms
from nexforge.display.reports.ending import result_lines
from nexforge.goal.output.receipt_files import without_pictures
from tests.scripted_model import say
from tests.world import ACHIEVED, CHECK, FIX, GO_ON, PLAN, meanwhile, picture, write

TICKET = "Greet better.\n1. greet() uses the <name>\n2. The README tells of it"
RED, BLUE = ".nexforge/screenshots/aa.png", ".nexforge/screenshots/bb.png"
README = write("README.md", "It greets.\n")


async def run(world, director, developer, max_rounds):
    for name, colour in ((RED, "red"), (BLUE, "blue")):
        world.put(name, picture(colour=colour))
    world.script([say(f"REQUIREMENT 2 (docs)\n{PLAN.text}"), *director], developer)
    goal = await world.goals.start(Terms(text=TICKET, checks=[CHECK], max_rounds=max_rounds), approved=True)
    return goal, await goal.wait()


def is_shown(colour, goal):
    return base64.b64encode(picture(colour=colour)).decode() in goal.review_page()


async def test_the_last_named_is_kept_as_it_was_and_leaves_the_named_tests_standing(world):
    first = say(f"MET 1: `{CHECK}`, {RED}\nMET 2: README.md")
    overwritten = meanwhile(lambda: world.put(BLUE, picture(colour="green")), ACHIEVED)
    goal, result = await run(world, [GO_ON, overwritten], [FIX, README, first, say(f"MET 1: screenshot `{BLUE}`")], 2)
    assert [(row.status, row.evidence) for row in result.requirements] == [
        ("proved", (CHECK,)),
        ("written", ("README.md",)),
    ]
    assert is_shown("blue", goal) and not is_shown("red", goal) and "uses the &lt;name&gt;" in goal.review_page()
    assert "Screenshots: 1. `nf goal review` shows them." in result_lines(result)
    archive = world.project / result.archive
    [shot] = json.loads((archive / "receipt.json").read_bytes())["screenshots"]
    assert (shot["requirement"], shot["round"]) == (1, 2) and (archive / shot["file"]).read_bytes() == picture(
        colour="blue"
    )
    page = (archive / "receipt.md").read_text("utf-8")
    assert f"]({shot['file']})" in page and "no part of the proof" in page
    assert "creenshot" not in without_pictures(page) and "## Goal" in without_pictures(page)


async def test_a_screenshot_alone_is_no_evidence(world):
    goal, result = await run(world, [ACHIEVED], [FIX, README, say(f"MET 1: {RED}\nMET 2: README.md")], 1)
    assert result.status != "achieved" and result.requirements[0].status == "open" and is_shown("red", goal)


async def test_one_of_work_that_is_rolled_back_goes_and_an_older_one_says_its_round(world):
    work = [FIX, say(f"MET 1: {RED}"), README, say(f"MET 1: {BLUE}")]
    goal, _ = await run(world, [GO_ON, GO_ON], work, 2)
    await goal.send(Rollback("1"))
    assert is_shown("red", goal) and not is_shown("blue", goal) and "Round 1 of 2" in goal.review_page()


async def test_a_picture_that_the_model_may_not_read_is_not_kept(world):
    world.put("../private.png", picture(colour="green"))
    goal, _ = await run(world, [GO_ON], [FIX, say("MET 1: ../private.png, missing.png")], 1)
    assert "<img" not in goal.review_page()
    assert "not on the review page: ../private.png, missing.png" in str([event async for event in goal.events()])
