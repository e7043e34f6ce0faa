"""`/diff`, `/rewind`, `/review`, `/commit` and `/prove`."""

import asyncio

import pytest

from nexforge.base.errors import UserError
from nexforge.chat import file_changes
from nexforge.events import Replied
from nexforge.snapshots.taking import Snapshots
from tests.chat.face import open_face
from tests.scripted_model import call, say
from tests.world import FIX, KEY, PYTEST, REPORT, RIGHT, WRONG, shell, until, write

BOTH, CONVERSATION, FILES = range(3)


async def two_turns(world, face):
    world.script(developer=[FIX, REPORT, shell("echo new > made.txt; rm test_greeting.py"), say("Tidied.")])
    await face.type("Fix it")
    await face.type("Tidy up")


def said(session):
    return [message.text for message in session.context if message.text and not hasattr(message, "call_id")]


async def test_diff_has_what_tools_and_commands_changed_and_not_the_users_own_work(world):
    world.commit_all()
    world.put("mine.txt", "before the chat")
    async with open_face(world) as face:
        with pytest.raises(UserError, match="No change"):
            await face.type("/diff")
        await two_turns(world, face)
        world.put("mine.txt", "after it")
    async with open_face(world) as face:
        await face.type("/diff")
    assert list(face.diff) == ["greeting.py", "made.txt", "test_greeting.py"]
    assert '+    return f"Hello' in face.diff["greeting.py"] and "+new" in face.diff["made.txt"]


async def test_what_the_user_saves_while_a_job_runs_on_or_after_esc_is_not_the_chats(world):
    world.script(developer=[call("run_background", command="sleep 300"), shell("touch made; sleep 300")])
    async with open_face(world) as face:
        turn = asyncio.create_task(face.type("Serve"))
        await until(lambda: world.has("made"))
        turn.cancel()
        await asyncio.wait([turn])
        world.put("greeting.py", RIGHT)
        await face.type("/diff")
    assert list(face.diff) == ["made"]


async def test_rewind_takes_back_both_and_loses_neither(world):
    async with open_face(world) as face:
        await two_turns(world, face)
        await face.type("/rewind", 0, BOTH, True)
        assert face.prompt == "Tidy up" and said(face.chat.session) == ["Fix it", REPORT.text]
        assert (world.read("greeting.py"), world.has("made.txt"), world.has("test_greeting.py")) == (RIGHT, False, True)
    async with open_face(world) as face:
        assert said(face.chat.session) == ["Fix it", REPORT.text]
        await face.type("/rewind undo", True)
        assert world.read("made.txt") == "new\n" and not world.has("test_greeting.py")
        assert [each.title for each in face.sessions.summaries() if "tidied" in each.words] == [
            "Before /rewind: Fix it"
        ]


@pytest.mark.parametrize(
    ("answers", "content", "knows", "told"),
    [((CONVERSATION,), RIGHT, False, "are still in: greeting.py"), ((FILES, True), WRONG, True, "earlier state")],
)
async def test_after_a_rewind_of_one_the_model_is_told_of_the_other(world, answers, content, knows, told):
    async with open_face(world) as face:
        await two_turns(world, face)
        await face.type("/rewind", 1, *answers)
        await face.type("Go on")
    assert world.read("greeting.py") == content
    assert ("Tidy up" in world.to_developer[-1].text) == knows and told in world.to_developer[-1].news


async def test_a_rewind_warns_of_the_users_own_edit_and_a_no_changes_nothing(world):
    async with open_face(world) as face:
        await two_turns(world, face)
        world.put("greeting.py", "mine")
        await face.type("/rewind", 1, BOTH, False)
        assert "as well: greeting.py" in face.questions[-1][1] and len(said(face.chat.session)) == 4
        await face.type("/rewind", 1, FILES, True)
        await face.type("/rewind undo", True)
    assert world.read("greeting.py") == "mine"


async def test_a_rewind_to_before_a_handoff_brings_the_whole_context_back(world):
    world.script(developer=[say("One."), say("Two."), say("The handoff."), say("Three.")])
    async with open_face(world) as face:
        for line in ("First", "Second", "/compact", "Third"):
            await face.type(line)
        await face.type("/rewind", 0, 0)
        assert "The handoff." in said(face.chat.session)[0] and len(said(face.chat.session)) == 1
        await face.type("/rewind", 0, 0)
        assert said(face.chat.session) == ["First", "One."] and not face.chat.session.handoff


async def test_files_whose_record_is_gone_are_not_put_half_way_back(world):
    async with open_face(world) as face:
        await two_turns(world, face)
    next(world.home.rglob("changes/*.sqlite")).unlink()
    world.script(developer=[write("later.txt", "x"), REPORT])
    async with open_face(world) as face:
        await face.type("More")
        await face.type("/rewind", 2, None)
    assert face.questions[-1] == ("The files of that time are no longer kept", ["Only the conversation"])


async def test_a_project_that_is_too_large_to_copy_is_worked_in_and_the_user_is_told(world, monkeypatch):
    def endless(snapshots):
        snapshots.abandoned.wait()
        raise InterruptedError

    monkeypatch.setattr(file_changes, "FIRST_SNAPSHOT_SECONDS", 0.01)
    monkeypatch.setattr(Snapshots, "take", endless)
    async with open_face(world) as face:
        await two_turns(world, face)
        with pytest.raises(UserError, match="took over"):
            await face.type("/diff")
    assert world.notices.count("do not know this chat's changes") == 1 and world.read("greeting.py") == RIGHT


async def test_only_the_newest_chats_keep_a_record_and_a_deleted_chat_keeps_none(world, monkeypatch):
    monkeypatch.setattr(file_changes, "KEPT_CHATS", 2)
    async with open_face(world) as face:
        for number in range(3):
            world.script(developer=[write("n.txt", str(number)), REPORT])
            await face.type("/new")
            await face.type("Count")
        await face.type("/delete", True)
    assert len(list(world.home.rglob("changes/*.sqlite"))) == 1


