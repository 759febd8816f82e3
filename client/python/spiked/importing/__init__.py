"""Read a connectome from the files that its makers publish. Nothing here needs a daemon."""

from spiked._extras import require

require("pyarrow", "data")

from spiked.importing._connectome import Connectome, shuffled  # noqa: E402
from spiked.importing._errors import DataError, DataWarning  # noqa: E402
from spiked.importing._read import read_connectome  # noqa: E402

__all__ = ["Connectome", "DataError", "DataWarning", "read_connectome", "shuffled"]
