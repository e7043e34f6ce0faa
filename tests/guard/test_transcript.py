import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nexforge.guard import transcript
from nexforge.guard.call import Call
from tests.guard.records import lines

RECORDS = st.one_of(st.builds(dict, wanted=st.integers(0, 99)), st.builds(dict, other=st.text(max_size=90)))


@pytest.mark.slow
@given(st.lists(st.tuples(st.lists(RECORDS, max_size=8), st.lists(st.floats(0, 1), max_size=4)), max_size=3))
def test_the_newest_record_is_found_wherever_the_writer_has_got_to(tmp_path_factory, files):
    """Each file replaces the one before, and is looked at while it is written."""
    path, memory = tmp_path_factory.getbasetemp() / "transcript.jsonl", {}
    sizes = transcript.FIRST_BLOCK_BYTES, transcript.BLOCK_BYTES
    transcript.FIRST_BLOCK_BYTES, transcript.BLOCK_BYTES = 7, 31
    try:
        for records, shares in files:
            whole = lines(*records).encode()
            for share in [*sorted(shares), 1]:
                path.write_bytes(whole[: int(len(whole) * share)])
                size, expected, offset = path.stat().st_size, (-1, None), 0
                for record in records:
                    end = offset + len(lines(record))
                    if "wanted" in record and end - 1 <= size:
                        expected = offset, record["wanted"]
                    offset = end
                memory = json.loads(json.dumps(memory))
                with transcript.Transcript(Call({"transcript_path": str(path)}, memory, 70, "en")) as opened:
                    assert opened.newest("it", (b"wanted",), lambda record: record.get("wanted")) == expected
    finally:
        transcript.FIRST_BLOCK_BYTES, transcript.BLOCK_BYTES = sizes
