"""A field or a projection with a seed of its own draws the same wherever it stands."""

import numpy as np

from spiked.descriptions import upload_populations
from spiked.v1 import description_pb2 as pb

ENDS = {"sources": {"population": "cells"}, "targets": {"population": "cells"}}


def state(server, seed, fields, projections, names):
    cells = {"name": "cells", "count": 50, "fields": fields}
    description = pb.Description(dt_ms=1, seed=seed, populations=[cells], projections=projections)
    network = upload_populations(server, description).network(description, seed=seed)
    return [network.state(name)[name] for name in names]


def test_neither_other_seeds_nor_other_draws_change_it(server):
    def own(seed):
        field = {"name": "w", "expression": "uniform() + normal()", "seed": seed}
        return {"name": "own", **ENDS, "probability": 0.2, "seed": seed, "fields": [field]}

    other, names = {"name": "other", **ENDS, "probability": 0.2}, ["own.j", "own.w"]
    alone = state(server, 1, [], [own(0)], names)
    among = state(server, 2, [{"name": "x", "expression": "uniform()"}], [other, own(0)], names)
    reseeded = state(server, 1, [], [own(5)], names)
    for first, same, different in zip(alone, among, reseeded, strict=True):
        assert np.array_equal(first, same) and not np.array_equal(first[:99], different[:99])


def test_it_takes_no_stream_from_the_others(server):
    later, own = {"name": "y", "expression": "uniform()"}, {"name": "x", "expression": "uniform()", "seed": 7}
    assert np.array_equal(*(state(server, 1, it, [], ["cells.y"])[0] for it in ([later], [own, later])))
