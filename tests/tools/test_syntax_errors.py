import pytest
from hypothesis import given
from hypothesis import strategies as st

from nexforge.tools.syntax_errors import new_syntax_error
from tests.world import KEY

# Each with a piece whose loss breaks the second line.
SOURCES = {
    "a.py": ("x = 1\ny = f(x)\n", ")"),
    "a.ts": ("let x = 1\nconst y: number = f(x);\n", ")"),
    "a.jsx": ("let x = 1\nconst y = <b>{f(x)}</b>;\n", ")"),
    "a.go": ("package a\nvar y = []int{f(1)}\n", ")"),
    "a.rs": ("fn f() {\n    let y = g[1];\n}\n", "]"),
    "a.c": ("int f() {\n    return 1;\n}\n", ";"),
    "A.java": ("class A {\n    int y = 1;\n}\n", ";"),
    "a.rb": ("x = 1\ny = [f(x)]\n", ")"),
    "a.php": ("<?php\n$y = [f(1)];\n", ")"),
    "a.JSON": ('{\n"a": 1, "b": 2\n}\n', ","),
    "a.toml": ("a = 1\nb = true\n", "true"),
    "a.yml": ("a: 1\nb: 'c: d'\n", "'"),
}


def told(name, before, after):
    return new_syntax_error(name, before, after, str)


@pytest.mark.parametrize("name", SOURCES)
def test_a_new_error_is_told_with_its_line_and_an_old_one_is_not(name):
    good, piece = SOURCES[name]
    bad = good.replace(piece, "")
    assert told(name, "", good) == told(name, bad, good) == ""
    assert told(name, good, bad).startswith(f"{name} now has a syntax error at line 2")
    assert told(name, bad, bad.replace("\n", "\n\n", 1)) == ""


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.py", "type Pair[T] = tuple[T, T]\n"),
        ("a.py", "pattern = '\\d'\n"),
        ("tsconfig.json", '{\n  // why\n  "a": ["//", "/*",], /* and */\n}'),
        (".vscode/settings.json", '{"a": 1, // why\n}'),
        ("a.yaml", "a: !Ref b\n---\nc: d\n"),
        ("chart.yaml", "{{- if .Values.a }}\nb: {{ .Values.b }}\n{{- end }}\n"),
        ("a.h", "extern NCURSES_EXPORT(NCURSES_CONST char *) unctrl (chtype);\n"),
        ("page.php", "<p><?= $a ?></p>"),
        ("notes.txt", "def f(:"),
        ("deep.json", "[" * 100_000 + "]" * 100_000),
    ],
    ids=lambda value: value[:20],
)
def test_what_its_own_programs_take_raises_no_alarm(name, text):
    assert told(name, "", text) == ""


def test_wrong_indentation_and_a_comment_in_plain_json_are_errors():
    assert "line 3 (unexpected indent): y = 2" in told("a.py", "", "if a:\n    x = 1\n      y = 2\n")
    assert "line 1" in told("package.json", "", '{"a": 1} // why')


async def test_the_edit_stands_and_each_broken_file_is_told_without_its_key(world):
    world.put("a.json", b'\xef\xbb\xbf{"a": 1}\r\n')
    edits = [
        {"path": "greeting.py", "search": "name):", "replace": "name:"},
        {"path": "a.json", "search": "1", "replace": f'"{"x" * 100}{KEY}",'},
    ]
    changed, python, json = (await world.use("multi_edit", edits=edits)).split("\n")
    assert changed == "Changed greeting.py. Changed a.json." and "name:" in world.read("greeting.py")
    assert python.endswith("def greet(name:") and "a.json now has" in json and KEY[:8] not in json


@given(st.sampled_from(list(SOURCES)), st.text(st.sampled_from("ab \n\0\t{}[]()\"'`:,=#/*\\<?-é"), max_size=30))
def test_any_text_gets_one_line_at_most(name, text):
    assert "\n" not in told(name, SOURCES[name][0], text)
