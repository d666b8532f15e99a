import pytest

from tests.cube.random_stars import run


@pytest.mark.parametrize("seed", range(4))
def test_aggregates_facts_and_loops_agree(seed):
    answered = run(seed, queries=100)
    assert answered["aggregates"] >= 25
    assert answered["facts"] >= 10
