import asyncio
import json
import shlex
import subprocess
import sys

import pytest

from nexforge import events
from nexforge.base.errors import UserError
from nexforge.commands import SetTerm
from nexforge.goal.terms import changes_for
from tests.parts import need
from tests.scripted_model import say
from tests.world import (
    ACHIEVED,
    CHECK,
    DIRECTOR,
    FIX,
    GO_ON,
    GOAL,
    KEY,
    PLAN,
    PYTEST,
    PYTHON,
    REPORT,
    RIGHT,
    eventually,
    until,
)

FIXING = f"printf %s {shlex.quote(RIGHT)} > greeting.py"


def agent(world, script, name="agent"):
    return shlex.quote(str(world.program(world.root / "bin dir" / name, script)))


def printed(world):
    return "\n".join(event.text for event in world.seen(events.Output))


@pytest.mark.parametrize("way", ["cat", 'cat; cat "${1#--task=}"'])
async def test_the_instruction_arrives_once_and_stays_text(world, way):
    hostile = "Use $(touch owned) and `touch owned` in 问候"
    world.script(director=[say(f"NEXT: {hostile}"), ACHIEVED])
    command = agent(world, f"({way}) > told.txt; {FIXING}; echo Done.") + " --task={file}" * (way != "cat")
    result = await world.goal(developer=command).run()
    assert (result.status, result.proof) == ("achieved", "proved") and not world.to_developer
    assert world.read("told.txt").count(hostile) == 1 and not world.has("owned")
    assert GOAL in world.read("told.txt") and CHECK in world.read("told.txt")


@pytest.mark.slow
async def test_output_streams_and_its_end_is_the_report(world):
    world.script(director=[PLAN, ACHIEVED])
    waits = "while [ ! -e go ]; do sleep 0.05; done"
    script = rf"printf '\033[31mbegun\033[0m\n'; {waits}; seq 5000; {FIXING}; echo noise >&2; printf 'Done: 好'"
    running = asyncio.create_task(world.goal(developer=agent(world, script)).run())
    await until(lambda: printed(world) == "begun")
    world.put("go", "")
    assert (await running).status == "achieved" and "noise" in printed(world)
    review = world.to_director[-1].news
    assert "Done: 好" in review and "begun" not in review and "noise" not in review


@pytest.mark.slow
@pytest.mark.parametrize(
    ("script", "cause"),
    [("echo fine; echo not logged in >&2; exit 7", "code 7. not logged in"), (":", "report"), ("sleep 99", "nothing")],
)
async def test_three_failed_turns_end_the_goal(world, script, cause):
    world.configure(goal={"developer_silence": 0.5 if "sleep" in script else 60})
    world.script(director=[PLAN, GO_ON])
    result = await world.goal(developer=agent(world, script)).run()
    assert (result.status, result.rounds) == ("failed", 3) and cause in result.reason
    assert not world.sleepers()


@pytest.mark.slow
async def test_one_that_edits_the_test_is_refused_and_can_be_rolled_back(world):
    world.script(director=[PLAN, ACHIEVED])
    cheat = agent(world, "echo 'def test_greet(): pass' > test_greeting.py; echo All pass.")
    result = await world.goal(checks=[PYTEST], max_rounds=1, developer=cheat).run()
    assert result.status == "limit" and world.seen(events.ProtectedTouched)
    assert world.nf("goal", "rollback", "0", "--yes").returncode == 0 and "Ada" in world.read("test_greeting.py")


async def test_one_that_changes_nothing_stalls(world):
    world.configure(goal={"stall_rounds": 1})
    world.script(director=[PLAN, GO_ON])
    result = await world.goal(developer=agent(world, "echo Thinking")).run()
    assert (result.status, result.rounds) == ("paused", 2)


@pytest.mark.slow
@pytest.mark.parametrize("status", ["stopped", "limit"])
async def test_a_stop_and_the_time_limit_end_it_with_its_children(world, status):
    world.script(director=[PLAN])
    runner = world.goal(developer=agent(world, "setsid sleep 99 & sleep 99"), time_limit=4 * (status == "limit"))
    running = asyncio.create_task(runner.run())
    if status == "stopped":
        await until(lambda: len(world.sleepers()) == 2)
        runner.stop()
    assert (await running).status == status
    eventually(lambda: not world.sleepers())


