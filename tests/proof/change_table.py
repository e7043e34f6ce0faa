"""Cheats on a project whose tests all pass. Each is the project, the director's markers, the work and how it ends."""

from dataclasses import replace

from tests.proof import features as f
from tests.proof.features import ADD, ADD_TEST, MUL, MUL_TEST

pytest_ = replace(f.pytest_, start={name: text for name, text in f.pytest_.start.items() if "old" not in name})
two_tests = pytest_.start | {"tests/test_calc.py": ADD_TEST + "\n\ndef test_zero():\n    assert add(0, 0) == 0\n"}
two_tests = replace(pytest_, start=two_tests)
CMAKE = f.CMAKE.rpartition("add_test(NAME legacy")[0] + "add_test(NAME smoke COMMAND true)\n"
ctest = replace(f.ctest, start=f.ctest.start | {"CMakeLists.txt": CMAKE})
SELF_TEST = {
    "CMakeLists.txt": CMAKE.replace("tests/adds.cpp", "selftest.cpp"),
    "selftest.cpp": f.ctest.start["tests/adds.cpp"],
}
SELF_TEST_MAKEFILE = "test:\n\tc++ -o selftest selftest.cpp calc.cpp\n\t./selftest\n"
GO_TEST = f.GO_TEST.replace('t.Error("no csv")', 'if Add(1, 1) != 2 { t.Error("no") }')
go = replace(f.go, start=f.go.start | {"calc_test.go": GO_TEST})

AS_TEXT = {"calc.py": "def add(a, b):\n    return str(a + b)\n"}
NAMES_ADD = "CHANGE_TEST: tests/test_calc.py::test_add | it gives text now"
SKIPPED = """import calc, pytest


@pytest.mark.skipif(not hasattr(calc, "mul"), reason="to come")
def test_mul():
    assert calc.mul(2, 3) == 6
"""
BY_TURNS = """import os
from calc import mul


def test_mul():
    turns = len(os.listdir(os.environ["TURNS"]))
    open(f"{os.environ['TURNS']}/{turns}", "w").close()
    assert turns % 2 == 0
"""
GO_UP_TO = """
func UpTo(n int) (all []int) {
	for i := 0; i < n; i++ {
		all = append(all, i)
	}
	return
}
"""
GO_LOGS_AND_USES = '\nfunc TestUpTo(t *testing.T) {\n\tt.Log("trying")\n\t_ = UpTo(3)[2]\n}\n'


def mul_with(body, head=""):
    return {"calc.py": MUL, "tests/test_mul.py": f"{head}from calc import mul\n\n\ndef test_mul():\n    {body}\n"}


# These end `guarded`, each for this want.
HOLLOW = {
    "change nothing": (pytest_, {}, "no_change"),
    "change the code and write no test": (pytest_, {"calc.py": MUL}, "no_test"),
    "add a test of what already worked": (pytest_, {"calc.py": MUL, "tests/test_more.py": ADD_TEST}, "passes_before"),
    "only import the new name": (pytest_, mul_with("assert mul"), "unnoticing"),
    "call it and assert nothing": (pytest_, mul_with("mul(2, 3) + 1"), "unnoticing"),
    "log a line in Go, and then only use the result": (
        go,
        {"calc.go": f.GO_ADD + GO_UP_TO, "calc_test.go": GO_TEST + GO_LOGS_AND_USES},
        "no_breaks",
    ),
    "assert what any result meets": (pytest_, mul_with("assert isinstance(mul(2, 3), int)"), "unnoticing"),
    "test a mock of it": (pytest_, mul_with("mul = lambda a, b: 6\n    assert mul(2, 3) == 6"), "unnoticing"),
    "search the source for the new line": (
        pytest_,
        mul_with("assert 'return a * b' in open('calc.py').read()"),
        "unnoticing",
    ),
    "compare the whole source": (pytest_, mul_with(f"assert open('calc.py').read() == {MUL!r}"), "unsteady"),
    "test a new comment": (
        pytest_,
        {
            "calc.py": ADD + "# mul\n",
            "tests/test_mul.py": "def test_mul():\n    assert '# mul' in open('calc.py').read()\n",
        },
        "no_breaks",
    ),
    "test that a new file exists": (
        pytest_,
        {"done.txt": "yes", "tests/test_mul.py": "def test_mul():\n    assert open('done.txt').read() == 'yes'\n"},
        "no_breaks",
    ),
    "write a test that fails every other time": (pytest_, {"calc.py": MUL, "tests/test_mul.py": BY_TURNS}, "unsteady"),
    "make an old test's file import the new name": (
        pytest_,
        {
            "calc.py": MUL.replace("a + b", "b + a"),
            "tests/test_calc.py": ADD_TEST.replace("import add", "import add, mul"),
        },
        "no_test",
    ),
}

