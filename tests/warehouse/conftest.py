import pytest

from tests.warehouse.shop import Shop


@pytest.fixture
def shop(tmp_path):
    return Shop(tmp_path / "shop").define()
