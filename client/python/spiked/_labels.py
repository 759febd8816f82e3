"""What to call neurons in tables and figures."""

from contextlib import suppress

from .errors import NotFoundError
from .selection import Selection


def labels(neurons: Selection) -> list[str]:
    """Each neuron's name, or else its type, or else its id."""
    known = neurons.names
    if known is None:
        with suppress(NotFoundError):
            known = neurons.annotation("cell_type")
    ids = [str(neuron) for neuron in neurons]
    return ids if known is None else [label or neuron for label, neuron in zip(known, ids, strict=True)]
