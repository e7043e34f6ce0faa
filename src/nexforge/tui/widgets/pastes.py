"""Long pastes, each of which the prompt shows as a short label."""

import re

from nexforge.base.text import lines_of
from nexforge.base.wording import t

MAX_OPEN_LINES, MAX_OPEN_CHARACTERS = 8, 800  # what the prompt can show at 80 columns


def is_long(text: str) -> bool:
    return text.strip().count("\n") >= MAX_OPEN_LINES or len(text) > MAX_OPEN_CHARACTERS


class Pastes:
    """Those of one window. A label stands for its text wherever it is, so the prompt's history can keep labels."""

    def __init__(self) -> None:
        self._texts: dict[str, str] = {}  # by label

    def label_for(self, text: str) -> str:
        for label, known in self._texts.items():
            if known == text:
                return label
        number, lines = len(self._texts) + 1, len(lines_of(text))
        if lines > MAX_OPEN_LINES:
            label = t("app.pasted_lines", number=number, count=f"{lines:,}")
        else:
            label = t("app.pasted_characters", number=number, count=f"{len(text):,}")
        self._texts[label] = text
        return label

    def unfolded(self, text: str) -> str:
        return self._labels.sub(lambda found: self._texts[found[0]], text)

    def folded(self, text: str) -> str:
        """Each paste that the text still holds whole becomes its label again."""
        for label, pasted in self._texts.items():
            shorter = text.replace(pasted, label).replace(pasted.strip(), label)
            if self.unfolded(shorter).strip() == self.unfolded(text).strip():
                text = shorter
        return text

    def spans_in(self, line: str) -> list[tuple[int, int]]:
        return [found.span() for found in self._labels.finditer(line)]

    @property
    def _labels(self) -> re.Pattern[str]:
        return re.compile("|".join(map(re.escape, self._texts)) or "(?!)")
