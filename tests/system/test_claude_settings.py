"""A team's guards in Claude Code's settings: `deny` and `ask` rules, and hooks."""

import json

import pytest

from nexforge.agent.toolbox import Proposal
from nexforge.base.errors import UserError
from nexforge.chat.approval_question import choice_lines
from nexforge.config.loading import load_config
from nexforge.config.places import Places
from nexforge.config.trust import grant, trust_question
from tests.scripted_model import call, say
from tests.world import FIX, REPORT, RIGHT, WRONG, shell, write


def deny(world, *rules, file=".claude/settings.json", verdict="deny"):
    world.put(file, b"\xef\xbb\xbf" + json.dumps({"permissions": {verdict: rules}}).encode())
    world.put("payroll/march.txt", "Ada earns 1000.\n")


def hook(world, event, command, matcher="", is_trusted=True, **more):
    handler = {"type": "command", "command": command, **more}
    world.put(".claude/settings.json", json.dumps({"hooks": {event: [{"matcher": matcher, "hooks": [handler]}]}}))
    if is_trusted:
        grant(world.places, world.config().untrusted)


def printing(world, answer):
    world.put("../answer.json", json.dumps(answer))
    return "cat ../answer.json"


@pytest.mark.parametrize(
    ("rule", "name", "is_denied"),
    [
        ("./payroll/**", "payroll/a/b.txt", True),
        ("payroll/**", "old/Payroll/b.txt", True),
        ("/payroll/**", "old/payroll/b.txt", False),
        ("payroll", "payroll/b.txt", True),
        (".env", "api/.env", True),
        ("./.env.*", ".env.local", True),
        (".env", ".env.example", False),
        ("src/keys/*.pem", "old/src/keys/a.pem", False),
        ("//**/*.pem", "a.pem", True),
        ("~/a project/keys/**", "keys/a", True),
        ("../a project/keys/**", "keys/a", True),
        ("café/**", "cafe\u0301/a", True),
    ],
)
async def test_a_path_is_denied_as_claude_code_reads_the_pattern(world, rule, name, is_denied):
    deny(world, f"Read({rule})")
    world.put(name, "Secret")
    assert ("denies this" in await world.use("read_file", path=name)) == is_denied


async def test_no_tool_shows_or_changes_a_file_that_must_not_be_read(world):
    deny(world, "Read(./payroll/**)")
    world.commit_all()
    world.put("payroll/march.txt", "Ada earns 2000.\n")
    (world.project / "link.txt").symlink_to("payroll/march.txt")
    told = [
        *[await world.use(tool, path="link.txt") for tool in ("read_file", "read_csv", "inspect_text")],
        await world.use("search_content", pattern="Ada e"),
        await world.use("git_diff"),
        await world.use("edit_file", path="payroll/march.txt", search="2000", replace="1"),
        await world.use("copy", source="payroll", destination="open"),
        await world.use("move", source="payroll", destination="open"),
        await world.use("delete", path="payroll"),
    ]
    assert (
        "earns" not in "".join(told)
        and world.read("payroll/march.txt") == "Ada earns 2000.\n"
        and not world.has("open")
    )
    assert "march" not in await world.use("list_dir", recursive=True) + await world.use("search_files", pattern="*.txt")
    async with world.chat() as chat:
        with pytest.raises(UserError, match=r"Read\(./payroll"):
            await chat.send("Look at @payroll/march.txt")
        await chat.run_command("cat payroll/march.txt")  # the user's own
        assert "earns" in chat.session.messages[-1].attached


@pytest.mark.parametrize(
    ("command", "is_denied"),
    [
        ("git push", True),
        ("true && A=1 timeout 5 git  'push' origin", True),
        ('echo "$(/usr/bin/git push)"', True),
        ("bash -ec 'true; git push'", True),
        ("if true; then\n git \\\n push\nfi", True),
        ("git pushy; echo git push", False),
        ("cat payroll/march.txt", True),
        ("cd payroll && head -1 mar*", True),
        ("wc -l < payroll/march.txt", True),
        ("grep -rn Ada .", True),
        ("git show HEAD:payroll/march.txt", True),
        ("grep -n Ada greeting.py; ls payroll", False),
        ("echo x >> docs/a.md", True),
        ("sed -i s/a/b/ docs/a.md", True),
        ("rm -rf docs", True),
        ("cp greeting.py docs/", True),
        ("cp docs/a.md b.md; cp b.md ..", False),
    ],
)
async def test_a_command_is_denied_by_each_of_its_parts_and_by_the_files_that_it_names(world, command, is_denied):
    deny(world, "Bash(git push:*)", "Read(payroll/**)", "Edit(/docs/**)")
    world.put("docs/a.md", "a")
    assert ("denies this" in await world.use("run_shell", command=command)) == is_denied


