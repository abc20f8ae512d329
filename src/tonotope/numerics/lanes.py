"""Sixteen float32 lanes as one value inside Numba kernels.

Numba's automatic vectoriser won't keep accumulators in registers, and its results depend on loop lengths.
Explicit lanes are several times faster, and give the same bits however a signal is cut into chunks. LLVM
splits them to fit any processor.

Arrays must be C-contiguous float32, but `load` also reads bfloat16 from uint16. Offsets count elements of the
flattened array and are not checked.
"""

import operator
from collections.abc import Callable
from typing import Any, cast

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, models, overload, register_model

from tonotope.numerics.compiling import inlined

WIDTH = 16
Lanes = Any
_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)
_INTEGERS = ir.VectorType(ir.IntType(32), WIDTH)
_HALVES = ir.VectorType(ir.IntType(16), WIDTH)


def padded_size(size: int) -> int:
    """The smallest multiple of WIDTH that holds `size`."""
    return -(-size // WIDTH) * WIDTH


class _LanesType(types.Type):  # type: ignore[misc]
    pass


_LANES = _LanesType("Lanes")
register_model(_LanesType)(
    lambda manager, numba_type: models.PrimitiveModel(manager, numba_type, _VECTOR),
)


def _as_vector(context: Any, builder: Any, value: Any, numba_type: Any) -> Any:
    if numba_type == _LANES:
        return value
    scalar = context.cast(builder, value, numba_type, types.float32)
    first = builder.insert_element(_VECTOR(None), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _INTEGERS(None))


def _llvm(name: str) -> Callable[..., Any]:
    def call(builder: Any, *vectors: Any) -> Any:
        signature = ir.FunctionType(_VECTOR, [_VECTOR] * len(vectors))
        function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.v{WIDTH}f32")
        return builder.call(function, vectors)

    return call


def _operation(build: Callable[..., Any], result_type: Any = _LANES) -> Callable[..., Any]:
    """A kernel function of lanes, in which a number stands for all lanes."""

    def typer(_: Any, *argument_types: Any) -> Any:
        def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
            pairs = zip(cgutils.unpack_tuple(builder, arguments[0]), argument_types, strict=True)
            return build(builder, *(_as_vector(context, builder, *pair) for pair in pairs))

        return result_type(types.StarArgTuple.from_types(argument_types)), generate

    return cast(Callable[..., Any], intrinsic(typer))


def _select_less(builder: Any, left: Any, right: Any, if_less: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", left, right), if_less, otherwise)


def _smaller(builder: Any, left: Any, right: Any) -> Any:
    return _select_less(builder, left, right, left, right)


def _across_lanes(combine: Callable[..., Any]) -> Callable[..., Any]:
    def build(builder: Any, vector: Any) -> Any:
        for distance in (8, 4, 2, 1):
            partners = _INTEGERS([lane ^ distance for lane in range(WIDTH)])
            vector = combine(builder, vector, builder.shuffle_vector(vector, vector, partners))
        return builder.extract_element(vector, ir.IntType(32)(0))

    return _operation(build, types.float32)


def _power_of_two(builder: Any, exponent: Any) -> Any:
    biased = builder.add(builder.fptosi(exponent, _INTEGERS), _INTEGERS([127] * WIDTH))
    return builder.bitcast(builder.shl(biased, _INTEGERS([23] * WIDTH)), _VECTOR)


def _nearest_exponent(builder: Any, vector: Any) -> Any:
    """The power of two that brings a positive number between the square roots of 1/2 and 2."""
    above_root_half = builder.sub(builder.bitcast(vector, _INTEGERS), _INTEGERS([0x3F3504F3] * WIDTH))
    return builder.sitofp(builder.ashr(above_root_half, _INTEGERS([23] * WIDTH)), _VECTOR)


splat = _operation(lambda _, vector: vector)
multiply_add = _operation(_llvm("fmuladd"))
sqrt = _operation(_llvm("sqrt"))
where_less = _operation(_select_less)
minimum = _operation(_smaller)
maximum = _operation(lambda builder, a, b: _select_less(builder, b, a, a, b))
total = _across_lanes(lambda builder, a, b: builder.fadd(a, b))
least = _across_lanes(_smaller)
_round = _operation(_llvm("rint"))
_exp2_whole = _operation(_power_of_two)
_log2_whole = _operation(_nearest_exponent)


def _define_operator(python_operator: Any, instruction: str) -> None:
    apply = _operation(lambda builder, a, b: getattr(builder, instruction)(a, b))
    overload(python_operator, jit_options={"forceinline": True})(
        lambda a, b: (lambda a, b: apply(a, b)) if _LANES in (a, b) else None
    )


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define_operator(getattr(operator, _name), _instruction)
    _define_operator(getattr(operator, f"i{_name}"), _instruction)


def _is_floats(array: Any, dtype: Any = types.float32) -> bool:
    return isinstance(array, types.Array) and array.dtype == dtype and array.layout == "C"


def _address(context: Any, builder: Any, signature: Any, arguments: Any, pointee: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.bitcast(builder.gep(data, [arguments[1]]), pointee.as_pointer())


def _type_load(_: Any, array: Any, offset: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments, _VECTOR), align=4)

    def widen(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        halves = builder.load(_address(context, builder, signature, arguments, _HALVES), align=2)
        return builder.bitcast(builder.shl(builder.zext(halves, _INTEGERS), _INTEGERS([16] * WIDTH)), _VECTOR)

    if _is_floats(array, types.uint16):
        return _LANES(array, types.intp), widen
    return (_LANES(array, types.intp), generate) if _is_floats(array) else None


def _type_element(_: Any, array: Any, offset: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments, ir.FloatType()))

    return (types.float32(array, types.intp), generate) if _is_floats(array) else None


def _type_store(_: Any, array: Any, offset: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _address(context, builder, signature, arguments, _VECTOR), align=4)
        return context.get_dummy_value()

    return (types.none(array, types.intp, _LANES), generate) if _is_floats(array) else None


load: Callable[[Any, int], Lanes] = intrinsic(_type_load)
store: Callable[[Any, int, Lanes], None] = intrinsic(_type_store)
# One number by flat offset, without the test for a negative index that slows inner loops.
element: Callable[[Any, int], Any] = intrinsic(_type_element)


@inlined
def exp(x: Lanes) -> Lanes:
    """Within 3e-7 of the true value, relatively. Arguments are held within -80..80."""
    x = minimum(maximum(x, -80.0), 80.0)
    whole = _round(x * 1.4426950408889634)
    rest = multiply_add(whole, 2.12194440e-4, multiply_add(whole, -0.693359375, x))
    series = multiply_add(rest, 1 / 720, 1 / 120)
    for coefficient in (1 / 24, 1 / 6, 0.5, 1.0, 1.0):
        series = multiply_add(series, rest, coefficient)
    return series * _exp2_whole(whole)


@inlined
def log(x: Lanes) -> Lanes:
    """For positive numbers, to the precision of float32."""
    whole = _log2_whole(x)
    rest = x * _exp2_whole(0.0 - whole)
    ratio = (rest - 1.0) / (rest + 1.0)
    series = splat(2 / 9)
    for coefficient in (2 / 7, 2 / 5, 2 / 3, 2.0):
        series = multiply_add(series, ratio * ratio, coefficient)
    return multiply_add(whole, 0.6931471805599453, series * ratio)


@inlined
def sigmoid(x: Lanes) -> Lanes:
    return 1.0 / (1.0 + exp(0.0 - x))


@inlined
def tanh(x: Lanes) -> Lanes:
    return multiply_add(sigmoid(x + x), 2.0, -1.0)
