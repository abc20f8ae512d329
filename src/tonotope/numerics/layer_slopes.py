"""The derivatives of `layers`, for training. All arrays have padded rows, and the same number of them."""

from tonotope.audio import Floats
from tonotope.numerics.compiling import inlined, subroutine
from tonotope.numerics.internals.lanes import WIDTH, element, load, multiply_add, splat, store, where_less


@inlined
def copy_columns(source: Floats, source_column: int, target: Floats, target_column: int, count: int) -> None:
    for row in range(len(source)):
        for column in range(0, count, WIDTH):
            values = load(source, row * source.shape[1] + source_column + column)
            store(target, row * target.shape[1] + target_column + column, values)


@inlined
def add_to(target: Floats, values: Floats) -> None:
    for at in range(0, target.size, WIDTH):
        store(target, at, load(target, at) + load(values, at))


@inlined
def trace_relu(outputs: Floats, slopes: Floats) -> None:
    for at in range(0, outputs.size, WIDTH):
        store(slopes, at, where_less(0.0, load(outputs, at), load(slopes, at), 0.0))


@inlined
def add_bias_gradient(slopes: Floats, totals: Floats) -> None:
    for column in range(0, len(totals), WIDTH):
        total = load(totals, column)
        for row in range(len(slopes)):
            total = total + load(slopes, row * len(totals) + column)
        store(totals, column, total)


@subroutine
def add_weight_gradient(inputs: Floats, first_input: int, slopes: Floats, first_slope: int, totals: Floats) -> None:
    """Add `inputs.T @ slopes`, from the given columns on, to `totals`, which has a multiple of four rows."""
    width = totals.shape[1]
    for index in range(0, len(totals), 4):
        for column in range(0, width, WIDTH):
            at = index * width + column
            a, b = load(totals, at), load(totals, at + width)
            c, d = load(totals, at + 2 * width), load(totals, at + 3 * width)
            for row in range(len(inputs)):
                values = load(slopes, row * slopes.shape[1] + first_slope + column)
                first = row * inputs.shape[1] + first_input + index
                a = multiply_add(values, element(inputs, first), a)
                b = multiply_add(values, element(inputs, first + 1), b)
                c = multiply_add(values, element(inputs, first + 2), c)
                d = multiply_add(values, element(inputs, first + 3), d)
            store(totals, at, a)
            store(totals, at + width, b)
            store(totals, at + 2 * width, c)
            store(totals, at + 3 * width, d)


@inlined
def trace_gru(gates: Floats, earlier: Floats, later: Floats, first_unit: int, slopes: Floats, sums: Floats) -> None:
    """One step backwards. `slopes` are the new states', and become the part of the old ones' that bypasses the gates.

    `gates` are reset, update, and the state's part of the candidate. `earlier` and `later` hold the states from the
    column `first_unit` on. `sums` gets the slopes of that part, of reset and update, and of the inputs' part.
    """
    size, one = slopes.shape[1], splat(1.0)
    for row in range(len(slopes)):
        for unit in range(0, size, WIDTH):
            at, state = row * 3 * size + unit, row * later.shape[1] + first_unit + unit
            reset, update, recalled = load(gates, at), load(gates, at + size), load(gates, at + 2 * size)
            change, slope = load(later, state) - load(earlier, state), load(slopes, row * size + unit)
            # The candidate is worked back from the state. Where the update is too small for that, it does not count.
            candidate = load(earlier, state) + change / (update + 1e-6)
            of_candidate, at = slope * update * (one - candidate * candidate), row * sums.shape[1] + unit
            store(sums, at, of_candidate * reset)
            store(sums, at + size, of_candidate * recalled * reset * (one - reset))
            store(sums, at + 2 * size, slope * change * (one - update))
            store(sums, at + 3 * size, of_candidate)
            store(slopes, row * size + unit, slope - slope * update)