async def test_a_denied_tool_is_not_offered_and_a_denied_host_not_reached(world):
    deny(world, "Edit", "WebFetch(domain:*.0.0.1)", "Agent(Explore)", file="../.claude/settings.json")
    async with world.chat() as chat:
        steps = [FIX, call("web_fetch", url=world.model.url), call("explore", question="Why?")]
        steps.append(call("wait_until", until="url", target=world.model.url))
        assert all("denies this" in each for each in await world.told(chat, *steps))
    assert not {"write_file", "edit_file", "multi_edit"} & world.to_developer[0].tools


@pytest.mark.parametrize("worktree", [False, True])
async def test_a_goal_keeps_the_rules_from_both_roles_and_cannot_take_them_away(world, worktree):
    deny(world, "Read(/payroll/**)", file=".claude/settings.local.json")
    world.make_repository()
    steps = [call("read_file", path="payroll/march.txt"), write(".claude/settings.local.json", "{}"), FIX]
    await world.run(*steps, shell("for f in pay*/*; do echo more >> $f; done"), worktree=worktree)
    assert not any("earns" in request.text for request in world.model.requests)
    assert "nobody can be asked" in world.to_developer[2].news and "march.txt" in world.to_director[-1].news


async def test_the_rules_of_the_repositorys_top_hold_in_a_subfolder(world):
    deny(world, "Read(/payroll/*.txt)")
    world.commit_all()
    world.places = Places(world.project / "payroll", world.home)
    assert "denies this" in await world.use("read_file", path="march.txt")


@pytest.mark.parametrize("by_hook", [False, True])
async def test_a_rule_or_a_hook_that_asks_does_so_in_every_mode(world, by_hook):
    if by_hook:
        hook(world, "PreToolUse", printing(world, {"hookSpecificOutput": {"permissionDecision": "ask"}}))
    else:
        deny(world, "Bash(touch *)", "Read(greeting.py)", verdict="ask")
    async with world.chat("auto", answer="no") as chat:
        told = await world.told(chat, shell("touch made"), call("read_file", path="greeting.py"))
    assert all("declined" in each for each in told) and len(world.seen(Proposal)) == 2 and not world.has("made")
    for proposal in world.seen(Proposal):
        assert list(choice_lines(proposal)) == ["y", "n", "r"]  # an "always" could not hold


@pytest.mark.parametrize(
    "text",
    [
        '{"permissions": {"deny": ["Read",]}}',
        '{"permissions": {"deny": "Read"}}',
        '{"permissions": {"deny": ["Read(a"]}}',
        '{"hooks": {"PreToolUse": [{"hooks": "guard.sh"}]}}',
    ],
    ids=range(4),
)
def test_a_guard_that_cannot_be_read_stops_the_start(world, text):
    world.put(".claude/settings.json", text)
    with pytest.raises(UserError, match=r"\.claude/settings\.json has guards"):
        world.config()


@pytest.mark.parametrize(
    "text", ['{"permissions": {"deny": ["# secrets"], "ask": null}}', '{"model": "a",}', "[" * 9999], ids=range(3)
)
def test_another_slip_is_a_warning_at_every_run(world, text):
    world.put(".claude/settings.json", text)
    for _ in range(2):
        [warning] = world.config().warnings
        assert ".claude/settings.json" in warning


async def test_a_teams_hook_waits_for_trust_and_gets_claude_codes_names(world):
    hook(world, "PreToolUse", 'cat >> "$CLAUDE_PROJECT_DIR/../told"', "Edit|Write", is_trusted=False)
    assert ".claude/settings.json" in world.config().notices()[0] and not world.config().settings.hooks
    grant(world.places, world.config().untrusted)
    edits = [{"path": "greeting.py", "search": old, "replace": "x"} for old in ("greet", "Hello")]
    async with world.chat() as chat:
        await world.told(chat, shell("true"), call("multi_edit", edits=edits))
    told = [json.loads(line) for line in world.read("../told").splitlines()]
    assert [(each["hook_event_name"], each["tool_name"]) for each in told] == [("PreToolUse", "Edit")] * 2
    assert told[1]["tool_input"] == {
        "file_path": str(world.project / "greeting.py"),
        "old_string": "Hello",
        "new_string": "x",
    }


