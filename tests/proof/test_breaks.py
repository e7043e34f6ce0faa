"""The breaks that are made of changed lines, in each language."""

import ast
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nexforge.base.syntax_trees import tree_of
from nexforge.proof.breaking.breaks import broken_text
from nexforge.proof.breaking.changed_lines import changed_code
from nexforge.proof.breaking.switched_code import switched
from nexforge.proof.protection.edited_tests import EditedFile
from nexforge.proof.source_text import source_bytes, source_text
from nexforge.proof.test_results.report import ReportedTest
from tests.parts import need

BRACES = "    if (a > 9) {\n        note(true);\n    }\n    return a * 2;\n}\n"
SOURCES = {
    "a.py": "def f(a):\n    if (a > 9):\n        note(True)\n\n    return a * 2\n",
    "a.js": "function f(a) {\n" + BRACES,
    "a.ts": "function f(a: number): number {\n" + BRACES,
    "a.c": "int f(int a) {\n" + BRACES,
    "a.cpp": "int A::f(int a) {\n" + BRACES,
    "A.java": "class A { int f(int a) {\n" + BRACES + "}\n",
    "a.go": "package a; func f(a int) int {\n" + BRACES.replace(";", ""),
    "a.php": "<?php function f($a): int {\n" + BRACES.replace("(a", "($a").replace("n a", "n $a"),
    "a.rb": "def f(a)\n  if a > 9\n    note(true)\n  end\n  a * 2\nend\n",
    "a.rs": "fn f(a: i32) -> i32 {\n" + BRACES.replace("return a * 2;", "a * 2"),
}


def breaks(name, before, after):
    found = changed_code(EditedFile(name, before, after))
    return [*(each for line in found.lines for each in line.breaks), *found.put_backs]


def text_with(each):
    return broken_text(each.file, [each])


def lines_of(name, text, before=""):
    return changed_code(EditedFile(name, before, text)).lines


def with_switches(name, text):
    wanted = (each for line in lines_of(name, text) for each in (*line.breaks, line.trap) if each and each.site)
    numbers = {each: number for number, each in enumerate(dict.fromkeys(wanted))}
    return switched(EditedFile(name, "", text), numbers).text, numbers


@pytest.mark.parametrize("name", SOURCES)
def test_each_kind_of_break_is_made_and_still_parses(name):
    made = breaks(name, "", SOURCES[name])
    told = {(each.line, each.description.rpartition(" → ")[2].lstrip("$")) for each in made}
    assert {(2, "false"), (2, "a <= 9"), (2, "10"), (3, "dropped"), (5, "a + 2"), (5, "a wrong value")} <= told
    assert (3, "False" if name == "a.py" else "false") in told
    assert [text_with(each) for each in made if tree_of(name, text_with(each)).find(kind="ERROR")] == []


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
    assert {each.line for each in made} == {3} and text_with(made[0]).startswith(before)


def test_lines_that_were_only_removed_are_put_back_even_in_another_language():
    (each,) = breaks("a.lua", "a = 1\na += 1\nputs a\n", "a = 1\nputs a\n")
    assert text_with(each) == "a = 1\na += 1\nputs a\n" and breaks("README.md", "a\nb\n", "a\n") == []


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
    assert any(text_with(each).startswith(before + new) for each in breaks("a.py", before, after))


@pytest.mark.parametrize("name", SOURCES)
def test_a_trap_can_be_laid_before_each_statement(name):
    traps = [line.trap for line in lines_of(name, SOURCES[name])]
    assert [each.line for each in traps] == [2, 3, 5]
    assert not any(tree_of(name, text_with(each)).find(kind="ERROR") for each in traps)


@pytest.mark.parametrize(
    ("name", "text", "function"),
    [
        ("a.py", "class A:\n    def f(self):\n        return sorted(x, key=lambda y: -y)\n", "A.f"),
        ("a.js", "const f = (all) => all.map((each) => each + 1);\n", "f"),
        ("a.js", "app.get('/sum', (request) => {\n  return 1 + 2;\n});\n", "app.get('/sum', …)"),
        ("a.tsx", "export const A = memo(function B() {\n  return <p>{1 + 2}</p>;\n});\n", "B"),
        ("a.go", "package a\nfunc (s *Set[T]) Len() int {\n\treturn s.n + 1\n}\n", "Set.Len"),
        ("a.rs", "impl A {\n    fn f(&self) -> i32 {\n        self.n + 1\n    }\n}\n", "A.f"),
        ("a.cpp", "int *A::f() {\n    return p + 1;\n}\n", "A::f"),
    ],
)
def test_a_line_knows_its_function_and_a_callback_is_a_part_of_the_one_around_it(name, text, function):
    assert lines_of(name, text)[-1].function.name == function


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.py", "def f():\n    return save()\n"),
        ("a.js", "const f = () => save();\n"),
        ("a.go", "package a\nfunc F() error { return save() }\n"),
        ("a.go", "package a\nfunc F() (int, error) { return save() }\n"),
    ],
)
def test_a_call_that_is_returned_is_also_left_out_since_tests_may_look_only_at_what_it_does(name, text):
    assert "save() → not called" in [each.description for each in breaks(name, "", text)]


