"""An editor for the tests: the SDK's own client, with `nf acp` as a process behind it."""

import asyncio
import base64
import contextlib
import sys
from pathlib import Path

from acp import PROTOCOL_VERSION, RequestError, connect_to_agent, schema

from tests.world import picture, until

COMMAND = [sys.executable, "-P", "-m", "nexforge", "acp"]
PNG = base64.b64encode(picture()).decode()


def blocks(*parts):
    return [schema.TextContentBlock(text=each) if isinstance(each, str) else each for each in parts]


class Editor:
    """`answers` are the user's, in order, and after them each question gets its first option."""

    def __init__(self, world):
        self.world, self.updates, self.questions, self.answers = world, [], [], []
        self.buffers, self.written = {}, []  # by path
        self.saves, self.refuses_writes, self.formatted = True, False, str
        self.agent = self.process = self.session = self.opened = None

    async def open(self, folder=None, servers=()):
        self.opened = await self.agent.new_session(cwd=str(folder or self.world.project), mcp_servers=[*servers])
        self.session = self.opened.session_id
        return self.session

    async def load(self, session):
        self.session = session
        return await self.agent.load_session(cwd=str(self.world.project), session_id=session, mcp_servers=[])

    async def prompt(self, *parts, session=None):
        """Returns why the turn ended."""
        async with asyncio.timeout(60):
            return (await self.agent.prompt(session_id=session or self.session, prompt=blocks(*parts))).stop_reason

    async def say(self, *parts, session=None):
        """Returns the text of the turn."""
        self.updates.clear()
        assert await self.prompt(*parts, session=session) == "end_turn"
        return self.text

    def begin(self, *parts):
        return asyncio.create_task(self.prompt(*parts))

    async def see(self, text):
        await until(lambda: text in self.text)

    async def cancel(self):
        await self.agent.cancel(session_id=self.session)

    async def close(self):
        self.process.stdin.close()
        return await asyncio.wait_for(self.process.wait(), 30)

    def seen(self, kind):
        return [update for update in self.updates if isinstance(update, kind)]

    @property
    def text(self):
        return "".join(update.content.text for update in self.seen(schema.AgentMessageChunk))

    @property
    def calls(self):
        """Each as it stands after its last update."""
        calls = {}
        for update in self.seen(schema.ToolCallStart | schema.ToolCallProgress):
            assert (update.tool_call_id in calls) == isinstance(update, schema.ToolCallProgress)
            news = {name: value for name, value in update if value is not None}
            calls[update.tool_call_id] = calls.get(update.tool_call_id, update).model_copy(update=news)
        return [*calls.values()]

    async def session_update(self, session_id, update, **_):
        self.updates.append(update)

    async def request_permission(self, session_id, tool_call, options, **_):
        self.questions.append((tool_call, options))
        answer = self.answers.pop(0) if self.answers else options[0].option_id
        if answer == "wait":
            await asyncio.Event().wait()
        if answer == "fail":
            raise RequestError.method_not_found("session/request_permission")
        outcome = schema.DeniedOutcome() if answer is None else schema.AllowedOutcome(option_id=answer)
        return schema.RequestPermissionResponse(outcome=outcome)

    async def read_text_file(self, session_id, path, **_):
        """Of a file that is not open it gives what it can make of the disk's, as simple editors do."""
        if Path(path) not in self.buffers and not Path(path).exists():
            raise RequestError.resource_not_found(path)
        content = self.buffers.get(Path(path)) or Path(path).read_text(encoding="utf-8-sig", errors="ignore")
        return schema.ReadTextFileResponse(content=content)

    async def write_text_file(self, session_id, path, content, **_):
        if self.refuses_writes:
            raise RequestError(-32603, "The buffer is read-only")
        self.written.append(Path(path))
        self.buffers[Path(path)] = content = self.formatted(content)
        if self.saves:
            Path(path).write_bytes(content.encode())


@contextlib.asynccontextmanager
async def open_editor(world, *flags, has_files=False, has_terminal=False, opens_chat=True):
    """It is started outside the project, as editors with several projects do."""
    editor, pipe = Editor(world), asyncio.subprocess.PIPE
    with (world.root / "stderr").open("ab") as errors:
        editor.process = process = await asyncio.create_subprocess_exec(
            *COMMAND, *flags, stdin=pipe, stdout=pipe, stderr=errors, cwd=world.root
        )
    editor.agent = connect_to_agent(editor, process.stdin, process.stdout)
    try:
        offered = schema.ClientCapabilities(
            fs=schema.FileSystemCapabilities(read_text_file=has_files, write_text_file=has_files),
            auth=schema.AuthCapabilities(terminal=has_terminal),
        )
        editor.greeting = await editor.agent.initialize(protocol_version=PROTOCOL_VERSION, client_capabilities=offered)
        if opens_chat:
            await editor.open()
        yield editor
        await editor.close()
        assert "Traceback" not in (stderr := (world.root / "stderr").read_text(encoding="utf-8")), stderr
        assert "Unexpected" not in editor.text
    finally:
        with contextlib.suppress(ProcessLookupError):
            process.kill()
        await process.wait()
        with contextlib.suppress(ConnectionError):
            await editor.agent.close()


async def error_of(request):
    try:
        await request
    except RequestError as error:
        return error.code, str(error)
    raise AssertionError("it was not refused")
