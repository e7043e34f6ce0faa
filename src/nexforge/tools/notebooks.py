"""A Jupyter notebook as a model reads and edits it: one text, in which a line begins each cell."""

import json
import os
import re
from typing import Any, Literal

import msgspec
from msgspec import Struct

from nexforge.base.text import ESCAPE_CODE, clip, unix_lines
from nexforge.tools.tool import ToolError

MAX_OUTPUT_CHARACTERS = 1000  # of one cell
HOW_TO_EDIT = "To add a cell, write a line `#%% code` or `#%% markdown`. To delete one, remove it with its line."

_CELL_LINE = re.compile(r"^#%% (code|markdown|raw)(?: (\d{1,6}))?[ \t]*(?:\n|\Z)", re.MULTILINE)
_OUTPUTS = "[The outputs, which cannot be edited]"
_EMPTY = '{\n "cells": [],\n "metadata": {},\n "nbformat": 4,\n "nbformat_minor": 5\n}\n'

Json = dict[str, Any]


class _Cell(Struct):
    cell_type: Literal["code", "markdown", "raw"]
    source: str | list[str]
    metadata: Json
    outputs: list[Json] | None = None


class _Shape(Struct):
    """What every notebook of format 4 has."""

    cells: list[_Cell]
    metadata: Json
    nbformat: Literal[4]
    nbformat_minor: int


class Notebook:
    def __init__(self, text: str = _EMPTY) -> None:
        """Raises `ValueError`, which says why the text is no notebook."""
        self._text = text
        self._whole: Json = json.loads(text)
        cells = msgspec.convert(self._whole, _Shape).cells
        for number, cell in enumerate(cells, 1):
            if cell.cell_type == "code" and cell.outputs is None:
                raise ValueError(f"Cell {number} has no `outputs`")
        self._sources = [unix_lines("".join(cell.source)) for cell in cells]

    @property
    def has_cell_lines_of_its_own(self) -> bool:
        return any(map(_CELL_LINE.search, self._sources))

    @property
    def as_text(self) -> str:
        parts = []
        for number, (cell, source) in enumerate(zip(self._whole["cells"], self._sources, strict=True), 1):
            parts.append(f"#%% {cell['cell_type']} {number}\n{source}\n")
        return "".join(parts)

    @property
    def for_model(self) -> str:
        outputs = []
        for number, cell in enumerate(self._whole["cells"], 1):
            text = "\n".join(map(_output_text, cell.get("outputs") or []))
            if text.strip():
                outputs.append(f"Of cell {number}:\n{clip(text, MAX_OUTPUT_CHARACTERS)}\n")
        if outputs:
            outputs.insert(0, f"{_OUTPUTS}\n")
        return "".join([f"[A notebook. Edit it as this text. {HOW_TO_EDIT}]\n", self.as_text, *outputs])

    def changed_to(self, text: str) -> tuple[str, str]:
        """The file for the edited text, and what the model is told of it."""
        before, *parts = _CELL_LINE.split(unix_lines(text).partition(f"{_OUTPUTS}\n")[0])
        if before.strip() and not before.startswith("[A notebook."):
            raise ToolError(f"That would leave text before the first cell, so nothing was changed. {HOW_TO_EDIT}")
        old_cells = dict(enumerate(self._whole["cells"], 1))
        cells, numbers, cleared = [], [], []
        for kind, typed_number, source in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
            number, source = int(typed_number or 0), source.removesuffix("\n")
            old = old_cells.pop(number, None)
            numbers.append(number)
            if old and old["cell_type"] == kind and self._sources[number - 1].rstrip("\n") == source.rstrip("\n"):
                cells.append(old)
                continue
            cells.append(self._cell(kind, source, old or {}))
            if old and old.get("outputs"):
                cleared.append(str(len(cells)))
        if cells == self._whole["cells"]:
            return self._text, ""
        note = f" The outputs of cell {', '.join(cleared)} were out of date, and are cleared." if cleared else ""
        if numbers != list(range(1, len(cells) + 1)):
            note += f" Its cells are now numbered 1 to {len(cells)}."
        return self._written(self._whole | {"cells": cells}), note

    def _cell(self, kind: str, source: str, old: Json) -> Json:
        cell: Json = {"metadata": {}, **old, "cell_type": kind}
        cell["source"] = source if isinstance(old.get("source"), str) else re.findall(r".*\n|.+", source)
        if kind == "code":
            cell |= {"execution_count": None, "outputs": []}
            cell.pop("attachments", None)
        else:
            cell = {key: value for key, value in cell.items() if key not in ("execution_count", "outputs")}
        if self._whole["nbformat_minor"] >= 5:
            cell.setdefault("id", os.urandom(4).hex())
        if cell.keys() == old.keys():
            return {key: cell[key] for key in old}
        return dict(sorted(cell.items()))  # as Jupyter writes them

    def _written(self, whole: Json) -> str:
        """In the manner of the old file, so that its diff shows only the edit."""
        indent = re.match(r"\s*\{\r?\n([ \t]*)", self._text)
        has_spaces = bool(indent) or '": ' in self._text[:100]
        text = json.dumps(
            whole,
            indent=indent[1] if indent else None,
            separators=None if has_spaces else (",", ":"),
            ensure_ascii=self._text.isascii() and bool(re.search(r"(?<!\\)\\u(?!00[01])", self._text)),
        )
        if "\r\n" in self._text:
            text = text.replace("\n", "\r\n")
        return text + self._text[len(self._text.rstrip()) :]


def is_notebook(name: str) -> bool:
    return name.lower().endswith(".ipynb")


def notebook_in(name: str, text: str) -> Notebook | None:
    """None for another file, and for a notebook that can only be read as the JSON that it is."""
    if not is_notebook(name) or fault_in(text):
        return None
    notebook = Notebook(text)
    return None if notebook.has_cell_lines_of_its_own else notebook


def fault_in(text: str) -> str:
    try:
        Notebook(text)
    except (ValueError, RecursionError) as error:
        return str(error)
    return ""


def _output_text(output: Json) -> str:
    data = output.get("data")
    if not isinstance(data, dict):
        data = {}
    text = output.get("text") or data.get("text/plain") or ""
    if output.get("output_type") == "error":
        text = f"{output.get('ename')}: {output.get('evalue')}"
    pictures = [f" [{kind}]" for kind in data if kind.startswith("image/")]
    pieces = text if isinstance(text, list) else [text]
    return ESCAPE_CODE.sub("", "".join(map(str, [*pieces, *pictures]))).rstrip()
