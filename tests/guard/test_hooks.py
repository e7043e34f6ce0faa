import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from nexforge.guard.settings import HOST_TABLE
from nexforge.guard.words import WORDS
from tests.base.test_wording import placeholders
from tests.guard.records import (
    CLAUDE_COMPACTED,
    SESSION,
    claude_goal,
    claude_status,
    claude_usage,
    codex_goal,
    codex_meta,
    codex_turn,
    codex_usage,
    gemini_usage,
    lines,
)


class Host:
    """Runs the installed commands through a shell."""

    def __init__(self, world, name, *flags):
        assert world.nf("guard", "install", "--host", name, *flags).returncode == 0
        self.settings = json.loads(world.read(HOST_TABLE[name].file))
        self.world, self.transcript = world, world.root / "transcript.jsonl"
        self.usage_file = world.root / f"claude-ctx-{SESSION}.json"

    def write(self, *records, tail='{"type":"assistant","message":{"usage":{"input_to'):
        self.transcript.write_text(lines(*records) + tail)

    def append(self, *records):
        with self.transcript.open("a") as file:
            file.write("\n" + lines(*records))

    def run(self, command, stdin):
        done = subprocess.run(command, shell=True, input=stdin, capture_output=True, timeout=30)
        assert (done.returncode, done.stderr) == (0, b"")
        return done.stdout.decode()

    def command(self, event):
        return self.settings["hooks"][event][0]["hooks"][0]["command"]

    def fire(self, event, **more):
        where = {"transcript_path": str(self.transcript), "cwd": str(self.world.project)}
        payload = {"hook_event_name": event, "session_id": SESSION, **where, **more}
        return json.loads(self.run(self.command(event), json.dumps(payload).encode()) or "{}")

    def advice(self, event, **more):
        output = self.fire(event, **more).get("hookSpecificOutput", {"hookEventName": event})
        assert output["hookEventName"] == event
        return output.get("additionalContext", "")

    def status_line(self, remaining, **more):
        return self.run(self.settings["statusLine"]["command"], json.dumps(claude_status(remaining, **more)).encode())

    def age_usage_file(self, seconds):
        self.usage_file.write_text(
            json.dumps(json.loads(self.usage_file.read_text()) | {"timestamp": time.time() - seconds})
        )


@pytest.fixture(autouse=True)
def no_host_around(world, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("CLAUDE", "CODEX", "DISABLE_COMPACT"))]:
        monkeypatch.delenv(name)
    for name in ("TMPDIR", "TEMP"):
        monkeypatch.setenv(name, str(world.root))


@pytest.fixture
def claude(world):
    return Host(world, "claude")


@pytest.fixture
def codex(world):
    goals = codex_goal(world.root / ".codex")
    yield Host(world, "codex")
    goals.close()


GOAL, FULL = claude_goal(), claude_usage(190_000)
ITERATED = claude_usage(190_000)
ITERATED["message"]["usage"]["iterations"] = [{"input_tokens": 189_000}, {"input_tokens": 1000}]
QUOTED = {"type": "user", "message": {"content": lines(claude_goal(met=True), claude_usage(100))}}
ODD = [[], {"type": "assistant", "message": {"usage": [1]}}, {"type": "attachment", "attachment": "goal_status"}]
CLAUDE_CASES = {
    "above": ([GOAL, claude_usage(140_001)], True),
    "exactly at": ([GOAL, claude_usage(140_000)], False),
    "a larger window": ([GOAL, claude_usage(190_000, "claude-opus-5-5")], False),
    "no goal": ([FULL], False),
    "goal met": ([GOAL, FULL, claude_goal(met=True)], False),
    "goal failed": ([GOAL, FULL, claude_goal(failed=True)], False),
    "a new goal": ([claude_goal(met=True), GOAL, FULL], True),
    "compacted": ([GOAL, FULL, CLAUDE_COMPACTED], False),
    "full again": ([GOAL, CLAUDE_COMPACTED, FULL], True),
    "a subagent's count": ([GOAL, FULL, claude_usage(500, isSidechain=True)], True),
    "a subagent's goal": ([{**GOAL, "isSidechain": True}, FULL], False),
    "synthetic": ([GOAL, FULL, claude_usage(500, "<synthetic>")], True),
    "an API error": ([GOAL, FULL, claude_usage(500, isApiErrorMessage=True)], True),
    "the last iteration": ([GOAL, ITERATED], False),
    "records quoted in a message": ([GOAL, FULL, QUOTED], True),
    "records of another shape": ([GOAL, FULL, *ODD], True),
    "a goal far from the end": ([GOAL, *[{"text": "x" * 3_000_000}] * 3, FULL], True),
}


