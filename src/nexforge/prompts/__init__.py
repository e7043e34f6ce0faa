"""What the program says to a model. Each prompt is a text file beside this one."""

import functools
from pathlib import Path


@functools.cache
def _template(name: str) -> str:
    return (Path(__file__).parent / f"{name}.md").read_text(encoding="utf-8")


def prompt(name: str, /, **values: object) -> str:
    return _template(name).format(**values).strip()