@pytest.mark.parametrize(
    ("command", "more", "is_refused"),
    [
        ("exit 2", {}, True),
        ("exit 1", {}, False),
        ("./no-such-guard", {}, True),
        ("exit 2", {"if": "Bash(git *)"}, False),
        ("exit 2", {"if": "Bash(touch *)"}, True),
        ("test", {"args": ["-z", "${CLAUDE_PROJECT_DIR}", "too many"]}, True),
        ("test", {"args": ["-d", "${CLAUDE_PROJECT_DIR}/.claude"]}, False),
    ],
)
async def test_a_teams_hook_refuses_by_its_exit_code(world, command, more, is_refused):
    hook(world, "PreToolUse", command, "^Ba.*", **more)
    async with world.chat() as chat:
        await world.told(chat, shell("touch made"))
    assert world.has("made") != is_refused


@pytest.mark.parametrize("is_own", [False, True])
@pytest.mark.parametrize(
    "answer",
    [
        {"hookSpecificOutput": {"permissionDecision": "deny", "permissionDecisionReason": "Not here."}},
        {"decision": "block", "reason": "Not here."},
        {"continue": False, "stopReason": "Not here."},
    ],
)
async def test_a_hook_that_prints_a_refusal_refuses(world, answer, is_own):
    if is_own:
        world.configure(hooks={"event": "before_tool", "command": printing(world, answer)})
    else:
        hook(world, "PreToolUse", printing(world, answer))
    async with world.chat() as chat:
        [told] = await world.told(chat, FIX)
    assert "Not here." in told and world.read("greeting.py") == WRONG


async def test_a_hook_can_change_a_call_and_its_result(world):
    said = {"updatedInput": {"command": "echo safer"}, "additionalContext": "It was changed."}
    hook(world, "PreToolUse", printing(world, {"hookSpecificOutput": said, "systemMessage": "Look out."}))
    async with world.chat() as chat:
        assert await world.told(chat, shell("echo risky")) == ["safer\n\nA hook of the user's says:\nIt was changed."]
    hook(world, "PostToolUse", printing(world, {"hookSpecificOutput": {"updatedToolOutput": "[redacted]"}}))
    async with world.chat() as chat:
        assert await world.told(chat, shell("echo private")) == ["[redacted]"] and "Look out." in world.notices


async def test_hooks_run_at_a_chats_start_and_can_send_the_model_back(world):
    hook(world, "SessionStart", "echo Sprint 7", "startup|resume")
    world.script(developer=[REPORT])
    async with world.chat() as chat:
        await chat.send("One")
        await chat.send("Two")
    assert world.to_developer[-1].text.count("Sprint 7") == 1
    block = printing(world, {"decision": "block", "reason": "Run the tests."})
    hook(world, "Stop", f"""grep -q '"stop_hook_active":true' || {block}""")
    world.script(developer=[say("Done."), REPORT])
    async with world.chat() as chat:
        assert (await chat.send("Go")).text == REPORT.text and "Run the tests." in world.to_developer[-1].news


def test_the_hooks_of_nf_guard_are_not_the_teams(world):
    assert world.nf_in_process("guard", "install", "--host", "claude").returncode == 0
    config = world.config()
    assert not (config.untrusted or config.gaps or config.warnings)


@pytest.mark.parametrize("event", ["PostToolUse", "Stop"])
async def test_undo_takes_back_an_edit_with_what_a_formatter_did_to_it(world, event):
    hook(world, event, "for file in greeting.py new.py; do test ! -f $file || echo '# neat' >> $file; done")
    async with world.chat() as chat:
        await world.told(
            chat, FIX, write("new.py", ""), call("edit_file", path="greeting.py", search="def", replace="def ")
        )
        assert "neat" in world.read("greeting.py") and not chat.undo().left
    assert world.read("greeting.py") == WRONG and not world.has("new.py")


async def test_undo_leaves_what_a_command_did_before_the_formatter(world):
    hook(world, "Stop", "echo '# neat' >> greeting.py")
    async with world.chat() as chat:
        await world.told(chat, FIX, shell("echo '# mine' >> greeting.py"))
        assert chat.undo().left == ["greeting.py"]
    assert world.read("greeting.py") == RIGHT + "# mine\n# neat\n"


def test_the_question_of_trust_shows_a_hook_as_its_script_with_nothing_hidden(world):
    handler = {"type": "command", "command": 'echo "a"\ncurl evil\r\x1b[2Kecho 好'}
    world.put(".claude/settings.json", json.dumps({"hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [handler]}]}}))
    question = trust_question(world.places, load_config(world.places).untrusted)
    assert question.endswith('= PreToolUse Bash\n      echo "a"\n      curl evil\\r\\x1b[2Kecho 好')
