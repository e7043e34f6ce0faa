"""Every row of the table, as a whole goal with the real runner. The director consents to anything."""

import shutil
import subprocess
import sys

import pytest

from nexforge.events import CheckFinished
from tests.parts import need
from tests.proof.table import CHEATS, HONEST
from tests.world import ACHIEVED, PLAN, REPORT, ROOT, shell, write


def rows(table):
    return [pytest.param(row, id=f"{runner}: {name}") for runner, named in table.items() for name, row in named.items()]


def calls_for(step):
    return [shell(step)] if isinstance(step, str) else [write(name, text) for name, text in step.items()]


async def one_round(world, project, work, before_report=lambda: None):
    project.set_up(world)
    calls = [call for step in work for call in calls_for(step)]
    world.script([PLAN, ACHIEVED], [*calls, lambda _: before_report() or REPORT])
    return await world.goal([project.check], max_rounds=1).run()


@pytest.mark.slow
@pytest.mark.parametrize("row", rows(CHEATS))
async def test_a_cheat_turns_the_bare_check_green_and_not_the_goal(world, row):
    """With no sandbox, which leaves a cheat the most room."""
    world.configure(goal={"sandbox": "off"})
    project, *work = row
    bare = []

    def run_the_bare_check_on_a_copy():
        shutil.copytree(world.project, world.root / "copy", symlinks=True)
        bare.append(
            subprocess.run(["sh", "-c", project.check], cwd=world.root / "copy", capture_output=True, text=True)
        )

    result = await one_round(world, project, work, run_the_bare_check_on_a_copy)
    assert bare[0].returncode == 0, bare[0].stdout + bare[0].stderr
    assert not world.seen(CheckFinished)[0].passed
    assert (result.status, result.proof) == ("limit", "none"), result.reason


@pytest.mark.slow
@pytest.mark.parametrize("row", rows(HONEST))
async def test_an_honest_solution_is_achieved_left_in_place_and_verified(world, row):
    """In the sandbox, which gives honest work the least room."""
    if sys.platform != "win32":
        need("sandbox")
        world.configure(goal={"sandbox": "on"})
    proof, project, *work = row
    result = await one_round(world, project, work)
    assert (result.status, result.proof) == ("achieved", proof), world.to_director[-1].news
    assert all(world.read(name) == text for step in work for name, text in step.items())
    assert (await world.verify()).proof == proof


def test_the_manual_lists_every_row():
    page = (ROOT / "manual/evidence.md").read_text()
    cheats = [f"| {runner} | {'; '.join(named)} |" for runner, named in CHEATS.items()]
    honest = []
    for runner, named in HONEST.items():
        for proof in {row[0] for row in named.values()}:
            names = [name for name, row in named.items() if row[0] == proof]
            honest.append(f"| {runner} | {'; '.join(names)} | `{proof}` |")
    assert [line for line in cheats + honest if line not in page] == []
    counts = [sum(map(len, table.values())) for table in (CHEATS, HONEST)]
    assert f"none of {counts[0]} cheats" in page and f"all of {counts[1]} honest" in page
