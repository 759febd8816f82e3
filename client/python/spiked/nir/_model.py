"""A NIR graph as a description."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from spiked._arguments import file_path, flag, wrong_type
from spiked._extras import require
from spiked.descriptions import Description, Population, Synapse, synapses, wiring
from spiked.descriptions._names import name_from
from spiked.errors import InvalidError
from spiked.v1 import description_pb2 as pb

from . import _batch
from ._circuit import Circuit, naming
from ._graph import Node, nodes_of
from ._linear import Shape
from ._neurons import Options, Reset, model_of

if TYPE_CHECKING:
    from spiked._progress import Progress
    from spiked.server import Server

_GRADED = Synapse(parameters={"w": 1}, update="target += w * y_pre")


def _resets(nodes: list[Node], reset: Reset | Mapping[str, Reset]) -> Mapping[str, Reset]:
    firing = [node.name for node in nodes if node.kind in ("IF", "LIF", "CubaLIF")]
    for own in reset.values() if isinstance(reset, Mapping) else [reset]:
        if own not in get_args(Reset):
            raise InvalidError(f"a reset is one of {', '.join(map(repr, get_args(Reset)))}, not {own!r}")
    resets = reset if isinstance(reset, Mapping) else dict.fromkeys(firing, reset)
    for name in resets.keys() - firing:
        raise InvalidError(f"reset names {name!r}, but the nodes that reset are {firing}")
    return resets


class Model(Description):
    """`nodes`, `inputs` and `outputs` give the populations by NIR's names, and `shapes` what each passes on.

    Unlike other descriptions, it runs its populations one after the other, so that a value goes from the
    inputs to the outputs within one step.
    """

    def __init__(self, graph: Any, options: Options, reset: Reset | Mapping[str, Reset]) -> None:
        super().__init__(options.dt_ms)
        nodes = nodes_of(graph)
        circuit, resets = Circuit(nodes, options), _resets(nodes, reset)
        self.nodes: dict[str, Population] = {}
        self._ranks: dict[str, int] = {}
        for rank, node in enumerate(circuit.order):
            with naming(node):
                bias, own = circuit.inputs[node].bias, resets.get(node.name, "set")
                model = model_of(node.kind, node.given, node.shape, bias, options, own)
                self.nodes[node.name] = self.population(self._free_name(node.name), node.size, model)
            self._ranks[self.nodes[node.name].name] = 2 * rank + 1
        for node in circuit.order:
            for source in dict.fromkeys(source for source, _ in circuit.inputs[node].terms):
                self._connect(circuit, source, node)
        self.inputs = {node.name: self.nodes[node.name] for node in nodes if node.kind == "Input"}
        self.outputs = {node.name: self.nodes[source.name] for node, source in circuit.outputs.items()}
        self.shapes: dict[str, Shape] = {node.name: node.shape for node in nodes}
        self._spiking = {self.nodes[node.name].name for node in circuit.order if circuit.fires(node)}

    def _free_name(self, wanted: str) -> str:
        return name_from(wanted, self.populations, self.projections)

    def _connect(self, circuit: Circuit, source: Node, target: Node) -> None:
        pre, post = self.nodes[source.name], self.nodes[target.name]
        rank = 2 * len(circuit.order) if circuit.waits(target) else self._ranks[post.name] - 1
        terms = [
            (d, matrix.tocoo()) for (s, d), matrix in circuit.inputs[target].terms.items() if s is source
        ]
        i, j, w = (np.concatenate([getattr(m, part) for _, m in terms]) for part in ("col", "row", "data"))
        if not len(w):
            return
        steps = np.concatenate([np.full(len(matrix.data), delay) for delay, matrix in terms])
        if self._ranks[pre.name] > rank:  # the engine adds a step to these, as their source runs after them
            steps = np.maximum(steps - 1, 0)
        with naming(target):
            name = self.projection(
                pre,
                post,
                wiring.Edges(i, j),
                (synapses.Static if circuit.fires(source) else _GRADED)(w=w),
                delay_ms=steps * self.dt_ms if steps.any() else 0,
                name=self._free_name(f"{pre.name}_to_{post.name}"),
            ).name
        self._ranks[name] = rank

    def _stages(self) -> list[pb.Stage]:
        last = 2 * len(self._ranks) + 2

        def rank(stage: pb.Stage) -> int:
            return last if stage.label == "finish" else self._ranks.get(stage.owner, last)

        return sorted(super()._stages(), key=rank)

    def run(
        self,
        server: Server,
        data: ArrayLike | Mapping[str, ArrayLike],
        *,
        steps: int | None = None,
        progress: Progress = False,
    ) -> Any:
        """Runs a data set as one batch, with each sample from the first state.

        `data` is samples x steps x the input's shape. With `steps` it is samples x that shape, and each
        sample is held for so many. The result is samples x steps x the output's shape: booleans for spikes,
        and else reals. For several inputs or outputs, each is a dictionary by their names.
        """
        results: dict[str, NDArray[Any]] = _batch.run(self, server, data, steps, progress)
        return next(iter(results.values())) if len(results) == 1 else results


def load(
    path_or_graph: str | os.PathLike[str] | Any,
    *,
    dt_ms: float,
    method: Literal["euler", "exact"] = "euler",
    reset: Reset | Mapping[str, Reset] = "set",
    spiking_inputs: bool = False,
) -> Model:
    """A description of a NIR file or `nir.NIRGraph`. NIR has no step, so give that of its training.

    `reset` is what a spike does to the potential, for all nodes or by their names: it sets it to `v_reset` or
    subtracts the threshold, at once or in the next step. Inputs of 0 or 1 run faster as `spiking_inputs`.
    """
    nir, graph = require("nir", "nir"), path_or_graph
    if method not in ("euler", "exact"):
        raise InvalidError(f"method is 'euler' or 'exact', not {method!r}")
    if isinstance(graph, str | os.PathLike):
        file_path(graph).open("rb").close()
        try:
            graph = nir.read(graph, type_check=False)
        except (OSError, KeyError, AssertionError, TypeError, ValueError) as error:
            raise InvalidError(
                f"{graph} is not a NIR graph that nir {nir.version} reads: {error!r}"
            ) from None
    if not isinstance(graph, nir.NIRGraph):
        raise wrong_type(graph, "path_or_graph", "a path or a nir.NIRGraph")
    return Model(graph, Options(dt_ms, method, flag(spiking_inputs, "spiking_inputs")), reset)
