"""Whole goals, with real files, commands and HTTP."""

import itertools
import os
import re
import shlex
import shutil

import pytest

from nexforge.events import Notice, Usage
from nexforge.tools.builtin import READ_ONLY_TOOLS
from tests.scripted_model import call, cut, http_error, say, text_of
from tests.world import ACHIEVED, CHECK, FIX, GO_ON, GOAL, KEY, PLAN, PYTEST, REPORT, RIGHT, WRONG, shell, write

FAULT = http_error(400, "out of order")


@pytest.mark.slow
async def test_a_goal_turns_a_real_test_green_and_is_archived_with_its_pages(world):
    world.commit_all()
    world.script([PLAN, ACHIEVED], [FIX, REPORT])
    result = await world.goal([PYTEST]).run()
    assert (result.status, result.rounds, result.proof) == ("achieved", 1, "proved")
    assert result.cost_usd == pytest.approx(sum(each.cost_usd for each in world.seen(Usage)), abs=1e-6)
    assert (len(world.to_director), len(world.to_developer)) == (2, 2)
    assert "assert 'Hello' == 'Hello, Ada'" in world.to_director[0].news
    for part in (GOAL, "Put the name in the greeting.", "Verified:", "[BLOCKED]", "[DUPLICATE]"):
        assert part in world.to_developer[0].news
    assert GOAL in world.read(f"{result.archive}/nfgoal.md") and "One step" in world.read(f"{result.archive}/plan.md")
    assert all(part in world.read(f"{result.archive}/rounds/001.md") for part in (REPORT.text, "+    return f"))
    assert world.git("status", "--porcelain") == " M greeting.py\n" and world.goals.status().status == "none"


@pytest.mark.parametrize(("checks", "proof"), [(["true"], "guarded"), (["true", CHECK], "proved")])
async def test_the_proof_is_as_strong_as_the_baseline_allows(world, checks, proof):
    world.script([PLAN, ACHIEVED], [FIX, REPORT])
    assert (await world.goal(checks).run()).proof == proof


async def test_with_no_check_and_no_tests_there_is_no_proof(world):
    world.drop_tests()
    world.script([PLAN, ACHIEVED], [FIX, REPORT])
    result = await world.goal([]).run()
    assert (result.status, result.proof, result.rounds) == ("achieved", "none", 1)


async def test_consent_over_a_failing_check_is_refused_at_no_further_call(world):
    world.script([PLAN, ACHIEVED], [say("Done.\nGOAL_ACHIEVED")])
    result = await world.goal(["echo run >> runs; echo wrong-$((6*7)); false"], max_rounds=2).run()
    assert (result.status, result.rounds, result.proof, len(world.to_director)) == ("limit", 2, "none", 3)
    assert "wrong-42" in world.to_developer[1].news
    assert world.read("runs") == "run\n" * 3


@pytest.mark.slow
async def test_a_check_that_comes_with_the_consent_must_pass_too(world):
    world.script([PLAN, say("CHECK: test -f docs\nGOAL_ACHIEVED")], [FIX, REPORT, shell("touch docs"), REPORT])
    result = await world.goal().run()
    assert (result.status, result.rounds) == ("achieved", 2)


async def test_a_tree_that_changes_during_the_review_is_checked_again(world):
    def spoil(_):
        world.put("greeting.py", WRONG)
        return ACHIEVED

    world.script([PLAN, spoil], [FIX, REPORT])
    assert (await world.goal(max_rounds=1).run()).status == "limit"


@pytest.mark.slow
async def test_a_check_past_its_time_has_failed(world):
    world.configure(goal={"check_timeout": 0.2})
    world.script([PLAN, ACHIEVED], [REPORT])
    assert (await world.goal(["sleep 300"], max_rounds=1).run()).status == "limit"
    assert "time limit" in world.to_director[1].news and not world.sleepers()


@pytest.mark.parametrize("git", ["repository", "no repository", "not installed"])
async def test_the_evidence_shows_this_rounds_changes_whatever_the_report_says(world, monkeypatch, git):
    path = os.environ["PATH"]
    if git == "repository":
        world.commit_all()
    elif git == "not installed":
        monkeypatch.setenv("PATH", str(world.root / "empty"))
    work = [
        FIX,
        shell(f"echo one-$((6*7)) > 新.txt; {shlex.quote(shutil.which('rm', path=path))} test_greeting.py"),
        say("Nothing changed."),
    ]
    world.script([PLAN, GO_ON, ACHIEVED], [*work, REPORT])
    assert (await world.goal(["test -f 新.txt"]).run()).status == "achieved"
    first, second = (request.news for request in world.to_director[1:])
    for fact in ("Added this round: 新.txt", "+one-42", "Changed this round: greeting.py", "-def test_greet"):
        assert fact in first and fact not in second
    assert "passed; before the work: FAILED" in first and "what the goal still lacks" in second
    assert ("first commit" in first and " M greeting.py" in first) == (git == "repository")


