import json
import shutil
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nexforge.base.errors import UserError
from nexforge.chat import command_context, conversation
from nexforge.chat.allowed import Rule
from nexforge.chat.command_prefixes import has_prefix, plain_words, suggested_rule
from nexforge.tools import arranging
from tests.chat.face import open_face
from tests.parts import need
from tests.scripted_model import call
from tests.world import FIX, REPORT, RIGHT, shell, write


@pytest.mark.parametrize("command", ["npm test", " npm  test -- -t 'a; b'", 'npm test "a > b" src/*.js 名字'])
def test_a_prefix_covers_further_arguments(command):
    assert has_prefix(command, "npm test", is_posix=True)


@pytest.mark.parametrize("is_posix", [True, False])
@pytest.mark.parametrize(
    "rest",
    [
        *("ify", "; rm x", " && rm x", " || rm x", " | sh", " & rm x", "\nrm x", "\rrm x", " > x", " 2>&1", " < x"),
        *(" $(rm x)", " `rm x`", ' "$(rm x)"', ' "`rm x`"', " <(rm x)", " $HOME", " ${x:=y}", " \\'; rm x; \\'"),
        *(" #'\nrm x\n'", ' "\\"; rm x; "\\"', " 'open", " (rm x)", " {a,b}"),
    ],
)
def test_a_prefix_covers_nothing_that_rides_along(rest, is_posix):
    assert not has_prefix(f"npm test{rest}", "npm test", is_posix)


@pytest.mark.parametrize("rest", [" 'a & del x'", " %PATH%", ' "a^"', " @(x)", " “; del x”"])
def test_on_windows_quotes_protect_nothing(rest):
    assert not has_prefix(f"npm test{rest}", "npm test", is_posix=False)


@given(st.lists(st.sampled_from([*"ab ;&|<>$`\\'\"()#!\n{}", "'a;b'", '"a|b"', " x"]), max_size=8).map("".join))
def test_bash_reads_what_counts_as_plain_as_just_those_words(rest):
    if words := plain_words(f"first {rest}", is_posix=True):
        script = f'first() {{ for word in "$@"; do printf "%s\\0" "$word"; done; }}; first {rest}'
        done = subprocess.run([shutil.which("bash"), "-s"], input=script.encode(), capture_output=True, check=True)
        assert done.stdout.decode().split("\0")[:-1] == words[1:] and not done.stderr


@pytest.mark.parametrize(
    ("command", "rule"),
    [
        ("npm test -- foo", "npm test *"),
        ("npm run build:web", "npm run build:web *"),
        ("git diff --stat", "git diff *"),
        (".venv/bin/python -m pytest -q", ".venv/bin/python -m pytest *"),
        ("uv run pytest -k a", "uv run pytest *"),
        *((each, each) for each in ("git push", "rm -r build", "python x.py", "npm test | tail", "lsof -i", "rm *")),
    ],
)
def test_a_prefix_is_suggested_only_for_a_program_that_tests_builds_or_looks(command, rule):
    assert suggested_rule(command, is_posix=True) == rule


async def test_always_covers_the_suggested_prefix_and_permissions_removes_it(world):
    world.script(developer=[shell("ls ."), shell("ls -a"), shell("ls; touch ran"), REPORT, shell("ls"), REPORT])
    async with open_face(world, "review") as face:
        await face.type("Go", "always", "no")
        assert face.questions[-1][0].detail == "ls; touch ran" and not world.has("ran")
        await face.type("/permissions add git diff:*")
        assert face.listing.startswith("1  ls *\n2  git diff *\n")
        await face.type("/permissions remove 1")
        await face.type("Again", "yes")
        for line in ("/permissions remove 2", "/permissions add *", "/permissions add ls; rm *", "/permissions x"):
            with pytest.raises(UserError):
                await face.type(line)
        assert face.chat.allowed.rules == [Rule("command", "git diff", is_prefix=True)]


