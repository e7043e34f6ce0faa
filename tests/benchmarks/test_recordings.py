import json

import pytest

from benchmarks.recording_contents import Contents
from benchmarks.recordings import compare, differences
from tests.scripted_model import delta


@pytest.mark.slow
async def test_a_folder_of_recordings_is_replayed_and_counted(world, monkeypatch):
    for name in ("BASE_URL", "MODEL"):
        monkeypatch.delenv(f"NEXFORGE_{name}")
    world.put("lab/whole.chunks.txt", "\n".join(map(json.dumps, [delta(content="Hi"), delta("stop")])))
    world.put("lab/cut.chunks.txt", json.dumps(delta(content="Hi")))
    (home := world.root / "replay").mkdir()
    counts = (await compare(world.project, home))["lab", "chat_completions"]
    assert (counts["replies"], counts["right"]) == (2, 1)


def test_other_text_and_a_lost_signature_are_differences():
    assert len(differences(Contents("a", opaque=["c2ln"]), Contents("b"), "{}")) == 2
