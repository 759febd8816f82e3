"""Names for populations and projections, from the labels that other tools' models have."""

import re
from collections.abc import Container
from itertools import count

RESERVED = frozenset(
    {"i", "j", "edge", "edge_count", "spike", "step", "dt", "t", "graph_weight", "pi", "inf"}
    | {"input_drive", "input_rate", "input_events", "input_waiver"}
    | {"true", "false", "True", "False", "and", "or", "not", "if", "else"}
)


def name_from(label: str, *taken: Container[str]) -> str:
    """It has no two underscores in a row and none first, so such names are free for the caller's own use."""
    stem = "_".join(re.findall(r"[A-Za-z0-9]+", label[:60])) or "cells"
    if stem[0].isdigit() or stem in RESERVED:
        stem = f"the_{stem}"
    names = (stem + f"_{k}" * (k > 1) for k in count(1))
    return next(name for name in names if not any(name in each for each in taken))
