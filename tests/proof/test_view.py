"""The private view, made in each of its three ways."""

import asyncio

import pytest

from nexforge.snapshots import view as views
from nexforge.snapshots.placing import Content, SetAsideFolder
from nexforge.system.process import run_process
from nexforge.system.sandbox import Sandbox
from nexforge.tools.workspace import Workspace
from tests.goal.test_swap import tree_of
from tests.parts import need
from tests.proof import features
from tests.world import ACHIEVED, PLAN, REPORT, write

OVERLAY = {
    "greeting.py": Content(b"laid "),
    "test_greeting.py": None,
    "new/file": Content(b"new "),
    "link/a": Content(b"a "),
}


@pytest.fixture(params=["layers", "a copy", "a swap"])
def way(request, monkeypatch):
    """An older bubblewrap has no layers, and other systems have no bubblewrap."""
    need("sandbox")
    if request.param == "a copy":
        monkeypatch.setattr(views, "_has_layers", lambda *_: False)
    elif request.param == "a swap":
        monkeypatch.setattr(views, "available_sandbox", lambda: None)
    return request.param


@pytest.mark.parametrize("is_confined", [True, False], ids=["in the sandbox", "outside it"])
async def test_a_run_sees_the_overlay_at_the_projects_path_and_leaves_nothing(world, way, is_confined):
    world.put("node_modules/package", "installed ")
    (world.root / "elsewhere").mkdir()
    (world.project / "link").symlink_to(world.root / "elsewhere")
    world.places.make_local()
    workspace = Workspace(world.places, world.config().keys, sandbox=Sandbox(world.places, active=is_confined))
    before = tree_of(world.project)
    command = (
        "cat greeting.py new/file link/a node_modules/package; ! ls test_greeting.py 2>&- && pwd; echo 1 >> new/file"
    )
    async with views.private_view(world.places, OVERLAY, SetAsideFolder(world.places)) as view:
        finished = await run_process(workspace, command, 30, view=view.mounts)
        assert (tree_of(world.project) == before) == (way != "a swap")
    assert finished.output.strip() == f"laid new a installed {world.project}" and view.rewritten == ["new/file"]
    assert tree_of(world.project) == before and not list((world.root / "elsewhere").iterdir())
    assert view.files == world.project or not view.files.exists()


@pytest.mark.slow
@pytest.mark.parametrize("built", ["program", "../built/program"], ids=["in the project", "outside it"])
async def test_what_is_built_after_a_proof_is_the_true_code(world, way, built):
    """make goes by the files' times, so it would keep a program that was built from a break."""
    need("make")
    world.configure(goal={"sandbox": "off"})
    world.drop_tests()
    (world.root / "built").mkdir()
    folder = built.rpartition("/")[0] or "."
    test = "#include <assert.h>\nint add(int, int), mul(int, int);\n"
    test += "int main(void) { assert(add(2, 3) == 5);\nreturn 0; }\n"
    files = {"calc.c": features.C_ADD, "test_calc.c": test, ".gitignore": "program\n"}
    features.put_all(world, files | {"Makefile": f"{built}: calc.c test_calc.c\n\t$(CC) -o $@ $^\n"})
    work = [
        write("calc.c", features.ctest.change["calc.cpp"]),
        write("test_calc.c", test.replace("\nreturn", "\nassert(mul(2, 3) == 6);\nreturn")),
    ]
    world.script([PLAN, ACHIEVED], [*work, REPORT])
    check = f"make && cd {folder} && ./program"
    assert (await world.goal([check], max_rounds=1).run()).proof == "proved"
    assert await (await asyncio.create_subprocess_exec(world.project / built)).wait() == 0
