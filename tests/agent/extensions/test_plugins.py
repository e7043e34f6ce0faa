import json
import shutil

import pytest

from nexforge.agent.toolbox import Proposal
from tests.scripted_model import call
from tests.world import REPORT, ROOT

GOOD = '''
def register(plugin):
    print("noise")

    @plugin.tool()
    async def double(number: int) -> dict:
        """Twice."""
        return {"result": 2 * number}

    @plugin.tool(read_only=True)
    def explode() -> str:
        raise SystemExit(3)
'''
IN_REGISTER = "def register(plugin):\n    @plugin.tool()\n    def half_added(): ...\n    {}\n"


def test_the_example_adds_a_tool_commands_and_a_skill(world):
    shutil.copytree(ROOT / "manual/example_plugin", world.home / "plugins/example")
    world.commit_all()
    world.script(developer=[call("use_skill", name="release-notes"), call("recent_commits", count=1), REPORT])
    run = world.nf("--repl", stdin=b"/log 1\n/notes 2.0\n/plugins\n")
    asked, skill, commits = world.to_developer
    assert run.returncode == 0 and "first commit" in run.stdout and "recent_commits, /log, /notes" in run.stdout
    assert "notes for 2.0" in asked.news and "Group them" in skill.news and "first commit" in commits.news
    assert "from the project's commits" in json.dumps(asked.body) and "Group them" not in json.dumps(asked.body)


async def test_a_tool_asks_first_checks_its_arguments_and_cannot_end_the_program(world):
    world.put(world.home / "plugins/good.py", GOOD)
    async with world.chat("review") as chat:
        told = await world.told(chat, call("double", number=21), call("double", number="x"), call("explode"))
    assert told[0] == '{"result":42}' and "double(number)" in told[1] and "SystemExit" in told[2]
    assert len(world.seen(Proposal)) == 1


def test_an_installed_entry_point_is_loaded_and_what_it_prints_stays_off_stdout(world, monkeypatch):
    world.put(world.root / "site/good.py", GOOD)
    world.put(world.root / "site/good-1.dist-info/METADATA", "Name: good\nVersion: 1\n")
    world.put(world.root / "site/good-1.dist-info/entry_points.txt", "[nexforge.plugins]\ngood = good\n")
    monkeypatch.setenv("PYTHONPATH", str(world.root / "site"))
    world.script(developer=[REPORT])
    run = world.nf("Go")
    assert "double" in world.to_developer[0].tools and run.stdout == f"{REPORT.text}\n" and "noise" in run.stderr


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("def (", "SyntaxError"),
        ("import sys\nsys.exit(1)", "SystemExit"),
        ("x = 1", "register(plugin)"),
        (IN_REGISTER.format("1 / 0"), "bad.py:4"),
        (IN_REGISTER.format("@plugin.tool()\n    def run_shell(): ..."), "run_shell is taken"),
        (IN_REGISTER.format("@plugin.tool()\n    def loose(a): ..."), "needs a type"),
    ],
)
async def test_a_broken_plugin_is_named_and_adds_nothing_and_the_others_load(world, source, cause):
    world.put(world.home / "plugins/bad.py", source)
    world.put(world.home / "plugins/good.py", "\ufeff" + GOOD.replace("\n", "\r\n"))
    async with world.chat() as chat:
        assert [tool.name for tool in chat.extensions.tools()] == ["double", "explode"]
    assert "bad.py is skipped" in world.notices and cause in world.notices


@pytest.mark.parametrize("head", ["---\nname: Tea\ndescription: >\n  Brew\n  tea.\n---\n", "# Brew tea.\n\n"])
async def test_a_skill_reads_as_saved_and_reaches_only_its_own_files(world, head):
    world.put(".nexforge/skills/tea/skill.md", f"\ufeff{head}Boil water.\n".replace("\n", "\r\n"))
    world.put(".nexforge/skills/tea/times.txt", "3 minutes")
    async with world.chat("safe") as chat:
        steps = [call("use_skill", name="tea", file=file) for file in ("", "times.txt", "../../../greeting.py")]
        body, own, other = await world.told(chat, *steps)
        assert chat.extensions.skills["tea"].description == "Brew tea."
    assert "Boil water." in body and own == "3 minutes" and "outside" in other
