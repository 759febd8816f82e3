"""The columns that say what a row of edges is: chemical, electrical, restated or undirected."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import PurePath

import numpy as np
from numpy.typing import NDArray

from spiked.importing._cells import Vocabulary
from spiked.importing._columns import key
from spiked.importing._errors import DataError, listing, option
from spiked.importing._polarity import FLAGS, is_polarity
from spiked.importing._rows import Kind
from spiked.importing._table import Block

_USUAL_NAME = re.compile(
    r"(?:synapse|synaptic|syn|connection|conn|edge|link)?(?:typ|type|kind)|direction|relation"
)
_ELECTRICAL = r"ele[ck]tri\w*|elec|gap(?:j\w*)?|gj|ej"
# Words that mean this in any column, and codes that do only in a column of nothing else.
_WORDS = {
    Kind.CHEMICAL: (
        r"chemi(?:cal|sch|que)\w*|chem|send(?:joint|poly)?",
        r"s|sp|c|cs|nmj|neuromuscular\w*|synapse|directed|sends|sent",
    ),
    Kind.RESTATED: (r"receive[ds]?(?:joint|poly)?", r"r|rp"),
    Kind.ELECTRICAL: (_ELECTRICAL, r"e|g"),
    Kind.UNDIRECTED: (r"undirected", r"mutual|bidirectional"),
}
_SIDES = {
    Kind.CHEMICAL: r"out|outputs?|outgoing|downstream|efferent",
    Kind.RESTATED: r"in|inputs?|incoming|upstream|afferent",
}
_COMPARTMENTS = {"aa", "ad", "da", "dd"}  # axon to dendrite, and so on


def names_gap_junctions(name: str) -> bool:
    """Whether a file or sheet of this name holds gap junctions and nothing else."""
    text = " ".join(re.findall(r"[a-z]+", PurePath(name).name.casefold()))
    mixed = re.search(
        r"\b(?:no|non|not|with|without|wo|and|plus|minus|all|excl\w*|incl\w*|chem\w*|syn)\b", text
    )
    return not mixed and re.search(r"\bgap ?j|\belectrical\b", text) is not None


def _kind(text: str, codes: bool) -> Kind | None:
    for kind, (words, short) in _WORDS.items():
        if re.fullmatch(f"{words}|{short}|{_SIDES.get(kind, words)}" if codes else words, key(text)):
            return kind
    return None


@dataclass
class KindColumn:
    column: int
    flag: bool = False  # true for electrical rows
    vocabulary: Vocabulary = field(default_factory=Vocabulary)

    def read(self, block: Block, lenient: bool) -> NDArray[np.uint8]:
        """`lenient` takes unknown words as chemical."""
        codes = self.vocabulary.encode(block, self.column)
        kinds = []
        for text, place in zip(self.vocabulary.texts, self.vocabulary.places, strict=True):
            kind = _kind(text, codes=True)
            if self.flag and key(text) in FLAGS:
                kind = Kind.ELECTRICAL if FLAGS[key(text)] else Kind.CHEMICAL
            if kind is None and not (lenient or is_polarity(text)):
                raise DataError(f"{place} is neither chemical nor electrical")
            kinds.append(kind or Kind.CHEMICAL)
        result: NDArray[np.uint8] = np.array(kinds, np.uint8)[codes]
        return result


def find_kinds(
    sample: Block, texts: Mapping[int, Iterable[str]], lenient: bool, notes: list[str]
) -> list[KindColumn]:
    """They are known by their values, since their names vary. `texts` has each spare column's."""
    found, unknown = [], []
    # Beside a column "chemical", the column "electrical" counts junctions, and is no flag.
    counts_both = any(key(name).startswith("chem") for name in sample.table.header)
    for column, values in texts.items():
        name, keys = key(sample.table.header[column]), {key(text) for text in values}
        usual, kinds = _USUAL_NAME.fullmatch(name), {_kind(text, codes=True) for text in keys}
        is_flag = re.fullmatch(f"(?:is)?(?:{_ELECTRICAL})", name) and not counts_both
        if is_flag and keys and keys <= FLAGS.keys():
            found.append(KindColumn(column, flag=True))
        elif (
            any(_kind(text, codes=False) is not None for text in keys)
            # A lone E may mean excitatory, and a lone R the right side.
            or (keys - {"e"} and None not in kinds and (usual or {"sp", "rp"} <= keys or {"s", "r"} <= keys))
        ):
            found.append(KindColumn(column))
        elif usual and len(keys) > 1 and not all(map(is_polarity, values)):
            unknown.append((column, keys))
    for column, keys in () if found else unknown:
        name, values = sample.table.header[column], sorted(texts[column])
        if not lenient and max(map(len, keys)) <= 2 and not keys <= _COMPARTMENTS:
            raise DataError(
                f"{sample.table.label}: the codes {listing(values, 5)} in column {name!r} may mark gap "
                "junctions; spell them as chemical and electrical or, to sum all rows, "
                f"pass {option('electrical', 'sum')}"
            )
        notes.append(f"rows are taken as chemical whatever their {name}: {listing(values, 5)}")
    return found
