import os

import pytest

from tests.acp.editor import open_editor
from tests.parts import need
from tests.scripted_model import call
from tests.world import FIX, REPORT, RIGHT, WRONG, meanwhile, shell, write

pytestmark = pytest.mark.slow

UNSAVED = "# not saved yet\n"


async def test_reads_mentions_and_edits_see_what_is_not_saved_and_keep_it(world):
    file, new = world.project / "greeting.py", world.project / "new.py"
    world.script(developer=[call("read_file", path="new.py"), FIX, write("deep/er.py", "x = 1\n"), REPORT])
    async with open_editor(world, "--auto", has_files=True) as editor:
        editor.buffers = {file: UNSAVED + WRONG, new: "never saved\n"}
        await editor.say("Fix @greeting.py")
        assert UNSAVED in world.to_developer[0].news and world.to_developer[1].news == "never saved"
        assert editor.written == [file, world.project / "deep/er.py"]
        assert editor.buffers[file] == world.read("greeting.py") == UNSAVED + RIGHT
        await editor.say("/undo")
        assert world.read("greeting.py") == UNSAVED + WRONG and not world.has("deep")


async def test_what_is_typed_after_a_read_or_during_a_question_is_not_written_over(world):
    file = world.project / "greeting.py"
    async with open_editor(world, has_files=True) as editor:
        typing = meanwhile(lambda: editor.buffers.update({file: UNSAVED}), write("greeting.py", RIGHT))
        world.script(developer=[call("read_file", path="greeting.py"), typing, REPORT])
        await editor.say("Go")
        assert "has changed since you last read it" in world.to_developer[-1].news

        class TypesBeforeAnswering(list):
            def pop(self, at):
                editor.buffers[file] = UNSAVED + WRONG
                return super().pop(at)

        editor.buffers, editor.answers = {}, TypesBeforeAnswering(["yes"])
        world.script(developer=[FIX, REPORT])
        await editor.say("Go")
        assert "changed in the meantime" in world.to_developer[-1].news
    assert (editor.written, world.read("greeting.py")) == ([], WRONG)


async def test_a_file_keeps_its_bytes_whatever_the_editor_makes_of_them(world):
    forms = {
        "crlf": b"a\r\nold\r\n",
        "bom": b"\xef\xbb\xbfa\nold\n",
        "mixed": b"a\r\nold\nb\n",
        "no-end": b"a\nold",
        "gbk": "这是一个用国标编码保存的文件\nold\n".encode("gbk"),
        "utf16": "a\nold\n".encode("utf-16"),
    }
    for name, data in {**forms, "unsaved": b"\xef\xbb\xbfold\r\n"}.items():
        world.put(name, data)
    edits = [{"path": name, "search": "old", "replace": "new"} for name in (*forms, "unsaved")]
    world.script(developer=[call("multi_edit", edits=edits), REPORT])
    async with open_editor(world, "--auto", has_files=True) as editor:
        editor.buffers[world.project / "unsaved"] = "typed\nold\n"
        await editor.say("Go")
    for name, data in forms.items():
        expected = data.replace(b"old", b"new").replace(b"o\0l\0d\0", b"n\0e\0w\0")
        assert (world.project / name).read_bytes() == expected, name
    assert (world.project / "unsaved").read_bytes() == b"\xef\xbb\xbftyped\r\nnew\r\n"
    assert [each.name for each in editor.written] == ["crlf", "bom", "mixed", "no-end", "unsaved"]
    assert "has not saved" not in world.to_developer[-1].news


async def test_a_buffer_that_lags_behind_a_command_does_not_take_its_change_back(world):
    world.script(
        developer=[FIX, shell("echo '# by a command' >> greeting.py"), call("read_file", path="greeting.py"), REPORT]
    )
    async with open_editor(world, "--auto", has_files=True) as editor:
        await editor.say("Go")
    assert editor.buffers[world.project / "greeting.py"] == RIGHT
    assert "by a command" in world.to_developer[-1].news


async def test_a_write_that_the_editor_refuses_or_does_not_save_is_told_and_not_made_behind_its_back(world):
    async with open_editor(world, "--auto", has_files=True) as editor:
        editor.refuses_writes = True
        world.script(developer=[FIX, REPORT])
        await editor.say("Go")
        assert "The buffer is read-only" in world.to_developer[-1].news and editor.calls[0].status == "failed"
        editor.refuses_writes = editor.saves = False
        world.script(developer=[FIX, call("read_file", path="greeting.py"), REPORT])
        await editor.say("Go")
        assert "has not saved greeting.py" in world.to_developer[-2].news and "{name}" in world.to_developer[-1].news
        assert "unsaved changes in greeting.py" in await editor.say("/diff")
    assert world.read("greeting.py") == WRONG


async def test_what_the_editor_formats_as_it_saves_stays_so_and_the_model_is_told(world):
    world.script(developer=[FIX, REPORT])
    async with open_editor(world, "--auto", has_files=True) as editor:
        editor.formatted = lambda text: text.replace("    ", "\t")
        await editor.say("Go")
    assert world.read("greeting.py") == RIGHT.replace("    ", "\t")
    assert "reformatted greeting.py" in world.to_developer[-1].news


async def test_the_editor_is_asked_by_its_own_name_for_the_project(world):
    (link := world.root / "link").symlink_to(world.project)
    world.script(developer=[FIX, REPORT])
    async with open_editor(world, "--auto", has_files=True, opens_chat=False) as editor:
        await editor.open(link)
        await editor.say("Go")
    assert editor.written == [link / "greeting.py"] and editor.calls[0].content[0].path == str(link / "greeting.py")


async def test_in_the_sandbox_no_write_goes_through_a_hard_link(world):
    need("sandbox")
    os.link(world.project / "greeting.py", outside := world.root / "outside.py")
    world.configure(ui={"mode": "sandbox"})
    world.script(developer=[FIX, REPORT])
    async with open_editor(world, has_files=True) as editor:
        await editor.say("Go")
    assert (outside.read_text(), world.read("greeting.py")) == (WRONG, RIGHT)
