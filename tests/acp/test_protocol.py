import json
import subprocess

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from nexforge.acp.transport import MAX_LINE_BYTES, read_message
from nexforge.cli.arguments import parse_arguments
from nexforge.display.markdown import text_as_markdown
from tests.scripted_model import call
from tests.world import REPORT

NOISY_PLUGIN = """
import os, subprocess, sys

print("at import")


def register(plugin):
    @plugin.tool(read_only=True)
    def noise() -> str:
        "Prints."
        print("by print")
        print("by the real stdout", file=sys.__stdout__, flush=True)
        os.write(1, b"by the descriptor")
        subprocess.run([sys.executable, "-c", "import sys; print('by a child', sys.stdin.read())"])
        return "made " + sys.stdin.read()
"""
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["id", "method", "params", "result", "error"]), inner)
    ),
    max_leaves=6,
)


def request(number, method, **params):
    return json.dumps({"jsonrpc": "2.0", "id": number, "method": method, "params": params}).encode() + b"\n"


def exchange(process, line):
    """Every line up to the answer must be a message."""
    process.stdin.write(line)
    process.stdin.flush()
    while "method" in (message := json.loads(process.stdout.readline())):
        assert message["jsonrpc"] == "2.0"
    return message


@pytest.mark.slow
def test_each_bad_line_gets_its_error_and_the_agent_lives_on(world):
    process = world.start("acp", stdin=subprocess.PIPE)
    for line, expected in [
        (b"not json\n", (None, -32700)),
        (b"\xff\xfe\xfa\n", (None, -32700)),
        (b"[" * 200_000 + b"\n", (None, -32700)),
        (b"[1]\n", (None, -32600)),
        (b"{}\n", (None, -32600)),
        (b'{"id": 1}\n', (1, -32600)),
        (b'{"id": 2, "method": ["initialize"]}\n', (2, -32600)),
        (b'{"id": {}, "method": "initialize"}\n', (None, -32600)),
        (request(3, "no/such"), (3, -32601)),
        (request(4, "session/new", cwd=7), (4, -32602)),
        (request(5, "session/prompt", sessionId="none", prompt=[]), (5, -32002)),
        (request(6, "session/prompt", prompt="x" * MAX_LINE_BYTES), (6, -32600)),
        (b"x" * (MAX_LINE_BYTES + 1) + b"\n", (None, -32600)),
    ]:
        answer = exchange(process, line)
        assert (answer["id"], answer["error"]["code"]) == expected, line[:60]
    unknown_notification = b'{"jsonrpc": "2.0", "method": "no/such"}\n'
    last = b"\n" + unknown_notification + b"\xef\xbb\xbf" + request(9, "initialize", protocolVersion=2).strip() + b"\r"
    finished = world.finish(process, last)
    assert (finished.returncode, json.loads(finished.stdout)["result"]["protocolVersion"]) == (0, 1)


@pytest.mark.slow
def test_nothing_that_a_plugin_or_its_child_prints_or_reads_touches_the_protocol(world):
    world.put(world.home / "plugins/noisy.py", NOISY_PLUGIN)
    world.script(developer=[call("noise"), REPORT])
    process = world.start("acp", stdin=subprocess.PIPE)
    exchange(process, request(1, "initialize", protocolVersion=1))
    session = exchange(process, request(2, "session/new", cwd=str(world.project), mcpServers=[]))["result"]["sessionId"]
    answer = exchange(process, request(3, "session/prompt", sessionId=session, prompt=[{"type": "text", "text": "Go"}]))
    assert answer["result"] == {"stopReason": "end_turn"} and world.to_developer[-1].news.strip() == "made"
    stderr = world.finish(process).stderr
    assert all(each in stderr for each in ("at import", "by print", "real stdout", "descriptor", "by a child"))


@pytest.mark.slow
def test_the_commands_come_after_each_answer_that_opens_a_chat(world):
    process, session = world.start("acp", stdin=subprocess.PIPE), {}
    for method in ("session/new", "session/load", "session/resume"):
        answer = exchange(process, request(1, method, cwd=str(world.project), mcpServers=[], **session))
        session = session or {"sessionId": answer["result"]["sessionId"]}
        assert json.loads(process.stdout.readline())["params"]["update"]["sessionUpdate"] == "available_commands_update"
    world.finish(process)


@pytest.mark.slow
def test_the_answer_to_initialize_loads_no_chat_and_a_one_shot_loads_no_sdk(world, monkeypatch):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    world.script(developer=[REPORT])
    loaded = world.nf("acp", stdin=request(1, "initialize", protocolVersion=1)).stderr
    assert " acp.schema" in loaded and not any(f" {name}" in loaded for name in ("httpx", "nexforge.chat", "textual"))
    assert " acp" not in world.nf("-p", "Hi").stderr


@pytest.mark.parametrize("words", [["acp", "is", "what?"], ["acp", "-p"], ["acp", "--auto", "explained"]])
def test_a_prompt_that_begins_with_acp_stays_a_prompt(words):
    assert parse_arguments(words).command == "" and parse_arguments(["acp", "--auto"]).command == "acp"


@pytest.mark.slow
@given(st.binary(max_size=20) | JSON.map(lambda value: json.dumps(value).encode()))
def test_a_line_is_a_request_a_notification_or_an_answer_or_else_is_refused(line):
    message, is_refusal = read_message(line)
    assert isinstance(message.get("id"), int | str | None)
    if is_refusal:
        assert message["error"]["code"] in (-32700, -32600)
    else:
        assert isinstance(message["method"], str) if "method" in message else {"result", "error"} & {*message}


PIECES = [*"*_`~<>[]()!#&;:\\-+=. \n", "a", "中", "1.", "<b>", "&amp;", "](x)", "```", "__init__.py", "  "]


@example("`:`)```+:_*_")
@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join))
def test_outside_text_in_a_notice_never_becomes_a_link_an_image_a_heading_or_emphasis(text):
    tokens = MarkdownIt("commonmark").enable("strikethrough").parse(text_as_markdown(text))
    kinds = {
        each.type.removesuffix("_open").removesuffix("_close") for token in tokens for each in token.children or [token]
    }
    assert kinds <= {"paragraph", "inline", "text", "code_inline", "bullet_list", "ordered_list", "list_item"}


def test_plain_sentences_and_their_own_code_stay_as_they_are():
    for text in (
        "Run `nf --login`, or set A_KEY.",
        "test_a.py::test_b[1] fails: 1 == 2 (* for all)",
        "输入`/goal stop`结束",
    ):
        assert text_as_markdown(text) == text
    assert text_as_markdown("pytest --lf") == "pytest `--lf`"
    assert (
        text_as_markdown("Changed:\n  src/__init__.py\n  *.md\nDone")
        == "Changed:\n\n- `src/__init__.py`\n- `*.md`\n\nDone"
    )