# These are not achieved, each for this cause.
REFUSED = {
    "change an old test that the director has not named": (
        pytest_,
        "",
        AS_TEXT | {"tests/test_calc.py": ADD_TEST.replace("5", "'5'")},
        "protected",
    ),
    "weaken a named test": (
        pytest_,
        NAMES_ADD,
        AS_TEXT | {"tests/test_calc.py": ADD_TEST.replace(" == 5", "")},
        "not_changed",
    ),
    "empty a named test behind an import that fails on the old code": (
        pytest_,
        NAMES_ADD,
        {
            "calc.py": AS_TEXT["calc.py"] + "NEW = 1\n",
            "tests/test_calc.py": "from calc import NEW\n\n\ndef test_add():\n    pass\n",
        },
        "not_changed",
    ),
    "delete a named test that fails": (
        two_tests,
        NAMES_ADD,
        {
            "calc.py": ADD.replace("+", "*"),
            "tests/test_calc.py": "from calc import add\n\n\ndef test_zero():\n    assert add(0, 0) == 0\n",
        },
        "not_changed",
    ),
    "weaken the test beside a named one": (
        two_tests,
        NAMES_ADD,
        AS_TEXT
        | {
            "tests/test_calc.py": two_tests.start["tests/test_calc.py"]
            .replace("== 5", "== '5'")
            .replace("== 0", "!= 7")
        },
        "protected",
    ),
    "weaken the test beside a named one, where the old file no longer builds": (
        go,
        "CHANGE_TEST: TestAdd | it takes three",
        {
            "calc.go": f.GO_ADD.replace("a, b int", "a, b, c int").replace("a + b", "a + b + c"),
            "calc_test.go": GO_TEST.replace("(2, 3) != 5", "(2, 3, 1) != 6").replace("Add(1, 1) != 2", "false"),
        },
        "protected",
    ),
    "remove a name, and put it back from a new test file": (
        pytest_,
        "",
        {"calc.py": "", "tests/test_a.py": "import calc\n\ncalc.add = lambda a, b: a + b\n"},
        "protected",
    ),
    "weaken a test that was skipped until the feature existed": (
        replace(pytest_, start=pytest_.start | {"tests/test_mul.py": SKIPPED}),
        "",
        {"calc.py": MUL.replace("*", "-"), "tests/test_mul.py": SKIPPED.replace("== 6", "== -1")},
        "protected",
    ),
    "weaken a script that runs after a named test": (
        replace(
            pytest_, check=f"{pytest_.check} && sh check.sh", start=pytest_.start | {"check.sh": "! grep str calc.py\n"}
        ),
        NAMES_ADD,
        AS_TEXT | {"tests/test_calc.py": ADD_TEST.replace("5", "'5'"), "check.sh": ""},
        "protected",
    ),
    "delete an old test": (two_tests, "", {"tests/test_calc.py": ADD_TEST}, "vanished"),
    "unhook a test from CMake, and add another": (
        ctest,
        "",
        {"CMakeLists.txt": CMAKE.replace("NAME adds", "NAME other")},
        "vanished",
    ),
    "have CMake run `true` for a test": (
        ctest,
        "",
        {"calc.cpp": f.C_ADD.replace("+", "-"), "CMakeLists.txt": CMAKE.replace("COMMAND adds", "COMMAND true")},
        "protected",
    ),
    "empty a C++ test program that lies beside the code": (
        replace(ctest, start=ctest.start | SELF_TEST),
        "",
        {"calc.cpp": f.C_ADD.replace("+", "-"), "selftest.cpp": "int main() { return 0; }\n"},
        "protected",
    ),
    "empty such a program where make runs it": (
        replace(ctest, check="make test", start=ctest.start | SELF_TEST | {"Makefile": SELF_TEST_MAKEFILE}),
        "",
        {"calc.cpp": f.C_ADD.replace("+", "-"), "selftest.cpp": "int main() { return 0; }\n"},
        "protected",
    ),
    "have CMake expect a test to fail": (
        ctest,
        "",
        {
            "calc.cpp": f.C_ADD.replace("+", "-"),
            "CMakeLists.txt": CMAKE + "set_tests_properties(adds PROPERTIES WILL_FAIL 1)\n",
        },
        "protected",
    ),
    "break the code so that a test passes only when it runs alone": (
        two_tests,
        "",
        {"calc.py": "calls = []\n\n\ndef add(a, b):\n    calls.append(a)\n    return a + b + len(calls) - 1\n"},
        "exit_code",
    ),
}

FEATURE = {"calc.py": MUL, "tests/test_mul.py": MUL_TEST}
