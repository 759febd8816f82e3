"""Questions about a graph's wiring: who is up- or downstream, by which paths, and how strongly.

They run in the client, which downloads a graph's edges once.
"""

from spiked._extras import require

require("pandas", "data")
require("scipy", "data")

from spiked.circuits._matrices import connectivity, to_networkx, to_scipy  # noqa: E402
from spiked.circuits._paths import downstream, paths, upstream  # noqa: E402

__all__ = ["connectivity", "downstream", "paths", "to_networkx", "to_scipy", "upstream"]