@pytest.mark.parametrize(("records", "is_told"), CLAUDE_CASES.values(), ids=CLAUDE_CASES)
def test_claude_is_told_to_hand_off_only_past_the_threshold_of_an_active_goal(claude, records, is_told):
    claude.write(*records)
    assert ("never claim" in claude.advice("PostToolBatch")) == is_told


def test_the_guard_follows_a_growing_transcript_and_blocks_one_stop_for_each_filling(claude):
    claude.write(GOAL, claude_usage(1000))
    assert claude.fire("Stop") == {}
    for _ in range(2):
        claude.append(FULL)
        tasks = [{"id": "b7", "command": "npm run dev\x1b[2J"}]
        first, second = (claude.fire("Stop", stop_hook_active=True, background_tasks=tasks) for _ in range(2))
        assert first["decision"] == "block" and "b7 npm run dev" in first["reason"]
        assert second["continue"] is False and "not finished" in second["stopReason"]
        assert "b7 npm run dev [2J" in second["stopReason"]
        claude.append(CLAUDE_COMPACTED)
        assert claude.fire("Stop") == {}


def test_a_subagent_is_left_alone_and_uses_up_no_stop(claude):
    claude.write(GOAL, FULL)
    assert [claude.fire(event, agent_id="a1") for event in HOST_TABLE["claude"].events] == [{}] * 3
    assert claude.fire("Stop")["decision"] == "block"


def test_the_window_comes_from_a_fresh_status_line_before_the_table(claude):
    claude.write(GOAL, FULL)
    claude.status_line(81, window=1_000_000)
    assert not claude.advice("PostToolBatch")
    claude.age_usage_file(62)
    assert claude.advice("PostToolBatch")


@pytest.mark.parametrize("cause", ["model", "CLAUDE_CODE_DISABLE_1M_CONTEXT", "DISABLE_COMPACT"])
def test_an_unknown_window_is_said_once_and_never_guessed(world, claude, monkeypatch, cause):
    monkeypatch.setenv(cause, "1")
    claude.write(GOAL, claude_usage(190_000, "claude-next") if cause == "model" else FULL)
    first, *later = (claude.fire(event) for event in ("PostToolBatch", "PostToolUse", "Stop"))
    assert "window is unknown" in first["systemMessage"] and later == [{}, {}]
    assert "window is unknown" in world.nf("guard", "status").stdout


def test_a_status_line_that_is_only_late_is_no_failure(claude):
    claude.write(GOAL, claude_usage(190_000, "claude-next"))
    assert claude.fire("PostToolUse") == {}
    claude.status_line(5)
    claude.age_usage_file(62)
    assert [claude.fire("PostToolBatch") for _ in range(3)] == [{}] * 3


@pytest.mark.slow
def test_a_transcript_with_no_count_is_said_once_also_with_no_goal(world, claude):
    claude.write({"type": "of a later version"})
    printed = [claude.fire(event) for event in ("PostToolUse", "PostToolBatch") * 4]
    assert sum(map(bool, printed)) == 1 and "no token count" in world.nf("guard", "status").stdout


def test_the_threshold_and_the_language_are_those_of_the_install(world, monkeypatch):
    world.configure(ui={"lang": "zh"})
    claude = Host(world, "claude", "--threshold", "10")
    claude.write(GOAL, claude_usage(20_001))
    assert "more than 10%" in claude.fire("Stop")["reason"]
    assert "目标尚未完成" in claude.fire("Stop")["stopReason"]


META, TURN = codex_meta(), codex_turn()
NO_INFO = {"type": "event_msg", "payload": {"type": "token_count", "info": None}}
CODEX_CASES = {
    "above": ([META, TURN, codex_usage(651)], True),
    "exactly at": ([META, TURN, codex_usage(650)], False),
    "only the newest counts": ([META, TURN, codex_usage(900), codex_usage(100)], False),
    "a count with no figures": ([META, TURN, codex_usage(900), NO_INFO], True),
    "compacted": ([META, TURN, codex_usage(900), {"type": "compacted", "payload": {}}], False),
    "a new turn": ([META, TURN, codex_usage(900), TURN], True),
    "another model": ([META, codex_turn("old"), codex_usage(900), TURN], False),
    "another model in the input": ([META, codex_turn("old"), codex_usage(900)], False),
    "counted with the new model": ([META, codex_turn("old"), TURN, codex_usage(900)], True),
    "a long turn": ([META, TURN, {"text": "x" * 3_000_000}, codex_usage(900)], True),
    "a subagent": ([codex_meta(parent_thread_id="p"), TURN, codex_usage(900)], False),
}


