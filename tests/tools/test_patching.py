"""The tool `apply_patch`."""

import difflib
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nexforge.tools.patch_format import patched, read_patch
from tests.providers.servers import use
from tests.scripted_model import call
from tests.world import REPORT, WRONG

TWO = "class A:\r\n    def f():\r\n        x = 1\r\nclass B:\r\n    def f():\r\n        x = 1"


async def told_of(world, monkeypatch, *lines, undo=False):
    use(world, monkeypatch, "vllm", "maker/codex")
    world.model.script(
        "maker/codex", call("apply_patch", input="\n".join(["*** Begin Patch", *lines, "*** End Patch"])), REPORT
    )
    async with world.chat() as chat:
        await chat.send("Go")
        if undo:
            assert not chat.undo().left
    return world.model.requests[-1].news


ALL_KINDS = [
    *("*** Add File: new/a.txt", "+one", "+"),
    *(
        "*** Update File: two.py",
        "*** Move to: new/two.py",
        "@@ class B:",
        "@@     def f():",
        "-        x = 1",
        "+        x = 2",
    ),
    "*** Delete File: greeting.py",
]


async def test_a_patch_adds_updates_moves_and_deletes_and_keeps_the_line_ends(world, monkeypatch):
    world.put("two.py", "\ufeff" + TWO)
    await told_of(world, monkeypatch, *ALL_KINDS)
    assert (world.project / "new/two.py").read_bytes().decode() == f"\ufeff{TWO[:-1]}2"
    assert world.read("new/a.txt") == "one\n\n" and not (world.has("greeting.py") or world.has("two.py"))


async def test_it_can_be_undone(world, monkeypatch):
    world.put("two.py", TWO)
    await told_of(world, monkeypatch, *ALL_KINDS, undo=True)
    assert world.read("greeting.py") == WRONG and world.has("two.py") and not world.has("new")


@pytest.mark.parametrize(
    ("lines", "why"),
    [
        (["*** Update File: greeting.py", "-absent"], "These lines are not in greeting.py"),
        (["*** Update File: greeting.py", "@@ class Absent:", "+x"], "has no line `class Absent:`"),
        (["*** Update File: greeting.py", "def greet(name):"], "begins with no space"),
        (["*** Add File: ../outside.txt", "+x"], "outside the project"),
    ],
)
async def test_a_part_that_does_not_fit_leaves_every_file_as_it_was(world, monkeypatch, lines, why):
    assert why in await told_of(world, monkeypatch, "*** Add File: a.txt", "+a", *lines) and not world.has("a.txt")


@pytest.mark.parametrize("guard", ["hook", "rule"])
async def test_a_guard_that_is_written_for_the_other_tools_holds(world, monkeypatch, guard):
    if guard == "hook":
        command = """! grep -q '"path":"greeting.py"' || exit 2"""
        world.configure(hooks={"event": "before_tool", "tools": ["edit_file"], "command": command})
    else:
        world.put(".claude/settings.json", json.dumps({"permissions": {"deny": ["Edit(*.py)"]}}))
    told = await told_of(world, monkeypatch, "*** Update File: greeting.py", "+# more")
    assert "another way" in told and world.read("greeting.py") == WRONG


@given(st.permutations([f"{mark}line {number}" for number, mark in enumerate("+- @*" * 3)]), st.data())
def test_a_diffs_hunks_turn_the_old_text_into_the_new(old, data):
    new = data.draw(st.lists(st.sampled_from([*old, "new", ""]), max_size=15))
    hunks = list(difflib.unified_diff(old, new, lineterm=""))[2:]
    [patch] = read_patch("\n".join(["*** Update File: a", *hunks, "*** End Patch"]))
    assert patched("".join(f"{line}\n" for line in old), patch, "\n") == "".join(f"{line}\n" for line in new)
