"""Replays a folder of recorded replies through the client, on loopback: `python -m benchmarks.recordings FOLDER`.

A reply is right if its text, reasoning, calls, tokens and stated cost are the recording's, and if the next request
carries its signatures back. A recorded failure is right if the client gives no answer.
"""

import argparse
import asyncio
import collections
import json
import os
import sys
import tempfile
from pathlib import Path

from benchmarks.recording_contents import Contents, contents_of
from benchmarks.recording_files import recordings_in
from nexforge.config.loading import load_config
from nexforge.config.places import Places
from nexforge.events import Usage
from nexforge.providers.client import ModelClient
from nexforge.providers.endpoint import developer_endpoint
from nexforge.providers.failures import ModelError
from nexforge.providers.messages import Request, ToolMessage, UserMessage
from tests.loopback import serving

TYPES = {"chat_completions": "openai", "responses": "responses", "anthropic": "anthropic"}


async def replayed(recording, config, server):
    """What the client makes of it, and the body of the request that follows."""
    events, asked = [], UserMessage("Go on.")
    client = ModelClient(config, developer_endpoint(config), "assistant", events.append, patience=0)
    try:
        reply = await client.complete(Request("system", [asked]))
        results = [ToolMessage(call.id, "done") for call in reply.calls]
        await client.complete(Request("system", [asked, reply, *(results or [asked])]))
    except ModelError:
        return Contents(is_failure=True), ""
    finally:
        await client.close()
    usage = next(event for event in events if isinstance(event, Usage))
    tokens = None if usage.estimated else (usage.prompt_tokens, usage.cached_tokens, usage.output_tokens)
    calls = [[call.name, call.arguments] for call in reply.calls]
    return Contents(reply.text, reply.reasoning, calls, tokens, usage.cost_usd), server.asked[-1].body.decode()


def differences(expected, got, next_request):
    """White space aside, since the client sets paragraphs apart."""

    def comparable(contents):
        return {
            "failure": contents.is_failure,
            "text": "".join(contents.text.split()),
            "reasoning": "".join(contents.reasoning.split()),
            "calls": [(name, json.loads(arguments or "{}") or {}) for name, arguments in contents.calls],
            "tokens": contents.tokens,
            "cost": contents.cost,
        }

    theirs, ours = comparable(expected), comparable(got)
    found = [f"{name}: {ours[name]!r:.100} for {theirs[name]!r:.100}" for name in ours if ours[name] != theirs[name]]
    lost = [each for each in expected.opaque if each not in next_request]
    return found + ([f"not sent back: {lost[0]:.40}"] if lost else [])


async def compare(folder, home):
    """Prints each wrong reply. Returns the counts by server and dialect."""
    counts, playing = collections.defaultdict(collections.Counter), []

    def answer(_asked):
        [recording] = playing
        kind = "text/event-stream" if recording.is_stream else "application/json"
        return recording.status, {"Content-Type": kind}, recording.body

    with serving(answer) as server:
        table = '[[provider]]\nname = "{0}"\ntype = "{0}"\nbase_url = "{1}"\napi_key = "none"\nmodels = ["recorded"]\n'
        places = Places(home, home / "settings")
        places.home.mkdir()
        places.models_file.write_text("".join(table.format(kind, server.url) for kind in TYPES.values()))
        for recording in recordings_in(folder):
            playing[:] = [recording]
            config = load_config(places, {"models": {"provider": TYPES[recording.dialect]}})
            expected = contents_of(recording)
            wrong = differences(expected, *await replayed(recording, config, server))
            for difference in wrong:
                print(f"{recording.name}: {difference}")
            counts[recording.server, recording.dialect].update(
                replies=1, streams=recording.is_stream, failures=expected.is_failure, right=not wrong
            )
    return counts


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    for name in [name for name in os.environ if name.startswith("NEXFORGE_")]:
        del os.environ[name]
    with tempfile.TemporaryDirectory() as home:
        counts = asyncio.run(compare(folder, Path(home)))
    total, columns = sum(counts.values(), collections.Counter()), ("replies", "streams", "failures", "right")
    print(f"| server | dialect | {' | '.join(columns)} |\n|{'---|' * 6}")
    for names, count in [*sorted(counts.items()), (("all", ""), total)]:
        print("|", " | ".join([*names, *(str(int(count[column])) for column in columns)]), "|")
    return 0 if total["right"] == total["replies"] > 0 else 1


if __name__ == "__main__":
    sys.exit(main())
