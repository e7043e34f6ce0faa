"""Diffs, rollbacks, regressions and the best round."""

import shutil

import pytest

from nexforge.base.errors import UserError
from nexforge.events import Notice
from nexforge.snapshots.taking import MAX_FILE_BYTES
from tests.scripted_model import http_error, say
from tests.world import ACHIEVED, FIX, GO_ON, KEY, PLAN, REPORT, RIGHT, WRONG, has_mode, shell

WRECK = shell("echo 'wreck(' > greeting.py; rm -f mine.txt; mkdir -p junk/deep; echo x > junk/deep/file")


async def two_rounds(world, second=WRECK):
    world.script([PLAN, GO_ON], [FIX, REPORT, second, REPORT])
    return await world.goal(max_rounds=2).run()


def names_in(world, number):
    return [each.name for each in world.goals.choose().diff(number).files]


@pytest.mark.slow
@pytest.mark.parametrize("with_git", [True, False])
async def test_any_round_can_be_gone_back_to_and_git_is_not_touched(world, with_git):
    if with_git:
        world.commit_all()
        world.put("greeting.py", "stashed")
        world.git("stash")
        world.git("add", world.put("staged.txt", "staged").name)
    world.put("mine.txt", "untracked").chmod(0o600)
    result = await two_rounds(world)
    git_before = {path: path.read_bytes() for path in world.project.glob(".git/**/*") if path.is_file()}
    assert result.best_round == 1
    assert names_in(world, 1) == ["greeting.py"] and names_in(world, None) == [
        "greeting.py",
        "junk/deep/file",
        "mine.txt",
    ]

    await world.roll_back("1")
    assert (world.read("greeting.py"), world.read("mine.txt"), world.has("junk")) == (RIGHT, "untracked", False)
    assert has_mode((world.project / "mine.txt"), 0o600)
    await world.roll_back("0")
    assert world.read("greeting.py") == WRONG
    await world.roll_back("2")
    assert world.has("junk/deep/file") and not world.has("mine.txt")
    assert git_before == {path: path.read_bytes() for path in world.project.glob(".git/**/*") if path.is_file()}


async def test_what_the_user_did_since_stays_or_comes_back_with_an_undo(world):
    await two_rounds(world)
    world.put("later.txt", "mine")
    world.put("test_greeting.py", "mine too")
    world.put("greeting.py", "first edit")
    assert "nf goal rollback u1" in await world.roll_back("1")
    assert (world.read("later.txt"), world.read("test_greeting.py")) == ("mine", "mine too")
    world.put("greeting.py", "second edit")
    await world.roll_back("UNDO")
    assert world.read("greeting.py") == "first edit" and world.has("junk")
    await world.roll_back("u2")
    assert world.read("greeting.py") == "second edit"


async def test_an_ignored_file_survives_a_developer_that_rewrites_the_ignore_rules(world):
    world.put(".gitignore", ".env\ndata/\n")
    world.put(".env", "secret")
    world.put("data/set.csv", "rows")
    await two_rounds(world, shell("echo '*.py' > .gitignore; echo wreck > greeting.py"))
    await world.roll_back("0")
    assert [world.read(name) for name in (".env", "data/set.csv", "greeting.py")] == ["secret", "rows", WRONG]


async def test_a_small_ignored_file_that_was_cleaned_away_comes_back_and_a_present_one_is_not_overwritten(world):
    world.put(".gitignore", "*.env\n")
    world.commit_all()
    world.put("a.env", f"key={KEY}").chmod(0o600)
    world.put("b.env", "old")
    await two_rounds(world, shell("git clean -fx"))
    world.put("b.env", "made again")
    await world.roll_back("1")
    assert (world.read("a.env"), world.read("b.env")) == (f"key={KEY}", "made again")
    assert has_mode((world.project / "a.env"), 0o600)


async def test_files_folders_and_links_that_changed_places_come_back_and_no_link_is_followed(world):
    outside = world.put(world.root / "outside/inner.txt", "outside")
    for name in ("folder/inner.txt", "other/inner.txt", "file", "with key"):
        world.put(name, f"{name} {KEY}")
    await two_rounds(
        world, shell("rm -r folder other file with*; ln -s ../outside folder; touch other; mkdir file; touch file/x")
    )
    await world.roll_back("1")
    assert all(
        world.read(name) == f"{name} {KEY}" for name in ("folder/inner.txt", "other/inner.txt", "file", "with key")
    )
    assert outside.read_text() == "outside"