@pytest.mark.parametrize(("records", "is_told"), CODEX_CASES.values(), ids=CODEX_CASES)
def test_codex_is_told_to_hand_off_only_past_the_threshold(codex, records, is_told):
    codex.write(*records)
    assert ("never claim" in codex.advice("PreToolUse", model="m")) == is_told


def test_the_second_codex_stop_tells_the_user_to_pause(codex):
    codex.write(META, TURN, codex_usage(900))
    assert codex.fire("Stop")["decision"] == "block"
    second = codex.fire("Stop", stop_hook_active=True)
    assert second["continue"] is False and "/goal pause" in second["systemMessage"]


@pytest.mark.parametrize(
    ("status", "thread", "is_told"), [("active", SESSION, True), ("paused", SESSION, False), ("active", "other", False)]
)
def test_the_goals_of_codex_are_only_read(world, monkeypatch, status, thread, is_told):
    home = world.root / ("代码 #1%" if sys.platform == "win32" else "代码 #1?%")
    monkeypatch.setenv("CODEX_HOME", str(home))
    codex_goal(home, status, thread).close()
    before = {file.name: file.read_bytes() for file in home.iterdir()}
    codex = Host(world, "codex")
    codex.write(META, TURN, codex_usage(900))
    assert bool(codex.advice("PreToolUse")) == is_told
    assert {file.name: file.read_bytes() for file in home.iterdir()} == before


def test_goals_that_cannot_be_read_are_said_once(world):
    world.put("../.codex/goals_1.sqlite", "not a database" * 100)
    codex = Host(world, "codex")
    codex.write(META, TURN, codex_usage(900))
    assert "goals cannot be read" in codex.fire("PreToolUse")["systemMessage"]
    assert codex.fire("Stop") == {}


def test_the_gauge_is_scaled_for_compaction_and_the_usage_file_is_not(claude):
    assert claude.status_line(58.25) == "Haiku · \x1b[33m█████░░░░░ 50%\x1b[0m\n"
    assert claude.status_line(16.5) == "Haiku · \x1b[31m██████████ 100%\x1b[0m\n"
    usage_file = json.loads(claude.usage_file.read_text())
    assert (usage_file["session_id"], usage_file["remaining_percentage"], usage_file["used_pct"]) == (SESSION, 16.5, 84)
    assert "17% of your context is left" in claude.advice("PostToolUse")
    assert "–" in claude.status_line(None) and not claude.usage_file.exists()


def test_the_usage_file_is_not_written_through_a_link(world, claude):
    claude.usage_file.symlink_to(world.project / "greeting.py")
    claude.status_line(50)
    assert "def greet" in world.read("greeting.py") and "used_pct" in claude.usage_file.read_text()


@pytest.mark.slow
def test_the_monitor_warns_at_once_then_every_fifth_call_or_when_it_gets_worse(claude):
    def told(remaining):
        claude.status_line(remaining)
        return claude.advice("PostToolUse")[9:10]

    assert [told(left) for left in (36, 35, 34, 33, 32, 31, 30, 25, 24)] == ["", "w", "", "", "", "", "w", "c", ""]


def test_hooks_that_run_side_by_side_warn_once(claude):
    claude.status_line(30)
    with ThreadPoolExecutor(5) as pool:
        assert sum(map(bool, pool.map(claude.advice, ["PostToolUse"] * 5))) == 1


def test_the_monitor_ignores_old_readings(world, claude):
    claude.write(claude_usage(190_000, age=62))
    assert claude.fire("PostToolUse") == {}
    claude.status_line(10)
    claude.age_usage_file(62)
    assert claude.fire("PostToolUse") == {}
    claude.age_usage_file(30)
    assert claude.advice("PostToolUse")


def test_the_monitor_can_be_silenced(world, claude):
    world.put(".planning/config.json", '\ufeff{"hooks": {"context_warnings": false}}\r\n')
    claude.status_line(10)
    assert claude.fire("PostToolUse") == {}


