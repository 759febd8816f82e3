"""The names of transmitters, and the rule that gives each a sign."""

import re
from collections.abc import Mapping

from spiked.importing._columns import key
from spiked.importing._errors import DataError, listing, quoted

OPEN = 2  # in place of a sign that nothing has decided yet
DEFAULT_RULE = {
    "acetylcholine": 1,
    "dopamine": 1,
    "octopamine": 1,
    "serotonin": 1,
    "tyramine": 1,
    "gaba": -1,
    "glutamate": -1,
    "histamine": -1,
    "unknown": 1,
}
FAST = {"acetylcholine", "gaba", "glutamate", "histamine", "glycine"}
_SPELLINGS = {
    "acetylcholine": "ach cholinergic chol",
    "dopamine": "da dop dopa dopaminergic",
    "octopamine": "oct oa octopaminergic octapamine",
    "serotonin": "ser sero 5ht serotonergic",
    "tyramine": "tyr tyraminergic",
    "gaba": "gabaergic",
    "glutamate": "glut glu glutamatergic",
    "glycine": "gly glycinergic",
    "histamine": "hist his ha histaminergic",
    "unknown": "unk unclear uncertain unassigned undetermined none na nan null",
}
_FULL_NAMES = {short: name for name, words in _SPELLINGS.items() for short in words.split()}
# Peptides and gases, and findings of what a neuron lacks, say nothing about its sign.
_SIGNLESS = re.compile(
    r"\w*(?:amide|peptide|peptidergic|kinin|statin|suppressin|negative)\w*|s?npf|pdf|dh\d+|nitricoxide|no"
    r"|(?:flp|nlp|ins|d?ilp)\d+|ast[abc]|proctolin|corazonin|hugin|ccap|mip|tk"
)


def transmitter(text: str) -> str:
    word = key(text) or "unknown"
    return _FULL_NAMES.get(word, word)


def transmitters(text: str) -> set[str]:
    """Those that one cell lists. A remark in brackets, such as a confidence, is skipped."""
    found = set()
    for part in re.split(r"[;,/+&|_]|\band\b", re.sub(r"\([^)]*\)", "", text)):
        name = transmitter(part)
        if "negative" in name or name in DEFAULT_RULE or name in FAST:
            found.add(name)
        else:
            words = {transmitter(word) for word in re.split(r"[\s-]+", part)}
            found |= words if words <= DEFAULT_RULE.keys() | FAST else {name}
    return found


def is_transmitter(text: str) -> bool:
    return bool(transmitters(text) & (DEFAULT_RULE.keys() - {"unknown"} | FAST))


class Rule:
    def __init__(self, changes: Mapping[str, int] | None) -> None:
        self.signs = dict(DEFAULT_RULE)
        self._seen: set[str] = set()
        for name, sign in (changes or {}).items():
            if sign not in (1, 0, -1):
                raise DataError(f"the sign of {quoted(name)} is {sign!r}, not 1, -1 or 0")
            self.signs[transmitter(name)] = int(sign)

    def sign(self, text: str, place: str) -> int:
        """Of a cell's transmitters, the fast ones decide."""
        whole = transmitter(text)
        names = {whole} if whole in self.signs else transmitters(text)
        self._seen |= names
        names = {x for x in names - {"unknown"} if x in self.signs or not _SIGNLESS.fullmatch(x)}
        deciding = names & FAST or names
        how = f"with signs={{{quoted(text)}: 1}} or --signs NAME=1 (or -1, or 0 to leave it out)"
        if deciding - self.signs.keys():
            raise DataError(f"{place} is not a transmitter that the sign rule knows; add it {how}")
        signs = {self.signs[name] for name in deciding}
        if len(signs) > 1:
            raise DataError(f"{place} lists transmitters of opposite signs; give the mixture its own {how}")
        return signs.pop() if signs else OPEN

    def refuse_misspelt(self) -> None:
        if unused := self.signs.keys() - DEFAULT_RULE.keys() - self._seen:
            raise DataError(
                f"signs: no neuron has the transmitter {listing(sorted(unused))}; "
                f"the tables have {listing(sorted(self._seen))}"
            )

    def __str__(self) -> str:
        groups = {"+1": 1, "-1": -1, "left out": 0}
        named = {x: [k for k, sign in self.signs.items() if sign == groups[x]] for x in groups}
        return "; ".join(f"{', '.join(names)} {label}" for label, names in named.items() if names)
