"""Outside text as Textual content: brackets are not markup, and control codes are shown."""

from textual.content import Content

from nexforge.base.text import visible


def plain(text: str, style: str = "") -> Content:
    return Content.styled(visible(text).expandtabs(4), style)