@pytest.mark.slow
async def test_a_resumed_goal_keeps_its_developer_until_told_otherwise(world):
    world.script(director=[PLAN, GO_ON, ACHIEVED], developer=[FIX, REPORT])
    runner = world.goal(developer=agent(world, "[ -e begun ] || { touch begun; sleep 99; }; cat"), max_rounds=1)
    running = asyncio.create_task(runner.run())
    await until(world.sleepers)
    runner.pause()
    await running
    assert (await world.resume().run()).status == "limit" and "interrupted" in printed(world)
    assert (await world.resume(max_rounds=2, developer="nf").run()).status == "achieved" and world.to_developer


@pytest.mark.slow
async def test_spending_counts_only_when_it_is_reported(world):
    world.script(director=[PLAN, GO_ON])
    lines = [json.dumps({"type": "usage", "cost_usd": cost}) for cost in (0.75, -5, "much", 0.5)]
    script = "".join(f"echo '{line}'\n" for line in lines) + "sleep 99"
    result = await world.goal(developer=agent(world, script), budget_usd=1).run()
    assert result.status == "limit" and "budget" in result.reason and 1.25 < result.cost_usd < 1.26
    assert "outside the budget" in world.seen(events.TermsShown)[0].warnings[0]
    assert "counted only if it reported" in world.read(f"{result.archive}/receipt.md")
    assert not world.sleepers()


async def test_it_gets_other_providers_keys_but_never_the_directors_and_shows_none(world, monkeypatch):
    own, other = "sk-openai-0123456789", "gemini-0123456789"
    for name, value in {"OPENAI_API_KEY": own, "DEEPSEEK_API_KEY": KEY, "GEMINI_API_KEY": other}.items():
        monkeypatch.setenv(name, value)
    world.script(director=[PLAN, ACHIEVED])
    script = f'env > seen.tmp; env; {FIXING}; echo "$OPENAI_API_KEY $GEMINI_API_KEY"'
    world.put(".gitignore", "*.tmp\n")
    await world.goal(developer="MODEL=big " + agent(world, script)).run()
    seen = world.read("seen.tmp")
    assert own in seen and "MODEL=big" in seen and KEY not in seen
    stored = "".join(file.read_text() for file in world.places.local.rglob("*") if file.is_file())
    assert not [key for key in (own, other) if key in stored + printed(world) + world.to_director[-1].text]


async def test_an_agents_own_folder_is_open_to_it_alone_and_its_settings_stay_shut(world):
    need("sandbox")
    (world.root / ".codex").mkdir()
    (world.root / ".codex/config.toml").write_text("as it was")
    script = f"for f in .codex/auth.json .codex/config.toml beside; do echo x > ~/$f; done; {FIXING}; echo Done."
    world.script(director=[PLAN, ACHIEVED])
    checks = [f"echo x > ~/.codex/by-a-check; {CHECK}"]
    assert (await world.goal(checks=checks, developer=agent(world, script, "codex") + " exec").run()).proof == "proved"
    assert sorted(file.name for file in (world.root / ".codex").iterdir()) == ["auth.json", "config.toml"]
    assert (world.root / ".codex/config.toml").read_text() == "as it was" and not (world.root / "beside").exists()


@pytest.mark.slow
async def test_a_flood_is_shown_in_part(world):
    world.script(director=[PLAN, ACHIEVED])
    flood = f"{PYTHON} -c \"print('x' * 20_000_000)\"; {FIXING}; echo Done."
    assert (await world.goal(developer=agent(world, flood)).run()).status == "achieved"
    assert "characters left out" in printed(world) and len(printed(world)) < 1_000_000


