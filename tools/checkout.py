"""Where the checkout is, and which files belong to it."""

import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build"


def project_files(paths: list[Path]) -> list[Path]:
    """The files that git tracks, or would, under `paths` (all if none), relative to the root."""
    listing = subprocess.check_output(
        ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", *paths],
        cwd=ROOT,
        text=True,
    )
    return [Path(name) for name in listing.split("\0") if (ROOT / name).is_file()]
