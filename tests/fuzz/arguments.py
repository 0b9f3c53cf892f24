"""Arguments for one operator: wild ones from its schema, and nearly valid ones from a call that the tests make."""

from math import prod

import numpy as np

import dspsim
from dspsim.program.dtypes import SCALAR_TYPE_CODES
from dspsim.runtime.schema import REQUIRED
from fuzz import damage, values

_WORDS = ["", "none", "tanh", "floor", "trunc", "sum", "mean", "amax", "constant", "reflect", "\0"]
_LARGEST = 30_000  # elements of a tensor


def wild(rng, operator):
    """Most tensors share a type and a shape, as most operators want."""
    usual = rng.choice(values.DTYPES), values.shape(rng)
    kept = [p for p in operator.schema.parameters if rng.random() < (0.2 if p.is_output else 0.7) or _needed(p)]
    return {p.name: None if p.optional and rng.random() < 0.3 else _of_kind(rng, p.kind, *usual) for p in kept}


def _needed(parameter):
    return parameter.default is REQUIRED and not parameter.is_output


def _of_kind(rng, kind, dtype, shape):
    if kind.endswith("[]"):
        return [_of_kind(rng, kind[:-2], dtype, shape) for _ in range(rng.choice([0, 1, 2, 2, 3, len(shape), 17]))]
    if kind.startswith("Tensor"):
        if kind == "Tensor?" and rng.random() < 0.3:
            return None
        dtype = dtype if rng.random() < 0.7 else rng.choice(values.DTYPES)
        return dspsim.Tensor(values.array(rng, dtype, shape if rng.random() < 0.6 else values.shape(rng)))
    integer, truth = values.integer(rng, len(shape)), rng.random() < 0.5
    return {
        "int": integer,
        "float": values.real(rng),
        "bool": truth,
        "str": rng.choice(_WORDS),
        "Scalar": rng.choice([integer, values.real(rng), truth]),
        "ScalarType": rng.choice([*SCALAR_TYPE_CODES.values(), 9, SCALAR_TYPE_CODES[dtype.name]]),
    }[kind]


def nearly_valid(rng, operator, valid):
    """`valid` holds a `TensorSpec` or a `dspsim.Tensor` for each tensor."""
    parameters = {p.name: p for p in operator.schema.parameters if p.name in valid}
    if rng.random() < 0.6:
        parameters = {name: p for name, p in parameters.items() if not p.is_output}
    arguments = {name: _each(valid[name], lambda item: _realised(rng, item)) for name in parameters}
    for _ in damage.repeats(rng) if arguments else ():
        tensors = [item for value in arguments.values() for item in _items(value) if isinstance(item, dspsim.Tensor)]
        if tensors and rng.random() < 0.45:
            change = rng.choice([_resizer, _resizer, _resizer, _retyper, _reorderer])(rng, rng.choice(tensors))
            arguments = {name: _each(value, change) for name, value in arguments.items()}
        else:
            name = rng.choice(list(arguments))
            arguments[name] = _changed(rng, parameters[name], arguments[name])
    return arguments


def _items(value):
    return value if isinstance(value, list) else [value]


def _each(value, change):
    return [change(item) for item in value] if isinstance(value, list) else change(value)


def _realised(rng, item):
    if not hasattr(item, "placement"):
        return item
    array = values.array(rng, item.dtype, item.shape) if item.data is None else item.logical(item.data)
    return dspsim.Tensor(array, item.dim_order, "bounded" if item.dynamism else "static")


def _reshaped(rng, tensor, shape):
    """With its own values over again, which may be valid indices or scales."""
    if prod(size or 1 for size in shape) > (2**40 if 0 in shape else _LARGEST):
        return tensor
    old = tensor.array
    array = np.resize(old, shape) if old.size else values.array(rng, old.dtype, shape)
    return dspsim.Tensor(array, tensor.dim_order if len(shape) == old.ndim else None, tensor.dynamism)


def _resizer(rng, model):
    """One size becomes another wherever it appears. Beside a zero, the others may be huge at no cost."""
    new = {rng.choice(model.array.shape or [1]): rng.choice([0, values.size(rng), values.size(rng)])}
    if 0 in new.values() and rng.random() < 0.3:
        new.setdefault(rng.choice(model.array.shape or [1]), rng.choice([2**16, 2**31 - 1]))

    def change(item):
        if isinstance(item, dspsim.Tensor):
            return _reshaped(rng, item, tuple(new.get(size, size) for size in item.array.shape))
        return new.get(item, item) if type(item) is int and item > 2 else item

    return change


def _retyper(rng, model):
    old, new = model.array.dtype, rng.choice(values.DTYPES)

    def change(item):
        if isinstance(item, dspsim.Tensor) and item.array.dtype == old:
            return dspsim.Tensor(values.array(rng, new, item.array.shape), item.dim_order, item.dynamism)
        return item

    return change


def _reorderer(rng, model):
    order = values.dim_order(rng, model.array.ndim)

    def change(item):
        alike = isinstance(item, dspsim.Tensor) and item.array.ndim == len(order)
        return dspsim.Tensor(item.array, order, item.dynamism) if alike else item

    return change


def _changed(rng, parameter, old):
    if isinstance(old, list) and old and rng.random() < 0.8:
        if rng.random() < 0.3:
            return damage.of_items(rng, old, old)
        at = rng.randrange(len(old))
        return [*old[:at], _changed(rng, parameter._replace(kind=parameter.kind[:-2]), old[at]), *old[at + 1 :]]
    if isinstance(old, dspsim.Tensor) and rng.random() < 0.9:
        return _changed_tensor(rng, old)
    if parameter.kind == "int" and type(old) is int and rng.random() < 0.9:
        return values.integer(rng, old)
    if parameter.optional and old is not None and rng.random() < 0.3:
        return None
    return _of_kind(rng, parameter.kind, rng.choice(values.DTYPES), values.shape(rng))


def _changed_tensor(rng, tensor):
    array, shape = tensor.array, list(tensor.array.shape)
    at = rng.randint(0, len(shape))
    match rng.randrange(6):
        case 0:
            return dspsim.Tensor(values.array(rng, array.dtype, array.shape), tensor.dim_order, tensor.dynamism)
        case 1 if array.size:
            array = array.copy()
            with np.errstate(all="ignore"):
                number = np.array(values.integer(rng) if array.dtype.kind in "iub" else values.real(rng))
                array.flat[rng.randrange(array.size)] = number.astype(array.dtype)
            return dspsim.Tensor(array, tensor.dim_order, tensor.dynamism)
        case 2:
            return rng.choice([_retyper, _reorderer])(rng, tensor)(tensor)
        case 3:
            bounded = dspsim.Tensor(array, tensor.dim_order, "bounded")
            return _reshaped(rng, bounded, tuple(size + rng.randrange(2) for size in shape))
        case 4:
            shape[at : at + rng.randrange(2)] = [1] * rng.randrange(2)
        case _:
            shape[at : at + 1] = [rng.choice([values.size(rng), max(sum(shape[at : at + 1]) - 1, 0)])]
    return _reshaped(rng, tensor, tuple(shape))
