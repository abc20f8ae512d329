"""Neural-network layers on lanes. A row's result never depends on how many rows are passed."""

import numpy as np
from numpy.typing import ArrayLike

from tonotope.audio import Floats
from tonotope.numerics.lanes import (
    WIDTH,
    element,
    inlined,
    kernel,
    load,
    multiply_add,
    padded_size,
    sigmoid,
    store,
    tanh,
)


def aligned_zeros(*shape: int) -> Floats:
    """Zeros that start on a cache line, which halves the cost of loading them as lanes."""
    size = int(np.prod(shape))
    room = np.zeros(size + WIDTH, np.float32)
    start = -room.ctypes.data // 4 % WIDTH
    return room[start : start + size].reshape(shape)


def pack_dense(weights: ArrayLike, bias: ArrayLike) -> Floats:
    """One array for `dense`: the (inputs, outputs) weights, then the bias, padded to whole lanes."""
    rows = np.vstack([np.asarray(weights), np.asarray(bias)])
    packed = aligned_zeros(len(rows), padded_size(rows.shape[1]))
    packed[:, : rows.shape[1]] = rows
    return packed


@inlined
def with_slack(values: Floats) -> Floats:
    """A flat copy that two whole lanes can be loaded from at any of its offsets."""
    flat, copy = values.reshape(-1), np.empty(values.size + 2 * WIDTH, np.float32)
    for index in range(len(flat)):
        copy[index] = flat[index]
    copy[len(flat) :] = 0
    return copy


@kernel
def dense(inputs: Floats, packed: Floats, outputs: Floats) -> None:
    """One frame through an affine layer. `outputs` needs the padded size."""
    count, width = packed.shape[0] - 1, packed.shape[1]
    for column in range(0, width - 3 * WIDTH, 4 * WIDTH):
        at = count * width + column
        a, b = load(packed, at), load(packed, at + WIDTH)
        c, d = load(packed, at + 2 * WIDTH), load(packed, at + 3 * WIDTH)
        for index in range(count):
            value, at = element(inputs, index), index * width + column
            a = multiply_add(load(packed, at), value, a)
            b = multiply_add(load(packed, at + WIDTH), value, b)
            c = multiply_add(load(packed, at + 2 * WIDTH), value, c)
            d = multiply_add(load(packed, at + 3 * WIDTH), value, d)
        store(outputs, column, a)
        store(outputs, column + WIDTH, b)
        store(outputs, column + 2 * WIDTH, c)
        store(outputs, column + 3 * WIDTH, d)
    for column in range(width - width % (4 * WIDTH), width, WIDTH):
        a = load(packed, count * width + column)
        for index in range(count):
            a = multiply_add(load(packed, index * width + column), element(inputs, index), a)
        store(outputs, column, a)


@kernel
def dense_rows(inputs: Floats, packed: Floats, swish: bool) -> Floats:
    """Many frames through an affine layer, then Swish if asked. The result has the padded width."""
    rows, stride = inputs.shape
    count, width = packed.shape[0] - 1, packed.shape[1]
    outputs = np.empty((rows, width), np.float32)
    for column in range(0, width, WIDTH):
        bias = load(packed, count * width + column)
        # Eight rows at a time hide the latency of each multiply-add.
        for first in range(0, rows - 7, 8):
            a = b = c = d = e = f = g = h = bias
            for index in range(count):
                weights, at = load(packed, index * width + column), first * stride + index
                a = multiply_add(weights, element(inputs, at), a)
                b = multiply_add(weights, element(inputs, at + stride), b)
                c = multiply_add(weights, element(inputs, at + 2 * stride), c)
                d = multiply_add(weights, element(inputs, at + 3 * stride), d)
                e = multiply_add(weights, element(inputs, at + 4 * stride), e)
                f = multiply_add(weights, element(inputs, at + 5 * stride), f)
                g = multiply_add(weights, element(inputs, at + 6 * stride), g)
                h = multiply_add(weights, element(inputs, at + 7 * stride), h)
            for row, result in enumerate((a, b, c, d, e, f, g, h)):
                store(outputs, (first + row) * width + column, result)
        for row in range(rows - rows % 8, rows):
            a = bias
            for index in range(count):
                a = multiply_add(load(packed, index * width + column), element(inputs, row * stride + index), a)
            store(outputs, row * width + column, a)
    if swish:
        for at in range(0, rows * width, WIDTH):
            store(outputs, at, load(outputs, at) * sigmoid(load(outputs, at)))
    return outputs


@kernel
def gru_update(from_input: Floats, from_state: Floats, state: Floats) -> None:
    """Advance a GRU whose size is whole lanes. Both drives hold the reset, update and candidate parts."""
    size = len(state)
    for at in range(0, size, WIDTH):
        reset = sigmoid(load(from_input, at) + load(from_state, at))
        update = sigmoid(load(from_input, size + at) + load(from_state, size + at))
        drive = multiply_add(reset, load(from_state, 2 * size + at), load(from_input, 2 * size + at))
        store(state, at, multiply_add(update, tanh(drive) - load(state, at), load(state, at)))
