"""Tickets run, go through the queue, and are taken up again."""

import json
import random
import subprocess
import sys
import threading

import pytest

from nexforge.backlog.service import Backlog
from tests.backlog.night import QUICK, WITHOUT_MARKERS, blocked_until, endings, function, own_file, shared_file
from tests.scripted_model import hang, http_error, say
from tests.world import ACHIEVED, PYTEST, ROOT, eventually


def checks_in_queue(night):
    is_landing, count = {}, 0
    for event in night.events:
        if event["type"] in ("landing", "progress"):
            is_landing[event["goal"]] = event["type"] == "landing"
        count += event["type"] == "check" and is_landing.get(event["goal"], False)
    return count


def test_tickets_land_in_the_order_of_their_needs_and_a_second_run_asks_nothing(night, world):
    night.tickets(alpha="beta", beta="", gamma="")
    assert night.run("--jobs", "1") == {"beta": "landed", "alpha": "landed", "gamma": "landed"}
    assert night.titles() == ["Add beta", "Add alpha", "Add gamma"] and night.exit_code == 0
    assert checks_in_queue(night) == 0  # each was proved on the very files that landed
    briefing = night.asked_about("alpha")[1].text
    assert "Add beta" in briefing and "Done: beta is there." in briefing and "Depends on" not in briefing
    assert world.git("status", "--porcelain") == "" and not world.has("beta.txt")
    asked = len(world.model.requests)
    night.run()
    assert len(world.model.requests) == asked and len(night.titles()) == 3


def test_conflicts_go_back_one_at_a_time_to_the_goals_that_made_them(night, world):
    names = ("alpha", "beta", "gamma")
    night.work = {name: shared_file(name) for name in names}
    night.tickets(**dict.fromkeys(names, ""))
    night.begin_together(*names)
    assert set(night.run("--max-rounds", "1").values()) == {"landed"}
    assert sorted(night.file("list.txt").split()) == ["alpha", "beta", "first", "gamma"] and len(night.titles()) == 3
    assert sorted(each["rounds"] for each in night.result["tickets"]) == [1, 2, 2]
    last = max(night.result["tickets"], key=lambda each: each["rounds"])
    told = [each.news for each in night.asked_about(last["name"]) if "run_shell" in each.tools][-2]
    assert "Merge conflict in list.txt" in told
    diff = world.nf_in_process("goal", "diff", "--id", last["id"]).stdout
    assert [line for line in diff.splitlines() if line[1:] in names and line[0] == "+"] == [f"+{last['name']}"]


def test_markers_that_no_check_reads_do_not_land(night):
    def appending(name):
        return lambda request: (
            WITHOUT_MARKERS
            if "conflict markers" in request.news
            else f"grep -q {name} list.txt || echo {name} >> list.txt"
        )

    night.work = {name: appending(name) for name in ("alpha", "beta")}
    night.tickets(alpha="", beta="")
    night.begin_together("alpha", "beta")
    assert set(night.run().values()) == {"landed"}
    assert sorted(night.file("list.txt").split()) == ["alpha", "beta", "first"]


def test_a_failure_on_the_branch_goes_back_with_its_output_and_holds_up_only_its_followers(night):
    night.work = {
        name: f"{own_file(name)}; echo 'test ! -f {other}.txt' > tests/{name}.sh"
        for name, other in (("alpha", "beta"), ("beta", "alpha"))
    }
    night.tickets(alpha="", beta="", gamma="alpha, beta", delta="")
    night.begin_together("alpha", "beta")
    states = night.run()
    assert sorted([states["alpha"], states["beta"]]) == ["landed", "limit"]
    assert (states["gamma"], states["delta"], night.exit_code) == ("waiting", "landed", 1)
    loser = "alpha" if states["alpha"] == "limit" else "beta"
    assert any("Together they fail" in each.news and ".sh fails" in each.news for each in night.asked_about(loser))
    asked = len(night.world.model.requests)
    assert night.run() == states and len(night.world.model.requests) == asked


