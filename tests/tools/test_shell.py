import asyncio
import os
import re
import time

import pytest

from nexforge.config.keys import Keys
from nexforge.system.process import run_process
from nexforge.tools.workspace import Workspace
from tests.world import KEY, PYTHON, eventually, until

DETACHED = f"{PYTHON} -c \"import subprocess; subprocess.Popen(['sleep', '300'], start_new_session=True)\""


async def test_a_command_has_no_input_no_terminal_and_no_key(world):
    told = await world.use("run_shell", command="cat; echo x >/dev/tty || echo no-terminal; env | rev; pwd")
    assert "no-terminal" in told and told.endswith(str(world.project)) and KEY[::-1] not in told


async def test_a_failure_gives_its_code_and_both_streams(world):
    told = await world.use("run_shell", command=r"echo out; printf 'err\377' >&2; exit 3")
    assert told == "Error: Exit code 3.\nout\nerr" + ("ÿ" if os.name == "nt" else "\ufffd")


@pytest.mark.parametrize(
    "child", ["sleep 300 &", "env -i sleep 300 &", f"{DETACHED};"], ids=["plain", "bare", "detached"]
)
async def test_a_child_left_behind_neither_hangs_the_turn_nor_lives_on(world, child):
    assert (await world.use("run_shell", command=f"{child} echo done", timeout=300)).startswith("done")
    await until(lambda: not world.sleepers(), 5)


@pytest.mark.slow
async def test_past_its_limit_a_command_dies_with_its_tree_and_keeps_its_output(world):
    told = await world.use("run_shell", command="echo began; sleep 300 & sleep 300; touch went-on", timeout=1)
    assert "Killed after 1 s" in told and told.endswith("began") and not world.has("went-on")
    await until(lambda: not world.sleepers(), 5)


async def test_a_cancelled_command_dies_with_its_tree(world):
    task = asyncio.create_task(world.use("run_shell", command=f"{DETACHED}; sleep 300"))
    await until(lambda: len(world.sleepers()) == 2)
    task.cancel()
    await until(lambda: task.cancelled() and not world.sleepers(), 5)


async def test_long_output_keeps_both_ends_and_the_rest_can_be_read(world):
    told = await world.use("run_shell", command="seq 50000")
    assert told.startswith("1\n2\n") and told.endswith("\n50000") and len(told) < 25_000
    [kept] = re.findall(r"\.nexforge/output/\w+\.txt", told)
    assert (await world.use("read_file", path=kept, start_line=25000, end_line=25000)).startswith("25000:25000\n")
    assert "25000:25000" in await world.use("search_content", pattern="^25000$", path=kept)


@pytest.mark.parametrize("steps", range(1, 7))
async def test_a_command_that_is_cancelled_while_it_starts_leaves_no_child(world, steps):
    command = "sleep 300 >/dev/null 2>&1 & exec sleep 300"
    running = asyncio.create_task(run_process(Workspace(world.places, Keys()), command, 300))
    for _ in range(steps):
        await asyncio.sleep(0)
    time.sleep(0.2)  # the loop stands still while the command forks
    running.cancel()
    await asyncio.wait([running])
    assert running.cancelled()
    eventually(lambda: not world.sleepers(), 5)
