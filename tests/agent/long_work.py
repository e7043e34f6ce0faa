"""A scripted model whose work fills a small window several times over."""

import itertools

from tests.scripted_model import say
from tests.world import REPORT, shell

WINDOW = 20_000


def asks_for_handoff(request):
    return "Write a handoff" in request.news


def long_work(steps, handoff=None, lines=600):
    """Each step adds about 1,000 tokens."""
    parts, handoffs = iter(range(100, 100 + steps)), itertools.count(1)

    def model(request):
        if asks_for_handoff(request):
            return handoff or say(f"Handoff number {next(handoffs)}.")
        part = next(parts, None)
        return REPORT if part is None else shell(f"seq {part}000 {part}999 | head -{lines}; echo {part} >> parts")

    return model


def is_extension(request, earlier):
    """So that the provider's cache holds."""
    return request.messages[: len(earlier.messages)] == earlier.messages and request.tools == earlier.tools
