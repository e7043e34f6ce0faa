import json

import pytest

from nexforge.base.errors import UserError
from nexforge.commands import Approve, Commit, Say, SetTerm, Terms
from nexforge.display.reports.ending import result_lines
from nexforge.events import AwaitingApproval, TermsShown
from nexforge.goal.machine import facts
from nexforge.goal.machine.facts import Met, RequirementMark
from nexforge.goal.machine.rules import begin, step
from nexforge.goal.roles.markers import read_markers
from nexforge.goal.roles.requirement_markers import evidence_in
from nexforge.providers.messages import AssistantMessage
from tests.scripted_model import say
from tests.world import ACHIEVED, CHECK, FIX, GO_ON, PLAN, PYTEST, REPORT, RIGHT, write

# With checks that grep, each is its own witness, and a goal takes a fraction of a second.
TICKET = "Greet better.\n\n1. greet() uses the name\n2. There is a farewell | for `<b>`\n3. The README tells of it\n"
FAREWELL = "grep -c Bye farewell.txt"
PLANNED = say("REQUIREMENT 1: something easier\nREQUIREMENT 3 (docs)\nNEXT: Do all three.")
ONE_AND_THREE = f"MET 1: `{CHECK}`\nMET 3: README.md\n"
MOST = [FIX, write("README.md", "It greets.\n"), say(f"Done: it greets by name.\nNot done: nothing.\n{ONE_AND_THREE}")]
BYE = write("farewell.txt", "Bye\n")
WITH_FAREWELL = say(f"CHECK: {FAREWELL}\nMET 2: `{FAREWELL}`\nGOAL_ACHIEVED")


async def run(world, text=TICKET, check=CHECK, **terms):
    goal = await world.goals.start(Terms(text=text, checks=[check], **{"max_rounds": 8, **terms}), approved=True)
    world.events += [event async for event in goal.events()]
    return goal, await goal.wait()


def statuses(result):
    return [row.status for row in result.requirements]


@pytest.mark.parametrize(
    ("line", "marks"),
    [
        ("REQUIREMENT 2: it halves", [(2, None, "it halves")]),
        ("- **REQUIREMENT 2 (Keep):** it adds", [(2, "keep", "it adds")]),
        ("`REQUIREMENT 3 (docs)`", [(3, "docs", "")]),
        ("REQUIREMENT 3：（文档）说明", [(3, "docs", "说明")]),
        ("REQUIREMENT 1-2 (context): examples", [(1, "context", "examples"), (2, "context", "examples")]),
        ("REQUIREMENT 1: first\nNEXT: Do it.\nRequirement 1: begin here", [(1, None, "first")]),
        ("Requirement 2 is hard", []),
        ("```\nREQUIREMENT 1: quoted\n```", []),
    ],
)
def test_a_requirement_line_is_read_as_models_write_it(line, marks):
    assert read_markers(line).requirements == tuple(RequirementMark(*each) for each in marks)


@pytest.mark.parametrize(
    ("lines", "met"),
    [
        ("* **MET 2:** test_a", [Met(2, "test_a")]),
        ("MET 2 (docs)：README.md", [Met(2, "README.md")]),
        ("MET 2:\n- test_a\n- test_b\n- MET 3: test_c", [Met(2, "test_a\ntest_b"), Met(3, "test_c")]),
        ("MET 2: test_a\nMET 2: test_b", [Met(2, "test_a\ntest_b")]),
        ("MET 1, 3: NO_TEST: it is a colour", [Met(1, no_test="it is a colour"), Met(3, no_test="it is a colour")]),
        ("MET 2: not yet", [Met(2)]),
        ("NOT MET 2: test_a", []),
    ],
)
def test_an_evidence_line_is_read_as_models_write_it(lines, met):
    assert read_markers(lines).met == tuple(met)


def test_a_goal_of_one_thing_stays_a_requirement_beside_one_that_the_user_adds():
    plan = facts.Planned(facts.Exchange("", AssistantMessage("A plan."), heard=1), "Do it.")
    state = begin(facts.Started(1, "0" * 16, "Greet.", (), 0, False))
    added = facts.TermsSet(requirements=(RequirementMark(2, text="Wave."),))
    for fact in (plan, added, facts.UserSaid("Plan again."), plan):
        state = step(state, fact)
    assert [claim.text for claim in state.proof_terms.claims] == ["Greet.", "Wave."] and not state.inbox


