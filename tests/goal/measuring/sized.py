"""A project whose number is the size of one file, and a script in which each round writes it anew."""

from nexforge.commands import Terms
from nexforge.events import Measured
from tests.world import CHECK, GO_ON, PLAN, REPORT, RIGHT, write

SIZE = "sh size.sh"


def padded(size):
    return RIGHT + "#" * (size - len(RIGHT))


def make_sized(world, script="wc -c < greeting.py"):
    (world.project / "test_greeting.py").unlink(missing_ok=True)
    world.put("greeting.py", padded(1000))
    world.put("size.sh", f"{script}\n")


def rounds(*works):
    """Each is a size, a text, or a list of steps."""
    steps = []
    for work in works:
        steps += (
            work if isinstance(work, list) else [write("greeting.py", padded(work) if isinstance(work, int) else work)]
        )
        steps.append(REPORT)
    return steps


async def run(world, *works, reviews=(GO_ON,), **terms):
    world.script([PLAN, *reviews], rounds(*works))
    terms = {"minimize": SIZE, "max_rounds": len(works), "checks": [CHECK]} | terms
    return await finished(world, await world.goals.start(Terms(text="Make it smaller", **terms), approved=True))


async def finished(world, goal):
    world.events += [event async for event in goal.events()]
    return await goal.wait()


def outcomes(world):
    return [event.outcome for event in world.seen(Measured)[1:]]


def size_of(world):
    return len(world.read("greeting.py"))
