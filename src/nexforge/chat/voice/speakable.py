"""What is read out of an answer: its prose, without code or markup."""

import itertools
import re
import unicodedata

from markdown_it import MarkdownIt
from markdown_it.token import Token

BRIEF_CHARACTERS = 200
LONGEST_SENTENCE = 300
_ADDRESS = re.compile(r"\b(?:https?://|www\.)[!-~]*[\w/]", re.ASCII)
# In backticks, a plain word or file name is part of its sentence. Anything more is code.
_PLAIN_NAME = re.compile(r"[\w.-]{1,30}")
_SENTENCE = re.compile(rf".{{1,{LONGEST_SENTENCE}}}?(?:[。！？；]+|[.!?;]+(?=\s|$)|$)|.{{1,{LONGEST_SENTENCE}}}")


def sentences_of(markdown: str, brief: bool, max_characters: int) -> list[str]:
    """Whole sentences up to the limit. Brief is the first paragraph."""
    tokens = MarkdownIt("gfm-like", {"linkify": False}).parse(markdown[:200_000])
    blocks = []
    for opening, token in itertools.pairwise(tokens):
        if opening.type in ("paragraph_open", "heading_open") and (prose := _prose_of(token)):
            blocks.append((opening.type, prose))
    if brief:
        blocks = ([block for block in blocks if block[0] == "paragraph_open"] or blocks)[:1]
    room = min(max_characters, BRIEF_CHARACTERS) if brief else max_characters
    spoken: list[str] = []
    for sentence in (found.strip() for _, prose in blocks for found in _SENTENCE.findall(prose)):
        if len(sentence) > room:
            return spoken or [sentence[:room]]
        if any(map(str.isalnum, sentence)):
            spoken.append(sentence)
            room -= len(sentence)
    return spoken


def _prose_of(inline: Token) -> str:
    parts = []
    for token in inline.children or []:
        if token.type == "text" or (token.type == "code_inline" and _PLAIN_NAME.fullmatch(token.content)):
            parts.append(token.content)
        elif token.type in ("softbreak", "hardbreak", "code_inline"):
            parts.append(" ")
    text = re.sub(r"[][_*#`|<>~\\]", " ", _ADDRESS.sub("", "".join(parts)))
    kept = "".join(each if unicodedata.category(each) not in ("So", "Cc", "Cf", "Cs") else " " for each in text)
    return " ".join(kept.split()) if any(map(str.isalnum, kept)) else ""
