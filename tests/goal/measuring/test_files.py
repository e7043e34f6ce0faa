import pytest

from nexforge.goal.machine.facts import Measure
from nexforge.goal.measuring.files import measure_files

TESTED = {"calc.py": "", "test_calc.py": "import calc\n"}
CASES = {
    "a script, and not what it weighs": ("sh size.sh", {"size.sh": "wc -c < calc.py", "calc.py": ""}, ["size.sh"]),
    "no script at all": ("wc -c data.json", {"data.json": "{}"}, []),
    "a program whose output is counted": ("python gen.py | wc -c", {"gen.py": "print()"}, []),
    "a script whose output is cut": ("python run.py | tail -1", {"run.py": "import calc", **TESTED}, ["run.py"]),
    "a helper beside the subject": (
        "python run.py",
        {"run.py": "import time, calc\nfrom sizes import N", "sizes.py": "open('w.txt')", "w.txt": "a", **TESTED},
        ["run.py", "sizes.py", "w.txt"],
    ),
    "a helper known by its name": (
        "python run.py",
        {"run.py": "import calc, timing", "timing.py": "#", "calc.py": ""},
        ["run.py", "timing.py"],
    ),
    "a subject with a measure's name": (
        "python bench.py",
        {"bench.py": "import score", "score.py": "#", "test_score.py": "from score import total"},
        ["bench.py"],
    ),
    "a sourced script": (
        "sh size.sh",
        {"size.sh": '. "$(dirname "$0")/common.sh"\nweigh app.sh', "common.sh": "#", "app.sh": "#"},
        ["common.sh", "size.sh"],
    ),
    "a folder of benchmarks": (
        "python -m benchmarks.parse",
        {"benchmarks/parse.py": "from pkg import parser", "src/pkg/__init__.py": "", "src/pkg/parser.py": ""},
        ["benchmarks/"],
    ),
    "data in a folder": (
        "python run.py",
        {"run.py": "import calc\nPath(__file__).parent / 'data'", "data/big.csv": "1", **TESTED},
        ["data/", "run.py"],
    ),
    "a prompt that is scored on cases": (
        "python grade.py prompt.txt",
        {"grade.py": "open('cases.jsonl')", "prompt.txt": "a", "cases.jsonl": "{}"},
        ["cases.jsonl", "grade.py"],
    ),
    "a task of npm": (
        "npm run size",
        {"package.json": '{"scripts": {"size": "node scripts/size.js"}}', "index.js": "",
         "scripts/size.js": "require('./format'); require('../index')", "scripts/format.js": "//"},
        ["scripts/format.js", "scripts/size.js"],
    ),
    "a script that uv starts": ("uv run train.py | grep loss", {"train.py": "print()"}, ["train.py"]),
    "a path in parts": (
        "python run.py",
        {"run.py": "import calc\nopen(HERE / 'texts' / 'long.txt')", "texts/long.txt": "a", **TESTED},
        ["run.py", "texts/long.txt"],
    ),
    "cargo's benchmarks": ("cargo bench", {"benches/sort.rs": "", "src/lib.rs": ""}, ["benches/"]),
}  # fmt: skip
TIMED_CASES = {
    "the program itself": ("python slow.py input.txt", {"slow.py": "pass", "input.txt": "a"}, ["input.txt"]),
    "a script that drives tested code": ("python work.py", {"work.py": "import calc", **TESTED}, ["work.py"]),
    "a package's own entry": ("python -m pkg", {"pkg/__init__.py": "", "pkg/__main__.py": "import pkg"}, []),
    "code on the command line": ("python -c 'import calc; calc.run(\"a.txt\")'", {"a.txt": "a", **TESTED}, ["a.txt"]),
    "a shell script": (
        "./go",
        {"go": "#!/bin/sh\ncat a.txt | python calc.py", "a.txt": "a", **TESTED},
        ["a.txt", "go"],
    ),
}


def found_in(world, command, files, kind="minimize", goal="Improve it"):
    for name, text in files.items():
        world.put(name, text)
    return measure_files(world.project, world.project, Measure(command, kind), goal, lambda name: False)


@pytest.mark.parametrize("case", CASES)
def test_a_measure_owns_its_script_its_helpers_and_its_data(world, case):
    command, files, own = CASES[case]
    assert list(found_in(world, command, files).own) == own


@pytest.mark.parametrize("case", TIMED_CASES)
def test_what_is_timed_may_be_the_work_itself(world, case):
    command, files, own = TIMED_CASES[case]
    assert list(found_in(world, command, files, "faster").own) == own


def test_a_file_that_the_goal_names_is_the_subject_unless_it_is_a_benchmark(world):
    files = {"bench.py": "import calc, other", "other.py": "#", **TESTED}
    assert found_in(world, "python bench.py", files, goal="Speed up bench.py by fixing other.py.").own == ("bench.py",)


def test_beside_a_script_that_the_user_has_freed_what_it_loads_stays_protected(world):
    world.put("train.py", "from prepare import evaluate")
    world.put("prepare.py", "#")
    found = measure_files(world.project, world.project, Measure("python train.py"), "", lambda name: name == "train.py")
    assert found.own == ("prepare.py",)


def test_a_new_module_beside_the_script_cannot_stand_in_for_a_library(world):
    found = found_in(world, "python run.py", {"run.py": "import time\nimport calc", **TESTED})
    assert found.holds("time.py") and found.holds("time/__init__.py") and not found.holds("calc.py")


def test_a_built_program_that_the_measure_does_not_build_is_noticed(world):
    files = {"prog": b"\x7fELF\0\0"}
    assert found_in(world, "./prog", files, "faster").unbuilt == ("prog",)
    built = found_in(world, "make -s && ./prog", files, "faster")
    assert built.builds and not built.unbuilt and not built.own
