"""The parts of a batch's request that belong to its graph."""

from __future__ import annotations

from collections.abc import Iterator

from spiked._arrays import unpack
from spiked.errors import InvalidError
from spiked.v1 import common_pb2, job_pb2

_Part = job_pb2.StartJob | job_pb2.Condition


def _parts(request: job_pb2.StartJob) -> list[_Part]:
    return [request, *request.conditions]


def own_lists(part: _Part) -> Iterator[common_pb2.Neurons]:
    """Those of its inputs and first values. Noise is left out: on any graph it means all of its neurons."""
    inputs = (*part.inputs, *(change.define for change in part.changes if change.HasField("define")))
    yield from (given.neurons for given in inputs if not given.HasField("noise"))
    yield from (first.neurons for first in part.first_values if first.HasField("neurons"))


def neuron_lists(request: job_pb2.StartJob) -> Iterator[common_pb2.Neurons]:
    """As with noise, the spikes of all neurons are left out."""
    for part in _parts(request):
        yield from own_lists(part)
    yield from request.counts.groups
    if request.counts.HasField("neurons"):
        yield request.counts.neurons
    if request.HasField("readout"):
        yield request.readout.neurons
    if request.HasField("traces"):
        yield request.traces.neurons
    if request.HasField("spikes") and not request.spikes.all:
        yield request.spikes


def _counts_edges(request: job_pb2.StartJob) -> bool:
    """Whether a description has anything by the number of an edge of the graph."""
    models = (request.model, *request.other_models)
    stored = [p for model in models for p in model.description.projections if p.HasField("graph")]
    names = {projection.name for projection in stored}
    firsts = (first for part in _parts(request) for first in part.first_values)
    return any(
        p.graph.ListFields() or any(f.HasField("values") and not f.length for f in p.fields) for p in stored
    ) or any(
        first.name.partition(".")[0] in names and (first.HasField("indices") or len(unpack(first.values)) > 1)
        for first in firsts
    )


def check_fits(
    request: job_pb2.StartJob, first: str, other: str, *, same_edges: bool, same_neurons: bool
) -> None:
    """Refuses what was written for the first graph, and would mean something else on the other."""
    if not same_edges and any(part.HasField("gains") for part in _parts(request)):
        raise InvalidError(f"the batch's gains are on edges of {first!r}, and {other!r} has other edges")
    if not same_edges and _counts_edges(request):
        raise InvalidError(
            f"the model picks out edges of {first!r}, and {other!r} has others; make it on that graph"
        )
    if not same_neurons and any(
        model.HasField("description") for model in (request.model, *request.other_models)
    ):
        raise InvalidError(
            f"the model is described on the neurons of {first!r}, and {other!r} has others; "
            "make it on that graph"
        )
