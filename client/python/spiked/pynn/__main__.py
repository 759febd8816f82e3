"""python -m spiked.pynn SCRIPT [ARGUMENTS]: for a script that takes a simulator's name, here `spiked`."""

import runpy
import sys
from pathlib import Path

if len(sys.argv) < 2 or not Path(sys.argv[1]).is_file():
    sys.exit(__doc__)
del sys.argv[0]
sys.path[0] = str(Path(sys.argv[0]).resolve().parent)
runpy.run_path(sys.argv[0], run_name="__main__")
