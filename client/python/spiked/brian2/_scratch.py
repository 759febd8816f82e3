"""Networks that never run: the daemon makes them only to count edges or to work out arrays."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

from spiked.server import Server
from spiked.v1 import description_pb2 as pb

from ._arrays import new_field
from ._daemon import read, scratch_graph, scratch_name
from ._recipes import Recipe, Rule


def read_once(server: Server, description: pb.Description, paths: Sequence[str]) -> list[NDArray[Any]]:
    description.dt_ms = 1
    with (
        scratch_graph(server, sum(it.count for it in description.populations)) as graph,
        graph.network(description, scratch_name(), seed=description.seed) as network,
    ):
        return [read(network, [path])[path] for path in paths]


def _outline(rule: Rule | None) -> tuple[pb.Description, pb.Population | pb.Projection]:
    """And the owner of the values."""
    description = pb.Description()
    if rule is None:
        return description, description.populations.add(name="owner", count=1)
    description.populations.add(name="ends", count=max(rule.sources.stop, rule.targets.stop))
    ends = {"population": "ends"}
    rule.describe(edges := description.projections.add(name="owner", sources=ends, targets=ends))
    return description, edges


def count_edges(server: Server, rule: Rule) -> int:
    if rule.probability == 1 and not rule.no_self:
        return len(rule.sources) * len(rule.targets)
    return int(read_once(server, _outline(rule)[0], ["owner.edge_count"])[0][0])


def evaluate(server: Server, recipes: Sequence[Recipe]) -> list[NDArray[Any]]:
    """They have one rule, or none."""
    (description, owner), parts = _outline(recipes[0].rule), list[pb.Field]()
    # State is kept, whereas each read of a constant would wire the edges again.
    entries = [new_field(f"x{k}", it.dtype, length=0 if it.rule else len(it)) for k, it in enumerate(recipes)]
    for recipe, entry in zip(recipes, entries, strict=True):
        recipe.describe(entry, description, parts)
    owner.fields.extend([*parts, *entries])
    return read_once(server, description, [f"owner.{entry.name}" for entry in entries])
