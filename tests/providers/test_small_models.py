import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nexforge.base.prompts import prompt
from nexforge.events import TextPiece
from nexforge.providers.loose_json import loose_value, strict_arguments
from nexforge.providers.messages import ANY_TEXT, AssistantMessage, ToolSchema
from nexforge.providers.reply_builder import RepetitionDetector
from nexforge.providers.written_calls import with_calls_made_plain
from nexforge.tools.builtin import ALL_TOOLS, ESSENTIAL_TOOLS
from tests.loopback import serving
from tests.scripted_model import Reply, call, http_error, say
from tests.world import ACHIEVED, FIX, GO_ON, PLAN, REPORT, RIGHT, WRONG, write

TOOLS = [ToolSchema(tool.name, "", tool.parameters) for tool in ALL_TOOLS]
READ = '{"name": "read_file", "arguments": {"path": "a.py", "start_line": 2}}'
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=5), inner, max_size=3),
    max_leaves=8,
)


def read(text):
    reply = with_calls_made_plain(AssistantMessage(text), TOOLS)
    return reply.text, [(each.name, each.arguments) for each in reply.calls]


@pytest.mark.parametrize(
    "text",
    [
        f"<tool_call>\n{READ}\n</tool_call>",
        f"<tool_call>[{READ}]</tool_call>",
        f"<tool_call>{READ}",
        f"<tool_call>{READ}</tool_call>\n<tool_call>{READ}</tool_call>",
        f"<tool_call>{READ}</tool_call>\n<tool_response>made up</tool_response>\nAll done.",
        f"[TOOL_CALLS][{READ}]",
        f"<|python_tag|>{READ.replace('arguments', 'parameters')}",
        READ,
        f"```json\n{READ}\n```",
        f'{{"type": "function", "function": {READ}}}',
        json.dumps({"name": "read_file", "arguments": '{"path": "a.py", "start_line": 2}'}),
        '<tool_call>{"name": "read_file", "path": "a.py", "start_line": 2}</tool_call>',
        "[read_file(path='a.py', start_line=2)]",
        "<tool_call>\n<function=read_file>\n<parameter=path>\na.py\n</parameter>\n<parameter=start_line>\n2\n"
        "</parameter>\n</function>\n</tool_call>",
        '<function=read_file>{"path": "a.py", "start_line": 2}</function>',
        '<｜DSML｜tool_calls>\n<｜DSML｜invoke name="read_file">\n<｜DSML｜parameter name="path" string="true">a.py'
        '</｜DSML｜parameter>\n<｜DSML｜parameter name="start_line" string="false">2</｜DSML｜parameter>\n'
        "</｜DSML｜invoke>\n</｜DSML｜tool_calls>",
    ],
)
def test_a_call_written_as_text_is_a_call(text):
    left, [(name, arguments)] = read(text)
    assert (left, name, json.loads(arguments)) == ("", "read_file", {"path": "a.py", "start_line": 2})


@pytest.mark.parametrize(
    "text",
    [
        f"The form is:\n```\n<tool_call>{READ}</tool_call>\n```",
        f"The file says\n> <tool_call>{READ}</tool_call>",
        f"Models write `<tool_call>{READ}</tool_call>` for it.",
        "The <tool_call> tag is not closed in parser.py.",
        f"The log has this line:\n{READ}",
        '{"name": "Ada", "arguments": 3}',
        '{"name": "delete"}',
        '{"name": "delete", "description": "Deletes", "parameters": {"path": "a"}}',
        "print(end='')",
        "[]",
    ],
)
def test_a_call_that_is_only_spoken_of_is_text(text):
    assert read(text) == (text, [])


def test_a_files_content_may_follow_its_call_in_a_block_that_ends_the_reply():
    start = '<tool_call>[{"name": "write_file", "arguments": {"path": "a.md", "content": null}}]</tool_call>'
    start += "\nThe new file:\n```md\n"
    content = 'Say "hi":\n```sh\necho hi\n```\n'
    assert json.loads(read(f"{start}{content}```")[1][0][1]) == {"path": "a.md", "content": content}
    for rest in ("half a file\n", f"{content}and half", "a\n```\n<tool_response>\n```"):
        assert json.loads(read(start + rest)[1][0][1]) == {"path": "a.md", "content": None}


def test_words_before_a_call_stay_and_a_tag_inside_its_text_does_not_end_it():
    content = "a = '</tool_call>'\n"
    written = json.dumps({"name": "write_file", "arguments": {"path": "a.py", "content": content}})
    left, [(_, arguments)] = read(f"I will write it.\n<tool_call>{written}</tool_call>")
    assert (left, json.loads(arguments)["content"]) == ("I will write it.", content)