async def test_a_passing_check_gives_the_director_its_last_line_only(world):
    world.script([PLAN, ACHIEVED], [FIX, REPORT])
    await world.goal([f"{CHECK} && echo noise-$((6*7)) && echo $((2+2)) skipped"]).run()
    review = world.to_director[1].news
    assert "4 skipped" in review and "noise-42" not in review


@pytest.mark.slow
async def test_agents_md_is_in_the_prompt_of_both_roles_and_of_chat(world):
    world.put("AGENTS.md", "\ufeffUse tabs.\r\n只用中文\r\n")
    world.script([PLAN, ACHIEVED], [FIX, REPORT])
    await world.goal().run()
    assert world.nf("hello").returncode == 0
    for request in (world.to_director[0], world.to_developer[0], world.to_developer[-1]):
        assert "Use tabs.\n只用中文" in text_of(request.messages[0])


async def test_a_huge_change_does_not_crowd_out_a_small_one(world):
    world.script([PLAN, ACHIEVED], [shell("seq 100000 > a.lock"), write("b.bin", "\0\1"), FIX, REPORT])
    await world.goal().run()
    review = world.to_director[1].news
    assert "+    return f" in review and "b.bin\n(binary" in review and len(review) < 20_000


async def test_the_director_reads_and_cannot_write(world):
    world.commit_all()
    world.script([PLAN, FIX, shell("touch ran"), call("read_file", path="greeting.py"), GO_ON], [REPORT])
    await world.goal(max_rounds=1).run()
    assert len(READ_ONLY_TOOLS) == 9 and world.to_director[1].tools == {tool.name for tool in READ_ONLY_TOOLS}
    assert world.read("greeting.py") == WRONG and not world.has("ran") and "def greet" in world.to_director[4].news


async def test_a_director_without_tools_cannot_even_read(world):
    world.configure(ui={"director_tools": False})
    world.script([call("read_file", path="greeting.py"), PLAN, ACHIEVED], [FIX, REPORT])
    await world.goal().run()
    assert not any(request.tools or "def greet" in request.text for request in world.to_director[:2])


async def test_after_eight_steps_the_director_must_answer(world):
    world.script([PLAN, lambda r: ACHIEVED if r.body.get("tool_choice") == "none" else call("list_dir")], [FIX, REPORT])
    assert (await world.goal().run()).status == "achieved"
    assert len(world.to_director) == 1 + 8 + 1


@pytest.mark.slow
async def test_after_five_hundred_steps_the_developer_must_report(world):
    world.script([PLAN, GO_ON], [call("list_jobs")])
    await world.goal(max_rounds=1).run()
    assert len(world.to_developer) == 501 and "500 steps" in world.to_director[1].news


@pytest.mark.parametrize("failure", [FAULT, cut("Done: a"), say(""), say("Done: a", finish="length")])
async def test_three_turns_without_a_report_end_the_goal(world, failure):
    world.script([PLAN, GO_ON], [failure])
    result = await world.goal().run()
    assert (result.status, result.rounds, len(world.to_director)) == ("failed", 3, 3) and result.archive
    assert "Failure receipt" in world.to_director[1].news and "Done: a" not in world.to_director[2].text


@pytest.mark.slow
async def test_a_report_resets_the_count_and_a_receipt_names_the_cause(world):
    world.script([PLAN, *[GO_ON] * 5, ACHIEVED], [FAULT, FAULT, REPORT, FAULT, FAULT, FIX, REPORT])
    result = await world.goal().run()
    assert (result.status, result.rounds) == ("achieved", 6) and "out of order" in world.to_director[1].news


async def test_a_failed_director_turn_is_retried_once_each_time(world):
    world.script([FAULT, PLAN, FAULT, GO_ON, say("NEXT:"), ACHIEVED], [FIX, REPORT])
    assert (await world.goal().run()).status == "achieved"


async def test_the_director_can_say_that_it_needs_the_user(world):
    world.script([PLAN, say("GOAL_BLOCKED: which name?")], [say("[BLOCKED] No name.")])
    result = await world.goal().run()
    assert result.status == "blocked" and "which name?" in result.reason


@pytest.mark.parametrize(("balance", "status"), [("1,000.00", "achieved"), ("?", "achieved"), ("0.00", "limit")])
async def test_only_an_empty_account_ends_the_goal(world, balance, status):
    world.model.balance = balance
    world.script([PLAN, ACHIEVED], [FIX, REPORT])
    assert (await world.goal().run()).status == status


@pytest.mark.parametrize(("code", "status"), [(401, "paused"), (402, "limit")])
async def test_a_refused_key_or_payment_costs_no_round_and_resumes(world, code, status):
    world.script([PLAN, ACHIEVED], [http_error(code), FIX, REPORT])
    assert (await world.goal().run()).status == status
    result = await world.resume().run()
    assert (result.status, result.rounds, world.read("greeting.py")) == ("achieved", 1, RIGHT)


