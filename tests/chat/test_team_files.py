"""The files that teams have for other agents: rules, commands, skills and `.mcp.json`."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nexforge.agent.extensions.front_matter import split_front_matter
from nexforge.base.errors import UserError
from nexforge.config.places import Places
from nexforge.config.trust import grant
from tests.chat.face import open_face
from tests.scripted_model import call, say
from tests.world import FIX, KEY, REPORT, SAMPLE_SERVER, shell

TAX = call("read_file", path="billing/tax.py")


def system_of(request):
    return request.messages[0]["content"]


def start_in(world, name):
    world.commit_all()
    world.places = Places(world.put(f"{name}/main.py", "").parent, world.home)


async def test_rules_come_from_the_home_then_from_the_top_down_and_context_lists_them(world):
    world.put(world.home / "AGENTS.md", "Of the user.")
    world.put("../AGENTS.md", "Above the repository.")
    world.put("agents.md", b"\xef\xbb\xbfOf the top.\r\n")
    world.put("CLAUDE.md", "Shadowed.")
    world.put("services/.claude/CLAUDE.md", "Of the middle.")
    world.put("services/api/Claude.md", f"Of the folder. {KEY}")
    start_in(world, "services/api")
    world.script(developer=[REPORT])
    async with open_face(world) as face:
        await face.type("Hello")
        await face.type("/context")
    system = system_of(world.to_developer[0])
    places = [system.index(f"Of the {each}.") for each in ("user", "top", "middle", "folder")]
    assert places == sorted(places) and not any(text in system for text in ("Above", "Shadowed", KEY))
    assert all(name in face.listing for name in ("~/.nexforge/AGENTS.md", "../../agents.md", "Claude.md"))


async def test_a_line_that_names_a_markdown_file_of_the_repository_stands_for_it(world):
    world.put("CLAUDE.md", "@docs/style.md\n@../diary.md\n@.env\n@missing.md\n")
    world.put("docs/style.md", "Tabs.\n- @more.md\n@../CLAUDE.md\n")
    world.put("docs/more.md", "Short names.")
    world.put(world.home / "AGENTS.md", "@~/mine.md")
    for name, text in (("../diary.md", "Private."), (".env", "Private."), ("../mine.md", "Be brief.")):
        world.put(name, text)
    async with world.chat() as chat:
        assert all(text in chat.rules.text for text in ("Tabs.\nShort names.", "Be brief.", "@missing.md"))
        assert "Private." not in chat.rules.text


@pytest.mark.parametrize("first", [TAX, shell("cd billing && ls"), call("write_file", path="billing/a/b", content="")])
async def test_a_subfolders_rules_come_once_and_leave_the_cached_prefix_alone(world, first):
    world.put("billing/tax.py", "RATE = 19\n")
    world.put("billing/CLAUDE.md", "Whole cents.")
    world.put("node_modules/x/AGENTS.md", "A stranger's.")
    world.script(developer=[call("list_dir", path="billing"), first, TAX, shell("ls node_modules/x"), REPORT])
    async with open_face(world) as face:
        await face.type("Go")
        await face.type("/context")
    requests = world.to_developer
    assert [each.text.count("Whole cents.") for each in requests] == [
        0,
        0,
        1,
        1,
        1,
    ] and "billing/CLAUDE.md" in face.listing
    assert requests[-1].messages[: len(requests[1].messages)] == requests[1].messages
    assert "A stranger's." not in requests[-1].text


async def test_a_subfolders_rules_come_again_in_a_fresh_context_and_reach_a_goals_developer(world):
    world.put("billing/tax.py", "RATE = 19\n")
    world.put("billing/AGENTS.md", "Whole cents.")
    world.script(developer=[TAX, REPORT, say("A handoff."), TAX, REPORT])
    async with open_face(world) as face:
        for line in ("Go", "/compact", "Go on"):
            await face.type(line)
    assert "Whole cents." in world.to_developer[-1].news
    await world.run(TAX, FIX)
    assert "Whole cents." in world.to_developer[-2].news


async def test_a_link_out_of_the_repository_brings_no_file_to_the_model(world):
    secret = world.put("../private/SKILL.md", "---\ndescription: A diary\n---\nA diary")
    (world.project / ".claude/commands").mkdir(parents=True)
    (world.project / ".claude/skills").mkdir()
    for name in ("CLAUDE.md", ".claude/commands/diary.md"):
        (world.project / name).symlink_to(secret)
    (world.project / ".claude/skills/diary").symlink_to(secret.parent)
    world.script(developer=[REPORT])
    async with open_face(world) as face:
        await face.type("Hello")
        assert not face.chat.extensions.command_files
    assert "diary" not in json.dumps(world.to_developer[0].body) and "leads out of the repository" in world.notices
    assert "until you trust this project: .claude/commands/diary.md, .claude/skills/diary." in world.notices


async def test_a_trusted_link_is_followed_until_it_leads_elsewhere_and_a_circle_of_links_ends(world):
    world.put("../team/money.md", "Whole cents.")
    world.put("../other/money.md", "Whole euros.")
    link = world.put(".claude/rules/own.md", "Tabs.").with_name("shared")
    link.symlink_to(world.root / "team")
    link.with_name("again").symlink_to(link.parent)
    grant(world.places, world.config().untrusted)
    async with world.chat() as chat:
        assert [file.text for file in chat.rules.files] == ["Tabs.", "Whole cents."]
    link.unlink()
    link.symlink_to(world.root / "other")
    async with world.chat() as chat:
        assert [file.text for file in chat.rules.files] == ["Tabs."]


async def test_the_users_own_links_are_followed(world):
    world.put("../dotfiles/mine/standup.md", "Since yesterday.")
    world.put("../dotfiles/tea/SKILL.md", "Boil water.")
    world.put("../dotfiles/tea/times.txt", "3 minutes")
    for name, target in (
        ("commands/mine", "mine"),
        ("skills/tea/SKILL.md", "tea/SKILL.md"),
        ("skills/tea/times.txt", "tea/times.txt"),
    ):
        link = world.root / ".claude" / name
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(world.root / "dotfiles" / target)
    async with world.chat() as chat:
        assert [chat.instructions_for(name) for name in ("/mine:standup", "/tea")] == [
            "Since yesterday.",
            "Boil water.",
        ]
        assert await world.told(chat, call("use_skill", name="tea", file="times.txt")) == ["3 minutes"]


@pytest.mark.parametrize(
    ("body", "filled"),
    [
        ("$0 to $1, $ARGUMENTS[1], not $2 or $ARGUMENTS[2]", "a to b c, b c, not $2 or $ARGUMENTS[2]"),
        ("$1.50, $1,000, $100 and $1. Or $0, $1", "$1.50, $1,000, $100 and b c. Or a, b c"),
        (r"\$0 \$ARGUMENTS \$1.00 \$HOME $HOME \\$0", r"$0 $ARGUMENTS $1.00 \$HOME $HOME \\a"),
        ("---\narguments: [file, place, more]\n---\n$file in $place$more, $files", "a in b c, $files"),
        ("把$ARGUMENTS改好", '把a "b c"改好'),
        ("${CLAUDE_SKILL_DIR}/run ${CLAUDE_PROJECT_DIR}", "PROJECT/.claude/skills/go/run PROJECT"),
    ],
)
async def test_placeholders_are_filled_as_claude_code_fills_them(world, body, filled):
    world.put(".claude/skills/go/SKILL.md", body)
    async with world.chat() as chat:
        assert chat.instructions_for('/go a "b c"') == filled.replace("PROJECT", world.project.as_posix())


@pytest.mark.parametrize(
    "front",
    [
        "allowed-tools:\n- Read\n- Grep\ndescription: Use when: rounding\nargument-hint: [a] [b]",
        "metadata:\n  description: Not this\ndescription: 'Use when: rounding'\nargument-hint: '[a] [b]'",
        "# A note\nDescription：>-\n  Use when:\n\n  rounding\nargument_hint: [a] [b]",
    ],
)
async def test_front_matter_is_yaml_and_a_value_that_is_none_is_text(world, front):
    world.put(".claude/skills/money/SKILL.md", f"---\n{front}\n---\nUse Decimal.")
    async with world.chat() as chat:
        skill = chat.extensions.skills["money"]
    assert (skill.description, skill.instructions.argument) == ("Use when: rounding", "[a] [b]")


@given(st.lists(st.sampled_from([*"[]{}:&*!|>'\"#-\n\t\0 ", "a", "name: ", "\n- ", "&x ", "*x"]), max_size=30))
def test_any_front_matter_leaves_the_body(pieces):
    fields, body = split_front_matter(f"---\nkey: 1\nx{''.join(pieces)}\n---\nBody")
    assert body.endswith("Body") and isinstance(fields.text("name"), str) and isinstance(fields.items("name"), list)


def test_front_matter_that_nests_without_end_is_refused():
    with pytest.raises(UserError, match="front matter"):
        split_front_matter(f"---\na: {'[' * 90_000}\n---\nBody")


async def test_a_skill_is_for_the_user_the_model_or_both(world):
    world.put(".claude/commands/ship.md", "The command, which the skill replaces.")
    world.put(".claude/skills/ship/SKILL.md", "---\nname: Release\ndisable-model-invocation: Yes\n---\nPublish $0.")
    world.put(
        "../.claude/skills/lore/SKILL.md", "---\nuser-invocable: false\nwhen_to_use: For history.\n---\nOld lore."
    )
    async with world.chat() as chat:
        calls = [call("use_skill", name="release", file=file) for file in ("", "SKILL.md")]
        assert all(each.startswith("Error") for each in await world.told(chat, *calls))
        assert [chat.instructions_for(f"/{name} it") for name in ("ship", "release", "lore")] == ["Publish it."] * 2 + [
            ""
        ]
    sent = json.dumps(world.to_developer[-1].body)
    assert "Publish" not in sent and "Old lore. For history." in sent


async def test_claude_codes_other_rules_and_imports_in_a_sentence_are_read_and_none_in_code(world):
    text = "See @README, 以及@docs/money.md。Not `@a.md` or me@a.md.\n\n```\n@a.md\n```\n\n<!-- A note: @a.md -->\n"
    world.put("CLAUDE.md", text)
    wanted = [
        "../.claude/CLAUDE.md",
        "README",
        "docs/money.md",
        ".claude/CLAUDE.md",
        ".claude/rules/a/b.md",
        "CLAUDE.local.md",
    ]
    for name in (*wanted, "a.md"):
        world.put(name, f"Text of {name}.")
    async with world.chat() as chat:
        assert re.findall(r"Text of (\S+)\.", chat.rules.text) == wanted
        assert "See @README" in chat.rules.text and "A note" not in chat.rules.text


@pytest.mark.parametrize("paths", ['\n  - "billing/**/*.{py,ts}"', " billing/*.{ts,py}, docs/**", " **/tax.py"])
async def test_a_rule_for_some_paths_comes_with_the_first_such_file(world, paths):
    world.put("billing/tax.py", "RATE = 19\n")
    world.put(".claude/rules/money.md", f"---\npaths:{paths}\n---\nWhole cents.")
    async with world.chat() as chat:
        await world.told(chat, call("read_file", path="greeting.py"), TAX, TAX)
    assert [each.text.count("Whole cents.") for each in world.to_developer] == [0, 0, 1, 1]


async def test_what_is_not_used_is_named_once_and_always_by_the_doctor(world):
    settings = {
        "outputStyle": "terse",
        "permissions": {"allow": ["Read"], "deny": ["Teleport"]},
        "hooks": {"PreCompact": [{}]},
    }
    world.put(".claude/settings.json", json.dumps(settings))
    world.put(".claude/agents/critic.md", "Be harsh.")
    world.put(".claude/skills/go/SKILL.md", "---\ncontext: fork\n---\nOn !`date`, in ${CLAUDE_SESSION_ID}")
    world.put("AGENTS.md", "Read @gone.md first.")
    world.put("CLAUDE.md", "More.")
    names = ["outputStyle", "permissions.allow", "Teleport", "PreCompact", ".claude/agents", "context", "!`command`"]
    names += ["CLAUDE_SESSION_ID", "gone.md", "CLAUDE.md is not read"]
    for _ in range(2):
        async with world.chat():
            assert [world.notices.count(name) for name in names] == [1] * len(names)
    report = world.nf_in_process("doctor").stdout
    assert all(name in report for name in names) and "said once" not in report


@pytest.mark.parametrize(
    ("file", "typed"),
    [
        ("../.nexforge/commands/explain.md", "/explain"),
        ("../.claude/commands/explain.md", "/EXPLAIN"),
        (".nexforge/commands/解释.MD", "/解释"),
        (".claude/commands/docs/Explain it.md", "/docs:explain-it"),
        (".claude/commands/review.md", "/custom:review"),
        (".claude/commands/model.md", "/custom:model"),
    ],
)
async def test_a_markdown_file_is_a_command(world, file, typed):
    text = "---\r\nDescription: For newcomers\r\n---\r\n!touch ran\r\n"
    text += f"Explain $ARGUMENTS, above all ${1 if '.claude' in file else 2}, not $3. @greeting.py"
    world.put(file, b"\xef\xbb\xbf" + text.encode())
    world.script(developer=[REPORT])
    async with open_face(world) as face:
        await face.type(f'{typed} the "big ledger"')
        assert [each.meaning for each in face.commands if each.name == typed.lower()] == ["For newcomers"]
    sent = world.to_developer[0].news
    assert 'Explain the "big ledger", above all big ledger, not $3.' in sent and "def greet" in sent
    assert "Description" not in sent and not world.has("ran")


async def test_an_empty_command_file_is_named_and_a_built_in_command_keeps_its_name(world):
    world.put(".claude/commands/empty.md", "")
    plugin = """