@pytest.mark.parametrize(
    ("loose", "meant"),
    [
        ('{"a": "two\nlines"}', {"a": "two\nlines"}),
        ("{'a': 'it', 'b': True, 'c': None,}", {"a": "it", "b": True, "c": None}),
        ('{a: "x", b: [true, -1,]}', {"a": "x", "b": [True, -1]}),
        (r'{"a": "\d+\.py"}', {"a": r"\d+\.py"}),
        ('```json\n{"a": 1}\n```', {"a": 1}),
        (json.dumps('{"a": 1}'), {"a": 1}),
    ],
)
def test_loose_json_is_read_as_it_was_meant(loose, meant):
    assert json.loads(strict_arguments(loose)) == meant


@pytest.mark.slow
@given(
    st.dictionaries(st.text(max_size=5), VALUES, min_size=1, max_size=3), st.sampled_from([json.dumps, repr]), st.data()
)
def test_whole_arguments_are_read_and_no_part_of_them_is_ever_completed(value, spelled, data):
    text = spelled(value)
    assert loose_value(text) == value
    part = text[: data.draw(st.integers(1, len(text) - 1))]
    assert strict_arguments(part) == part


@given(
    st.lists(
        st.sampled_from(
            [
                "<tool_call>",
                "</tool_call>",
                "<function=x>",
                "<parameter=a>",
                "```",
                "\n",
                READ,
                "[",
                "{",
                "'\\ud800'",
                "-",
                "1e999",
            ]
        )
    )
)
def test_any_mix_of_tags_gives_a_reply_that_can_be_stored(pieces):
    left, calls = read("".join(pieces))
    assert json.dumps([left, calls], ensure_ascii=False).encode()


@pytest.mark.parametrize(
    "text",
    [
        '<tool_call>{"name": "write_file", "arguments": {"path": "greeting.py", "content": "def gre',
        "<function=write_file>\n<parameter=path>greeting.py</parameter>\n<parameter=content>def gre",
    ],
)
async def test_half_a_written_call_does_not_run(world, text):
    async with world.chat() as chat:
        [told] = await world.told(chat, say(text, finish="length"))
    assert "cut off" in told and world.read("greeting.py") == WRONG


async def test_a_written_call_is_approved_like_any_other_and_the_director_gets_no_tool_by_it(world):
    written = say(f'<tool_call>{{"name": "edit_file", "arguments": {FIX.calls[0][1]}}}</tool_call>')
    async with world.chat("review", answer="no") as chat:
        assert "declined" in (await world.told(chat, written))[0]
    world.script([written, PLAN, ACHIEVED], [Reply(calls=[("list_dir", "{'path': '.',}")]), written, REPORT])
    assert (await world.goal().run()).proof == "proved"
    assert "no tool named 'edit_file'" in world.to_director[1].news and world.read("greeting.py") == RIGHT


@pytest.mark.parametrize(
    "refusal",
    [
        http_error(400, "registry/library/gemma:2b does not support tools"),
        http_error(500, "tools param requires --jinja flag"),
        http_error(400, '"auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set'),
    ],
)
async def test_a_server_that_refuses_tools_gets_them_as_text(world, refusal):
    world.script(developer=[refusal, say(f"<tool_call>{READ.replace('a.py', 'greeting.py')}</tool_call>"), REPORT])
    async with world.chat() as chat:
        assert (await chat.send("Go")).text == REPORT.text
    last = world.to_developer[-1]
    assert not last.tools and "grammar" not in last.body and '"name":"edit_file"' in last.messages[0]["content"]
    assert [each["role"] for each in last.messages] == ["system", "user", "assistant", "user"]
    assert last.news.startswith('<tool_response>\n2:    return "Hello"') and "offered as text" in world.notices
    assert "".join(piece.text for piece in world.seen(TextPiece)) == REPORT.text


def llama_cpp_saying(*texts):
    replies = iter(texts)

    def answer(asked):
        if asked.path == "/props":
            body = {"chat_template": "{{ messages }}", "default_generation_settings": {"n_ctx": 4096}}
        elif asked.path.endswith("/chat/completions"):
            body = {"choices": [{"message": {"content": next(replies)}, "finish_reason": "stop"}]}
        else:
            return 404, {}, ""
        return 200, {}, json.dumps(body)

    return serving(answer)


async def test_the_users_own_llama_cpp_is_asked_for_its_window_and_template(world, monkeypatch):
    with llama_cpp_saying("Hi.", "Hi.") as server:
        monkeypatch.setenv("NEXFORGE_BASE_URL", f"{server.url}/v1")
        world.configure(models={"provider": "llamacpp"})
        async with world.chat() as chat:
            await chat.send("Go")
            await chat.send("Go on")
    assert [each.path for each in server.asked].count("/props") == 1
    body = json.loads(server.asked[1].body)
    assert chat.client.window.tokens == 4096 and "tools" not in body and "read_file" in body["grammar"]
    assert "query_sqlite" not in body["grammar"] and server.asked[1].headers["Connection"] == "close"


