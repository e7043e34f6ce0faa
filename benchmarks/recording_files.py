"""Finds the replies of real servers in a folder: VCR cassettes (.yaml), one event a line (.chunks.txt), and .sse."""

import json
import re
from dataclasses import dataclass
from urllib.parse import urlsplit

import yaml

PATHS = {"/chat/completions": "chat_completions", "/responses": "responses", "/messages": "anthropic"}
FIRST_EVENTS = {"response.created": "responses", "message_start": "anthropic"}


@dataclass
class Recording:
    name: str
    server: str
    dialect: str
    status: int
    body: str
    is_stream: bool

    @property
    def events(self):
        lines = re.findall(r"^data: ?(.*?)\r?$", self.body, re.MULTILINE) if self.is_stream else [self.body]
        return [json.loads(line) for line in lines if line.strip() != "[DONE]"]


def recordings_in(folder):
    """Those in another format, such as Gemini's own, are left out."""
    for file in sorted(folder.rglob("*")):
        name = str(file.relative_to(folder))
        if file.suffix == ".yaml":
            yield from _from_cassette(name, file.read_bytes())
        elif file.name.endswith((".chunks.txt", ".sse")):
            server = next(
                part for part in reversed(file.parts[:-1]) if not re.fullmatch("src|chat|responses|__.*", part)
            )
            yield from _from_lines(name, server, file.read_text(encoding="utf-8"))


def _from_cassette(name, data):
    if not re.search(rb"uri: .*/(chat/completions|responses|messages)", data):
        return
    for number, exchange in enumerate(yaml.load(data, yaml.CSafeLoader).get("interactions", [])):
        address, response = urlsplit(exchange["request"]["uri"]), exchange["response"]
        dialect = next((dialect for path, dialect in PATHS.items() if address.path.endswith(path)), None)
        if dialect and exchange["request"]["method"] == "POST":
            body = json.dumps(response["parsed_body"]) if "parsed_body" in response else response["body"]["string"]
            body = body.decode() if isinstance(body, bytes) else body
            kind = {key.lower(): value for key, value in response["headers"].items()}.get("content-type", "")
            status, is_stream = response["status"]["code"], "event-stream" in str(kind)
            yield Recording(f"{name}#{number}", address.hostname, dialect, status, body, is_stream)


def _parsed(line):
    try:
        return json.loads(line)
    except ValueError:  # it is replayed as it is, and the reply then counts as a failure
        return {}


def _from_lines(name, server, text):
    """A file may hold several replies, one after the other."""
    replies = []
    for line in (each.removeprefix("data:").strip() for each in text.split("\n")):
        if line.startswith("{"):
            event = _parsed(line)
            dialect = FIRST_EVENTS.get(event.get("type"))
            if not replies or (dialect and replies[-1][2]):
                is_chat = any("delta" in choice for choice in event.get("choices", [])) or event.get("choices") == []
                replies.append([dialect or ("chat_completions" if is_chat else None), "", False])
            replies[-1][1] += f"data: {line}\n\n"
            replies[-1][2] |= event.get("type") in ("message_stop", "response.completed")
    for number, (dialect, body, _) in enumerate(replies):
        if dialect:
            end = "data: [DONE]\n\n" if dialect == "chat_completions" else ""
            yield Recording(f"{name}#{number}", server, dialect, 200, body + end, is_stream=True)