async def test_a_review_reads_the_diff_afresh_and_its_findings_join_the_chat(world):
    world.put(".gitignore", ".env\n")
    world.script(
        developer=[FIX, write(".env", "PIN=4711"), REPORT, call("read_file", path="greeting.py"), say("1. Odd.")]
    )
    async with open_face(world) as face:
        await face.type("Fix it")
        await face.type("/review")
        asked, after_reading = world.to_developer[-2:]
        await face.type("Mend it")
    assert '+    return f"Hello' in asked.text and REPORT.text not in asked.text and "4711" not in asked.text
    assert "edit_file" not in asked.tools and after_reading.news.startswith("1:def greet")
    assert "1. Odd." in world.to_developer[-1].text and "1:def greet" not in world.to_developer[-1].text


@pytest.mark.parametrize(
    ("on", "typed", "shown"),
    [
        ("feature", "", {"loose"}),
        ("feature", "main", {"ours", "loose"}),
        ("feature", "feature", {"ours", "loose"}),
        ("feature", "other", {"theirs"}),
        ("main", "feature", {"ours"}),
    ],
)
async def test_a_review_of_a_branch_gets_that_branchs_changes(world, on, typed, shown):
    world.make_repository()
    for branch, name in (("feature", "ours"), ("other", "theirs")):
        world.git("switch", "-qc", branch, "main")
        world.put(name, "text\n")
        world.commit_all()
    world.git("switch", "-q", on)
    world.put("loose", "text\n")
    world.script(developer=[say("Fine.")])
    async with open_face(world) as face:
        await face.type(f"/review {typed}")
        with pytest.raises(UserError, match="nonesuch"):
            await face.type("/review nonesuch")
    assert {name for name in ("ours", "theirs", "loose") if f"+++ b/{name}" in world.to_developer[0].text} == shown
    assert world.git("status", "--short") == "?? loose\n"


async def test_commit_asks_and_takes_only_what_the_chat_changed(world):
    world.make_repository()
    world.put("mine.txt", "not yet")
    async with open_face(world) as face:
        await two_turns(world, face)
        world.script(developer=[say("```\nGreet by name\n\n$(touch ran) 名字\n```")])
        await face.type("/commit", False)
        assert world.git("diff", "--cached") == "" and "Left out: mine.txt" in face.questions[-1][1]
        await face.type("/commit in Chinese", True)
    assert "in Chinese" in world.to_developer[-1].text and not world.to_developer[-1].tools
    assert world.git("log", "-1", "--format=%s") == "Greet by name\n" and not world.has("ran")
    assert world.git("status", "--short") == "?? mine.txt\n"


async def test_commit_takes_what_is_staged_and_warns_of_a_key(world):
    world.make_repository()
    world.put("key.txt", KEY)
    world.git("add", "key.txt")
    world.put("greeting.py", RIGHT)
    world.script(developer=[say("Add a file")])
    async with open_face(world) as face:
        await face.type("/commit", True)
    assert "one of your keys" in face.questions[0][1] and KEY not in world.to_developer[0].text
    assert world.git("status", "--short") == " M greeting.py\n"


async def test_a_commit_that_gits_hook_refuses_leaves_the_index_alone(world):
    world.make_repository()
    async with open_face(world) as face:
        with pytest.raises(UserError, match="nothing to commit"):
            await face.type("/commit")
        world.put(".git/hooks/pre-commit", "#!/bin/sh\necho lint fails; exit 1\n").chmod(0o755)
        world.put("new.txt", "x")
        world.script(developer=[say("Add a file")])
        with pytest.raises(UserError, match="lint fails"):
            await face.type("/commit", True)
    assert world.git("status", "--short") == "?? new.txt\n"


async def test_the_first_commit_of_a_repository_can_be_made(world):
    world.put("../.gitconfig", "[user]\nname = test\nemail = test@example.invalid\n")
    world.git("init", "-q")
    world.script(developer=[say("Begin")])
    async with open_face(world) as face:
        await face.type("/commit", True)
    assert world.git("ls-tree", "--name-only", "HEAD").split() == ["greeting.py", "test_greeting.py"]


@pytest.mark.slow
async def test_prove_shows_the_witness_and_the_model_learns_of_it(world):
    world.make_repository()
    world.put("greeting.py", RIGHT)
    world.script(developer=[REPORT])
    async with open_face(world) as face:
        with pytest.raises(UserError, match="BASE"):
            await face.type("/prove that it halts")
        await face.type(f"/prove main --check {PYTEST}")
        assert not world.model.requests and "test_greeting.py::test_greet" in world.seen(Replied)[0].text
        await face.type("Well?")
    assert "Proved" in world.to_developer[0].news


async def test_rewind_says_which_files_it_will_delete(world):
    world.script(developer=[FIX, write("new.txt", "new"), REPORT])
    async with open_face(world) as face:
        await face.type("Fix it")
        await face.type("/rewind", 0, BOTH, True)
    assert "as they were: greeting.py\n\nDelete, since they did not exist then: new.txt" in face.questions[-1][1]
    assert "Put back: greeting.py\nDeleted: new.txt" in world.notices


@pytest.mark.parametrize(("name", "cause"), [("a\0b.md", "NUL"), ("x" * 300, "x" * 300)], ids=["NUL", "too long"])
async def test_export_to_an_impossible_name_is_a_plain_error(world, name, cause):
    world.script(developer=[REPORT])
    async with open_face(world) as face:
        await face.type("Hello")
        with pytest.raises(UserError, match=cause):
            await face.type(f"/export {name}")