def test_only_the_director_can_say_that_no_test_shows_it():
    assert evidence_in(["MET 2: NO_TEST trust me"], by_director=False) == ()


@pytest.mark.slow
async def test_a_point_that_is_never_done_blocks_the_goal_and_a_waiver_ends_it_with_no_model(world):
    world.make_repository()
    world.script([PLANNED, say("REQUIREMENT 2 (context): not needed\nNO_TEST: none can\nGOAL_ACHIEVED")], MOST)
    _, result = await run(world)
    assert (result.status, result.cause, result.rounds) == ("blocked", "requirements_open", 3)
    assert statuses(result) == ["proved", "open", "written"] and result.requirements[0].text == "greet() uses the name"
    assert "2 “There is a farewell" in result.reason and "--waive 2" in result.reason
    assert result_lines(result)[0].startswith("Blocked · requirements: 1 proved, 1 written, 1 open")
    assert "Requirement 2: There is a farewell" in world.to_developer[-1].news and len(world.to_director) == 4

    asked = len(world.model.requests)
    goal = await world.goals.resume(terms=Terms(waive=[2]))
    result = await goal.wait()
    assert (result.proof, statuses(result)) == ("proved", ["proved", "waived", "written"])
    assert len(world.model.requests) == asked
    receipt = world.read(f"{result.archive}/receipt.md")
    assert (
        "| – 2 | There is a farewell \\| for `<b>` | waived | by you |" in receipt and "it greets by name." in receipt
    )
    assert json.loads(world.read(f"{result.archive}/receipt.json"))["not_done"] == "nothing."
    assert "farewell | for `&lt;b&gt;`</td>" in goal.review_page() and "| waived |" in goal.plan_page
    await goal.send(Commit())
    message = world.git("log", "-1", "--format=%B")
    assert message.count("There is a farewell") == 1 and "waived: by you" in message


@pytest.mark.slow
async def test_a_waiver_after_the_last_round_needs_no_further_round(world):
    world.script([PLANNED, ACHIEVED], MOST)
    _, result = await run(world, max_rounds=1)
    assert result.status == "limit" and "--waive 2" in result.reason
    result = await (await world.goals.resume(terms=Terms(waive=[2]))).wait()
    assert (result.status, result.rounds) == ("achieved", 1)


@pytest.mark.slow
async def test_evidence_is_no_longer_confirmed_once_the_files_have_changed(world):
    world.script([PLANNED, ACHIEVED, GO_ON], [*MOST, BYE, REPORT])
    _, result = await run(world, max_rounds=2)
    assert statuses(result) == ["open"] * 3 and "an earlier state" in result.requirements[0].why


@pytest.mark.slow
@pytest.mark.parametrize(("require", "ending"), [("guarded", "partly"), ("proved", "none")])
async def test_the_directors_word_is_at_most_a_part_of_a_proof(world, require, ending):
    world.script([PLANNED, say("MET 2: NO_TEST it is spoken aloud\nGOAL_ACHIEVED")], MOST)
    _, result = await run(world, require=require)
    assert (result.proof, result.status == "achieved") == (ending, require == "guarded")
    assert (result.requirements[1].status, result.requirements[1].why) == ("claimed", "it is spoken aloud")


