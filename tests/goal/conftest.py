import pytest

from nexforge.system.sandbox import can_trace_writes
from tests.parts import need


@pytest.fixture(params=["traced", "untraced"])
def tracing(request, world):
    if request.param == "untraced":
        world.configure(goal={"sandbox": "off"})
    else:
        need("sandbox")
        if not can_trace_writes():
            pytest.skip("this system cannot trace a command's writes")
    return request.param
