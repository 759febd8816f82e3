"""The choices of one import. `read_connectome` documents them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral

from spiked.importing._errors import DataError, listing, quoted

ELECTRICAL_CHOICES = ("drop", "only", "sum")
ID_KINDS = ("integers", "names")
MATRIX_ROWS = ("sources", "targets")
LETTER_CASES = ("merge", "keep")


@dataclass(frozen=True)
class Options:
    threshold: int
    signs: Mapping[str, int] | None
    electrical: str
    source: str | None
    target: str | None
    count: str | None
    count_rows: bool
    sign: str | None
    transmitter: str | None
    id_column: str | None
    id_kind: str | None
    listed_only: bool
    where: Mapping[str, str | Sequence[str]]
    keep_order: bool
    encoding: str
    unsigned: bool
    matrix_rows: str | None
    letter_case: str | None
    for_description: bool

    def __post_init__(self) -> None:
        if not isinstance(self.threshold, Integral) or self.threshold < 0:
            raise DataError(f"threshold is {self.threshold!r}, not a number of synapses")
        for name, choices in (
            ("electrical", ELECTRICAL_CHOICES),
            ("id_kind", (None, *ID_KINDS)),
            ("matrix_rows", (None, *MATRIX_ROWS)),
            ("letter_case", (None, *LETTER_CASES)),
        ):
            if (value := getattr(self, name)) not in choices:
                raise DataError(f"{name} is {quoted(value)}, not one of {listing(filter(None, choices))}")
        if self.for_description and self.threshold > 1:
            raise DataError(
                "threshold counts the synapses of a pair, but for_description keeps every row apart"
            )
        if self.count is not None and self.count_rows:
            raise DataError("count and count_rows exclude each other")
        if self.sign is not None and self.by_transmitter:
            raise DataError("signs come from a sign column or from transmitters, not from both")
        if self.unsigned and (self.sign is not None or self.by_transmitter):
            raise DataError("unsigned excludes sign, signs and transmitter")

    @property
    def by_transmitter(self) -> bool:
        """The user asked for signs from transmitters, whatever else the tables hold."""
        return self.signs is not None or self.transmitter is not None