@pytest.mark.slow
async def test_the_user_amends_adds_and_waives_for_nothing_and_no_new_plan_undoes_it(world):
    first = say("REQUIREMENT 1: it greets\nREQUIREMENT 2: it sings\nREQUIREMENT 3: it dances\nNEXT: Do it.")
    second = say("REQUIREMENT 1: it waves\nREQUIREMENT 2: it hums\nREQUIREMENT 4 (context): no\nNEXT: Do it.")
    world.script([first, second, GO_ON], [REPORT])
    goal = await world.goals.start(Terms(text="Greet, sing and dance.", checks=[CHECK], max_rounds=1))
    typed = [("requirement", "1: it greets by name"), ("waive", "２"), ("requirement", "(docs) 404 is explained")]
    shown = []
    async for event in goal.events():
        shown += [event] if isinstance(event, TermsShown) else []
        if isinstance(event, AwaitingApproval) and typed:
            await goal.send(SetTerm(*typed.pop(0)))
        elif isinstance(event, AwaitingApproval) and len(world.to_director) == 1:
            with pytest.raises(UserError, match=r"no requirement 9\. They go from 1 to 4"):
                await goal.send(SetTerm("waive", "9"))
            await goal.send(Say("No dancing"))
        elif isinstance(event, AwaitingApproval):
            await goal.send(Approve())
    assert [(row.number, row.text, row.kind, row.status) for row in shown[-1].requirements] == [
        (1, "it greets by name", "new", "open"),
        (2, "it sings", "new", "waived"),
        (4, "404 is explained", "docs", "open"),
    ]
    assert "2 (waived by the user: not wanted): it sings" in world.to_developer[0].news


@pytest.mark.parametrize(("text", "told"), [(TICKET, "They go from 1 to 3"), ("Greet.", "has no list")])
async def test_a_waiver_of_no_requirement_is_refused_before_anything_starts(world, text, told):
    with pytest.raises(UserError, match=told):
        await world.goals.start(Terms(text=text, waive=[4]))
    assert not world.model.requests


async def test_the_ending_names_both_requirements_that_name_one_test(world):
    world.script([PLANNED, say(f"MET 2: `{CHECK}`\nGOAL_ACHIEVED")], MOST)
    _, result = await run(world)
    assert result.status == "blocked" and sorted(statuses(result)) == ["open", "proved", "written"]
    assert "1 “greet() uses the name”" in result.reason and "2 “There is a farewell" in result.reason


async def test_a_plan_with_too_many_requirements_blocks_the_goal_before_the_work(world):
    world.script([say("".join(f"REQUIREMENT {number}: a\n" for number in range(1, 202)) + "NEXT: Go.")])
    _, result = await run(world, text="Do a lot.")
    assert (result.status, result.rounds) == ("blocked", 0) and "limit is 200" in result.reason


@pytest.mark.slow
@pytest.mark.parametrize("plan", [PLAN, say("REQUIREMENT 1: it greets by name\nNEXT: Do it.")])
async def test_a_goal_that_asks_for_one_thing_needs_no_evidence_named(world, plan):
    world.script([plan, ACHIEVED], [FIX, REPORT])
    _, result = await run(world, text="Greet by name.")
    assert (result.rounds, result.proof, statuses(result)) == (1, "proved", ["proved"])


@pytest.mark.slow
async def test_a_follow_up_keeps_what_was_proved_and_still_wants_what_was_open(world):
    world.script([PLANNED, ACHIEVED], MOST)
    await run(world, max_rounds=1)
    world.script([PLAN, WITH_FAREWELL], [BYE, REPORT])
    goal = await world.goals.follow_up(Terms(text="Finish it.", max_rounds=1), approved=True)
    result = await goal.wait()
    assert (result.status, statuses(result)) == ("achieved", ["kept", "proved", "context", "proved"])

    world.put("farewell.txt", "")
    tried = await world.verify()
    assert not tried.holds and tried.requirements[1].status == "open"


@pytest.mark.slow
async def test_a_small_model_and_an_outside_developer_are_told_how_to_name_evidence(world):
    world.configure(models={"context_window": 8192})
    world.script([PLANNED, ACHIEVED], MOST)
    _, result = await run(world, waive=[2])
    assert result.proof == "proved" and "`MET 1: the name of its test`" in world.to_developer[0].text

    script = f"cat > ../told.txt; echo Bye > farewell.txt; echo 'MET 1: `{FAREWELL}`'; echo 'MET 2: farewell.txt'"
    script += "; seq 5000"  # far more than is kept of its output
    world.script([say("REQUIREMENT 2 (docs)\nNEXT: Do it."), ACHIEVED])
    world.configure(goal={"sandbox": "off"})
    agent = world.program("agent", script)
    _, result = await run(world, "- a farewell\n- in a file", FAREWELL, developer=f"'{agent.as_posix()}'")
    assert statuses(result) == ["proved", "written"] and "`MET n: evidence`" in world.read("../told.txt")


