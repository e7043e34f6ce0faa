import json
import signal
import sys

import pexpect
import pytest

from tests.scripted_model import call, http_error, say
from tests.world import ACHIEVED, CHECK, FIX, GO_ON, GOAL, KEY, PLAN, REPORT, eventually

pytestmark = pytest.mark.slow

RUN = ("goal", "run", GOAL, "--check", CHECK, "--yes", "--json")
NAP = call("run_shell", command="sleep 300 & sleep 300", timeout=300)


def ending(done):
    result = [json.loads(line) for line in done.stdout.splitlines()][-1]
    assert " ".join(result) == (
        "type status reason rounds proof cost_usd archive best_round cause findings requirements open_milestones id seq"
    )
    return result["status"], done.returncode


def status(world):
    return json.loads(world.nf_in_process("goal", "status", "--json").stdout)["status"]


def archives(world):
    return json.loads(world.nf_in_process("goal", "archive", "--json").stdout)


@pytest.mark.parametrize(
    ("review", "developer", "expected"),
    [
        (ACHIEVED, [FIX, REPORT], ("achieved", 0)),
        (GO_ON, [say("")], ("failed", 1)),
        (GO_ON, [REPORT], ("limit", 3)),
        (http_error(400), [REPORT], ("paused", 4)),
        (say("GOAL_BLOCKED: no"), [REPORT], ("blocked", 5)),
    ],
)
def test_each_ending_has_its_exit_code(world, review, developer, expected):
    world.script([PLAN, review], developer)
    assert ending(world.nf(*RUN, "--max-rounds", "3")) == expected


def test_without_json_progress_is_on_stderr_and_the_result_on_stdout(world):
    world.put("goal.md", "# 目标\r\n\r\n按名字问候\r\n".encode("utf-16"))
    world.script([PLAN, ACHIEVED], [FIX, REPORT])
    done = world.nf("goal", "run", "--file", "goal.md", "--check", CHECK, "--max-rounds", "0", "--yes")
    assert done.stdout.startswith("Achieved") and "Round 1/∞" in done.stderr and REPORT.text in done.stderr
    assert "# Goal\n# 目标\n\n按名字问候\n" in world.to_director[0].news


def test_a_failed_command_is_one_line_with_its_exit_code_and_its_last_words(world):
    world.script([PLAN, ACHIEVED], [call("run_shell", command="seq 500; exit 3"), FIX, REPORT])
    assert "\n    ✗ Error: Exit code 3. 500\n" in world.nf("goal", "run", GOAL, "--yes").stderr


@pytest.mark.parametrize(
    "arguments",
    [
        ["run", GOAL],
        ["run", " ", "--yes"],
        ["run", "--file", "absent.md", "--yes"],
        ["run", GOAL, "--check", "", "--yes"],
        ["run", GOAL, "--max-rounds", "-1", "--yes"],
        ["run", GOAL, "--budget", "1,5", "--yes"],
        ["run", GOAL, "--time-limit", "8", "--yes"],
        ["run", GOAL, "--protect", "../other/**", "--yes"],
        ["run", GOAL, "--holdout", "absent", "--yes"],
        ["run", GOAL, "--holdout", ".", "--yes"],
        ["diff"],
        ["rollback", "1", "--yes"],
        ["verify"],
        ["resume"],
        ["resume", "--from", "../.."],
    ],
)
def test_a_goal_that_cannot_start_costs_and_changes_nothing(world, arguments):
    done = world.nf_in_process("goal", *arguments)
    assert (done.returncode, done.stdout, world.model.requests, world.has(".nexforge")) == (2, "", [], False)


def test_on_a_terminal_the_plan_waits_for_questions_and_a_yes(world):
    world.script([PLAN, say("Because of Ada."), ACHIEVED], [FIX, REPORT])
    terminal = pexpect.spawn(sys.executable, ["-m", "nexforge", *RUN[:5]], encoding="utf-8")
    terminal.expect(r"(?s)use the name.*failed at the start.*\n> ")
    terminal.sendline("why?")
    terminal.expect(r"(?s)Because of Ada.*\n> ")
    assert not world.to_developer
    terminal.sendline("确认")
    terminal.expect("\a")
    terminal.expect("Achieved")
    assert terminal.wait() == 0


