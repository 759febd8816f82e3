"""The choices of one import. `read_connectome` documents them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral

from spiked.importing._errors import DataError, listing, quoted

ELECTRICAL_CHOICES = ("drop", "only", "sum")
ID_KINDS = ("integers", "names")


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

    def __post_init__(self) -> None:
        if not isinstance(self.threshold, Integral) or self.threshold < 0:
            raise DataError(f"threshold is {self.threshold!r}, not a number of synapses")
        if self.electrical not in ELECTRICAL_CHOICES:
            choices = listing(ELECTRICAL_CHOICES)
            raise DataError(f"electrical is {quoted(self.electrical)}, not one of {choices}")
        if self.id_kind not in (None, *ID_KINDS):
            raise DataError(f"id_kind is {quoted(self.id_kind)}, not one of {listing(ID_KINDS)}")
        if self.count is not None and self.count_rows:
            raise DataError("count and count_rows exclude each other")
        if self.sign is not None and self.by_transmitter:
            raise DataError("signs come from a sign column or from transmitters, not from both")

    @property
    def by_transmitter(self) -> bool:
        """The user asked for signs from transmitters, whatever else the tables hold."""
        return self.signs is not None or self.transmitter is not None
