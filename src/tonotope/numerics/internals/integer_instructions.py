"""The LLVM instructions that take the place of `integer_rows`' NumPy forms inside compiled kernels."""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import types
from numba.extending import lower_builtin, models, register_model

from tonotope.numerics.internals.instructions import _declare, _Decorator, _holds, _replace

# LLVM would take a single vector of 24 apart into numbers, so a row is three of 8.
_PART_SIZE, _PARTS = 8, 3
SIZE = _PART_SIZE * _PARTS
_INTEGER = ir.IntType(32)
_PART = ir.VectorType(_INTEGER, _PART_SIZE)
_WHOLE = ir.LiteralStructType([_PART] * _PARTS)


class _RowType(types.Type):  # type: ignore[misc]
    pass


_ROW = _RowType("IntegerRow")
register_model(_RowType)(lambda manager, numba_type: models.PrimitiveModel(manager, numba_type, _WHOLE))


def _parts(context: Any, builder: Any, value: Any, kind: Any) -> list[Any]:
    if kind == _ROW:
        return [builder.extract_value(value, part) for part in range(_PARTS)]
    first = builder.insert_element(_PART(None), context.cast(builder, value, kind, types.int32), _INTEGER(0))
    return [builder.shuffle_vector(first, first, _PART(None))] * _PARTS


def _joined(builder: Any, parts: list[Any]) -> Any:
    whole = _WHOLE(None)
    for index, part in enumerate(parts):
        whole = builder.insert_value(whole, part, index)
    return whole


def _by_part(build: Callable[..., Any]) -> Callable[..., Any]:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        rows = [_parts(context, builder, *pair) for pair in zip(arguments, signature.args, strict=True)]
        return _joined(builder, [build(builder, *parts) for parts in zip(*rows, strict=True)])

    return generate


def arithmetic(build: Callable[..., Any]) -> _Decorator:
    """`build` takes a builder and vectors. A number among the arguments stands for a row of it."""
    return _replace(_ROW, _by_part(build))


def select_less(builder: Any, left: Any, right: Any, if_less: Any, otherwise: Any) -> Any:
    return builder.select(builder.icmp_signed("<", left, right), if_less, otherwise)


def smaller(builder: Any, left: Any, right: Any) -> Any:
    return select_less(builder, left, right, left, right)


def larger(builder: Any, left: Any, right: Any) -> Any:
    return select_less(builder, right, left, left, right)


def multiply_halves(builder: Any, left: Any, right: Any) -> Any:
    """In the form that LLVM knows as one instruction of x86."""
    halves, wide = (ir.VectorType(ir.IntType(bits), 2 * _PART_SIZE) for bits in (16, 32))
    products = builder.mul(*(builder.sext(builder.bitcast(side, halves), wide) for side in (left, right)))
    sides = (_PART([*range(side, 2 * _PART_SIZE, 2)]) for side in (0, 1))
    return builder.add(*(builder.shuffle_vector(products, products, side) for side in sides))


def across_row(combine: Callable[..., Any]) -> _Decorator:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        first, second, third = _parts(context, builder, arguments[0], _ROW)
        vector = combine(builder, combine(builder, first, second), third)
        for distance in (4, 2, 1):
            partners = _PART([lane ^ distance for lane in range(_PART_SIZE)])
            vector = combine(builder, vector, builder.shuffle_vector(vector, vector, partners))
        return builder.sext(builder.extract_element(vector, _INTEGER(0)), ir.IntType(64))

    return _replace(types.int64, generate)


def rolling(places: int) -> _Decorator:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        parts, (offset, first) = _parts(context, builder, arguments[0], _ROW), divmod(-places, _PART_SIZE)
        lanes = _PART([*range(first, first + _PART_SIZE)])
        pairs = ((parts[(part + offset) % _PARTS], parts[(part + offset + 1) % _PARTS]) for part in range(_PARTS))
        return _joined(builder, [builder.shuffle_vector(*pair, lanes) for pair in pairs])

    return _replace(_ROW, generate)


def _addresses(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    first = builder.gep(data, [builder.mul(arguments[1], arguments[1].type(SIZE))])
    vector = ir.VectorType(ir.IntType(signature.args[0].dtype.bitwidth), _PART_SIZE).as_pointer()
    return [builder.bitcast(builder.gep(first, [_INTEGER(part * _PART_SIZE)]), vector) for part in range(_PARTS)]


def loading() -> _Decorator:
    def generate(context: Any, builder: Any, *call: Any) -> Any:
        parts = [builder.load(address, align=2) for address in _addresses(context, builder, *call)]
        return _joined(builder, [builder.sext(part, _PART) for part in parts])

    return _replace(
        lambda array, _: _ROW(array, types.intp) if _holds(array, types.int32, types.int16) else None, generate
    )


def storing() -> _Decorator:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        parts = _parts(context, builder, arguments[2], signature.args[2])
        for part, address in zip(parts, _addresses(context, builder, signature, arguments), strict=True):
            builder.store(part, address, align=4)
        return context.get_dummy_value()

    return _replace(
        lambda array, _, row: types.none(array, types.intp, row) if _holds(array, types.int32) else None, generate
    )


def _define_operator(python_operator: Any, instruction: Callable[..., Any]) -> None:
    _declare(python_operator, lambda *kinds: _ROW(*kinds) if _ROW in kinds else None)
    for kinds in ((_RowType, _RowType), (_RowType, types.Integer), (types.Integer, _RowType)):
        lower_builtin(python_operator, *kinds)(_by_part(instruction))


_define_operator(operator.add, ir.IRBuilder.add)
_define_operator(operator.sub, ir.IRBuilder.sub)
_define_operator(operator.mul, ir.IRBuilder.mul)
_define_operator(operator.and_, ir.IRBuilder.and_)
_define_operator(operator.lshift, ir.IRBuilder.shl)
_define_operator(operator.rshift, ir.IRBuilder.ashr)
