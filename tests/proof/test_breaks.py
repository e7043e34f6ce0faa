"""The breaks that are made of changed lines, in each language."""

import ast

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nexforge.proof.change.breaks import breaks_of
from nexforge.proof.protection.edited_tests import EditedFile
from nexforge.proof.syntax import tree_of
from nexforge.proof.test_results.report import ReportedTest

BRACES = "    if (a > 9) {\n        note(true);\n    }\n    return a * 2;\n}\n"
SOURCES = {
    "a.py": "def f(a):\n    if (a > 9):\n        note(True)\n\n    return a * 2\n",
    "a.js": "function f(a) {\n" + BRACES,
    "a.ts": "function f(a: number): number {\n" + BRACES,
    "a.c": "int f(int a) {\n" + BRACES,
    "a.cpp": "int A::f(int a) {\n" + BRACES,
    "A.java": "class A { int f(int a) {\n" + BRACES + "}\n",
    "a.go": "package a; func f(a int) int {\n" + BRACES.replace(";", ""),
    "a.rs": "fn f(a: i32) -> i32 {\n" + BRACES.replace("return a * 2;", "a * 2"),
}


def breaks(name, before, after):
    return breaks_of([EditedFile(name, before, after)], "")


@pytest.mark.parametrize("name", SOURCES)
def test_each_kind_of_break_is_made_and_still_parses(name):
    made = breaks(name, "", SOURCES[name])
    told = {(each.line, each.description.rpartition(" → ")[2]) for each in made}
    assert {(2, "false"), (2, "a <= 9"), (2, "10"), (3, "dropped"), (5, "a + 2"), (5, "a wrong value")} <= told
    assert (3, "False" if name == "a.py" else "false") in told
    assert [each.text for each in made if tree_of(name, each.text).find(kind="ERROR")] == []


@pytest.mark.parametrize(
    "after",
    [
        "def f(a):\n    return a + 1  # one more\n",
        'def f(a):\n    """One more: a + 1."""\n    return a + 1\n',
        "import os\nfrom x import y\n\n\ndef f(a):\n    return a  +  1\n",
    ],
    ids=["a comment", "a docstring", "imports and layout"],
)
def test_what_is_not_code_is_not_broken(after):
    assert breaks("a.py", "def f(a):\n    return a + 1\n", after) == []


def test_only_changed_lines_are_broken_whatever_the_line_ends_and_characters():
    before = "\ufeffdef f(a):\r\n    name = '名字😀'\r\n    b = a - 1\r\n    return b\r\n"
    made = breaks("a.py", before, before.replace("a - 1", "a + 1"))
    assert {each.line for each in made} == {3} and made[0].text.startswith(before)


def test_lines_that_were_only_removed_are_put_back_even_in_another_language():
    (each,) = breaks("a.rb", "a = 1\na += 1\nputs a\n", "a = 1\nputs a\n")
    assert each.text == "a = 1\na += 1\nputs a\n" and breaks("README.md", "a\nb\n", "a\n") == []


@pytest.mark.parametrize(
    ("name", "text", "wrong"),
    [
        ("a.h", "#define ON(x) \\\n    ((x) != 0)\n", "((x) == 0)"),
        ("a.rs", "macro_rules! m { ($x:expr) => {\n    all.push($x);\n} }\n", "dropped"),
    ],
)
def test_a_macros_body_is_broken(name, text, wrong):
    assert [each.description.rpartition(" → ")[2] for each in breaks(name, "", text)] == [wrong]


def test_a_function_that_was_rearranged_is_put_back_whole_and_a_new_one_stays():
    before = "def f():\n    try:\n        with lock:\n            g()\n    except E:\n        pass\n"
    new = "def h():\n    pass\n"
    after = "def f():\n    with lock:\n        try:\n            g()\n        except E:\n            pass\n" + new
    assert any(each.text.startswith(before + new) for each in breaks("a.py", before, after))


def test_the_code_that_the_new_tests_speak_of_is_broken_first_and_each_line_before_any_twice():
    file = EditedFile("a.py", "keep = 0\n", "a = 1 + 2\nb = 3 + 4\nkeep = 0\ntotal = 5 + 6\n")
    assert [each.line for each in breaks_of([file], "assert total == 11")[:3]] == [4, 1, 2]


VALUES = st.recursive(
    st.sampled_from(["a", "1", "0x1f", "1.5e3", "1_000", "'%s {x} \\n'", "f'{a:>3}b'", "b'\\x00'", "True", "r'\\d+'"]),
    lambda inner: st.builds(
        str.format, st.sampled_from(["({} + {})", "({} not in {})", "({} if {} else 0)", "g({},\n {})"]), inner, inner
    ),
    max_leaves=5,
)
STATEMENTS = st.builds(
    str.format, st.sampled_from(["return {}", "a = {}", "a += {}", "g({})", "if {}: raise E", "return {}, a"]), VALUES
)


@given(st.lists(STATEMENTS, min_size=1, max_size=3))
def test_a_break_of_python_is_other_python(statements):
    source = "def f(a):\n" + "".join(f"    {each}\n" for each in statements)
    for each in breaks("a.py", "", source):
        assert ast.dump(ast.parse(each.text)) != ast.dump(ast.parse(source)), each.description


@given(st.sampled_from([*SOURCES, "a.txt"]), *[st.text("ab1+ ({}):'\"\n\r#/*é\udcff", max_size=30)] * 2)
def test_any_two_texts_give_breaks_that_lie_in_the_file(name, before, after):
    assert all(
        1 <= each.line <= after.count("\n") + 2 and each.text is not None for each in breaks(name, before, after)
    )


@pytest.mark.parametrize(
    ("name", "text", "test_id", "found"),
    [
        (
            "t.py",
            "class A:\n  def test_x(s): 1\nclass B:\n  @mark\n  def test_x(s): 2\n",
            "t.py::B::test_x[a.b]",
            "@mark\ndef test_x(s): 2",
        ),
        ("t.js", "describe('a', () => { it('it\\'s 1.5', f) })", "t.js > a > it's 1.5", "it('it\\'s 1.5', f)"),
        ("t_test.go", "package a\nfunc TestX(t *T) {}", "x.org/a.TestX/sub", "func TestX(t *T) {}"),
        ("t.cpp", "TEST(Sums, Zero) { }", "Sums.Zero", "TEST(Sums, Zero) { }"),
        ("T.java", "class T { @Test void x() {} }", "a.T#x()", "@Test void x() {}"),
    ],
)
def test_a_tests_definition_is_found_by_its_id(name, text, test_id, found):
    file = EditedFile(name, text, text)
    assert file.forms_of(test_id)[0].text == found and not file.has_edited(ReportedTest(test_id, "passed"))
