"""A page that shows a network's activity, and steers it. `Network.view` starts one."""

from spiked._extras import require

require("aiohttp", "view")

from spiked.view._viewer import Viewer  # noqa: E402

__all__ = ["Viewer"]
