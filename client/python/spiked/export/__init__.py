"""Results for other tools: Parquet, NWB, Neo and xarray. Times are in seconds, and ids stay exact."""

from spiked.export._neo import to_neo
from spiked.export._nwb import to_nwb
from spiked.export._parquet import to_parquet
from spiked.export._xarray import to_xarray

__all__ = ["to_neo", "to_nwb", "to_parquet", "to_xarray"]
