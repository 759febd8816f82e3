"""A Brian2 model as a named network that stays in the daemon."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

import numpy as np
from brian2 import Network as BrianNetwork
from brian2 import Subgroup, get_device, magic_network, second
from brian2.core.namespace import get_local_namespace
from brian2.core.spikesource import SpikeSource
from brian2.core.variables import ArrayVariable, VariableView

from spiked._arguments import each, instance, text, whole
from spiked.descriptions import upload_populations
from spiked.errors import InvalidError
from spiked.network import Network
from spiked.v1 import description_pb2 as pb

from ._code import refusal
from ._device import SpikedDevice
from ._layout import Layout
from ._mirror import fill_in, write_histories
from ._model import Model
from ._seeds import new_seed
from ._stages import MONITORS
from ._timing import Timing

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from spiked._progress import Progress
    from spiked.jobs import Batch
    from spiked.selection import Selection
    from spiked.trials import Trials


class Resident(Network):
    """A network like any other. Its graph has its name, and a group for each of Brian2's."""

    def __init__(self, network: Network, description: pb.Description, spans: Mapping[Any, range]) -> None:
        super().__init__(network.server, network._known, network.graph)
        self.description, self._spans = description, spans

    def neurons(self, group: Any) -> Selection:
        """Those of a Brian2 group or subgroup, for inputs and outputs."""
        parent = group.source if isinstance(group, Subgroup) else group
        if getattr(parent, "id", None) not in self._spans:
            raise InvalidError(f"network {self.name!r} has no neurons of {getattr(group, 'name', group)!r}")
        return self.graph.at(list(self._spans[parent.id][group.start : group.stop]))

    def trials(self, *, progress: Progress = False, **batch: Unpack[Batch]) -> Trials:
        """`Graph.trials`, each from the variables that the model had when it became resident."""
        return self.graph.trials(self.description, progress=progress, **batch)


def _drive(layout: Layout, views: Iterable[Any]) -> list[pb.Stage]:
    stages: dict[str, pb.Stage] = {}
    for view in views:
        variable = instance(view, VariableView, "each of drives").variable
        is_own = (
            isinstance(variable, ArrayVariable)
            and not variable.scalar
            and np.dtype(variable.dtype).kind == "f"
        )
        field = layout.field_of(variable, layout.owner_of(view.group)) if is_own else None
        if field is None or field.owner.ends or field.length or field.assigned or field.owner.name in stages:
            raise InvalidError(
                f"{view.group_name}.{view.name} cannot be driven: a group may have one driven variable, "
                "a real parameter with a value for each neuron, which the model does not assign"
            )
        base = field.owner.add(f"{field.name}_base", field.dtype, get=field.get, unit=field.unit)
        field.assigned = True
        code = f"{field.name} = {base.name} + input_drive"
        stages[field.owner.name] = pb.Stage(owner=field.owner.name, label="drive", code=code)
    return list(stages.values())


def resident(
    name: str,
    network: Any = None,
    *,
    drives: Iterable[Any] = (),
    seed: int | None = None,
    namespace: Mapping[str, Any] | None = None,
) -> Resident:
    """Copies a Brian2 `Network`, or what `run` would collect, to the daemon as it is now, less its monitors.

    Drive inputs add to the variables in `drives`, such as `[group.I]`, in SI units. The network and its graph
    last until they are deleted.
    """
    device = get_device()
    if not isinstance(device, SpikedDevice):
        raise InvalidError("a model can become resident only after set_device('spiked')")
    text(name, "name")
    drives = [drives] if isinstance(drives, VariableView) else each(drives, "drives")
    namespace = get_local_namespace(1) if namespace is None else namespace
    seed = new_seed() if seed is None else whole(seed, "seed")
    if network is None:
        network = magic_network
        network._update_magic_objects(level=1)
    instance(network, BrianNetwork, "network")
    try:
        things = device.prepare(network, 0 * second, namespace)
        things = [thing for thing in things if getattr(thing, "template", "") not in MONITORS]
        if not things:
            raise InvalidError("the Brian2 network is empty")
        timing = Timing(things)
        for operation in timing.operations:
            raise refusal(operation.name, "a resident network runs without Python; step it in a loop instead")
        timing.origin = timing.present()
        layout = Layout()
        groups = [it for it in things if isinstance(it, SpikeSource) and not isinstance(it, Subgroup)]
        owners = {group.id: layout.owner_of(group) for group in groups}
        model = Model(things, timing, layout)
        model.stages[:0] = _drive(layout, drives)
        description = model.outline()
        fill_in(description, layout)
    finally:
        network.after_run()

    with ExitStack() as on_failure:
        graph = on_failure.enter_context(upload_populations(device.server, description, name))
        made = on_failure.enter_context(graph.network(description, name, seed=seed))
        write_histories(made, model, timing.origin, {})
        on_failure.pop_all()
    return Resident(
        made, description, {key: range(it.first, it.first + it.count) for key, it in owners.items()}
    )
