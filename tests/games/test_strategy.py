"""The statistic z, against a textbook edit distance."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from games import strategy

ORDERS = st.lists(st.tuples(st.integers(0, 2), st.integers(0, 9), st.integers(0, 9)), max_size=20)


def rows(order):
    array = np.zeros((strategy.LENGTH, 5), np.float32)
    for row, (kind, x, y) in zip(array, order, strict=False):
        row[kind], row[3:] = 1, np.array([x, y]) / strategy.MAP_UNIT
    return array


def textbook(first, second):
    table = np.add.outer(np.arange(len(first) + 1.0), np.arange(len(second) + 1))
    for i, j in np.ndindex(len(first), len(second)):
        (kind, x, y), (other, u, v) = first[i], second[j]
        change = 0.8 * min(((x - u) ** 2 + (y - v) ** 2) / 36, 1) if kind == other else 1
        table[i + 1, j + 1] = min(table[i, j] + change, table[i, j + 1] + 1, table[i + 1, j] + 1)
    return table[-1, -1]


@given(ORDERS, ORDERS)
def test_the_edit_distance_is_the_textbook_one(first, second):
    found = strategy.edit_distance(rows(first), rows(second))
    assert found == pytest.approx(textbook(first, second), abs=1e-4)


def test_all_of_z_is_dropped_a_tenth_of_the_time():
    grid = (np.indices((10, 10)).reshape(2, -1) + 0.5) / 10
    kept = strategy.thinned({"order": np.ones(100), "built": np.ones(100)}, grid)
    assert (kept["order"].mean(), kept["built"].mean()) == (0.8, 0.5)
    assert (kept["order"] + kept["built"] == 0).mean() == 0.1
