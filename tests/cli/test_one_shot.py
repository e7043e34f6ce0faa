import json
import re
import signal
import subprocess
import sys

import pytest

from tests.scripted_model import call, cut, http_error, say
from tests.world import FIX, KEY, REPORT, RIGHT, WRONG, eventually


def test_a_pipe_gets_only_the_last_answer(world):
    aside = call("list_dir")
    aside.text = "Let me look."
    world.script(developer=[aside, cut("Half"), say("答案 \x1b[1m")])
    done = world.nf("Explain", "this", stdin="错误日志\r\n".encode("gbk"))
    assert (done.returncode, done.stdout) == (0, "答案 \x1b[1m\n")
    assert "list_dir" in done.stderr and "trying again" in done.stderr
    assert world.to_developer[0].news == "Explain this\n\n错误日志\n"


def test_piped_input_alone_is_the_prompt_and_flags_reach_the_request(world):
    world.model.script("deepseek-v4-flash", REPORT)
    assert world.nf("-m", "deepseek-v4-flash", "--no-think", stdin=b"Hello").returncode == 0
    [request] = world.model.requests
    assert (request.news, request.body["thinking"]) == ("Hello", {"type": "disabled"})


@pytest.mark.parametrize(("flags", "content"), [([], WRONG), (["--auto"], RIGHT)])
def test_only_auto_lets_a_one_shot_change_files(world, flags, content):
    world.script(developer=[FIX, REPORT])
    assert world.nf(*flags, "-p", "Fix it").returncode == 0
    assert world.read("greeting.py") == content and ("--auto" in world.to_developer[1].news) == (not flags)


def test_a_failed_one_shot_exits_1_with_the_cause_as_text(world):
    world.script(developer=[http_error(400, "no \x1b[2J way")])
    done = world.nf("Hello")
    assert (done.returncode, done.stdout, done.stderr) == (1, "", "nf: HTTP 400: no ␛[2J way\n")


def test_json_is_one_event_a_line_and_ends_in_the_result(world):
    world.script(developer=[call("list_dir"), say("a\u2028b")])
    events = [json.loads(line) for line in world.nf("--json", "Hello").stdout.splitlines()]
    assert "tool_finished" in [event["type"] for event in events]
    assert (events[-1]["type"], events[-1]["status"], events[-1]["text"]) == ("result", "answered", "a\u2028b")


def test_ctrl_c_ends_a_one_shot_and_its_command(world):
    world.script(developer=[call("run_shell", command="sleep 300")])
    process = world.start("--auto", "Nap")
    eventually(world.sleepers)
    process.send_signal(signal.SIGINT)
    assert world.finish(process).returncode == 130
    eventually(lambda: not world.sleepers(), 5)


@pytest.mark.parametrize(
    ("arguments", "stdin", "cause"),
    [
        (["-p"], None, "no prompt"),
        (["--nonsense"], None, "--help"),
        (["--provider", "x", "Hi"], None, "no provider x"),
        (["batch"], None, "FILE"),
        (["batch", "~no-one/jobs.toml"], None, "no batch file"),
        (["goal", "run", "Hi", "--yes", "--holdout", "~no-one/tests"], None, "~no-one/tests"),
        (["--login"], None, "needs a terminal"),
        (["Hi"], b"\0\1", "not text"),
        (["Hi"], b"x" * 2_000_001, "limit"),
    ],
    ids=range(9),
)
def test_bad_usage_exits_2_before_any_request(world, arguments, stdin, cause):
    done = world.nf_in_process(*arguments, stdin=stdin or b"")
    assert done.returncode == 2 and cause in done.stderr and not world.model.requests


def test_without_a_key_a_script_is_told_how_to_get_one_in_its_language(world, monkeypatch):
    monkeypatch.delenv("NEXFORGE_API_KEY")
    monkeypatch.setenv("NEXFORGE_LANG", "zh")
    done = world.nf("Hi")
    assert done.returncode == 2 and "没有 DeepSeek 的 API 密钥" in done.stderr


def test_config_shows_the_settings_and_where_the_key_is_from_but_not_the_key(world):
    world.configure(models={"pricing": {"pro": {"output": 1}}})
    shown = world.nf("--config").stdout
    assert "patience = 0.2" in shown and "NEXFORGE_API_KEY" in shown and KEY not in shown


def test_a_one_shot_loads_neither_the_app_nor_the_goal_loop(world):
    world.script(developer=[REPORT])
    command = [sys.executable, "-X", "importtime", "-m", "nexforge", "Hi"]
    imports = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=True).stderr
    assert "nexforge.chat.conversation" in imports and "textual" not in imports and "nexforge.goal" not in imports
    assert not re.search(r"\| +(mcp|prompt_toolkit|bs4|pathspec|distributed|nexforge.batch)$", imports, re.MULTILINE)
