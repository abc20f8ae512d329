"""Neural-network layers on lanes. A row's result never depends on how many rows are passed."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tonotope.audio import Floats
from tonotope.numerics.compiling import inlined, kernel
from tonotope.numerics.lanes import WIDTH, element, load, multiply_add, sigmoid, store, tanh

Halves = NDArray[np.uint16]


def aligned_zeros(*shape: int) -> Floats:
    """Zeros that start on a cache line, which halves the cost of loading them as lanes."""
    size = int(np.prod(shape))
    room = np.zeros(size + WIDTH, np.float32)
    start = -room.ctypes.data // 4 % WIDTH
    return room[start : start + size].reshape(shape)


def pack_dense(weights: ArrayLike, bias: ArrayLike) -> Floats:
    """(inputs, outputs) weights and their bias for `dense`, shaped (groups of outputs, inputs + 1, WIDTH)."""
    rows = np.vstack([np.asarray(weights), np.asarray(bias)])
    padded = np.pad(rows, ((0, 0), (0, -rows.shape[1] % WIDTH)))
    packed = aligned_zeros(padded.shape[1] // WIDTH, len(rows), WIDTH)
    packed[:] = padded.reshape(len(rows), -1, WIDTH).swapaxes(0, 1)
    return packed


def to_bfloat16(packed: Floats) -> Halves:
    """The upper half of each number, rounded. One row of a large layer is only as fast as its weights are read."""
    halves = aligned_zeros(packed.size // 2).view(np.uint16).reshape(packed.shape)
    halves[:] = (packed.view(np.uint32) + 0x8000) >> 16
    return halves


@kernel
def with_slack(values: Floats) -> Floats:
    """A flat copy that two whole lanes can be loaded from at any of its offsets."""
    flat, copy = values.reshape(-1), np.empty(values.size + 2 * WIDTH, np.float32)
    for index in range(len(flat)):
        copy[index] = flat[index]
    copy[len(flat) :] = 0
    return copy


@inlined
def copy_lanes(source: Floats, source_offset: int, target: Floats, target_offset: int, size: int) -> None:
    for lane in range(0, size, WIDTH):
        store(target, target_offset + lane, load(source, source_offset + lane))


@kernel
def dense(inputs: Floats, input_column: int, packed: Floats | Halves, outputs: Floats, output_column: int) -> None:
    """An affine layer on each row of `inputs`, from and to the given columns. It writes whole lanes."""
    rows, stride = inputs.shape
    groups, count = packed.shape[0], packed.shape[1] - 1
    panel, output_stride = (count + 1) * WIDTH, outputs.shape[1]
    # Six sums at a time hide the latency of each multiply-add, and still fit the registers of AVX2.
    # They are three groups of two rows, or six of the last odd one.
    for left in range(0, groups if rows >= 2 else 0, 3):
        middle, right = min(left + 1, groups - 1), min(left + 2, groups - 1)
        for first in range(0, rows - 1, 2):
            a = d = load(packed, left * panel + count * WIDTH)
            b = e = load(packed, middle * panel + count * WIDTH)
            c = f = load(packed, right * panel + count * WIDTH)
            for index in range(count):
                at = first * stride + input_column + index
                upper, lower = element(inputs, at), element(inputs, at + stride)
                weights = load(packed, left * panel + index * WIDTH)
                a, d = multiply_add(weights, upper, a), multiply_add(weights, lower, d)
                weights = load(packed, middle * panel + index * WIDTH)
                b, e = multiply_add(weights, upper, b), multiply_add(weights, lower, e)
                weights = load(packed, right * panel + index * WIDTH)
                c, f = multiply_add(weights, upper, c), multiply_add(weights, lower, f)
            for group, in_upper, in_lower in ((left, a, d), (middle, b, e), (right, c, f)):
                store(outputs, first * output_stride + output_column + group * WIDTH, in_upper)
                store(outputs, (first + 1) * output_stride + output_column + group * WIDTH, in_lower)
    for row in range(rows - rows % 2, rows):
        start, target = row * stride + input_column, row * output_stride + output_column
        for group in range(0, groups - 5, 6):
            at = group * panel + count * WIDTH
            a, b, c = load(packed, at), load(packed, at + panel), load(packed, at + 2 * panel)
            d, e, f = load(packed, at + 3 * panel), load(packed, at + 4 * panel), load(packed, at + 5 * panel)
            for index in range(count):
                value, at = element(inputs, start + index), group * panel + index * WIDTH
                a = multiply_add(load(packed, at), value, a)
                b = multiply_add(load(packed, at + panel), value, b)
                c = multiply_add(load(packed, at + 2 * panel), value, c)
                d = multiply_add(load(packed, at + 3 * panel), value, d)
                e = multiply_add(load(packed, at + 4 * panel), value, e)
                f = multiply_add(load(packed, at + 5 * panel), value, f)
            for offset, result in enumerate((a, b, c, d, e, f)):
                store(outputs, target + (group + offset) * WIDTH, result)
        for group in range(groups - groups % 6, groups):
            a = load(packed, group * panel + count * WIDTH)
            for index in range(count):
                a = multiply_add(load(packed, group * panel + index * WIDTH), element(inputs, start + index), a)
            store(outputs, target + group * WIDTH, a)


@kernel
def dense_rows(inputs: Floats, packed: Floats, swish: bool) -> Floats:
    """`dense` into a new array of the padded width, then Swish if asked."""
    outputs = np.empty((len(inputs), len(packed) * WIDTH), np.float32)
    dense(inputs, 0, packed, outputs, 0)
    if swish:
        for at in range(0, outputs.size, WIDTH):
            store(outputs, at, load(outputs, at) * sigmoid(load(outputs, at)))
    return outputs


@inlined
def gru_update(cells: Floats, hidden: int, from_inputs: int, from_hidden: int, size: int) -> None:
    """Advance a GRU whose state and two affine maps (reset, update, candidate) lie at these offsets."""
    for lane in range(0, size, WIDTH):
        inputs, recalled, state = from_inputs + lane, from_hidden + lane, load(cells, hidden + lane)
        reset = sigmoid(load(cells, inputs) + load(cells, recalled))
        update = sigmoid(load(cells, inputs + size) + load(cells, recalled + size))
        candidate = tanh(multiply_add(reset, load(cells, recalled + 2 * size), load(cells, inputs + 2 * size)))
        store(cells, hidden + lane, multiply_add(update, candidate - state, state))