@pytest.mark.slow
def test_one_breadcrumb_is_left_at_critical_where_the_file_exists(world, claude):
    claude.status_line(20)
    assert claude.advice("PostToolUse") and not world.has(".planning")
    state = world.put(".planning/STATE.md", "# State\r\n")
    assert sum(bool(claude.advice("PostToolUse")) for _ in range(10)) == 2
    heading, _, breadcrumb, _ = state.read_bytes().decode().split("\r\n")
    assert heading == "# State" and "20% left" in breadcrumb and SESSION in breadcrumb


def test_no_breadcrumb_goes_through_a_link(world, claude):
    elsewhere = world.put("../elsewhere/STATE.md", "mine")
    (world.project / ".planning").symlink_to(elsewhere.parent)
    claude.status_line(20)
    assert claude.advice("PostToolUse") and elsewhere.read_text() == "mine"


@pytest.mark.parametrize(
    ("usage", "told"),
    [
        ([600_000], ""),
        ([700_000], "warning: 34%"),
        ([200_000, "gemma-4-31b-it"], "critical: 22%"),
        ([900_000, "gemini-2.5-pro", 62], ""),
    ],
)
def test_gemini_is_warned_from_its_transcript(world, usage, told):
    gemini = Host(world, "gemini")
    gemini.write(gemini_usage(*usage), {"$set": {"lastUpdated": "now"}}, {"type": "gemini", "tokens": None})
    assert gemini.advice("AfterTool")[9:].partition(" of")[0] == told


def bad(**fields):
    return json.dumps({"hook_event_name": "Stop", "session_id": SESSION, **fields}).encode()


@pytest.mark.parametrize(
    "stdin",
    [
        *(b"", b"\xff\x00", b"[]", b"[" * 100_000, bad(session_id="../../x"), bad(session_id=7)),
        *(bad(transcript_path=path) for path in (None, "/", "a\0b", "pipe", "greeting.py")),
    ],
    ids=lambda stdin: repr(stdin[-24:]),
)
def test_bad_input_is_said_once_at_most_and_writes_nothing_elsewhere(world, codex, stdin):
    getattr(os, "mkfifo", os.mkdir)("pipe")
    before = set(world.root.rglob("*"))
    first, *later = filter(None, (codex.run(codex.command("Stop"), stdin) for _ in range(4)))
    assert "detection is unavailable" in json.loads(first)["systemMessage"] and not later
    assert all(path.is_relative_to(world.home / "guard") for path in set(world.root.rglob("*")) - before)


def test_a_status_line_with_bad_input_is_drawn_and_writes_no_usage_file(world, claude):
    for stdin in (b"", json.dumps({**claude_status(10), "session_id": "../x"}).encode()):
        assert "\x1b[0m" in claude.run(claude.settings["statusLine"]["command"], stdin)
    assert not list(world.root.parent.glob("*x.json")) and not list(world.root.glob("claude-ctx*"))


@pytest.mark.slow
@pytest.mark.parametrize("sent", [b"", bad()])
def test_a_hook_does_not_wait_for_a_pipe_that_stays_open(world, sent):
    process = world.start("guard", "hook", "claude", stdin=subprocess.PIPE)
    process.stdin.write(sent)
    process.stdin.flush()
    assert process.wait(timeout=30) == 0


@pytest.mark.parametrize("words", [[], ["nobody"], ["claude", "--threshold", "x", "--new-flag"]])
def test_a_hook_exits_0_on_arguments_that_it_does_not_know(world, words):
    assert world.nf("guard", "hook", *words).returncode == 0


def test_a_hook_exits_0_where_it_cannot_remember(world):
    world.put(world.home / "guard", "a file in the way")
    done = world.nf("guard", "hook", "claude", stdin=bad())
    assert (done.returncode, done.stdout) == (0, "") and "nf guard:" in done.stderr


def test_a_hook_loads_nothing_slow(world, codex):
    codex.write(META, TURN, codex_usage(900))
    command = [sys.executable, "-X", "importtime", "-m", "nexforge", "guard", "hook", "codex"]
    done = subprocess.run(command, input=bad(transcript_path=str(codex.transcript)), capture_output=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.decode().partition("| site\n")[2].splitlines()}
    assert b"block" in done.stdout and "nexforge.guard.codex" in loaded
    assert not loaded & {"pathlib", "typing", "dataclasses", "tempfile", "msgspec", "tomllib", "argparse"}


def test_a_hooks_words_are_in_both_languages():
    assert all(placeholders(english) == placeholders(chinese) for english, chinese in WORDS.values())