def test_where_only_an_except_has_changed_its_first_statement_stands_for_it():
    before = "def f():\n    try:\n        g()\n    except KeyError:\n        return 1\n"
    (line,) = lines_of("a.py", before.replace("KeyError", "Exception"), before)
    assert (line.number, line.trap.line, line.breaks[0].description) == (4, 5, "1 → 2")


@pytest.mark.parametrize(
    "line", ["logger.info('a %s', 1 + 2)", "self._log.debug(1)", "raise NotImplementedError", "assert a > 1"]
)
def test_logging_and_the_like_get_no_verdict(line):
    worth = {
        each.number: each.is_worth_testing for each in lines_of("a.py", f"def f():\n    {line}\n    blog.info(1)\n")
    }
    assert worth == {2: False, 3: True}


@pytest.mark.parametrize(
    ("name", "before", "after", "is_left_out"),
    [
        ("a.min.js", "", "f(1)\n", True),
        ("a.go", "", "// Code generated by x. DO NOT EDIT.\npackage a\nvar A = 1\n", True),
        ("a.py", "", f"A = {'1+' * 2000}1\n", True),
        ("a.lua", "", "puts 1\n", True),
        ("a.py", "A = 1\n", "# @generated\nA = 2\n", False),
    ],
)
def test_generated_code_is_left_out_but_a_new_mark_does_not_make_it_so(name, before, after, is_left_out):
    found = changed_code(EditedFile(name, before, after))
    assert (found.has_code, found.is_left_out, bool(found.lines)) == (True, is_left_out, not is_left_out)


@pytest.mark.parametrize("name", ["README.md", "setup.cfg", "requirements-dev.txt", "vite.config.ts", ".env.example"])
def test_prose_and_settings_are_no_code(name):
    assert not changed_code(EditedFile(name, "a = 1\n", "a = 2\n")).has_code


def test_a_source_file_that_is_named_like_prose_is_code():
    assert changed_code(EditedFile("app/history.py", "a = 1\n", "a = 2\n")).has_code


VALUES = st.recursive(
    st.sampled_from(["a", "1", "0x1f", "1.5e3", "1_000", "'%s {x} \\n'", "f'{a:>3}b'", "b'\\xef'", "True", "r'\\d+'"]),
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
        assert ast.dump(ast.parse(text_with(each))) != ast.dump(ast.parse(source)), each.description


@given(
    st.lists(STATEMENTS, min_size=1, max_size=3),
    st.sampled_from(["", '"""Doc."""\nfrom __future__ import annotations\n']),
)
def test_a_switch_that_is_on_does_what_its_break_does_and_one_that_is_off_does_nothing(statements, head):
    source = head + "def f(a):\n" + "".join(f"    {each}\n" for each in statements)
    text, numbers = with_switches("a.py", source)
    code = compile("".join(line for line in text.splitlines(True) if "nexforge_switches" not in line), "a.py", "exec")

    def outcome(code, on=None):
        calls = []
        names = {"_nexforge_on": lambda number: number == on, "g": lambda *values: calls.append(values), "E": KeyError}
        exec(code, names)
        try:
            return repr(names["f"](3)), repr(calls)
        except Exception as error:
            return type(error), repr(calls)

    assert outcome(code) == outcome(source)
    for each, number in numbers.items():
        if each.description:
            assert outcome(code, number) == outcome(text_with(each)), each.description


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "a.js",
            "#!/bin/node\nfunction f(a) {\n if (a) return 'k' in a\n else a += 1\n a && g({ 'k': 1 })\n}",
        ),
        ("a.tsx", "enum E { A = 1 }\nconst f = (a: 1 | 2) => <p id='a' n={a + 1}>{a ? `x${a}` : css`y`}</p>\n"),
        (
            "a.go",
            "package a\nfunc F() (n int, e error) {\n\tfor i := 0; i < 2; i++ {\n\t\tn++\n\t}\n\treturn n, g()\n}\n",
        ),
    ],
)
def test_code_with_switches_still_parses(name, text):
    switched_text, numbers = with_switches(name, text)
    assert len(numbers) >= 4 and not tree_of(name, switched_text).find(kind="ERROR")