async def test_a_file_too_large_to_copy_is_left_alone_and_named(world):
    await two_rounds(world, shell(f"truncate -s {MAX_FILE_BYTES + 1} huge; echo wreck > greeting.py"))
    assert "lack a copy: huge" in await world.roll_back("1")
    assert (world.project / "huge").stat().st_size > MAX_FILE_BYTES and world.read("greeting.py") == RIGHT


async def test_a_round_that_was_cut_short_has_a_diff_and_the_roles_hear_of_a_rollback(world):
    world.script([PLAN, ACHIEVED], [WRECK, http_error(401), FIX, REPORT])
    assert (await world.goal().run()).status == "paused"
    assert "junk/deep/file" in names_in(world, 1)
    await world.roll_back("0")
    assert (await world.resume().run()).status == "achieved"
    assert all("The user put the files back" in each.news for each in (world.to_developer[2], world.to_director[1]))


async def test_what_the_user_adds_between_rounds_is_no_rounds_work(world):
    world.script([PLAN, GO_ON], [FIX, REPORT, WRECK, REPORT])
    await world.goal(max_rounds=1).run()
    world.put("between.txt", "mine")
    await world.resume(max_rounds=2).run()
    await world.roll_back("0")
    assert "between.txt" not in names_in(world, 2) and world.has("between.txt")


@pytest.mark.slow
async def test_a_regression_comes_first_and_the_director_can_roll_it_back(world):
    world.script([PLAN, GO_ON, say("ROLLBACK: 1\nNEXT: Leave it."), ACHIEVED], [FIX, REPORT, WRECK, REPORT])
    result = await world.goal(["false; true", "grep -q 'Hello, ' greeting.py"]).run()
    assert (result.status, result.best_round, world.has("junk")) == ("achieved", None, False)
    assert "## Evidence\nREGRESSION" in world.to_director[2].news and "ROLLBACK: 1." in world.to_director[2].news
    assert "as they were after round 1" in world.to_developer[-1].news and names_in(world, 3) == []


@pytest.mark.parametrize(("target", "status"), [(1, "achieved"), (0, "limit"), (9, "limit")])
async def test_consent_that_comes_with_a_rollback_is_judged_on_the_files_after_it(world, target, status):
    world.script([PLAN, GO_ON, say(f"ROLLBACK: {target}\nGOAL_ACHIEVED")], [FIX, REPORT, WRECK, REPORT])
    assert (await world.goal(max_rounds=2).run()).status == status
    assert any("nothing was rolled back" in notice.text for notice in world.seen(Notice)) == (target == 9)


@pytest.mark.slow
async def test_the_command_line_shows_a_diff_and_rolls_back_only_on_a_yes_with_no_key(world, monkeypatch):
    world.script([PLAN, GO_ON], [FIX, REPORT, WRECK, REPORT])
    ended = world.nf("goal", "run", "Greet", "--check", "grep 'Hello, ' greeting.py", "--max-rounds", "2", "-y")
    assert "nf goal rollback 1" in ended.stdout
    monkeypatch.delenv("NEXFORGE_API_KEY")
    assert (
        "--- a/greeting.py\n+++ b/greeting.py\n" in (diff := world.nf_in_process("goal", "diff", "2").stdout)
        and "+wreck(" in diff
    )
    for refused in (["diff", "3"], ["rollback", "1"], ["rollback", "3", "-y"], ["rollback", "undo", "-y"]):
        assert world.nf_in_process("goal", *refused).returncode == 2 and world.has("junk")
    assert world.nf_in_process("goal", "rollback", "1", "--yes").returncode == 0 and not world.has("junk")


async def test_without_its_snapshots_an_archive_changes_no_file(world):
    await two_rounds(world)
    shutil.rmtree(world.home / "snapshots")
    with pytest.raises(UserError, match="not on this machine"):
        await world.roll_back("0")
    assert world.has("test_greeting.py")
