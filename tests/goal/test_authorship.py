"""A diff and a rollback cover what the developer wrote, whatever ignores it, and nothing that others did."""

import asyncio
import itertools
from pathlib import Path

import pytest

from nexforge import Goals, Terms
from nexforge.base.errors import UserError
from nexforge.events import TermsShown
from nexforge.snapshots import spare_copies
from nexforge.snapshots.taking import MAX_FILE_BYTES
from tests.scripted_model import call, say
from tests.world import ACHIEVED, FIX, GO_ON, GOAL, PLAN, REPORT, RIGHT, WRONG, meanwhile, shell, write

START_AGAIN = say("ROLLBACK: 0\nNEXT: Try again.")


def in_diff(world):
    return [each.name for each in world.goals.choose().diff(None).files]


@pytest.mark.slow
async def test_the_directors_rollback_leaves_what_the_user_did_at_any_time_of_the_goal(world):
    world.put("notes.md", "old")
    world.put("obsolete.md", "old")

    def user_works():
        world.put("notes.md", "mine")
        (world.project / "obsolete.md").unlink()

    world.script(
        [PLAN, meanwhile(lambda: world.put("between.md", "mine"), GO_ON), START_AGAIN, ACHIEVED],
        [write("junk.py", "1"), meanwhile(user_works, shell("echo 2 > junk.py")), REPORT, REPORT, FIX, REPORT],
    )
    assert (await world.goal().run()).status == "achieved"
    assert world.read("notes.md") == world.read("between.md") == "mine"
    assert not world.has("junk.py") and not world.has("obsolete.md") and in_diff(world) == ["greeting.py"]


async def test_the_directors_rollback_says_that_it_took_a_users_edit_along_and_can_be_undone(world):
    user_edits = meanwhile(lambda: world.put("greeting.py", "x = 1\n# mine\n"), START_AGAIN)
    world.script([PLAN, user_edits, ACHIEVED], [write("greeting.py", "x = 1\n"), REPORT, FIX, REPORT])
    await world.goal().run()
    assert "an undo brings that back: greeting.py" in world.notices and "rollback u1" in world.notices
    await world.roll_back("undo")
    assert world.read("greeting.py") == "x = 1\n# mine\n"


@pytest.mark.slow
@pytest.mark.parametrize(
    "step",
    [
        write("lib/new.py", "x"),
        write("build/new.py", "x"),
        shell("mkdir lib; echo x > lib/new.py"),
        shell("echo hidden/ >> .git/info/exclude; mkdir hidden; echo x > hidden/new.py"),
    ],
)
async def test_a_new_file_under_an_ignore_rule_is_in_the_diff_and_in_a_rollback(world, step):
    world.put(".gitignore", "lib/\nbuild/\n")
    world.commit_all()
    world.script([PLAN, ACHIEVED], [step, FIX, REPORT])
    await world.goal().run()
    [name] = [name for name in in_diff(world) if name.endswith("/new.py")]
    await world.roll_back("0")
    assert not world.has(name)
    await world.roll_back("undo")
    assert world.read(name).strip() == "x"


async def test_an_ignored_file_that_was_overwritten_comes_back(world):
    world.put(".gitignore", ".env\n")
    world.put(".env", "only copy")
    world.script([PLAN, ACHIEVED], [shell("echo template > .env"), FIX, REPORT])
    await world.goal().run()
    await world.roll_back("0")
    assert world.read(".env") == "only copy"


async def test_what_is_not_copied_is_named_at_approval_and_comes_back_if_it_is_deleted(world, monkeypatch):
    monkeypatch.setattr(spare_copies, "MAX_BYTES_AHEAD", MAX_FILE_BYTES)
    world.put(".gitignore", "dist/\n*.db\n")
    world.put("dist/release.zip", "x")
    world.put("gets_a_spare_copy.db", "x" * 2_000_000)
    with world.put("model.bin", "").open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    world.script([PLAN, ACHIEVED], [call("delete", path="model.bin"), shell("rm -r dist"), FIX, REPORT])
    await world.goal().run()
    warnings = "\n".join(world.seen(TermsShown)[0].warnings)
    assert "model.bin" in warnings and "dist/" in warnings
    assert "gets_a_spare_copy.db" not in warnings
    await world.roll_back("0")
    assert world.read("dist/release.zip") == "x" and (world.project / "model.bin").stat().st_size > MAX_FILE_BYTES


@pytest.mark.slow
async def test_a_rollback_that_fails_midway_says_what_it_did_and_can_be_undone(world, monkeypatch):
    world.put("docs/a.txt", "one")
    world.script([PLAN, ACHIEVED], [FIX, write("docs/a.txt", "two"), REPORT])
    await world.goal().run()
    replace = Path.replace

    def refusing_docs(path, target):  # root, as in CI, is refused by no file mode
        if target.parent.name == "docs":
            raise PermissionError(13, "Permission denied")
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", refusing_docs)
    with pytest.raises(UserError, match=r"(?s)Only partly.*back: 1.*docs/a.txt \((Permission|another).*rollback u1"):
        await world.roll_back("0")
    assert (world.read("greeting.py"), world.read("docs/a.txt")) == (WRONG, "two")
    await world.roll_back("u1")
    assert world.read("greeting.py") == RIGHT


@pytest.mark.parametrize("rule_file", ["../.gitignore", "../.git/info/exclude", "../.config/git/ignore", ".gitignore"])
async def test_the_content_of_a_file_that_git_ignores_is_no_evidence(world, rule_file):
    world.git("init", "-q", "..")
    world.put(rule_file, ".env\n")
    world.put(".env", "STRIPE=the-only-copy\n")
    world.script([PLAN, ACHIEVED], [shell("echo DEBUG=1 >> .env"), FIX, REPORT])
    await world.goal().run()
    evidence = world.to_director[-1].news
    assert ".env" in evidence and "the-only-copy" not in evidence and "Hello, {name}" in evidence


@pytest.mark.slow
async def test_a_file_that_something_else_keeps_writing_hides_no_stall(world):
    async def keep_writing():
        for count in itertools.count():
            world.put("server.txt", str(count))
            await asyncio.sleep(0.01)

    world.configure(goal={"stall_rounds": 1})
    world.script([PLAN, GO_ON], [shell("sleep 0.05"), REPORT] * 9)
    writer = asyncio.create_task(keep_writing())
    result = await world.goal(max_rounds=9).run()
    writer.cancel()
    assert result.status == "paused" and "changed nothing" in result.reason


async def test_a_goal_in_the_home_folder_is_warned_of_and_one_in_the_root_is_refused(world, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(world.project))
    world.script([PLAN, ACHIEVED], [FIX, REPORT])
    await world.goal().run()
    assert any("home folder" in warning for warning in world.seen(TermsShown)[0].warnings)
    with pytest.raises(UserError, match="cannot run in "):
        await Goals("/").start(Terms(text=GOAL))
