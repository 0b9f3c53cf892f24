"""How a plan of short steps decides whether to use its threads. The times are made up."""

import pytest

from dspsim.kernels.engine._plan import Race


def shared_runs(race, alone, shared, runs=2000):
    """The share of the runs that use threads."""
    count = 0
    for _ in range(runs):
        count += race.shares()
        race.record(shared if race.shares() else alone)
    return count / runs


def test_the_first_run_uses_threads():
    assert Race().shares()


@pytest.mark.parametrize(("shared", "pays"), [(0.5, True), (0.85, True), (0.97, False), (1.3, False)])
def test_nearly_all_runs_take_the_faster_way(shared, pays):
    assert abs(shared_runs(Race(), 1.0, shared) - pays) < 0.03


def test_the_choice_follows_a_change_in_the_host():
    race = Race()
    assert [round(shared_runs(race, 1.0, shared)) for shared in (0.6, 2.0, 0.6)] == [1, 0, 1]


def test_a_slow_first_run_does_not_decide():
    race = Race()
    race.record(100.0)
    assert shared_runs(race, 1.0, 0.6, 300) > 0.95
