import pytest

from nexforge.agent.toolbox import Proposal
from tests.loopback import closed_port, free_port
from tests.scripted_model import call, hang
from tests.world import ACHIEVED, FIX, PLAN, PYTHON, REPORT, eventually

TREE = "setsid sleep 300 & sleep 300"


def job(command):
    return call("run_background", command=command)


async def test_a_job_runs_on_and_dies_with_its_whole_tree_at_stop_job(world):
    async with world.chat() as chat:
        started, listed = await world.told(chat, job(f"echo up; {TREE}"), call("list_jobs"))
        eventually(lambda: len(world.sleepers()) == 2)
        [stopped] = await world.told(chat, call("stop_job", job_id=1))
        eventually(lambda: not world.sleepers())
    assert "running" in started and "1: running" in listed and stopped == "Job 1: stopped.\nup"


@pytest.mark.slow
async def test_a_jobs_end_and_output_are_told(world):
    steps = [job("seq 100; sleep 0.5; exit 3"), call("wait_for_job", job_id=1)]
    async with world.chat() as chat:
        told = await world.told(chat, *steps, call("job_output", job_id="1", tail_lines=2), call("stop_job", job_id=9))
    assert "exit code 3" in told[1] and told[2].endswith("[98 earlier lines]\n99\n100") and "no job 9" in told[3]


@pytest.mark.slow
@pytest.mark.parametrize("end", ["terminate", "kill"])
def test_jobs_die_however_the_program_ends(world, end):
    world.script(developer=[job(TREE), hang()])
    process = world.start("--auto", "Go")
    eventually(lambda: len(world.sleepers()) == 2 and len(world.to_developer) == 2)
    getattr(process, end)()
    eventually(lambda: not world.sleepers())


@pytest.mark.slow
async def test_a_goals_job_does_not_outlive_the_developers_turn(world):
    left = []
    world.script([PLAN, lambda _: left.extend(world.sleepers()) or ACHIEVED], [job("sleep 300"), FIX, REPORT])
    assert (await world.goal().run()).status == "achieved"
    assert "running" in world.to_developer[1].news and not left


@pytest.mark.slow
async def test_each_kind_of_wait_ends_when_its_condition_holds_with_no_request_meanwhile(world):
    port = free_port()
    server = f"{PYTHON} -m http.server --bind 127.0.0.1 {port}"
    waits = [
        {"until": "file", "target": "log", "expect": "就绪"},
        {"until": "job_output", "target": 1, "expect": "Serving"},
        {"until": "port", "target": port},
        {"until": "URL", "target": f"127.0.0.1:{port}/log", "expect": "就绪"},
        {"until": "command", "target": "test -s log"},
    ]
    steps = [call("wait_until", **each, interval=0.05, timeout=30) for each in waits]
    async with world.chat() as chat:
        told = await world.told(chat, job(f"sleep 0.6; echo 就绪 >log; {server}"), *steps, call("wait", seconds=0.1))
    assert all(each.startswith("Ready") for each in told[1:-1]) and len(world.to_developer) == 8


async def test_a_wait_that_cannot_end_says_why(world):
    with closed_port() as port:
        async with world.chat("review", "no") as chat:
            closed, kind, asked = await world.told(
                chat,
                call("wait_until", until="port", target=port, timeout=0.2),
                call("wait_until", until="moon", target="x"),
                call("wait_until", until="command", target="touch ran"),
            )
    assert "Not ready after 0.2 s" in closed and "port, url, file, job, command" in kind
    assert "declined" in asked and len(world.seen(Proposal)) == 1 and not world.has("ran")
    async with world.chat() as chat:
        told = await world.told(chat, job("echo no"), call("wait_until", until="job", target=1, expect="yes"))
    assert "ended without printing" in told[1]