@pytest.mark.slow
def test_a_witness_that_a_later_ticket_keeps_from_running_sends_that_ticket_back(night, world):
    def hiding(request):
        if "no longer run" in request.text:
            return "rm conftest.py"
        eventually(lambda: "Add double" in world.git("log", "--format=%s", "nf/backlog-tickets"))
        return f"{function('half', 'a / 2', (8, 4))}; echo 'collect_ignore = [\"test_double.py\"]' > conftest.py"

    night.work = {"double": function("double", "a * 2", (4, 8)), "half": hiding}
    night.tickets(double="", half="")
    night.begin_together("double", "half")
    assert set(night.run(check=PYTEST).values()) == {"landed"}
    assert [(each["proof"], each["rounds"]) for each in night.result["tickets"]] == [("proved", 1), ("proved", 2)]
    assert "conftest.py" not in world.git("ls-tree", night.branch) and checks_in_queue(night) == 1


def test_a_witness_that_only_a_tickets_own_check_shows_is_run_for_later_tickets(night):
    night.plans["alpha"] = "CHECK: grep -q alpha alpha.txt\nNEXT: Do it."
    night.work["alpha"] = "echo alpha > alpha.txt"
    night.work["beta"] = lambda request: (
        "echo alpha > alpha.txt"
        if "fail" in request.news and "moved" in request.news
        else f"{own_file('beta')}; echo gone > alpha.txt"
    )
    night.tickets(alpha="", beta="alpha")
    assert set(night.run().values()) == {"landed"}
    assert night.file("alpha.txt") == "alpha\n" and night.ticket("beta")["rounds"] == 2


def test_one_budget_holds_for_all_and_a_higher_one_goes_on_without_repeating(night, world):
    night.tickets(alpha="", beta="", gamma="")
    night.run("--jobs", "1", "--budget", "0.0001")
    assert (night.exit_code, night.result["status"], len(world.model.requests)) == (3, "limit", 1)
    assert endings(night.result) == {"alpha": "limit", "beta": "waiting", "gamma": "waiting"}
    night.run("--budget", "0.0001")
    assert (night.exit_code, len(world.model.requests)) == (3, 1)
    assert night.nf("run", "--budget", "5", "--yes").returncode == 0 and len(world.model.requests) == 12


def test_the_time_limit_pauses_the_whole_run(night):
    night.verdicts["alpha"] = lambda request: hang()
    night.tickets(alpha="", beta="")
    assert night.run("--jobs", "1", "--time-limit", "1s") == {"alpha": "paused", "beta": "waiting"}
    assert night.exit_code == 3 and "time limit" in night.result["reason"]


def test_an_answer_reaches_a_blocked_ticket_while_others_are_at_work(night, world):
    def answering(request):
        backlog = Backlog(world.goals)
        eventually(lambda: backlog.status().tickets[0].status == "blocked")
        backlog.answer("alpha", "Use tabs", str)
        return own_file("beta")

    night.verdicts["alpha"], night.work["beta"] = blocked_until("Use tabs"), answering
    night.tickets(alpha="", beta="")
    assert set(night.run().values()) == {"landed"}


def test_new_and_edited_tickets_are_taken_up(night, world):
    night.verdicts["beta"] = blocked_until("with tabs")
    night.tickets(alpha="", beta="")
    assert night.run() == {"alpha": "landed", "beta": "blocked"}
    night.put("beta", "Write it with tabs.")
    night.put("alpha", "Say it twice.")
    night.work["alpha"] = "echo alpha >> alpha.txt"
    night.put("gamma", "Depends on: alpha")
    assert set(night.run().values()) == {"landed"}
    assert night.file("alpha.txt") == "alpha\nalpha\n" and len(night.titles()) == 4
    (world.root / "tickets/alpha.md").unlink()
    asked = len(world.model.requests)
    assert night.run()["alpha"] == "landed" and len(world.model.requests) == asked


