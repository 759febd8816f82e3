"""The device. Arrays are ordinary NumPy arrays between runs, and a run takes place in the daemon."""

from __future__ import annotations

import atexit
import gc
import os
import weakref
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
from brian2 import Group, Network, SpatialNeuron, check_units, second
from brian2.codegen.runtime.numpy_rt import NumpyCodeObject
from brian2.core.namespace import get_local_namespace
from brian2.core.variables import VariableView
from brian2.devices.device import RuntimeDevice
from brian2.stateupdaters.GSL import GSLStateUpdater
from brian2.units.fundamentalunits import fail_for_dimension_mismatch

from spiked._arguments import instance
from spiked._local import HeadStart
from spiked.errors import SpikedError
from spiked.server import Server

from . import _setup
from ._code import Code, refusal
from ._daemon import find_server
from ._deferred import Deferred, values_of
from ._leg import Leg
from ._mirror import Mirror
from ._model import Model
from ._queues import Queue
from ._run import Run
from ._seeds import Seeds
from ._stages import TEMPLATES

# What scripts pass to the standalone devices. None of it means anything here but `profile`.
_STANDALONE_OPTIONS = {"directory", "results_directory", "compile", "run", "debug", "clean", "with_output"}
_STANDALONE_OPTIONS |= {"profile", "direct_call"}


@dataclass
class _Link:
    """What belongs to one process."""

    process: int = field(default_factory=os.getpid)
    server: Server | None = None
    address: str | None = None
    mirror: Mirror | None = None
    head_start: HeadStart | None = None


def _check_supported(things: list[Any]) -> None:
    for thing in (thing for thing in things if thing.active):
        method = getattr(thing, "method_choice", None)
        if isinstance(thing, SpatialNeuron):
            raise refusal(thing.name, "it has compartments")
        if isinstance(method, GSLStateUpdater) or str(method).lower().startswith("gsl"):
            raise refusal(thing.name, "it is integrated by the GSL")
        if hasattr(thing, "queue") and hasattr(thing, "synapses") and not isinstance(thing.queue, Queue):
            raise refusal(thing.synapses.name, "it was made before set_device('spiked')")


