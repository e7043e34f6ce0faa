"""A Markdown file with a block of fields at its top, as skills and commands have."""

import re


def split_front_matter(text: str) -> tuple[dict[str, str], str]:
    """The fields by their names in lower case, and the text below them."""
    text = text.strip()
    if not (front := re.match(r"---+[ \t]*\n(.*?)\n---+[ \t]*(?:\n|$)", text, re.DOTALL)):
        return {}, text
    from email.parser import HeaderParser

    # The fields that matter are plain or folded lines, which mail headers are too.
    lines = re.sub(r"(?m)^(#.*|\s*)\n", "", re.sub(r"(?m)^([\w-]+) *[:：]", r"\1:", front[1]))
    fields = {name.lower(): _unquoted(value) for name, value in reversed(HeaderParser().parsestr(lines).items())}
    return fields, text[front.end() :].strip()


def description_of(fields: dict[str, str], body: str) -> str:
    return fields.get("description") or body.partition("\n\n")[0].lstrip("# ")


def _unquoted(value: str) -> str:
    return re.sub(r"^[>|][+-]?\s", "", value.strip()).strip().strip("\"'")