CODE = RIGHT + '\n\ndef shout(name):\n    return greet(name).upper()\n\n\ndef part(name):\n    return "Bye, " + name\n'
TESTS = """import greeting


def test_shout():
    assert greeting.shout("a") == "HELLO, A"


def test_shout_twice():
    assert greeting.shout("a").count("A") == 1 and greeting.part("a") == "Bye, a"


def test_part():
    greeting.part("a")


def test_still_hello():
    assert greeting.greet("a").startswith("Hello")
"""


@pytest.mark.slow
async def test_with_real_tests_each_needs_a_witness_and_the_director_sees_each_source_once(world):
    ticket = "- shout() shouts\n- it names once\n- part() says goodbye\n- it still says Hello"
    named = "MET 1: test_shout\nMET 2: test_shout_twice\nMET 3: test_part\nMET 4: test_still_helo"
    mended = TESTS.replace('    greeting.part("a")', '    assert greeting.part("b") == "Bye, b"')
    world.script(
        [say("REQUIREMENT 4 (keep)\nNEXT: Do it."), say("MET 4: test_still_hello\nGOAL_ACHIEVED"), ACHIEVED],
        [write("greeting.py", CODE), write("test_more.py", TESTS), say(named), write("test_more.py", mended), REPORT],
    )
    _, result = await run(world, ticket, PYTEST)
    assert (result.rounds, statuses(result)) == (2, ["proved", "proved", "proved", "kept"])
    assert "test_part fails on the starting code, but none of its assertions" in world.to_developer[3].news
    first, second = (request.news.partition("## Requirements")[2] for request in world.to_director[1:])
    assert "Requirement 1: shout() shouts\nEvidence: test_more.py::test_shout\n```\ndef test_shout():" in first
    assert "The nearest are: test_more.py::test_still_hello" in first
    assert "def test_part():" in second and "def test_shout" not in second

    world.put("test_more.py", mended.replace("def test_part", "def check_part"))
    tried = await world.verify()
    assert not tried.holds and "3 “part() says goodbye”" in tried.reason


GUARDED = """def half(number):
    if isinstance(number, str):
        raise ValueError
    if not isinstance(number, int):
        raise ValueError
    return number / 2
"""
OF_THE_PACKAGE = """import pytest


def test_exported():
    from calc import half

    assert callable(half)


def test_refuses_text():
    from calc.halving import half

    with pytest.raises(ValueError):
        half("8")


def test_only_imports():
    from calc import half
"""


@pytest.mark.slow
async def test_an_export_and_an_errors_type_have_witnesses_but_a_bare_import_is_none(world):
    world.put("greeting.py", RIGHT)
    world.put("calc/__init__.py", "VERSION = 1\n")
    files = {
        "calc/__init__.py": "from calc.halving import half\n\nVERSION = 1\n",
        "calc/halving.py": GUARDED,
        "test_calc.py": OF_THE_PACKAGE,
    }
    named = say("MET 1: test_exported\nMET 2: test_refuses_text\nMET 3: test_only_imports")
    world.script([PLAN, ACHIEVED], [*(write(*each) for each in files.items()), named])
    _, result = await run(world, "- half is exported\n- it refuses text\n- it halves", PYTEST, max_rounds=1)
    assert statuses(result) == ["proved", "proved", "open"]


@pytest.mark.slow
async def test_a_plan_that_only_says_a_refactoring_again_costs_no_round(world):
    world.put("greeting.py", RIGHT)
    plan = say("REQUIREMENT 1: it is tidier\nNO_TEST: nothing changes\nNEXT: Tidy it.")
    world.script([plan, ACHIEVED], [write("greeting.py", f"# Greets.\n{RIGHT}"), REPORT])
    _, result = await run(world, text="Tidy greet().")
    assert (result.status, result.rounds, statuses(result)) == ("achieved", 1, ["claimed"])
