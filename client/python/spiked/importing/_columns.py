"""The names that published tables give to each kind of column."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from spiked.importing._errors import DataError, listing, option, quoted

# Neo4j's bulk format, which neuPrint exports: `weight:int`, `:START_ID(Body-ID)`.
_TYPED = re.compile(
    r"(.*):(?:(START_ID|END_ID|ID|LABEL|TYPE)(?:\(.*\))?"
    r"|(?:int|long|short|byte|float|double|boolean|char|string|point|\w*date\w*)(?:\[\])?(?:\{.*\})?)"
)


def _untyped(name: str) -> str:
    typed = _TYPED.fullmatch(name)
    return (typed[1] or typed[2] or "") if typed else name


@lru_cache(maxsize=1 << 12)
def key(name: str) -> str:
    """What is left of a name without letter case, spaces and punctuation."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", _untyped(name)).casefold()))


def snake_case(name: str) -> str:
    """`somaSide` and `Soma Side` as `soma_side`, which can be a keyword argument."""
    name = _untyped(name).replace("(s)", "s").replace("(S)", "s")
    words = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", name)
    return "_".join(re.findall(r"[^\W_]+", words.casefold()))


def words(name: str) -> set[str]:
    """`predictedNT` as `predicted` and `nt`."""
    return set(snake_case(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", _untyped(name))).split("_"))


@dataclass(frozen=True)
class Role:
    """What a column is for. Each tier lists patterns for keys, and earlier tiers win."""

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
            pattern = re.compile("|".join(tier.split()))
            if found := [i for i, name in enumerate(keys) if name and pattern.fullmatch(name)]:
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
            + (" or, if the table has no header, add one" if any(map(str.isdecimal, header)) else "")
        )


def _end(name: str, short: str, words: str, neutral: str) -> Role:
    """One end of an edge. Ids come before names, and names before positions in a list."""
    ids = "{0}rootid {0}ptrootid {0}synapticid {0}id bodyid{0} body{0} rootid{0} {0}body {0}bodyid"
    either = f"(?:{words.replace(' ', '|')}|{name}|{short}|{short}synaptic)"
    return Role(
        name,
        (
            f"{ids.format(short)} {name}id",
            f"{short} {short}synaptic {short}neuron {short}synapticneuron {name} {words}",
            f"{short}synapticindex",
            f"{either}(?:neuron|cell|node|skeleton|sk|root|body)?id (?:neuron|cell|node)?id{either}",
            f"{either}(?:neuron|cell|node)?(?:name)? (?:neuron|cell|node){either} {neutral}",
        ),
    )


SOURCE = _end("source", "pre", "src from origin", "startid sender (?:neuron|cell|node)[1a]")
TARGET = _end("target", "post", "dst to destination", "endid receiver (?:neuron|cell|node)[2b]")

SIGNED_COUNTS = "excitatoryxconnectivity signedweight signedcount signedsyncount"
COUNT = Role(
    "count",
    (
        SIGNED_COUNTS,
        "syncount weight weights count connectivity synapses nsyn nsynapses numsynapses "
        "synapsecount numberofconnections",
        "nbr numberofsynapses numsyn n w",
    ),
)
SIGN = Role("sign", ("sign", "excitatory"))
TRANSMITTER = Role(
    "transmitter",
    (
        "consensusnt",
        "nttype",
        "topnt",
        "(?:verified|known)(?:nt|neurotransmitter)(?:type)? (?:nt|neurotransmitter)verified",
        "predictednt(?:type)? neurotransmitterpredicted",
        "nt neurotransmitter transmitter",
    ),
)
NEURON = Role(
    "id_column",
    (
        r"banc\d+id",
        "rootid ptrootid bodyid body flywireid neuronid",
        "id",
        "neuron cell",
        "name neuronname cellname",
        r"root(?:id)?\d+ cellid nodeid node skeletonid skid segmentid",
    ),
)
COMPLETED = Role("completed", ("completed",))
