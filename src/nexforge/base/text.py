"""Bytes into text, and text made fit for a model or a screen."""

import itertools
import math
import re
from collections.abc import Iterator, Sequence

# Among all encodings, a short GBK file is taken for Big5 or Korean.
ENCODINGS = ["utf_8", "utf_16", "gb18030", "cp1252"]
# A file in one of these is misread as one of the above.
_RIVAL_ENCODINGS = ["cp932", "euc_jp", "big5", "cp949", "cp1250", "cp1251"]
ESCAPE_CODE = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)|\x1b\([A-Z]")
AGENTS_FILE = "[Aa][Gg][Ee][Nn][Tt][Ss].[Mm][Dd]"  # a glob

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def encoding_of(data: bytes) -> str:
    from charset_normalizer import from_bytes

    matches = from_bytes(data, cp_isolation=ENCODINGS, threshold=math.inf, preemptive_behaviour=False)
    # The library ranks by how much a text looks like prose, which can put GBK first for UTF-8 source code.
    match = max(matches, key=lambda match: match.encoding == "utf_8", default=None)
    return match.encoding if match else "utf_8"


def rival_encodings(data: bytes, encoding: str) -> list[str]:
    """Those in which, by the library's measure, the bytes read at least as well."""
    from charset_normalizer import from_bytes

    candidates = [*ENCODINGS, *_RIVAL_ENCODINGS]
    matches = from_bytes(data, cp_isolation=candidates, threshold=math.inf, preemptive_behaviour=False)
    chaos = {name: match.chaos for match in matches for name in match.could_be_from_charset}
    return [name for name in chaos if name != encoding and chaos[name] <= chaos.get(encoding, math.inf)]


def decode(data: bytes) -> str:
    """Text as it was typed: no BOM, and `\\n` for each line end."""
    return unix_lines(data.decode(encoding_of(data), errors="replace").removeprefix("\ufeff"))


def is_binary(data: bytes) -> bool:
    return b"\0" in data[:8192] and not data.startswith((b"\xff\xfe", b"\xfe\xff"))


def unix_lines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def lines_of(text: str) -> list[str]:
    """Lines as an editor numbers them. `str.splitlines` also breaks at form feeds and U+2028."""
    return text.removesuffix("\n").split("\n") if text else []


def clip(text: str, limit: int, hint: str = "") -> str:
    """Keeps the head and the tail, where a command says what it began and how it ended."""
    if len(text) <= limit:
        return text
    half = limit // 2
    note = f"{len(text) - 2 * half:,} characters left out" + (f"; {hint}" if hint else "")
    return f"{text[:half]}\n[… {note} …]\n{text[-half:]}"


def characters_in_bytes(text: str, size: float) -> int:
    """How much of such a text takes this many bytes. Chinese takes three a character."""
    return int(size * (len(text) or 1) / (len(text.encode(errors="replace")) or 1))


def one_line(text: str, limit: int) -> str:
    line = " ".join(text[: limit * 8].split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def command_in_one_line(command: str, limit: int) -> str:
    """With its line ends shown, since a script cannot be read without them."""
    return one_line(command.strip().replace("\n", " ↵ "), limit)


def first_of(names: Sequence[str], limit: int) -> list[str]:
    """The last one says how many more there are."""
    more = len(names) - limit
    return [*names[: limit - 1], f"{names[limit - 1]} … (+{more:,})"] if more > 0 else list(names)


def listed(names: Sequence[str], limit: int) -> str:
    return ", ".join(first_of(names, limit))


def fenced(text: str, language: str = "") -> str:
    """A code block that nothing in the text can close."""
    fence = "```"
    while fence in text:
        fence *= 2
    return f"{fence}{language}\n{text}\n{fence}"


def code_span(line: str) -> str:
    """Markdown code inside a line, which nothing in the text can close."""
    ticks = "`" * (1 + max(map(len, re.findall("`+", line)), default=0))
    return f"{ticks} {line} {ticks}" if "`" in line else f"`{line}`"


def quoted(text: str) -> str:
    """A Markdown quotation, in which nothing can pass for a heading of the page."""
    lines = []
    for line in unix_lines(text).strip().split("\n"):
        lines.append(f"> {line}" if line else ">")
    return "\n".join(lines)


def texts_in_quotes(text: str) -> list[str]:
    """Each on one line, and without its quotes."""
    pairs = re.findall(r"""'([^'\n]+)'|"([^"\n]+)\"""", text)
    return [in_single or in_double for in_single, in_double in pairs]


def last_line(text: str, limit: int) -> str:
    return one_line(text.rpartition("\n")[2], limit)


def visible(text: str) -> str:
    """Turns what a terminal would obey into symbols that it shows."""

    def symbol(match: re.Match[str]) -> str:
        code = ord(match[0])
        return chr(0x2400 + code) if code < 0x20 else f"\\u{code:04x}"

    return _CONTROLS.sub(symbol, text.replace("\r\n", "\n"))


def number_suffixes(separator: str) -> Iterator[str]:
    """For finding a name that is free: nothing, then the separator with 2, with 3 and so on."""
    yield ""
    for number in itertools.count(2):
        yield f"{separator}{number}"
