"""A notebook is edited by its cells, and stays valid."""

import json

import nbformat
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nbformat import v4

from nexforge.tools.notebooks import Notebook

PICTURE = v4.new_output("display_data", {"image/png": "QUJD" * 500, "text/plain": "<Figure>"})


def saved(*cells, minor=5):
    notebook = v4.new_notebook(cells=list(cells), nbformat_minor=5)
    whole = json.loads(nbformat.writes(notebook)) | {"nbformat_minor": minor}
    for cell in whole["cells"] if minor < 5 else ():
        del cell["id"]
    return json.dumps(whole, indent=1, ensure_ascii=False) + "\n"


def sums(minor=5):
    first = v4.new_code_cell('year = "2020"\nprint(year)', execution_count=1, metadata={"tags": ["parameters"]})
    first.outputs = [v4.new_output("stream", text="2020\n")]
    return saved(v4.new_markdown_cell("# 总和"), first, v4.new_code_cell("plot()", outputs=[PICTURE]), minor=minor)


def cells_of(world):
    whole = json.loads(world.read("sums.ipynb"))
    nbformat.validator.get_validator(4, whole["nbformat_minor"]).validate(whole)
    return whole["cells"]


async def test_it_is_read_as_cells_with_their_outputs_and_without_pictures(world):
    world.put("sums.ipynb", sums())
    text = await world.use("read_file", path="sums.ipynb")
    assert '#%% code 2\nyear = "2020"\nprint(year)\n#%% code 3' in text and "<Figure> [image/png]" in text
    assert "QUJD" not in text


@pytest.mark.parametrize("minor", [4, 5])
async def test_an_edit_changes_its_cell_alone_and_clears_that_cells_outputs(world, minor):
    world.put("sums.ipynb", sums(minor))
    before = cells_of(world)
    told = await world.use(
        "edit_file", path="sums.ipynb", search='"2020"', replace='"2021"\n#%% markdown\nNew\n#%% code'
    )
    title, year, new, rest, plot = cells_of(world)
    assert [title, plot] == [before[0], before[2]] and "outputs of cell 2" in told
    assert year == before[1] | {"source": ['year = "2021"'], "outputs": [], "execution_count": None}
    assert (new["cell_type"], new["source"], rest["source"]) == ("markdown", ["New"], ["print(year)"])
    assert "总和" in world.read("sums.ipynb")


async def test_cells_are_deleted_and_a_whole_notebook_is_written_as_text(world):
    world.put("sums.ipynb", sums())
    await world.use("edit_file", path="sums.ipynb", search="#%% markdown 1\n# 总和\n", replace="")
    assert [cell["cell_type"] for cell in cells_of(world)] == ["code", "code"]
    text = await world.use("read_file", path="sums.ipynb")
    assert (await world.use("write_file", path="sums.ipynb", content=text)).startswith("Nothing changed")
    (world.project / "sums.ipynb").unlink()
    await world.use("write_file", path="sums.ipynb", content="#%% code\nx = 1\n")
    assert cells_of(world)[0]["source"] == ["x = 1"]


async def test_its_json_can_be_edited_but_not_broken(world):
    text = sums()
    world.put("sums.ipynb", text)
    told = [
        await world.use("edit_file", path="sums.ipynb", search='"parameters"', replace='"a\nb"'),
        await world.use("edit_file", path="sums.ipynb", search='"nbformat": 4,', replace=""),
        await world.use("write_file", path="sums.ipynb", content='{"cells": []}'),
        await world.use("write_file", path="sums.ipynb", content="x = 1"),
    ]
    assert all("nothing was changed" in each for each in told) and world.read("sums.ipynb") == text
    await world.use("edit_file", path="sums.ipynb", search='"parameters"', replace='"inputs"')
    assert cells_of(world)[1]["metadata"] == {"tags": ["inputs"]}


@given(st.lists(st.text('ab"\\\n é\u2028\x0c', max_size=8), max_size=4), st.sampled_from(["\n", "\r\n"]))
def test_a_new_cell_leaves_every_other_byte(sources, line_end):
    text = saved(*map(v4.new_code_cell, sources)).replace("\n", line_end)
    notebook = Notebook(text)
    longer = Notebook(notebook.changed_to(notebook.as_text + "#%% raw\nnew\n")[0])
    assert longer.changed_to(notebook.as_text)[0] == text
