"""What the program says to a model. Each prompt is a text file beside this one."""

import functools
import os


@functools.cache
def _template(name: str) -> str:
    with open(os.path.join(os.path.dirname(__file__), f"{name}.md"), encoding="utf-8") as file:
        return file.read()


def prompt(name: str, /, **values: object) -> str:
    return _template(name).format(**values).strip()
