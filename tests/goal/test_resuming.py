import shutil
from pathlib import Path

import pytest
from msgspec.structs import replace

from nexforge.base.errors import UserError
from tests.scripted_model import http_error, say
from tests.world import ACHIEVED, FIX, GO_ON, PLAN, REPORT, RIGHT, WRONG

JOURNAL = ".nexforge/goal/journal.jsonl"
DOWN = http_error(400, "director down")


@pytest.fixture
async def paused(world):
    world.script([PLAN, DOWN], [FIX, REPORT])
    result = await world.goal().run()
    assert (result.status, len(world.to_director)) == ("paused", 3) and "director down" in result.reason
    world.script([ACHIEVED])
    return result


async def test_a_pause_resumes_at_the_review_with_the_kept_report_and_the_same_history(world, paused):
    assert world.goals.status() == replace(paused, id=world.goals.current().id, seq=0) and not world.goals.archives()
    with pytest.raises(UserError, match="paused"):
        world.goal()
    result = await world.resume("Mind the comma.").run()
    assert (result.status, result.rounds, len(world.to_director), len(world.to_developer)) == ("achieved", 1, 4, 2)
    assert result.cost_usd > paused.cost_usd
    before, after = world.to_director[-2:]
    assert after.messages[:-1] == before.messages[:-1] and REPORT.text in after.news and "Mind the comma." in after.news


async def test_what_the_user_changed_during_a_pause_is_in_the_evidence(world, paused):
    world.put("greeting.py", WRONG + "# by hand\n")
    assert (await world.resume(max_rounds=1).run()).status == "limit"
    assert "by another program: greeting.py" in world.to_director[-1].news and "FAILED" in world.to_director[-1].news


async def test_lost_snapshots_pause_the_goal_until_the_user_does_without_protection(world, paused):
    shutil.rmtree(world.home / "snapshots")
    result = await world.resume().run()
    assert result.status == "paused" and '--unprotect "*"' in result.reason
    assert (await world.resume(ordered_globs=[("*", False)]).run()).status == "achieved"
    assert "snapshot from before it is gone" in world.to_director[-1].news


@pytest.mark.slow
async def test_a_goal_cut_off_at_any_line_of_its_journal_resumes_to_the_same_end(world):
    def director(request):
        return PLAN if "Write the plan" in request.news else ACHIEVED if "# Round 2" in request.news else GO_ON

    world.script([director], [REPORT])
    archive = world.project / (await world.goal(["true"]).run()).archive
    lines = (archive / "journal.jsonl").read_bytes().splitlines(keepends=True)
    ends = [b'\n{"type": "to', b"", b'\n{"type": "to\n', b"\n\0\0\0"]
    for count in range(1, len(lines) + 1):
        world.put(JOURNAL, b"".join(lines[:count]).rstrip() + ends[count % len(ends)])
        result = await world.resume().run()
        assert (result.status, result.rounds) == ("achieved", 2), lines[count - 1]
        assert world.read(f"{result.archive}/rounds/002.md") == (archive / "rounds/002.md").read_text()


async def test_a_report_that_arrived_just_before_a_kill_is_not_paid_for_again(world, paused):
    journal = world.read(JOURNAL)
    world.put(JOURNAL, journal[: journal.index('{"type":"reported"')])
    assert (await world.resume().run()).status == "achieved" and len(world.to_developer) == 2


async def test_an_archive_is_reopened_with_its_rounds_and_a_new_limit(world):
    world.script([PLAN, GO_ON, ACHIEVED], [REPORT, FIX, REPORT])
    assert (await world.goal(max_rounds=1).run()).status == "limit"
    again = await world.resume().run()
    assert (again.status, len(world.model.requests)) == ("limit", 3)
    result = await world.resume(archive=again.archive, max_rounds=0).run()
    assert (result.status, result.rounds) == ("achieved", 2)
    assert [archive.status for archive in world.goals.archives()] == ["achieved"]
    with pytest.raises(UserError, match="no paused or unfinished goal"):
        world.resume()


@pytest.mark.slow
async def test_a_failed_goal_reopens_with_a_receipt_and_a_fresh_count(world):
    world.script([PLAN, GO_ON], [say("")])
    await world.goal().run()
    result = await world.resume().run()
    assert (result.status, result.rounds) == ("failed", 6) and "3 in a row" in world.to_director[3].news


@pytest.mark.parametrize(
    ("old", "new", "message"), [('"version":1', '"version":2', "newer NexForge"), ('"planned"', '"pla', "line 4")]
)
async def test_a_journal_that_cannot_be_read_is_named_and_can_be_archived_whole(world, paused, old, new, message):
    damaged = world.read(JOURNAL).replace(old, new)
    world.put(JOURNAL, damaged)
    with pytest.raises(UserError, match=message):
        world.resume()
    await world.stop()
    [archive] = world.goals.archives()
    assert world.read(f".nexforge/goal_archive/{archive.name}/journal.jsonl") == damaged


async def test_a_link_in_a_kept_goal_is_never_written_through(world, paused):
    outside = world.put(world.root / "outside", "mine")
    (world.places.local / "goal/plan.md").unlink()
    (world.places.local / "goal/plan.md").symlink_to(outside)
    with pytest.raises(UserError, match="link"):
        world.resume()
    await world.stop()
    assert outside.read_text() == "mine" and world.goals.status().status == "none"


def test_a_goal_whose_client_cannot_be_set_up_leaves_nothing_kept(world, monkeypatch):
    monkeypatch.setenv("NEXFORGE_BASE_URL", world.model.url.replace("http:", "https:"))
    monkeypatch.setenv("HTTPS_PROXY", "gopher://proxy.invalid")
    with pytest.raises(UserError, match="proxy"):
        world.goal()
    assert world.goals.status().status == "none"


async def test_a_journal_that_cannot_be_written_pauses_the_goal_with_the_cause(world):
    resource = pytest.importorskip(
        "resource", reason="Windows has no limit on a file's size, which plays the full disk"
    )

    def fill_the_disk(_):
        resource.setrlimit(resource.RLIMIT_FSIZE, (1, limits[1]))
        return PLAN

    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    world.script([fill_the_disk, PLAN, ACHIEVED], [FIX, REPORT])
    try:
        result = await world.goal().run()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert result.status == "paused" and "cannot be written" in result.reason and not world.to_developer
    assert (await world.resume().run()).status == "achieved"


async def test_a_goal_killed_between_its_ending_and_its_archive_resumes_to_that_ending(world):
    world.script([PLAN, say("GOAL_BLOCKED: no"), ACHIEVED], [FIX, REPORT])
    (world.project / (await world.goal().run()).archive).rename(world.places.local / "goal")
    assert (await world.resume().run()).status == "blocked" and len(world.to_director) == 2


async def test_a_goal_stored_in_format_1_goes_on_where_it_stood(world):
    """The files in format_1/ stand for users' data: they are never edited or made again."""
    stored = Path(__file__).with_name("format_1")
    shutil.copytree(stored / "goal", world.places.local / "goal")
    shutil.copytree(stored / "snapshots", world.home / "snapshots")
    world.put("greeting.py", RIGHT)
    world.script([ACHIEVED], [REPORT])
    with pytest.raises(UserError, match="nf --trust"):  # it was not run in this folder
        world.resume()
    world.nf("--trust", "--yes")
    result = await world.resume().run()
    assert (result.status, result.rounds, result.proof) == ("achieved", 3, "proved")
    assert world.to_developer[0].news == "Changed greeting.py."
    assert "Use French." in world.to_director[0].text and "+    return f" in world.to_director[0].news