@given(st.sampled_from([*SOURCES, "a.txt"]), *[st.text("ab1+ ({}):'\"\n\r#/*é\udcff", max_size=30)] * 2)
def test_any_two_texts_give_breaks_that_lie_in_the_file(name, before, after):
    assert all(
        1 <= each.line <= after.count("\n") + 2 and text_with(each) is not None for each in breaks(name, before, after)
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


RUBY = """require "json"
class Till
  private def total(items, rate: 2)
    return unless items
    sum, count = 0, 0
    items.each do |item|
      next if item.nil?
      @seen << item
    end
    count += 1 until count > 3
    while sum < 2 do sum += 1 end
    @note ||= <<~TEXT
      sum #{sum}
    TEXT
    case sum
    when 1 then yield sum
    else raise ArgumentError, "odd"
    end
  rescue KeyError
    return :lost, 1
  end
  def rate = fetch(:rate, 2)
end
__END__
data
"""
PHP = """<?php declare(strict_types=1);
namespace Shop;
require_once 'rates.php';
final class Till {
    const RATE = 2 > 1 ? 3 : 4;
    public function total(array $items, int $rate = 2): ?int {
        if (!$items) return null; elseif ($rate) self::note("a $rate"); else { throw new \\Error('odd'); }
        foreach ($items as $key => $item): $sum .= $item; continue; endforeach;
        switch ($rate) { case 1: break; default: unset($items); }
        return array_map(fn($x) => $x and true, $items);
    }
}
?>
"""
PARSERS = {
    "a.rb": ("ruby", "-e", 'STDIN.read.split("\\0").each { |text| RubyVM::InstructionSequence.compile(text) }'),
    "a.php": (
        "php",
        "-r",
        'foreach (explode("\\0", stream_get_contents(STDIN)) as $t) token_get_all($t, TOKEN_PARSE);',
    ),
}


@pytest.mark.parametrize(("name", "text"), [("a.rb", RUBY), ("a.php", PHP)], ids=["ruby", "php"])
def test_the_real_parser_takes_every_break_and_trap_of_ruby_and_php(name, text):
    need(PARSERS[name][0])
    lines = lines_of(name, text)
    made = [each for line in lines for each in (*line.breaks, line.trap, line.trap_of_function) if each]
    parsed = subprocess.run(PARSERS[name], input="\0".join(map(text_with, made)), text=True, capture_output=True)
    assert parsed.returncode == 0 and len(made) > 25, parsed
    assert lines[0].number > 2 and "Till.total" in {line.function.name for line in lines if line.function}


def test_ruby_that_the_grammar_does_not_know_leaves_the_other_lines_judged():
    lines = lines_of("a.rb", RUBY.replace("fetch(:rate, 2)", "fetch :rate, 2"))
    assert [line.number for line in lines][:3] == [3, 4, 5]


@pytest.mark.parametrize(
    ("name", "head", "encoding"),
    [
        ("a.py", "# -*- coding: latin-1 -*-\n# Größe\n", "latin-1"),
        ("a.py", "#!x\n# coding=gbk\nA = '昞'\n", "gbk"),
        ("a.c", "// 中文\n", "gbk"),
    ],
)
def test_a_file_in_another_encoding_is_broken_like_any_other(name, head, encoding):
    text = source_text((head + SOURCES[name]).encode(encoding))
    made = breaks(name, source_text(head.encode(encoding)), text)
    assert len(made) == len(breaks(name, "", SOURCES[name]))
    assert all(source_bytes(text_with(each)).startswith(head.encode(encoding)) for each in made)


@given(
    st.sampled_from([b"", b"# coding: gbk\n", b"# coding: latin-1\n", b"# coding: utf-16\n"]), st.binary(max_size=20)
)
def test_a_source_text_gives_its_bytes_back(head, data):
    assert source_bytes(source_text(head + data + "\U0010ff00".encode())) == head + data + "\U0010ff00".encode()