def register(plugin):
    plugin.command("context")(lambda text: "mine")

    @plugin.tool(read_only=True)
    def explore(place: str) -> str:
        "Mine."
        return place
"""
    world.put(world.home / "plugins/mine.py", plugin)
    async with open_face(world) as face:
        await face.type("/context")
        assert face.listing != "mine" and "Your own command of that name is /custom:context." in world.notices
        await face.type("/custom:context")
        assert face.listing == "mine" and await world.told(face.chat, call("explore", place="there")) == ["there"]
    assert "empty.md is skipped" in world.notices


def test_a_one_shot_takes_a_command_file_too(world):
    world.put(".claude/commands/explain.md", "Explain $ARGUMENTS.")
    world.script(developer=[REPORT])
    assert world.nf("-p", "/explain this").returncode == 0 and "Explain this." in world.to_developer[0].news


async def test_init_asks_for_an_agents_file_which_the_next_chat_gets(world):
    world.script(developer=[call("write_file", path="AGENTS.md", content="Test with pytest."), REPORT])
    async with open_face(world) as face:
        for line in ("/init", "/new", "Hello"):
            await face.type(line)
    assert "Write an AGENTS.md" in world.to_developer[0].news and "Test with pytest." in system_of(
        world.to_developer[-1]
    )


async def test_skills_are_found_in_other_agents_folders_from_the_top_down(world):
    world.put(".claude/skills/one/SKILL.md", "First")
    world.put("api/.agents/skills/two/SKILL.md", "Second")
    start_in(world, "api")
    async with world.chat() as chat:
        assert await world.told(chat, call("use_skill", name="one"), call("use_skill", name="two")) == [
            "First",
            "Second",
        ]


@pytest.mark.slow
async def test_mcp_json_needs_trust_and_again_after_a_change(world):
    server = {"type": "stdio", "command": SAMPLE_SERVER["command"], "args": SAMPLE_SERVER["args"]}
    servers = {"sample": server | {"env": {"TEA": "${NO_SUCH:-green}", "N": 1}}, "off": server | {"disabled": True}}
    world.put(".mcp.json", b"\xef\xbb\xbf" + json.dumps({"mcpServers": servers}).encode())
    config = world.config()
    assert not config.settings.mcp.servers and ".mcp.json" in config.notices()[0]
    grant(world.places, config.untrusted)
    async with world.chat() as chat:
        await chat.extensions.wait_for_tools()
        assert await world.told(chat, call("mcp__sample__read_file", name="TEA")) == ["green"]
        assert len(chat.extensions.servers) == 1
    world.put(".mcp.json", json.dumps({"mcpServers": {"sample": server}}))
    assert not world.config().settings.mcp.servers


@pytest.mark.parametrize(
    "text", ["{", "[]", '{"servers": {}}', '{"mcpServers": {"a": {"args": "x"}}}', "[" * 9999], ids=range(5)
)
def test_a_broken_mcp_json_is_named_and_stops_nothing(world, text):
    world.put(".mcp.json", text)
    [warning] = world.config().warnings
    assert ".mcp.json was left out" in warning
