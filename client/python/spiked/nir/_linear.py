"""NIR's linear nodes, as sparse matrices on flattened values."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from spiked._extras import require

sparse = require("scipy.sparse", "nir")

Shape: TypeAlias = tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Map:
    """`matrix @ x + bias`, of this shape."""

    matrix: Any
    bias: NDArray[np.float64]
    shape: Shape


def reals(values: Any, name: str) -> NDArray[np.float64]:
    """Exporters leave PyTorch's tensors in a graph."""
    array = np.asarray(values.detach().cpu().numpy() if hasattr(values, "detach") else values, np.float64)
    if not np.isfinite(array).all():
        raise ValueError(f"its {name} is not finite")
    return array


def spread(node: Any, name: str, shape: Shape) -> NDArray[np.float64]:
    """A parameter's value for each element, flattened."""
    values = reals(getattr(node, name), name)
    if values.size == math.prod(shape):
        return values.ravel()
    try:
        return np.broadcast_to(values, shape).ravel()
    except ValueError:
        raise ValueError(f"its {name} has the shape {values.shape}") from None


def _map(matrix: Any, shape: Shape, bias: Any = 0.0) -> Map:
    matrix = sparse.csr_array(matrix)
    matrix.eliminate_zeros()
    return Map(matrix, np.broadcast_to(bias, shape).ravel(), shape)


def _identity(node: Any, shape: Shape) -> Map:
    return _map(sparse.identity(math.prod(shape)), shape)


def _scale(node: Any, shape: Shape) -> Map:
    return _map(sparse.diags(spread(node, "scale", shape)), shape)


def _flatten(node: Any, shape: Shape) -> Map:
    axes = range(len(shape))
    first, last = axes[min(int(node.start_dim), len(shape) - 1)], axes[min(int(node.end_dim), len(shape) - 1)]
    return _identity(node, (*shape[:first], math.prod(shape[first : last + 1]), *shape[last + 1 :]))


def _affine(node: Any, shape: Shape) -> Map:
    weight = reals(node.weight, "weight")
    *stack, rows, columns = weight.shape
    if math.prod(shape) == math.prod(stack) * columns:
        leading = tuple(stack) if shape[-1:] != (columns,) else shape[:-1]
    elif shape[-1:] == (columns,):
        leading = shape[:-1]
        weight = np.broadcast_to(weight, (*leading, rows, columns))
    else:
        raise ValueError(f"its weight has the shape {weight.shape}")
    blocks, shape = weight.reshape(-1, rows, columns), (*leading, rows)
    bias = spread(node, "bias", shape).reshape(shape) if getattr(node, "bias", None) is not None else 0.0
    return _map(sparse.block_diag([sparse.csr_array(block) for block in blocks]), shape, bias)


def _each_axis(value: Any, axes: int, name: str, least: int) -> list[int]:
    values = np.broadcast_to(np.ravel(np.asarray(value, int)), axes)
    if (values < least).any():
        raise ValueError(f"its {name} is under {least}")
    return list(values.tolist())


def _taps(size: int, width: int, stride: int, dilation: int, padding: int | str) -> list[Any]:
    """Along one axis: for each tap of the kernel, the matrix that picks each output's input."""
    reach = dilation * (width - 1)
    before, total = (reach // 2, reach) if isinstance(padding, str) else (padding, 2 * padding)
    count = (size + total - reach - 1) // stride + 1
    if count < 1:
        raise ValueError("its kernel is larger than its input")
    starts = np.arange(count) * stride - before
    return [
        sparse.csr_array(starts[:, None] + tap * dilation == np.arange(size), dtype=float)
        for tap in range(width)
    ]


def _sliding(
    node: Any, shape: Shape, kernel: NDArray[np.float64], groups: int, bias: Any, dilation: Any
) -> Map:
    """A cross-correlation, as in PyTorch. The kernel is outputs x inputs of a group x taps on each axis."""
    axes = kernel.ndim - 2
    *leading, channels = shape[:-axes] or (1,)
    if len(shape) < axes or channels != kernel.shape[1] * groups or len(kernel) % groups:
        raise ValueError(f"its kernel has the shape {kernel.shape}, in {groups} groups")
    padding = node.padding.decode() if isinstance(node.padding, bytes) else node.padding
    paddings: list[Any] = ["same"] * axes
    if not (isinstance(padding, str) and padding == "same"):
        paddings = _each_axis(0 if isinstance(padding, str) else padding, axes, "padding", 0)
    strides, dilations = _each_axis(node.stride, axes, "stride", 1), _each_axis(dilation, axes, "dilation", 1)
    taps = [
        _taps(*axis)
        for axis in zip(shape[-axes:], kernel.shape[2:], strides, dilations, paddings, strict=True)
    ]
    terms = []
    for tap in np.ndindex(kernel.shape[2:]):
        mixing = sparse.block_diag(
            [sparse.csr_array(block) for block in np.split(kernel[(..., *tap)], groups)]
        )
        factors = [
            sparse.identity(math.prod(leading)),
            mixing,
            *(own[k] for own, k in zip(taps, tap, strict=True)),
        ]
        terms.append(reduce(partial(sparse.kron, format="csr"), factors))
    result = (*leading, len(kernel), *(own[0].shape[0] for own in taps))
    return _map(sum(terms[1:], terms[0]), result, np.reshape(bias, (-1, *[1] * axes)))


def _convolution(node: Any, shape: Shape) -> Map:
    bias = 0.0 if node.bias is None else reals(node.bias, "bias")
    return _sliding(node, shape, reals(node.weight, "weight"), int(node.groups), bias, node.dilation)


def _pool(node: Any, shape: Shape, *, average: bool) -> Map:
    height, width = _each_axis(node.kernel_size, 2, "kernel_size", 1)
    channels = shape[-3] if len(shape) > 2 else 1
    kernel = np.full((channels, 1, height, width), 1 / (height * width) if average else 1.0)
    return _sliding(node, shape, kernel, channels, 0.0, 1)


MAPS: dict[str, Callable[[Any, Shape], Map]] = {
    "Affine": _affine,
    "Linear": _affine,
    "Scale": _scale,
    "Conv1d": _convolution,
    "Conv2d": _convolution,
    "SumPool2d": partial(_pool, average=False),
    "AvgPool2d": partial(_pool, average=True),
    "Flatten": _flatten,
    "Identity": _identity,
    "Output": _identity,
}
