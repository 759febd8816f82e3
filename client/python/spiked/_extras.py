"""Optional libraries, and the extra that installs each."""

from importlib import import_module
from importlib.util import find_spec
from types import ModuleType


def require(module: str, extra: str) -> ModuleType:
    """Import an optional library, or say which extra of this package brings it."""
    library = module.partition(".")[0]
    if find_spec(library) is None:
        raise ModuleNotFoundError(
            f"this part of spiked needs {library}: pip install 'spiked[{extra}]'", name=library
        )
    return import_module(module)
