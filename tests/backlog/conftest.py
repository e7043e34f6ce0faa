import pytest

from tests.backlog.night import Night


@pytest.fixture
def night(world):
    return Night(world)
