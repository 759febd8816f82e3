"""A Brian2 device. docs/brian2.md says what it supports.

import spiked.brian2
set_device("spiked")
"""

from spiked._extras import require

require("brian2", "brian2")

from brian2.devices.device import all_devices  # noqa: E402

from ._device import SpikedDevice  # noqa: E402
from ._resident import Resident, resident  # noqa: E402

all_devices["spiked"] = SpikedDevice()

__all__ = ["Resident", "SpikedDevice", "resident"]