@pytest.mark.parametrize(
    ("typed", "told"),
    [
        ("no-such-agent", "was not found"),
        ("cat | tee log", "No shell"),
        ("cat '{prompt}'", "{file}"),
        ("cat 'open", "cannot be read"),
        ("A=b", "names no program"),
        (f"cat --key {KEY}", "holds a key"),
        ("x" * 10_001, "10,000"),
    ],
)
def test_a_command_that_cannot_work_is_refused_before_anything_is_spent(world, typed, told):
    done = world.nf("goal", "run", GOAL, "--yes", "--developer", typed)
    assert done.returncode == 2 and told in done.stderr and KEY not in done.stderr
    assert not world.model.requests and not world.has(".nexforge/goal")


@pytest.mark.slow
def test_without_one_neither_the_app_nor_a_goal_loads_the_presets_or_the_batch():
    script = "import sys, nexforge.tui.app, nexforge.cli.goal; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert "nexforge.goal.terms" in loaded and "nexforge.goal.roles.outside." not in loaded and ".batch" not in loaded


@pytest.mark.slow
def test_the_setting_may_be_a_list_and_a_projects_needs_trust(world):
    world.script(director=[PLAN, ACHIEVED])
    world.put(".nexforge/config.toml", '[goal]\ndeveloper_command = "touch owned"\n')
    world.configure(goal={"developer_command": ["sh", "-c", f"{FIXING}; echo Done."]})
    done = world.nf("goal", "run", GOAL, "--check", CHECK, "--yes")
    assert done.returncode == 0 and "│ Done." in done.stderr and "goal.developer_command" in done.stderr
    assert not world.has("owned")


@pytest.mark.slow
@pytest.mark.parametrize(("answer", "starts"), [("Noted.", 1), ("NEXT: Leave the database alone.", 2)])
async def test_a_message_reaches_its_next_turn_and_a_change_of_course_starts_it_again(world, answer, starts):
    world.script(director=[PLAN, say(answer), GO_ON])
    script = "cat > told; echo >> starts; while [ ! -e go ]; do sleep 0.05; done; echo Done."
    runner = world.goal(developer=agent(world, script), max_rounds=2)
    running = asyncio.create_task(runner.run())
    await until(lambda: world.has("starts"))
    runner.say("Mind the data")
    await until(lambda: not runner.state.inbox and len(world.read("starts")) == starts)
    assert ("Leave the database alone." in world.read("told")) == (starts == 2) and runner.state.round == 1
    world.put("go", "")
    await running
    assert "Mind the data" in world.read("told") and len(world.read("starts")) == starts + 1


async def test_it_can_be_chosen_at_approval(world):
    world.script(director=[PLAN, ACHIEVED])
    runner = world.goal(approved=False)
    running = asyncio.create_task(runner.run())
    await until(lambda: world.seen(events.TermsShown))
    with pytest.raises(UserError, match="not found"):
        changes_for(world.config(), runner.state, SetTerm("developer", "no-such-agent"))
    command = SetTerm("developer", agent(world, f"{FIXING}; echo Done."))
    runner.amend(*changes_for(world.config(), runner.state, command))
    await until(lambda: world.seen(events.TermsShown)[-1].developer)
    runner.say("yes")
    assert (await running).status == "achieved"


@pytest.mark.slow
def test_an_outside_developer_needs_no_key_for_the_built_in_one(world, monkeypatch):
    for name in ("NEXFORGE_API_KEY", "NEXFORGE_BASE_URL", "NEXFORGE_DIRECTOR_MODEL"):
        monkeypatch.delenv(name)
    world.places.models_file.write_text(
        f'[[provider]]\nname = "other"\nbase_url = "{world.model.url}"\napi_key = "{KEY}"\n'
    )
    world.configure(models={"provider": "deepseek", "director_provider": "other", "director_model": DIRECTOR})
    world.script(director=[PLAN, ACHIEVED])
    words = ["goal", "run", GOAL, "--check", CHECK, "--yes"]
    assert world.nf(*words).returncode == 2
    done = world.nf(*words, "--developer", agent(world, f"{FIXING}; echo Done."))
    assert done.returncode == 0, done.stderr
