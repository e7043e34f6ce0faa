"""`nf guard`: the context policy as hooks in Claude Code, Codex and Gemini CLI.

A hook runs after every tool call, so all but `settings` and `status` keep off slow imports: pathlib, typing,
dataclasses, tempfile, msgspec and the catalogue.
"""

HOSTS = ("claude", "codex", "gemini")
