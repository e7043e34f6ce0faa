"""A goal's events on disk."""

import asyncio
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nexforge import UserError
from nexforge.config.keys import Keys
from nexforge.config.places import Places
from nexforge.events import Notice
from nexforge.goal.store.event_log import EventLog, EventWriter
from tests.world import FIX


async def read(log, after):
    return [event async for event in log.read(after, follow=True)]


@settings(max_examples=60)
@given(
    st.lists(st.tuples(st.lists(st.text(max_size=20), max_size=5), st.binary(max_size=12)), max_size=4),
    st.integers(0, 12),
)
def test_whatever_a_kill_leaves_at_the_end_every_whole_event_is_read_from_any_number(runs, after):
    with tempfile.TemporaryDirectory() as home:
        log, written = EventLog(Places(Path(home), Path(home)), "0" * 16), []
        for texts, torn in runs:
            writer = EventWriter(log, Keys())
            for text in texts:
                written.append(Notice(text, id="0" * 16, seq=log.last_seq + 1))
                writer.append(written[-1])
            assert log.has_writer
            writer.close()
            with log.path.open("ab") as file:
                file.write(torn)
        assert not log.has_writer and asyncio.run(read(log, after)) == written[after:]
        assert [event for _, event in log.backwards()] == written[::-1]


async def test_events_of_a_later_release_are_refused_by_name(world):
    goal = await world.run(FIX)
    EventLog(world.places, goal.id).path.write_text('{"version": 2}\n')
    with pytest.raises(UserError, match="newer"):
        await world.goals.choose().wait()


async def test_a_goal_goes_on_when_its_events_cannot_be_stored(world):
    (world.home / "runs").write_text("in the way")
    assert (await world.run(FIX)).status().status == "achieved" and "cannot be stored" in world.notices
    assert (await world.goals.choose().wait()).status == "achieved"
