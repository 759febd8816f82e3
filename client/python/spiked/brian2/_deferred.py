"""Variables that are recipes. The host gets an array for one only when Python looks at it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

import numpy as np
from brian2.devices.device import RuntimeDevice
from numpy.typing import NDArray

from spiked._local import local

from ._arrays import has_same_bits
from ._recipes import Recipe, Values, ends_of
from ._scratch import evaluate

if TYPE_CHECKING:
    from ._device import SpikedDevice

ENDS = ("_synaptic_pre", "_synaptic_post")


def _held(variable: Any) -> NDArray[Any]:
    values: NDArray[Any] = RuntimeDevice.get_value(variable.device, variable)
    return values


def _deferred(variable: Any) -> Deferred | None:
    """A clock, say, may be another device's."""
    return getattr(variable.device, "deferred", None)


def array_of(variable: Any) -> NDArray[Any]:
    """The host's array itself, whether or not the running network has newer values."""
    if deferred := _deferred(variable):
        deferred.fetch(variable)
    return _held(variable)


def values_of(variable: Any) -> Values:
    """Its recipe if it has one, and otherwise its array."""
    recipe = deferred.recipe_of(variable) if (deferred := _deferred(variable)) else None
    return array_of(variable) if recipe is None else recipe


def overwrite(variable: Any, values: Any) -> None:
    if deferred := _deferred(variable):
        deferred.forget(variable)
    _held(variable)[:] = values


class Deferred:
    """A recipe stays in force until its variable's values change, so looking changes no later run."""

    def __init__(self, device: SpikedDevice) -> None:
        self._device = device
        self._recipes: WeakKeyDictionary[Any, Recipe] = WeakKeyDictionary()
        self._fetched: WeakKeyDictionary[Any, NDArray[Any]] = WeakKeyDictionary()  # to notice changes by
        self._degrees: WeakKeyDictionary[Any, tuple[Any, int]] = WeakKeyDictionary()  # yet to be counted
        self.shows_recipes = False

    def __getstate__(self) -> dict[str, Any]:
        return {
            name: dict(it) if isinstance(it, WeakKeyDictionary) else it for name, it in vars(self).items()
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(
            {name: WeakKeyDictionary(it) if isinstance(it, dict) else it for name, it in state.items()}
        )

    def define(self, variable: Any, recipe: Recipe) -> None:
        self._recipes[variable] = recipe
        self._fetched.pop(variable, None)
        if len(_held(variable)) and self._device.is_lent(variable):  # a view must show the new values
            self.fetch(variable)

    def define_degrees(self, variable: Any, end: Any) -> None:
        """As how many of the present synapses have each neuron at this end."""
        self._degrees[variable] = end, len(end)

    def recipe_of(self, variable: Any) -> Recipe | None:
        if variable in self._fetched and not has_same_bits(_held(variable), self._fetched[variable]):
            self.forget(variable)
        return self._recipes.get(variable)

    def is_absent(self, variable: Any) -> bool:
        return variable in self._degrees or (variable in self._recipes and variable not in self._fetched)

    def fetch(self, variable: Any) -> None:
        if variable in self._degrees:
            end, count = self._degrees[variable]
            overwrite(variable, np.bincount(array_of(end)[:count], minlength=len(variable)))
        elif self.is_absent(variable):
            wanted = self._wanted_with(variable)
            for each, values in zip(
                wanted, self.evaluate(*(self._recipes[it] for it in wanted)), strict=True
            ):
                RuntimeDevice.resize(self._device, each, len(values))
                _held(each)[:] = self._fetched[each] = values

    def _wanted_with(self, variable: Any) -> list[Any]:
        """Whoever looks at one end soon wants the other, and each fetch wires the edges again."""
        recipe = self._recipes[variable]
        if variable.name not in ENDS or recipe.rule is None:
            return [variable]
        ends = ends_of(recipe.rule, len(recipe))
        return [it for it, own in self._recipes.items() if own in ends and self.is_absent(it)]

    def evaluate(self, *recipes: Recipe) -> list[NDArray[Any]]:
        if len(recipes) == 1 and (number := recipes[0].number) is not None:
            return [np.broadcast_to(number, len(recipes[0]))]
        with ExitStack() as stack:
            server = self._device.server
            if server._transport.closed:  # variables outlive a script's `with spiked.local()`
                server = stack.enter_context(local())
            return evaluate(server, recipes)

    def forget(self, variable: Any) -> None:
        """Leaves an ordinary array, whose values are the caller's to set."""
        if variable in self._recipes:
            RuntimeDevice.resize(self._device, variable, len(self._recipes[variable]))
        for table in (self._recipes, self._fetched, self._degrees):
            table.pop(variable, None)

    def resize(self, variable: Any, size: Any) -> None:
        recipe = self._recipes.get(variable)
        if recipe is not None and len(recipe) == size:
            return
        if recipe is not None or (variable in self._degrees and size != len(variable)):
            if size:
                self.fetch(variable)
            self.forget(variable)
        RuntimeDevice.resize(self._device, variable, size)

    @contextmanager
    def showing_recipes(self) -> Iterator[None]:
        """Meanwhile the device gives recipes in place of arrays, for Brian2 to hand on to our own code."""
        self.shows_recipes = True
        try:
            yield
        finally:
            self.shows_recipes = False
