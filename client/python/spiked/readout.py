"""Readouts, which turn activity into commands."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass, replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import selection
from ._arguments import flag, real
from ._arrays import bfloat16, floats, numbers, pack
from .errors import InvalidError
from .selection import Neurons
from .v1 import learning_pb2

if TYPE_CHECKING:
    from .graph import Graph


@dataclass(frozen=True, eq=False)
class Readout:
    """Rates of these neurons, smoothed over `tau_ms`, times `weights` (outputs x neurons), plus `bias`.

    Without weights it gives the rates alone. Weights are rounded to `dtype`, but for "bf16" an array of
    uint16 is taken as bit patterns. A `packed` BF16 matrix gives the same outputs in less device memory.
    """

    neurons: Neurons
    weights: ArrayLike | None = None
    bias: ArrayLike | None = None
    _: KW_ONLY
    tau_ms: float = 100.0
    dtype: Literal["f32", "f16", "bf16"] = "f32"
    packed: bool = False

    def fit(self, rates: ArrayLike, targets: ArrayLike, *, ridge: float = 1.0) -> Readout:
        """This readout with the weights and bias that best turn each row of `rates` into that of `targets`.

        It minimises the squared error, summed over rows, plus `ridge` times the squared weights.
        """
        x, y = floats(rates, np.float64, "rates"), floats(targets, np.float64, "targets")
        y = y[:, None] if y.ndim == 1 else y
        if x.ndim != 2 or y.ndim != 2 or len(x) != len(y) or not len(x):
            raise InvalidError(f"rates {x.shape} and targets {y.shape} must have one row for each sample")
        if not (np.isfinite(x).all() and np.isfinite(y).all() and 0 < real(ridge, "ridge") < np.inf):
            raise InvalidError("rates and targets must be finite, and ridge positive")
        left, singular, right = np.linalg.svd(x - x.mean(axis=0), full_matrices=False)
        weights = ((y - y.mean(axis=0)).T @ left * (singular / (singular**2 + ridge))) @ right
        return replace(self, weights=weights, bias=y.mean(axis=0) - weights @ x.mean(axis=0))

    def _matrix(self, weights: ArrayLike) -> NDArray[Any]:
        if self.dtype == "bf16":
            given = numbers(weights, "weights")
            return given if given.dtype == np.uint16 else bfloat16(given, "weights")
        if self.dtype not in ("f32", "f16"):
            raise InvalidError(f"a readout's dtype is 'f32', 'f16' or 'bf16', not {self.dtype!r}")
        return floats(weights, np.float32 if self.dtype == "f32" else np.float16, "weights")

    def _message(self, name: str, graph: Graph) -> learning_pb2.Readout:
        neurons = selection.chosen(graph, self.neurons)
        message = learning_pb2.Readout(
            name=name,
            neurons=selection.to_message(graph, neurons),
            tau_ms=real(self.tau_ms, "tau_ms"),
            packed=flag(self.packed, "packed"),
        )
        if self.weights is not None:
            matrix = self._matrix(self.weights)
            if matrix.ndim not in (1, 2) or matrix.shape[-1] != len(neurons):
                raise InvalidError(f"weights must be outputs x {len(neurons)} neurons, not {matrix.shape}")
            message.weights.CopyFrom(pack(matrix))
        if self.bias is not None:
            message.bias.CopyFrom(pack(floats(self.bias, np.float32, "bias")))
        return message