async def test_the_first_goal_on_the_users_own_llama_cpp_already_fits_its_window(world, monkeypatch):
    with llama_cpp_saying("NEXT: Fix it.", "Fixed.", "NEXT: Go on.") as server:
        monkeypatch.setenv("NEXFORGE_BASE_URL", f"{server.url}/v1")
        world.configure(models={"provider": "llamacpp"})
        await world.goal(max_rounds=1).run()
    director, developer, _ = (json.loads(each.body)["messages"][0]["content"] for each in server.asked if each.body)
    assert director.startswith(prompt("director_short")) and developer.startswith(prompt("developer_short"))
    assert "query_sqlite" not in director + developer


@pytest.mark.parametrize(
    ("tools", "may_report"),
    [
        (["list_dir", "run_shell"], [False, False, True]),
        (["run_shell", "list_dir"], [False, True, True]),
        (["list_dir"] * 4, [False, False, False, False, True]),
    ],
)
async def test_under_the_grammar_a_developer_that_has_only_read_cannot_report(world, monkeypatch, tools, may_report):
    calls = {"list_dir": "list_dir(path='.')", "run_shell": "run_shell(command='echo Hello')"}
    with llama_cpp_saying("NEXT: Fix it.", *map(calls.get, tools), "Fixed.", "NEXT: Go on.") as server:
        monkeypatch.setenv("NEXFORGE_BASE_URL", f"{server.url}/v1")
        world.configure(models={"provider": "llamacpp"})
        assert (await world.goal(max_rounds=1).run()).status == "limit"
    _, *grammars, _ = (json.loads(each.body)["grammar"] for each in server.asked if each.body)
    assert [ANY_TEXT in grammar for grammar in grammars] == may_report


async def test_a_small_window_gets_few_tools_short_prompts_and_the_files_that_the_goal_names(world):
    world.configure(models={"context_window": 8192})
    world.script([say("NEXT: Edit greeting.py, not ../outside.txt."), GO_ON, ACHIEVED], [FIX, REPORT])
    world.put("../outside.txt", "private")
    assert (await world.goal().run()).status == "achieved"
    first, _, next_round = world.to_developer
    assert first.tools == {tool.name for tool in ESSENTIAL_TOOLS} and world.notices.count("8,192 tokens") == 1
    assert WRONG in first.news and "private" not in first.text and str(world.project) not in first.text
    assert len(next_round.messages) == 2 and "Protected" not in first.text and "Not done:" not in first.text
    assert "MILESTONE" not in world.to_director[0].text and world.to_director[0].prompt_tokens < 700


async def test_a_small_model_is_told_the_projects_files_if_the_goal_names_none(world):
    world.configure(models={"context_window": 8192})
    world.put("unnamed.py", "")
    world.script([say("NEXT: Find the cause."), ACHIEVED], [FIX, REPORT])
    assert (await world.goal().run()).status == "achieved"
    assert "unnamed.py" in world.to_developer[0].news


async def test_a_reply_that_runs_away_is_stopped_on_a_local_server_alone(world):
    world.script(developer=[say("I will fix it now. " * 200)])
    async with world.chat() as chat:
        assert (await chat.send("Go")).text.count("fix") == 200
    world.configure(models={"provider": "ollama"})
    async with world.chat() as chat:
        assert "kept repeating itself" in (await chat.send("Go")).cause


def test_text_that_is_only_regular_is_no_runaway():
    runaway = RepetitionDetector()
    assert not any(runaway.is_reached_with(f"    assert square({n}) == {n * n}\n{'=' * 79}\n") for n in range(300))


@pytest.mark.parametrize(
    ("window", "step", "requests"),
    [
        (0, lambda n: call("read_file", path="greeting.py"), 13),
        (0, lambda n: write("greeting.py", WRONG), 13),
        (0, lambda n: call("sum_to", n=n), 13),
        (8192, lambda n: call("run_shell", command="echo Hello"), 5),
        (8192, lambda n: call("read_file", path="greeting.py", start_line=1 + n % 2), 6),
    ],
)
async def test_a_model_that_gets_nowhere_is_made_to_answer(world, window, step, requests):
    world.configure(models={"context_window": window})
    world.script(developer=[lambda r: REPORT if "getting nowhere" in r.news else step(len(world.to_developer))])
    async with world.chat() as chat:
        assert (await chat.send("Go")).text == REPORT.text
    assert len(world.to_developer) == requests


async def test_a_turn_with_tools_as_text_has_thirty_steps(world):
    def useless(request):
        written = {"name": "run_shell", "arguments": {"command": f"echo {len(request.messages)}"}}
        return REPORT if "all 30 tool steps" in request.news else say(f"<tool_call>{json.dumps(written)}</tool_call>")

    world.configure(models={"tools_as_text": True})
    world.script(developer=[useless])
    async with world.chat() as chat:
        assert (await chat.send("Go")).text == REPORT.text
    assert len(world.to_developer) == 31


async def test_a_director_that_wrote_no_marker_is_reminded_of_them(world):
    world.script([PLAN, say("The goal is met."), say("**GOAL ACHIEVED**")], [FIX, REPORT])
    assert (await world.goal().run()).status == "achieved"
    assert ["had no marker" in each.news for each in world.to_director] == [False, False, True]
