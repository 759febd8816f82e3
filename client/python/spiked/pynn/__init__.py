"""A back end for PyNN. docs/pynn.md says what it runs, and where its results differ from NEST's.

import spiked.pynn as sim
"""

# ruff: noqa: E402, F401
import sys
from typing import Any

from spiked._extras import require

require("pyNN", "pynn")

from pyNN import common, errors, random, space
from pyNN.connectors import (
    AllToAllConnector,
    ArrayConnector,
    CloneConnector,
    CSAConnector,
    DisplacementDependentProbabilityConnector,
    DistanceDependentProbabilityConnector,
    FixedNumberPostConnector,
    FixedNumberPreConnector,
    FixedProbabilityConnector,
    FixedTotalNumberConnector,
    FromFileConnector,
    FromListConnector,
    IndexBasedProbabilityConnector,
    OneToOneConnector,
    SmallWorldConnector,
)
from pyNN.network import Network
from pyNN.random import GSLRNG, NumpyRNG, RandomDistribution
from pyNN.space import Space
from pyNN.standardmodels import ModelNotAvailable, StandardCellType

from . import _simulator as simulator
from ._cells import (
    LIF,
    AdExp,
    EIF_cond_alpha_isfa_ista,
    EIF_cond_exp_isfa_ista,
    GIF_cond_exp,
    HH_cond_exp,
    IF_cond_alpha,
    IF_cond_exp,
    IF_cond_exp_gsfa_grr,
    IF_curr_alpha,
    IF_curr_delta,
    IF_curr_exp,
    IF_facets_hardware1,
    Izhikevich,
    PointNeuron,
)
from ._control import NativeRNG, description, end, resident, run, run_until, setup, trials
from ._currents import ACSource, DCSource, NoisyCurrentSource, StepCurrentSource
from ._populations import Assembly, Population, PopulationView
from ._projections import Projection
from ._receptors import (
    CondAlphaPostSynapticResponse,
    CondBetaPostSynapticResponse,
    CondExpPostSynapticResponse,
    CurrExpPostSynapticResponse,
)
from ._spike_sources import (
    SpikeSourceArray,
    SpikeSourceGamma,
    SpikeSourcePoisson,
    SpikeSourcePoissonRefractory,
)
from ._synapses import (
    AdditivePotentiationMultiplicativeDepression,
    AdditiveWeightDependence,
    ElectricalSynapse,
    GutigWeightDependence,
    MultiplicativeWeightDependence,
    MultiQuantalSynapse,
    SimpleStochasticSynapse,
    SpikePairRule,
    StaticSynapse,
    STDPMechanism,
    StochasticTsodyksMarkramSynapse,
    TsodyksMarkramSynapse,
)

ExpPSR, AlphaPSR, BetaPSR = (
    CondExpPostSynapticResponse,
    CondAlphaPostSynapticResponse,
    CondBetaPostSynapticResponse,
)
run_for = run
reset = common.build_reset(simulator)
get_current_time, get_time_step, get_min_delay, get_max_delay, num_processes, rank = (
    common.build_state_queries(simulator)
)
create = common.build_create(Population)
connect = common.build_connect(Projection, FixedProbabilityConnector, StaticSynapse)
record = common.build_record(simulator)
initialize = common.initialize
set = common.set


def record_v(source: Any, filename: str) -> None:
    record(["v"], source, filename)


def record_gsyn(source: Any, filename: str) -> None:
    record(["gsyn_exc", "gsyn_inh"], source, filename)


def list_standard_models() -> list[str]:
    """The names of the cell types that it runs."""
    classes = [it for it in globals().values() if isinstance(it, type) and issubclass(it, StandardCellType)]
    return [it.__name__ for it in classes if it not in (StandardCellType, PointNeuron)]


class SpikeSourceInhGamma(ModelNotAvailable):
    pass


class MultiCompartmentNeuron(ModelNotAvailable):
    pass


class Vogels2011Rule(ModelNotAvailable):
    pass


def _refuse_native(name: str, *arguments: Any) -> None:
    raise NotImplementedError(f"spiked cannot run {name!r}, which is another simulator's own model")


native_cell_type = native_synapse_type = native_electrode_type = _refuse_native

# Scripts that take a simulator's name import "pyNN." plus that name.
sys.modules.setdefault("pyNN.spiked", sys.modules[__name__])