def test_a_mistyped_check_stops_the_night_at_once_and_the_right_one_goes_on(night, world):
    night.tickets(alpha="", beta="", gamma="")
    assert night.run("--jobs", "1", check="no-such-program") == {
        "alpha": "blocked",
        "beta": "waiting",
        "gamma": "waiting",
    }
    assert "no-such-program" in night.result["reason"] and not world.model.requests
    assert set(night.run().values()) == {"landed"}


def test_a_refused_key_begins_no_more_tickets(night, world):
    night.tickets(alpha="", beta="")
    world.script([http_error(401)])
    assert night.run("--jobs", "1") == {"alpha": "paused", "beta": "waiting"} and night.exit_code == 1


def test_a_deleted_branch_is_made_again_with_no_model(night, world):
    night.tickets(alpha="", beta="alpha")
    night.run()
    world.git("branch", "-D", night.branch)
    asked = len(world.model.requests)
    assert set(night.run().values()) == {"landed"}
    assert len(world.model.requests) == asked and night.titles() == ["Add alpha", "Add beta"]


def test_a_branch_that_is_checked_out_is_not_moved(night, world):
    night.tickets(alpha="")
    night.run()
    world.git("checkout", "-q", night.branch)
    night.put("beta")
    for done in (world.nf_in_process(*night.words()), night.nf("drop", "alpha", "--yes")):
        assert done.returncode == 2 and "is checked out" in done.stderr


def test_the_question_shows_the_order_the_checks_and_the_budget(night, world, monkeypatch):
    night.tickets(alpha="beta", beta="")
    monkeypatch.setattr("nexforge.cli.console.is_terminal", lambda stream: True)
    done = world.nf_in_process("backlog", "run", "../tickets", "--check", QUICK, "--budget", "3", stdin=b"n\n")
    assert "1. beta: Add beta\n   2. alpha: Add alpha  (after 1)" in done.stderr
    assert f"$ {QUICK}\nBudget for all: $3.00" in done.stderr
    assert done.returncode == 130 and not world.model.requests and "nf/" not in world.git("branch")


@pytest.mark.slow
def test_a_detached_backlog_hears_the_user_pauses_and_goes_on(night, world):
    gate = threading.Event()
    night.verdicts["alpha"] = lambda request: ACHIEVED if "Be quick" in request.text else say("NEXT: More.", gate=gate)
    night.tickets(alpha="", beta="alpha")
    assert json.loads(world.nf(*night.words("--detach")).stdout)["status"] == "running"
    eventually(lambda: len(night.asked_about("alpha")) == 4)
    assert world.nf_in_process(*night.words()).returncode == 2
    assert world.nf_in_process("goal", "say", "Be quick", "--id", night.ticket("alpha")["id"]).returncode == 0
    assert "paused" in night.nf("pause").stdout
    assert (night.status["status"], endings(night.status)) == ("stopped", {"alpha": "paused", "beta": "waiting"})
    gate.set()
    assert set(night.run().values()) == {"landed"}


@pytest.mark.slow
def test_kills_at_random_moments_lose_no_ticket_and_land_none_twice(night, world):
    night.work = {name: shared_file(name) for name in ("alpha", "beta")}
    night.tickets(alpha="", beta="", gamma="alpha")
    moments = random.Random(1)
    for _ in range(6):
        words = [str(ROOT / "tests/goal/dying.py"), str(moments.randrange(20, 260)), "0", *night.words()]
        world.finish(subprocess.Popen([sys.executable, *words], stdout=subprocess.PIPE, stderr=subprocess.PIPE))
    assert set(night.run().values()) == {"landed"}, night.result
    assert sorted(night.titles()) == ["Add alpha", "Add beta", "Add gamma"]
    assert sorted(night.file("list.txt").split()) == ["alpha", "beta", "first"]
