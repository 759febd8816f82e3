"""Large `connect` calls and string initialisers, which the daemon works out and the host then holds."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any

import numpy as np
from brian2 import prefs
from brian2.core.preferences import BrianPreference
from numpy.typing import NDArray

from spiked.v1 import description_pb2 as pb

from . import _terms as terms
from ._code import Code
from ._daemon import scratch_graph, scratch_name
from ._layout import Field, Layout, Owner, array_of
from ._mirror import fill_in, read
from ._scope import SOURCE, TARGET, Position, Scope
from ._seeds import new_seed
from ._terms import Term

if TYPE_CHECKING:
    from ._device import SpikedDevice

prefs.register_preferences(
    "devices.spiked",
    "Preferences of the spiked device",
    large_setup=BrianPreference(
        default=2**24,
        docs="""From so many tested pairs, synapses or values on, a `connect` call or a string initialiser
        runs in the daemon, with its random numbers. A smaller one runs in NumPy, with NumPy's.""",
    ),
)
_CONNECT, _INITIALISE = "synapses_create_generator", "group_variable_set_conditional"
_ENDS = ("_synaptic_pre", "_synaptic_post")
_MOST_PAIRS = 2**34  # the daemon's limit


class _Tables(Layout):
    """Every array is a table of the first population's, so no synapses travel unless they are read."""

    def _home(self, variable: Any) -> None:
        return None

    def field_of(self, variable: Any, user: Owner) -> Field:
        return super().field_of(variable, next(iter(self.owners.values())))


class _Inlining(Scope):
    """Each name that statements assign comes to stand for its whole expression."""

    def inline(self, block: str) -> None:
        self.lines([*self.code.scalar[block], *self.code.vector[block]])

    def is_stored(self, name: str) -> bool:
        return False

    def named(self, value: Term) -> Term:
        return value

    def argument(self, value: Term) -> Term:
        if self.layout.draws:
            raise self.refusal("a draw would be repeated wherever the function uses its argument")
        return value

    def position(self, name: str) -> Position:
        index = self.code.variable_indices[name]  # `connect` has temporaries for the ends of a pair
        return Position(self.temporaries[index]) if index in self.temporaries else super().position(name)


def may_be_large(group: Any, template: str) -> bool:
    if template == _CONNECT:
        return bool(len(group.source) * len(group.target) >= prefs.devices.spiked.large_setup)
    return template == _INITIALISE and bool(len(group) >= prefs.devices.spiked.large_setup)


def run(device: SpikedDevice, code: Code) -> bool:
    """False if it is small after all, or of a form that only NumPy can do."""
    try:
        return _connect(device, code) if code.template_name == _CONNECT else _initialise(device, code)
    except NotImplementedError:
        return False


def _evaluate(
    device: SpikedDevice, layout: Layout, paths: list[str], wiring: pb.Projection | None = None
) -> list[NDArray[Any]]:
    description = layout.outline()
    fill_in(description, layout)
    description.dt_ms, description.seed = 1, new_seed() if layout.draws else 0
    if wiring is not None:
        description.projections[0].MergeFrom(wiring)
    with (
        scratch_graph(device.server, layout.neurons) as graph,
        graph.network(description, scratch_name(), seed=description.seed) as network,
    ):
        return [read(network, [path])[path] for path in paths]


def _initialise(device: SpikedDevice, code: Code) -> bool:
    name = code.vector["statement"][-1].var if code.vector["statement"] else ""
    variable = code.variables.get(name)
    if variable is None or code.variable_indices[name] != "_idx" or len(variable) != len(code.owner):
        return False
    layout = _Tables()
    tables, results = layout.add_population("tables", 1), layout.add_population("results", 1)
    scope = _Inlining(layout, None, code, tables)
    scope.inline("condition")
    scope.inline("statement")
    guards = [guard for guard in [scope.read("_cond")] if guard.text != "True"]
    if name in code.guarded:
        guards.append(scope.value_at(variable.conditional_write, scope.own).term)
    value = terms.converted(scope.read(name), terms.kind_of(variable.dtype))
    if guards:
        value = terms.where(terms.logic("and", *guards), value, scope.value_at(variable, scope.own).term)
    result = results.add("values", variable.dtype, length=len(variable), expression=value.text)
    variable.set_value(_evaluate(device, layout, [result.path])[0])
    return True


def _is_plain(code: Code) -> bool:
    """Whether it offers each pair once, source by source."""
    given, span = code.keywords, code.keywords["iterator_kwds"]
    return bool(
        (given["outer_index"], given["element"]) == ("i", given["inner_variable"])
        and (span["low"], span["high"], span["step"]) == ("0", "N_post", "1")
        and span.get("sample_size") != "fixed"
        and re.search(r"^_n = 1$", code.code["update"], re.MULTILINE)
    )


def _connect(device: SpikedDevice, code: Code) -> bool:
    if not _is_plain(code):
        return False
    synapses, layout = code.owner, _Tables()
    tables = layout.add_population("tables", 1)
    sources, targets = (layout.add_population(it, len(getattr(synapses, it))) for it in ("source", "target"))
    offsets = [int(synapses.variables[it].get_value()) for it in ("_source_offset", "_target_offset")]
    scope = _Inlining(layout, None, code, tables)
    scope.temporaries = {"_i": SOURCE, code.keywords["inner_variable"]: TARGET}
    scope.temporaries |= {"_raw_pre_idx": terms.shifted(SOURCE, offsets[0])}
    scope.temporaries |= {"_raw_post_idx": terms.shifted(TARGET, offsets[1])}
    for block in ("setup_iterator", "generator_expr", "create_cond"):
        scope.inline(block)

    edges = layout.add_projection("synapses", sources, targets, (), ())
    # State is kept, whereas each read of a constant or of the edges' own ends would wire them again.
    paths = [edges.add(f"end_{it}", np.int32, expression=it, assigned=True).path for it in "ij"]
    condition = terms.converted(scope.read("_cond"), "boolean")
    chance = scope.read("_iter_p") if code.keywords["iterator_func"] == "sample" else terms.literal(1)
    layout.draws |= chance.text != "1"
    p, pairs = _number(chance, layout), sources.count * targets.count
    if p is None or not prefs.devices.spiked.large_setup <= p * pairs <= min(pairs, _MOST_PAIRS):
        return False
    if p == 1 and condition.text != "True":
        wiring = pb.Projection(probability_expression=terms.call("float", "real", condition).text)
    else:
        wiring = pb.Projection(probability=p)
        if condition.text != "True":
            paths.append(edges.add("kept", bool, expression=condition.text, assigned=True).path)

    i, j, *kept = _evaluate(device, layout, paths, wiring)
    before, chosen = len(synapses), kept[0].view(bool) if kept else slice(None)
    for name, ends, offset in zip(_ENDS, (i[chosen], j[chosen]), offsets, strict=True):
        synapses.variables[name].resize(before + len(ends))
        np.add(ends, offset, out=array_of(synapses.variables[name])[before:])
    synapses._resize(len(synapses.variables["_synaptic_pre"]))
    synapses._update_synapse_numbers(before)
    return True


def _number(term: Term, layout: Layout) -> float | None:
    """Its value, if it is a literal or one shared field."""
    for field in layout.fields():
        if field.shared and field.path == term.text:
            return float(field.values()[0])
    try:
        return float(term.text)
    except ValueError:
        return None