class SpikedDevice(RuntimeDevice):  # type: ignore[misc]
    """`set_device("spiked")` takes an `address`, or a `server` that is connected already."""

    def __init__(self) -> None:
        super().__init__()
        self.seeds, self.deferred = Seeds(), Deferred(self)
        self._begin_process()

    def _begin_process(self) -> None:
        self.leg: Leg | None = None  # while a network operation runs
        self._link = _Link()
        self._loans: weakref.WeakKeyDictionary[Any, weakref.ref[Any]] = weakref.WeakKeyDictionary()

    def __getstate__(self) -> dict[str, Any]:
        state = {name: it for name, it in super().__getstate__().items() if name not in ("_link", "_loans")}
        return state | {"leg": None, "build_options": {**self.build_options, "server": None}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self._begin_process()

    def activate(self, build_on_run: bool = True, **options: Any) -> None:
        for name in options.keys() - _STANDALONE_OPTIONS - {"address", "server"}:
            raise TypeError(f"the spiked device has no option '{name}'; it takes address= or server=")
        if options.get("server") is not None:
            instance(options["server"], Server, "server")
        super().activate(build_on_run, **options)
        link = self._own_link()
        if not (link.server or link.head_start or options.get("server") or options.get("address")):
            link.head_start = HeadStart()

    # The daemon

    @property
    def server(self) -> Server:
        """The connection, which is made at its first use in each process."""
        link, address = self._own_link(), self.build_options.get("address")
        if self.build_options.get("server") is not None:
            return self.build_options["server"]  # type: ignore[no-any-return]
        if link.server is None or address != link.address:
            link.server, link.address = find_server(address, link.head_start), address
            link.head_start = None
        return link.server

    def _own_link(self) -> _Link:
        if self._link.process != os.getpid():
            self._link = _Link()
        return self._link

    def mirror_for(self, model: Model, tick: int) -> Mirror:
        server, link = self.server, self._own_link()
        seed = self.seeds.seed_for(model.timing, tick) if model.layout.draws else 0
        with suppress(SpikedError):  # the host has everything, so a network that is gone is no loss
            last = link.mirror
            if last and last.network.server is server and last.take_over(model, tick, seed):
                return last
        self.drop_mirror()
        link.mirror = Mirror(server, model, tick, seed)
        atexit.register(self.drop_mirror)  # later than the connection's closing, so that it runs earlier
        return link.mirror

    def drop_mirror(self) -> None:
        link = self._own_link()
        mirror, link.mirror = link.mirror, None
        if mirror is not None:
            atexit.unregister(self.drop_mirror)
            mirror.delete()

    def reinit(self) -> None:
        self.drop_mirror()

    # Random numbers

    def seed(self, seed: int | None = None) -> None:
        super().seed(seed)
        self.seeds = Seeds(origin=0 if seed is None else None)

    def get_random_state(self) -> dict[str, Any]:
        return {**super().get_random_state(), "spiked": asdict(self.seeds)}

    def set_random_state(self, state: dict[str, Any]) -> None:
        super().set_random_state(state)
        self.seeds = Seeds(**state.get("spiked", {}))

    # Arrays

    def get_value(self, var: Any, access_data: bool = True) -> Any:
        """Gives a loan: an array over the same memory, which lives as long as any view of it does."""
        if self.leg is not None:
            self.leg.touch(var)
        if self.deferred.shows_recipes:
            return values_of(var)
        self.deferred.fetch(var)
        values = super().get_value(var, access_data)
        if not isinstance(values, np.ndarray) or values.ndim != 1:
            return values
        loan = self._loans[var]() if var in self._loans else None
        if loan is None or loan.__array_interface__ != values.__array_interface__:
            loan = np.asarray(values.data)
            self._loans[var] = weakref.ref(loan)
        return loan

    def is_lent(self, variable: Any) -> bool:
        """Whether Python may see or change it without asking."""
        return variable.device is not self or (
            variable in self._loans and self._loans[variable]() is not None
        )

    def fill_with_array(self, var: Any, arr: Any) -> None:
        if self.leg is not None:
            self.leg.touch(var)
        if self.deferred.is_absent(var):  # one that was fetched keeps its recipe if `restore` changes nothing
            self.deferred.forget(var)
        super().fill_with_array(var, arr)

    set_value = fill_with_array

    def resize(self, var: Any, new_size: Any) -> None:
        self.deferred.resize(var, new_size)

    def variableview_set_with_index_array(self, view: Any, item: Any, value: Any, check_units: bool) -> None:
        is_whole = isinstance(item, slice) and item == slice(None) and view.index_var == "_idx"
        if is_whole and self.leg is None and (recipe := _setup.even_recipe(self, view.variable, value)):
            if check_units:
                fail_for_dimension_mismatch(
                    view.variable.dim, value, f"Incorrect unit for setting variable {view.name}"
                )
            self.deferred.define(view.variable, recipe)
        else:
            VariableView.set_with_index_array.original_function(view, item, value, check_units)

    def spike_queue(self, source_start: int, source_end: int) -> Queue:
        return Queue(source_start, source_end, self.deferred)

    # Code

    def code_object_class(self, codeobj_class: Any = None, fallback_pref: str = "codegen.target") -> Any:
        """Whatever is too small for the daemon runs in NumPy, which has nothing to compile."""
        return NumpyCodeObject

    def code_object(
        self,
        owner: Any,
        name: str,
        abstract_code: Any,
        variables: Any,
        template_name: str,
        variable_indices: Any,
        codeobj_class: Any = None,
        template_kwds: Any = None,
        override_conditional_write: Any = None,
        compiler_kwds: Any = None,
    ) -> Any:
        given = owner, name, abstract_code, variables, template_name, variable_indices

        def kept() -> Code:
            return Code(*given, template_kwds, override_conditional_write)

        def in_numpy() -> Any:
            return RuntimeDevice.code_object(
                self, *given, None, template_kwds, override_conditional_write, compiler_kwds
            )

        if template_name in TEMPLATES:
            return kept()
        if self.leg is None and _setup.may_be_large(owner, template_name):
            return lambda: _setup.run(self, kept()) or in_numpy()()
        return in_numpy()

    def insert_code(self, slot: str, code: str) -> None:
        raise refusal(f"insert_code({slot!r})", "it is foreign code")

    def run(self, *arguments: Any, **keywords: Any) -> None:
        raise refusal("device.run", "each run takes place at once; repeat one with store() and restore()")

    def apply_run_args(self) -> None:
        self.run()

    # Runs

    def prepare(self, network: Any, duration: Any, namespace: Any) -> list[Any]:
        """Sets the clocks and makes the code objects. Returns the network's objects, in order."""
        things: list[Any] = network.sorted_objects
        _check_supported(things)
        network._clocks = {thing.clock for thing in things}
        for clock in network._clocks:
            clock.set_interval(network.t, network.t + duration)
        network.before_run(namespace)
        return things

    def network_store(self, network: Any, *arguments: Any, **keywords: Any) -> None:
        if self.leg is not None:
            self.leg.prepare_to_store()
        Network.store.original_function(network, *arguments, **keywords)

    def network_restore(self, network: Any, *arguments: Any, **keywords: Any) -> None:
        if self.leg is not None:
            raise self.leg.refusal("it restores a network within a run")
        Network.restore.original_function(network, *arguments, **keywords)

    def network_run(
        self,
        network: Any,
        duration: Any,
        report: Any = None,
        report_period: Any = 10 * second,
        namespace: Any = None,
        profile: bool | None = None,
        level: int = 0,
    ) -> None:
        _check_times(duration=duration, report_period=report_period)
        if self.leg is not None:
            raise self.leg.refusal("it starts a run within a run")
        # As Brian2 does: an earlier run's objects form cycles, and hold large arrays and their names.
        if self._own_link().mirror is not None:
            gc.collect()
        namespace = get_local_namespace(level + 2) if namespace is None else namespace
        things = self.prepare(network, duration, namespace)
        if not things:
            return
        run = Run(self, network, duration, report, float(report_period))
        run.go()
        for thing in things:
            if isinstance(thing, Group):
                thing._check_for_invalid_states()
        network.after_run()
        profile = self.build_options.get("profile") if profile is None else profile
        network._profiling_info = (
            [(name, it * second) for name, it in run.seconds.items()] if profile else None
        )


@check_units(duration=second, report_period=second)  # type: ignore[untyped-decorator]
def _check_times(duration: Any, report_period: Any) -> None:
    if duration < 0:
        raise ValueError(f"Function 'run' expected a non-negative duration but got '{duration}'")