def test_on_a_terminal_the_terms_are_shown_and_edited_at_no_call_to_a_model(world):
    world.configure(goal={"sandbox": "off"})
    world.script([say("CHECK: test -f never\nNEXT: Go."), ACHIEVED], [FIX, REPORT])
    terminal = pexpect.spawn(sys.executable, ["-m", "nexforge", *RUN[:5]], encoding="utf-8")
    terminal.expect(r"(?s)2\. test -f never  \(not run.*Budget: \$10.00.*Sandbox: off.*\n> ")
    for typed, shown in [
        ("/baseline", r"test -f never  \(failed at the start"),
        ("/uncheck 2", "Budget"),
        ("/check test -f greeting.py", r"2\. test -f greeting.py  \(passed at the start"),
        ("/protect *.md", r"\*.md names no file"),
        ("/budget lots", "not an amount"),
        ("/BUDGET $2.50", r"Budget: \$2.50"),
        ("/time 1h30m", "time: 1h 30m"),
        ("/max 7", "rounds: 7"),
        ("/nonsense", "/nonsense is not a command here"),
    ]:
        terminal.sendline(typed)
        terminal.expect(f"(?s){shown}.*\n> ")
    terminal.sendline("ok")
    terminal.expect("(?s)Round 1/7.*Achieved")
    assert terminal.wait() == 0 and len(world.to_director) == 2


@pytest.mark.parametrize(("review", "status"), [(ACHIEVED, "achieved"), (http_error(400), "paused")])
def test_the_users_command_gets_the_result_as_json_and_no_key(world, review, status):
    world.configure(goal={"on_finish": "cat > ../result.json; env > ../env; echo broke; exit 3"})
    world.script([PLAN, review], [FIX, REPORT])
    *_, notice, result = map(json.loads, world.nf(*RUN).stdout.splitlines())
    given = json.loads((world.root / "result.json").read_text())
    assert given == result | {"seq": notice["seq"]} and result["status"] == status
    assert "exit 3. broke" in notice["text"] and KEY not in (world.root / "env").read_text()


@pytest.mark.parametrize(
    ("how", "expected"), [("stop", ("stopped", 130)), ("SIGINT", ("stopped", 130)), ("SIGTERM", ("paused", 4))]
)
def test_one_goal_runs_at_a_time_and_ends_with_its_processes(world, how, expected):
    world.script([PLAN], [NAP])
    process = world.start(*RUN)
    eventually(lambda: len(world.sleepers()) == 2)
    assert status(world) == "running" and world.nf(*RUN).returncode == world.nf("goal", "resume").returncode == 2
    if how == "stop":
        assert world.nf("goal", "stop").returncode == 0
    else:
        process.send_signal(getattr(signal, how))
    assert ending(world.finish(process)) == expected
    eventually(lambda: not world.sleepers(), 5)
    assert [archive["status"] for archive in archives(world)] == (["stopped"] if expected[1] == 130 else [])


@pytest.mark.parametrize("sandbox", ["auto", "off"])
def test_after_kill_9_the_turn_goes_on_from_its_last_step_and_its_orphans_die(world, sandbox):
    world.configure(goal={"sandbox": sandbox})
    world.script([PLAN, ACHIEVED], [FIX, NAP, REPORT])
    process = world.start(*RUN)
    eventually(lambda: len(world.sleepers()) == 2)
    process.kill()
    process.wait()
    assert status(world) == "paused"
    assert ending(world.nf("goal", "resume", "--json")) == ("achieved", 0)
    assert not world.sleepers() and (len(world.to_director), len(world.to_developer)) == (2, 3)
    assert "interrupted" in world.to_developer[2].news and "Changed greeting.py." in world.to_developer[2].text


def test_a_reader_that_goes_away_does_not_end_the_goal(world):
    world.script([PLAN, ACHIEVED], [FIX, REPORT])
    process = world.start(*RUN)
    process.stdout.close()
    assert process.wait(60) == 0 and archives(world)[0]["status"] == "achieved"


def test_a_paused_goal_is_stopped_without_a_key(world, monkeypatch):
    world.script([http_error(401)])
    world.nf(*RUN)
    monkeypatch.delenv("NEXFORGE_API_KEY")
    assert "-stopped" in world.nf("goal", "stop").stdout and status(world) == "none"


async def test_cleaning_keeps_the_newest_and_needs_a_yes(world):
    world.script([say("GOAL_BLOCKED: no")])
    names = [(await world.goal().run()).archive.split("/")[-1] for _ in range(3)][::-1]
    assert [line.split()[0] for line in world.nf_in_process("goal", "archive").stdout.splitlines()] == names
    for arguments, code, left in [
        (["1"], 2, 3),
        (["x", "-y"], 2, 3),
        (["4", "-y"], 0, 3),
        (["2", "-y"], 0, 2),
        (["-y"], 0, 0),
    ]:
        assert world.nf_in_process("goal", "archive", "clean", *arguments).returncode == code
        assert [archive["name"] for archive in archives(world)] == names[:left]
        assert len(list((world.home / "snapshots").iterdir())) == left
