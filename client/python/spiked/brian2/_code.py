"""Code objects that keep Brian2's statements, in place of compiling them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from brian2 import get_device, prefs
from brian2.codegen.codeobject import CodeObject
from brian2.codegen.generators.base import CodeGenerator
from brian2.codegen.runtime.numpy_rt import NumpyCodeObject
from brian2.core.names import find_name
from brian2.devices.device import Device


def refusal(name: str, why: str) -> NotImplementedError:
    return NotImplementedError(f"spiked cannot run '{name}': {why}")


class _Checker(CodeGenerator):  # type: ignore[misc]
    """Gives Brian2's own errors and warnings about a block, and leaves its statements as they are."""

    class_name = "numpy"

    def translate_one_statement_sequence(self, statements: list[Any], scalar: bool = False) -> list[Any]:
        self.array_read_write(statements)
        return statements


class Code(CodeObject):  # type: ignore[misc]
    """`scalar` and `vector` hold the statements of each block. Code that runs in a step has one, `None`."""

    def __init__(
        self,
        owner: Any,
        name: str,
        abstract_code: Mapping[str | None, str],
        variables: Mapping[str, Any],
        template_name: str,
        variable_indices: Mapping[str, str],
        template_kwds: Mapping[str, Any] | None,
        override_conditional_write: Any,
    ) -> None:
        name, template = find_name(name), getattr(NumpyCodeObject.templater, template_name)
        super().__init__(owner, abstract_code, variables, variable_indices, template_name, "", {}, name=name)
        checker = _Checker(
            variables,
            variable_indices,
            owner,
            template.iterate_all,
            NumpyCodeObject,
            name,
            template_name,
            override_conditional_write,
            template.allows_scalar_write,
        )
        self.scalar, self.vector, _ = checker.translate(abstract_code, prefs.core.default_float_dtype)
        self.guarded = set(checker.get_conditional_write_vars())
        self.keywords = dict(template_kwds or {})

    def compile_block(self, block: str) -> None:
        pass

    def run_block(self, block: str) -> None:
        """The little that the host does before and after a run."""
        if (block, self.template_name) == ("before_run", "synapses_push_spikes"):
            with get_device().deferred.showing_recipes():
                self.owner.initialise_queue()
        elif (block, self.template_name) == ("after_run", "threshold"):
            self.keywords["eventspace_variable"].get_value()[-1] = 0

    def __call__(self, **keywords: Any) -> None:
        if self.template_name != "statemonitor":
            raise refusal(self.name, "its statements run in the daemon, so Python cannot call them")
        # `record_single_timestep` only copies what the host has.
        given = self.owner, f"{self.name}_once*", self.code, self.variables, self.template_name
        Device.code_object(get_device(), *given, self.variable_indices, NumpyCodeObject, self.keywords)()