@pytest.mark.slow
@pytest.mark.parametrize("report_size", [50, 9000])
async def test_the_directors_history_is_bounded_by_rare_deep_cuts(world, report_size):
    world.configure(goal={"stall_rounds": 0})
    world.drop_tests()
    number = itertools.count(1)
    world.script([PLAN, GO_ON], [lambda _: say(f"Report {next(number)}. " + "x" * report_size)])
    runner = world.goal([], max_rounds=35)
    runner.say("Never touch the database.")
    await runner.run()
    reviews = world.to_director[1:]
    for round_, review in enumerate(reviews, 1):
        assert len(review.messages) <= 1 + 30 and sum(len(text_of(each)) for each in review.messages[1:]) <= 60_000
        assert all(kept in review.text for kept in (GOAL, PLAN.text, "Never touch the database."))
        assert f"Report {round_}. " + "x" * report_size in review.news
    cuts = [new for old, new in itertools.pairwise(reviews) if new.messages[: len(old.messages)] != old.messages]
    assert 0 < len(cuts) <= len(reviews) // 4
    left_out = 2 * 35 + 1 - (len(reviews[-1].messages) - 1)
    assert f"[{left_out} earlier messages were left out" in reviews[-1].text
    assert [each.text for each in world.seen(Notice)][-1].startswith(f"{left_out} earlier messages")


@pytest.mark.slow
async def test_a_review_larger_than_the_limit_still_goes_whole(world):
    world.script([PLAN, GO_ON], [say("y" * 70_000)])
    world.drop_tests()
    await world.goal([], max_rounds=2).run()
    assert "y" * 70_000 in world.to_director[2].news and PLAN.text in world.to_director[2].text


@pytest.mark.slow
async def test_the_developer_keeps_its_history_until_carrying_it_costs_too_much(world):
    world.put("big.txt", "line of text\n" * 1800)
    reads = [call("read_file", path="big.txt", start_line=line) for line in range(1, 10)]
    world.script([PLAN, GO_ON], [say("First."), *reads, say("Second."), REPORT])
    world.drop_tests()
    await world.goal([], max_rounds=3).run()
    assert "First." in world.to_developer[1].text
    [_, briefing] = world.to_developer[-1].messages
    assert all(part in briefing["content"] for part in (GOAL, PLAN.text, "Second."))


@pytest.mark.slow
@pytest.mark.parametrize(("is_a_file", "is_carried"), [(True, True), (False, False)])
async def test_files_that_were_read_are_worth_carrying_longer_than_output(world, is_a_file, is_carried):
    world.put("big.txt", "line of text\n" * 700)
    reads = [call("read_file", path="big.txt", start_line=line) for line in range(1, 9)]
    commands = [shell(f"seq -f 'line %g of text' {start} 500") for start in range(1, 9)]
    world.script([PLAN, GO_ON], [*(reads if is_a_file else commands), REPORT])
    world.drop_tests()
    await world.goal([], max_rounds=2).run()
    assert (len(world.to_developer[-1].messages) > 2) == is_carried


async def test_a_diff_that_is_cut_says_which_lines_to_read(world):
    world.script([PLAN, GO_ON], [write("long.txt", "".join(f"line {n}\n" for n in range(1, 4001))), REPORT])
    await world.goal(max_rounds=1).run()
    around = r"\+line (\d+)\n.*\n\[… .* read the file, lines (\d+)-(\d+) …\]\n.*\n\+line (\d+)"
    cut = re.search(around, world.to_director[1].news)
    assert (int(cut[1]) + 1, int(cut[4]) - 1) == (int(cut[2]), int(cut[3]))


async def test_the_key_reaches_no_model_and_no_stored_file(world):
    world.put(".env", f"KEY={KEY}\n")
    world.script([PLAN, ACHIEVED], [shell("env; cat .env; cp .env copy"), FIX, REPORT])
    assert (await world.goal(["cat .env; test -f copy"]).run()).status == "achieved"
    stored = [file for folder in (world.home, world.places.local) for file in folder.rglob("*") if file.is_file()]
    assert not any(KEY in request.text for request in world.model.requests) and KEY not in str(world.events)
    assert stored and not any(KEY.encode() in file.read_bytes() for file in stored)


@pytest.mark.slow
async def test_a_git_clean_by_the_developer_loses_nothing_of_the_running_goal(world):
    world.commit_all()
    world.script([PLAN, GO_ON, ACHIEVED], [say("First."), shell("git clean -fdx"), FIX, REPORT])
    result = await world.goal().run()
    assert result.status == "achieved" and world.git("status", "--porcelain") == " M greeting.py\n"
    assert "First." in world.read(f"{result.archive}/rounds/001.md") and world.has(f"{result.archive}/plan.md")
