"""A command's last lines, while it runs."""

import asyncio

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nexforge.config.keys import Keys
from nexforge.events import CheckPrinted, ToolFinished, ToolPrinted
from nexforge.system.live_output import READ_BYTES, last_lines
from tests.world import CHECK, FIX, KEY, PYTHON, REPORT, shell, until

KEYS = Keys(secrets=(KEY,))
SLOW = "echo step $((6 * 7)); sleep 100"


@pytest.fixture(autouse=True)
def quick_looks(monkeypatch):
    monkeypatch.setattr("nexforge.system.live_output.FIRST_PAUSE", 0.01)


@pytest.mark.parametrize(
    ("printed", "shown"),
    [
        (b"1\n2\n3\n4\n5\r\n6\r\n", "2\n3\n4\n5\n6"),
        (b"\x1b[32mok\x1b[0m\n 10%\r 20%\r", "ok\n 20%"),
        (b"." * (READ_BYTES - 3) + b"end", "…" + "." * 197 + "end"),
        (b"", ""),
    ],
    ids=["lines", "bar", "one long line", "nothing"],
)
def test_they_look_as_in_a_terminal(printed, shown):
    assert last_lines(printed, KEYS) == shown


@given(st.integers(0, len(KEY)), st.integers(0, 250), st.sampled_from(["", "\n", "sk-01"]))
def test_no_cut_shows_a_part_of_a_key(printed, padding, before):
    assert KEY[:6] not in last_lines(f"{'x' * padding}{before}{KEY[:printed]}".encode(), KEYS)


@pytest.mark.parametrize("is_own", [False, True])
async def test_what_an_interrupted_command_printed_is_kept_for_the_user_and_the_model(world, is_own):
    world.script(developer=[REPORT] if is_own else [shell(SLOW), REPORT])
    async with world.chat() as chat:
        work = asyncio.create_task(chat.run_command(SLOW) if is_own else chat.send("Run it"))
        await until(lambda: world.seen(ToolPrinted))
        work.cancel()
        await asyncio.wait([work])
        await chat.send("How far did it get?")
    assert world.seen(ToolPrinted)[0].text == world.seen(ToolFinished)[0].output == "step 42"
    assert "interrupted" in world.to_developer[-1].text and "step 42" in world.to_developer[-1].text


async def test_python_holds_no_line_back(world):
    async with world.chat() as chat:
        work = asyncio.create_task(chat.run_command(f"{PYTHON} -c 'import time; print(6 * 7); time.sleep(100)'"))
        await until(lambda: [each.text for each in world.seen(ToolPrinted)] == ["42"])
        work.cancel()
        await asyncio.wait([work])


@pytest.mark.slow
async def test_a_goal_shows_those_of_its_developer_and_its_checks_but_not_of_held_out_tests(world):
    world.put(world.root / "held/secret.txt", "the hidden case\n")
    check = f"echo checking; cat secret.txt 2>/dev/null; sleep 0.2; {CHECK}"
    goal = await world.run(FIX, shell("echo working; sleep 0.2"), check=check, holdout=str(world.root / "held"))
    assert goal.status().status == "achieved" and world.seen(ToolPrinted)[0].text == "working"
    assert (check, "checking") in {(each.command, each.text) for each in world.seen(CheckPrinted)}
    assert "hidden case" not in str(world.events)
