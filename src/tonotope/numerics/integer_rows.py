"""A row of 24 integers of 32 bits as one value, which stays in the processor's registers.

Each operation is written here in NumPy, which is what runs in a debugger. Rows also take `+`, `-`, `*`, `&`, `<<` and
`>>`, and a number stands for a row of it. Arrays are C-contiguous, and their rows have 24 columns.
"""

from typing import Any

import numpy as np
from llvmlite.ir import IRBuilder
from numpy.typing import NDArray

from tonotope.numerics.compiling import inlined, subroutine
from tonotope.numerics.internals import integer_instructions as instructions
from tonotope.numerics.internals.integer_instructions import across_row, arithmetic

SIZE = instructions.SIZE
Row = Any
Integers = NDArray[np.int32]


@instructions.loading()
def load(array: Any, row: int) -> Row:
    """From an array of 16 or 32 bits."""
    return array.reshape(-1, SIZE)[row].astype(np.int32)


@instructions.storing()
def store(array: Any, row: int, value: Row) -> None:
    array.reshape(-1, SIZE)[row] = value


@arithmetic(instructions.select_less)
def where_less(left: Row, right: Row, if_less: Row, otherwise: Row) -> Row:
    return np.where(np.less(left, right), if_less, otherwise) + np.zeros(SIZE, np.int32)


@arithmetic(instructions.smaller)
def minimum(a: Row, b: Row) -> Row:
    return np.minimum(a, b) + np.zeros(SIZE, np.int32)


@arithmetic(instructions.larger)
def maximum(a: Row, b: Row) -> Row:
    return np.maximum(a, b) + np.zeros(SIZE, np.int32)


@arithmetic(instructions.multiply_halves)
def _multiply_pairs(a: Row, b: Row) -> Row:
    """The product of two pairs' first numbers, plus that of their second ones."""
    return (a << 16 >> 16) * (b << 16 >> 16) + (a >> 16) * (b >> 16)


@across_row(IRBuilder.add)
def total(row: Row) -> int:
    return int(np.sum(row, dtype=np.int32))


@across_row(instructions.larger)
def greatest(row: Row) -> int:
    return int(np.max(row))


@instructions.rolling(1)
def rolled_up(row: Row) -> Row:
    return np.roll(row, 1)


@instructions.rolling(-1)
def rolled_down(row: Row) -> Row:
    return np.roll(row, -1)


@inlined
def within(row: Row, lowest: Row, highest: Row) -> Row:
    return minimum(maximum(row, lowest), highest)


@inlined
def size_of(row: Row) -> Row:
    return maximum(row, 0 - row)


@inlined
def rounded(row: Row, bits: int) -> Row:
    """row / 2^bits"""
    return (row + (1 << (bits - 1))) >> bits


def paired(weights: NDArray[np.integer]) -> Integers:
    """(outputs, an even number of inputs) weights of 16 bits, for `weigh_rows`."""
    wide = weights.astype(np.int32)
    return (wide[:, ::2] & 0xFFFF) + (wide[:, 1::2] << 16)


@subroutine
def weigh_rows(
    weights: Integers, biases: Integers, inputs: Integers, input_count: int, pairs: Integers, sums: Integers, count: int
) -> None:
    """`weights @ inputs + biases`, for an even `count` of sums. Inputs have 16 bits, and `pairs` is working memory."""
    for pair in range(input_count // 2):
        store(pairs, pair, (load(inputs, 2 * pair) & 0xFFFF) + (load(inputs, 2 * pair + 1) << 16))
    for half in range(count // 2):
        first, second = load(biases, 2 * half), load(biases, 2 * half + 1)
        for pair in range(input_count // 2):
            first = first + _multiply_pairs(load(pairs, pair), weights[2 * half, pair])
            second = second + _multiply_pairs(load(pairs, pair), weights[2 * half + 1, pair])
        store(sums, 2 * half, first)
        store(sums, 2 * half + 1, second)
