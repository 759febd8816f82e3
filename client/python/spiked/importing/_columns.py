"""The names that published tables give to each kind of column."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from spiked.importing._errors import DataError, listing, option, quoted


def key(name: str) -> str:
    """What is left of a name without letter case, spaces and punctuation."""
    return "".join(filter(str.isalnum, name.casefold()))


def snake_case(name: str) -> str:
    """`somaSide` and `Soma Side` as `soma_side`, which can be a keyword argument."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", name.replace("(s)", "s").replace("(S)", "s"))
    return "_".join(re.findall(r"[^\W_]+", words.casefold()))


@dataclass(frozen=True)
class Role:
    """What a column is for. Each tier is a list of keys, and earlier tiers win."""

    option: str
    tiers: tuple[str, ...]
    chosen: str | None = None

    def named(self, chosen: str | None) -> "Role":
        return replace(self, chosen=chosen)

    def _best(self, header: Sequence[str]) -> tuple[int, list[int]]:
        if self.chosen is not None and self.chosen in header:
            return 1, [i for i, name in enumerate(header) if name == self.chosen]
        keys = [key(name) for name in header]
        tiers = self.tiers if self.chosen is None else (key(self.chosen),)
        for rank, tier in enumerate(tiers):
            if found := [i for i, name in enumerate(keys) if name in tier.split()]:
                return len(tiers) - rank, found
        return 0, []

    def matches(self, header: Sequence[str]) -> list[int]:
        return self._best(header)[1]

    def evidence(self, header: Sequence[str]) -> int:
        """How strongly a row suggests that it is a header with this column; 0 for not at all."""
        return self._best(header)[0]

    def find(self, header: Sequence[str], label: str) -> int | None:
        """The column with this role, if there is one. A chosen column must be there."""
        found = self.matches(header)
        if len(found) > 1:
            raise DataError(
                f"{label}: the columns {listing(header[i] for i in found)} could each be the "
                f"{self.option.removesuffix('_column')}; keep one, or choose with {option(self.option)}"
            )
        if not found and self.chosen is not None:
            raise DataError(self.absent(header, label))
        return found[0] if found else None

    def need(self, header: Sequence[str], label: str) -> int:
        found = self.find(header, label)
        if found is None:
            raise DataError(self.absent(header, label))
        return found

    def absent(self, header: Sequence[str], label: str) -> str:
        if self.chosen is not None:
            return f"{label}: no column {quoted(self.chosen)} among {listing(header)}"
        return (
            f"{label}: no {self.option.removesuffix('_column')} column among {listing(header)}; "
            f"name it with {option(self.option)}"
        )


def _end(name: str, short: str, words: str) -> Role:
    """One end of an edge. Ids come before names, and names before positions in a list."""
    ids = "{0}rootid {0}ptrootid {0}synapticid {0}id bodyid{0} body{0} rootid{0} {0}body {0}bodyid"
    return Role(
        name,
        (
            f"{ids.format(short)} {name}id",
            f"{short} {short}synaptic {short}neuron {short}synapticneuron {name} {words}",
            f"{short}synapticindex",
        ),
    )


SOURCE = _end("source", "pre", "src from origin")
TARGET = _end("target", "post", "dst to destination")

SIGNED_COUNTS = "excitatoryxconnectivity signedweight signedcount signedsyncount"
COUNT = Role(
    "count",
    (
        SIGNED_COUNTS,
        "syncount weight weights count connectivity synapses nsyn nsynapses numsynapses "
        "synapsecount numberofconnections",
    ),
)
SIGN = Role("sign", ("sign", "excitatory"))
TRANSMITTER = Role(
    "transmitter",
    (
        "consensusnt",
        "nttype",
        "topnt",
        "predictednt neurotransmitterpredicted",
        "nt neurotransmitter transmitter",
    ),
)
NEURON = Role(
    "id_column",
    (
        "rootid ptrootid bodyid body flywireid neuronid",
        "id",
        "neuron cell",
        "name neuronname cellname",
    ),
)
COMPLETED = Role("completed", ("completed",))
