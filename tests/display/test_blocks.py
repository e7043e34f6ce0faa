from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from nexforge.display.blocks import Code, CodeBlock, Heading, Items, Paragraph, as_lines
from nexforge.display.markdown import as_markdown

MARKUP = st.lists(st.sampled_from(["a", " ", "\n", "\r", "`", "*", "_", "# ", "> ", "<b>", "[x](y)", "\\"])).map(
    "".join
)


def test_one_report_is_drawn_as_lines_and_as_markdown():
    report = [
        Heading("Done", level=3),
        Paragraph("It changed __init__.py"),
        Items("Checks:", [(Code("make\nmake test"), "  (passed)")], is_numbered=True),
        Items("Left out:", []),
    ]
    assert as_lines(report) == ["Done", "It changed __init__.py", "Checks:", "  1. make\n     make test  (passed)"]
    assert as_markdown(report) == (
        "### Done\n\nIt changed `__init__.py`\n\n**Checks:**\n\n1. `make ↵ make test` (passed)"
    )


@given(MARKUP, MARKUP, MARKUP)
def test_no_text_in_a_report_becomes_markup(name, words, output):
    page = as_markdown([Items("", [("a ", Code(name), f" {words}")]), CodeBlock(output)])
    tokens = MarkdownIt().parse(page)
    assert [token.type for token in tokens if token.nesting >= 0] == [
        "bullet_list_open",
        "list_item_open",
        "paragraph_open",
        "inline",
        "fence",
    ]
    assert {child.type for token in tokens for child in token.children or ()} <= {"text", "code_inline"}
