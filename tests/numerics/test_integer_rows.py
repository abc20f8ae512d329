"""The compiled instructions for rows of integers, against their NumPy forms and plain arithmetic."""

import numpy as np

from tonotope.numerics import integer_rows as rows
from tonotope.numerics.compiling import in_place


def mixed(wide, narrow, out):
    a, b = rows.load(wide, 1), rows.load(narrow, 0)
    rows.store(out, 0, (a * b >> 3) - (b << (a & 7)) + 5)
    rows.store(out, 1, rows.where_less(a, b, rows.rolled_up(a), rows.rolled_down(b)))
    rows.store(out, 2, rows.within(rows.rounded(a, 2), -50, rows.size_of(b)))
    rows.store(out, 3, rows.total(a) - rows.greatest(b))


def test_compiled_rows_equal_their_numpy_forms():
    rng = np.random.default_rng(0)
    wide, narrow = rng.integers(-999, 999, (2, 24), np.int32), rng.integers(-999, 999, (1, 24), np.int16)
    expected, found = np.zeros((2, 4, 24), np.int32)
    mixed(wide, narrow, expected)
    in_place(mixed)(wide, narrow, found)
    np.testing.assert_array_equal(found, expected)
    assert found[3, 0] == wide[1].sum() - narrow.max()


@in_place
def weigh(weights, biases, inputs, pairs, sums):
    rows.weigh_rows(weights, biases, inputs, len(inputs), pairs, sums, len(sums))


def test_weighed_rows_are_a_product_of_matrices():
    rng = np.random.default_rng(1)
    weights, inputs, biases = (rng.integers(-8192, 8192, shape, np.int32) for shape in ((4, 6), (6, 24), (4, 24)))
    sums = np.zeros((4, 24), np.int32)
    weigh(rows.paired(weights), biases, inputs, np.zeros((3, 24), np.int32), sums)
    np.testing.assert_array_equal(sums, weights @ inputs + biases)