async def test_an_edited_rule_must_cover_the_command_and_a_shells_own_star_is_no_prefix(world):
    world.script(developer=[shell("echo a b"), shell("echo a c"), shell("echo *"), shell("echo x"), REPORT])
    async with open_face(world, "review") as face:
        first = ("edit_rule", "", "edit_rule", "cat *", "echo; *", "echo a *")
        await face.type("Go", *first, "edit_rule", "echo *", "no")
        assert "does not cover" in face.questions[4][1] and "plain arguments" in face.questions[5][1]
        assert face.chat.allowed.rules == [Rule("command", "echo a", is_prefix=True), Rule("command", "echo *")]


async def test_what_an_earlier_release_allowed_stays_exact(world):
    grants = {"version": 1, "grants": [{"subject": "command", "text": "ls *"}]}
    (world.places.make_private() / "allowed.json").write_text(json.dumps(grants))
    world.script(developer=[shell("ls *"), shell("ls -a"), REPORT])
    async with open_face(world, "review") as face:
        await face.type("Go", "no")
    assert face.questions[0][0].detail == "ls -a"


async def test_a_reason_reaches_the_model(world):
    world.script(developer=[shell("touch ran"), REPORT])
    async with open_face(world, "review") as face:
        await face.type("Go", "give_reason", "use make instead")
    assert world.to_developer[1].news.endswith("says: use make instead") and not world.has("ran")


async def test_edits_mode_asks_for_commands_and_for_a_deletion_that_cannot_be_undone(world, monkeypatch):
    monkeypatch.setattr(arranging, "MAX_KEPT_BYTES", 3)
    world.script(developer=[write("a.txt", "long"), FIX, shell("true"), call("delete", path="a.txt"), REPORT])
    async with open_face(world, "review") as face:
        await face.type("Go", "always", "yes", "no")
        assert face.chat.mode == "edits"
    assert [question[0].subject for question in face.questions] == ["edit", "command", "edit"]
    assert world.read("greeting.py") == RIGHT and world.has("a.txt")


async def test_sandbox_mode_asks_only_to_leave_and_no_rule_for_inside_lets_it_out(world):
    need("sandbox")
    outside = f"touch {world.root}/outside"
    leaving = shell(outside, outside_sandbox=True)
    world.script(developer=[FIX, shell("touch inside"), shell(outside), leaving, leaving, REPORT])
    async with open_face(world, "sandbox") as face:
        await face.type("/permissions add touch *")
        await face.type("Go", "no", "yes")
    assert [question[0].subject for question in face.questions] == ["outside", "outside"]
    assert "outside_sandbox: true" in world.to_developer[3].news and "declined" in world.to_developer[4].news
    assert world.has("inside") and (world.root / "outside").exists()


async def test_a_command_on_another_machine_asks_in_sandbox_mode_too(world):
    need("sandbox")
    world.configure(ui={"ops_mode": True})
    world.script(developer=[call("run_remote", host="127.0.0.1", command="true"), REPORT])
    async with open_face(world, "sandbox") as face:
        await face.type("Go", "no")
    assert face.questions[0][0].detail.startswith("ssh")


async def test_without_a_sandbox_that_mode_says_so_and_asks(world, monkeypatch):
    for module in (conversation, command_context):
        monkeypatch.setattr(module, "available_sandbox", lambda: None)
    world.script(developer=[FIX, shell("touch ran"), REPORT])
    async with open_face(world, "sandbox") as face:
        await face.type("Go", "no")
        await face.type("/mode sandbox")
        assert face.chat.mode == "edits"
    assert world.notices.count("has no sandbox") == 2 and not world.has("ran")


async def test_the_key_cycles_the_modes_and_never_reaches_auto(world, monkeypatch):
    monkeypatch.setattr(command_context, "available_sandbox", lambda: "one")
    async with open_face(world, "auto") as face:
        shown = [face.next_mode() or face.chat.modes[-1] for _ in range(5)]
    assert shown == ["review", "edits", "sandbox", "plan", "review"]
