"""Client for spiked, the daemon that keeps spiking networks resident on a GPU.

with spiked.connect() as server:
    brain = server.graph("flywire")
    sugar = brain.select(sub_class="sugar/water", side="left")
    result = brain.trials(spiked.ExpLIF(), poisson={sugar: 150}, seconds=1, trials=30)
    result.rates().nlargest(10)
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ._local import local
from ._result_files import load_result
from ._version import __version__ as __version__
from .conditions import Condition
from .copies import Copies, Rows
from .descriptions import Description
from .errors import (
    CancelledError,
    ConflictError,
    DeniedError,
    DisconnectedError,
    ExistsError,
    InvalidError,
    LateError,
    LimitError,
    NoMemoryError,
    NotFoundError,
    QuotaError,
    SpikedError,
    StaleEpochError,
    StepInterrupted,
    StorageError,
    UnauthenticatedError,
    UnavailableError,
    UnsupportedError,
    WrongTypeError,
)
from .graph import Edit, Graph, Wiring
from .inputs import Change, Drive, Events, Input, Noise, Poisson, Pulse, Refractory, Reward, Silence, Vision
from .jobs import Job
from .learning import Gains, LearningRule, Strongest
from .loops import Clock, Frame, Landed
from .models import ExpLIF, Model, Tick
from .network import Network
from .outputs import Outputs, Spikes, StepResult, Traces
from .readout import Readout
from .selection import Neurons, Selection
from .server import Server, connect
from .streams import Chunk, Stream
from .times import Milliseconds, ms
from .trials import Binned, Trial, Trials
from .variants import Variant

if TYPE_CHECKING:
    from . import circuits as circuits
    from . import cluster as cluster
    from . import export as export
    from . import nir as nir
    from . import plots as plots
    from . import shiu as shiu
    from .experiments import Axis as Axis
    from .experiments import grid as grid
    from .experiments import rerun as rerun
    from .experiments import screen as screen
    from .experiments import sweep as sweep
    from .fetching import fetch as fetch
    from .importing import Connectome as Connectome
    from .importing import DataError as DataError
    from .importing import DataWarning as DataWarning
    from .importing import read_connectome as read_connectome
    from .importing import shuffled as shuffled

__all__ = [
    "Binned",
    "CancelledError",
    "Change",
    "Chunk",
    "Clock",
    "Condition",
    "ConflictError",
    "Copies",
    "DeniedError",
    "Description",
    "DisconnectedError",
    "Drive",
    "Edit",
    "Events",
    "ExistsError",
    "ExpLIF",
    "Frame",
    "Gains",
    "Graph",
    "Input",
    "InvalidError",
    "Job",
    "Landed",
    "LateError",
    "LearningRule",
    "LimitError",
    "Milliseconds",
    "Model",
    "Network",
    "Neurons",
    "NoMemoryError",
    "Noise",
    "NotFoundError",
    "Outputs",
    "Poisson",
    "Pulse",
    "QuotaError",
    "Readout",
    "Refractory",
    "Reward",
    "Rows",
    "Selection",
    "Server",
    "Silence",
    "SpikedError",
    "Spikes",
    "StaleEpochError",
    "StepInterrupted",
    "StepResult",
    "StorageError",
    "Stream",
    "Strongest",
    "Tick",
    "Traces",
    "Trial",
    "Trials",
    "UnauthenticatedError",
    "UnavailableError",
    "UnsupportedError",
    "Variant",
    "Vision",
    "Wiring",
    "WrongTypeError",
    "connect",
    "load_result",
    "local",
    "ms",
]

# These need optional libraries, so they load on first use.
_LAZY_MODULES = ("circuits", "cluster", "export", "nir", "plots", "shiu")
_LAZY_NAMES = {
    "Connectome": "importing",
    "DataError": "importing",
    "DataWarning": "importing",
    "read_connectome": "importing",
    "shuffled": "importing",
    "fetch": "fetching",
    "Axis": "experiments",
    "grid": "experiments",
    "rerun": "experiments",
    "screen": "experiments",
    "sweep": "experiments",
}


def __getattr__(name: str) -> Any:
    if name in _LAZY_MODULES:
        return import_module(f".{name}", __name__)
    if name in _LAZY_NAMES:
        return getattr(import_module(f".{_LAZY_NAMES[name]}", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_LAZY_MODULES, *_LAZY_NAMES]
