"""Windows' files: they are locked while open, their names have no letter case, and some names are no files."""

import stat
import sys
import threading

import pytest

from nexforge.base import storage
from nexforge.base.errors import UserError
from tests.scripted_model import call, hang
from tests.world import ACHIEVED, CHECK, FIX, GOAL, PLAN, PYTEST, REPORT, RIGHT, TEST, WRONG, eventually, shell, write

pytestmark = pytest.mark.skipif(sys.platform != "win32", reason="it is about Windows")


async def edit(world, path="greeting.py"):
    return await world.use("edit_file", path=path, search='"Hello"', replace='f"Hello, {name}"')


async def test_an_edit_waits_for_a_reader_that_has_the_file_open(world):
    threading.Timer(0.3, (world.project / "greeting.py").open("rb").close).start()
    assert (await edit(world)).startswith("Changed") and world.read("greeting.py") == RIGHT


async def test_an_edit_of_a_file_that_stays_open_fails_and_leaves_it_whole(world, monkeypatch):
    monkeypatch.setattr(storage, "BUSY_SECONDS", 0.1)
    with (world.project / "greeting.py").open("rb"):
        assert "another program has it open" in await edit(world)
    assert world.read("greeting.py") == WRONG and not list(world.project.glob(".nf-*"))


async def test_a_rollback_names_the_file_that_is_held_open_and_puts_back_the_rest(world, monkeypatch):
    monkeypatch.setattr(storage, "BUSY_SECONDS", 0.1)
    await world.run(FIX, write("new.txt", "new"))
    (world.project / "new.txt").chmod(stat.S_IREAD)
    with (
        (world.project / "greeting.py").open("rb"),
        pytest.raises(UserError, match=r"greeting\.py \(another program has"),
    ):
        await world.roll_back("0")
    assert not world.has("new.txt")


async def test_a_goal_is_archived_while_its_journal_is_being_read(world):
    def review(_request):
        threading.Timer(1, (world.places.local / "goal/journal.jsonl").open("rb").close).start()
        return ACHIEVED

    goal = await world.run(FIX, review=review)
    assert goal.status().status == "achieved" and not (world.places.local / "goal").exists()


def test_the_projects_lock_holds_under_any_spelling_and_is_freed_by_a_kill(world, monkeypatch):
    world.script([PLAN, ACHIEVED], [hang(), FIX, REPORT])
    process = world.start("goal", "run", GOAL, "--check", CHECK, "--yes")
    eventually(lambda: world.to_developer)
    monkeypatch.chdir(str(world.project).upper())
    assert world.nf("goal", "resume").returncode == 2
    process.kill(), process.wait()
    assert world.nf("goal", "resume").returncode == 0


async def test_a_path_may_have_backslashes_a_drive_and_any_letter_case(world):
    assert (await edit(world, f"{str(world.project).upper()}\\.\\GREETING.PY")).startswith("Changed greeting.py")
    assert "greeting.py" in [path.name for path in world.project.iterdir()]


@pytest.mark.parametrize(
    "path", ["nul", r"sub\CON", "greeting.py:hidden", r".GIT\hooks\x", r".git.\x", r"..\x", r"\x", "Y:x", "a?.txt"]
)
async def test_what_is_no_plain_file_of_the_project_is_refused(world, path):
    assert (await world.use("write_file", path=path, content="x")).startswith("Error: ")
    assert sorted(each.name for each in world.project.iterdir()) == ["greeting.py", "test_greeting.py"]


async def test_a_file_can_be_renamed_to_another_letter_case_and_rolled_back(world):
    def names():
        return sorted(path.name for path in world.project.glob("g*.py"))

    # Wine takes a rename that only changes the case, and does nothing. So a command does it too, in two steps.
    await world.run(
        FIX, call("move", source="greeting.py", destination="Greeting.py"), shell("mv greeting.py t; mv t Greeting.py")
    )
    assert world.to_developer[2].news == "Moved to Greeting.py." and names() == ["Greeting.py"]
    await world.roll_back("0")
    assert names() == ["greeting.py"] and world.read("greeting.py") == WRONG


@pytest.mark.parametrize(
    "rename", [[], [shell("mv test_greeting.py t; mv t Test_Greeting.py")]], ids=["same", "renamed"]
)
async def test_a_test_is_protected_under_another_letter_case(world, rename):
    weakened_text = TEST.replace('"Hello, Ada"', '"Hello"')
    weakened = write("TEST_GREETING.PY", weakened_text)
    assert (await world.run(*rename, weakened, check=PYTEST)).status().status == "limit"
    assert world.read("test_greeting.py") == weakened_text and not (world.places.private / "set_aside").exists()


async def test_a_program_in_the_project_does_not_stand_in_for_git_or_ripgrep(world):
    world.commit_all()
    for name in ("git.bat", "rg.bat"):
        world.put(name, "@echo x > ran\r\n")
    assert "git.bat" in await world.use("git_status") and "greet" in await world.use("search_content", pattern="greet")
    assert not world.has("ran")
