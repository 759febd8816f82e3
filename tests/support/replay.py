"""Runs a case's folder through a real daemon and prints its digest."""

import argparse
import json
import os
from pathlib import Path

from tests.support import cases
from tests.support.daemon import Daemon


def main():
    parser = argparse.ArgumentParser(prog="./dev replay", description=__doc__)
    parser.add_argument("folder", type=Path, help="holds params.json and the case's .npy files")
    parser.add_argument("--backend", choices=("cpu", "cuda"), default=os.environ.get("SPIKED_TEST_BACKEND"))
    arguments = parser.parse_args()
    if not (arguments.folder / "params.json").is_file():
        parser.error(f"{arguments.folder} is not a case: it has no params.json")
    case = cases.load(arguments.folder)
    with Daemon(backend=arguments.backend) as daemon:
        server = daemon.connect()
        print(f"{case.model}: {cases.length(case)} steps on {server.backend}")
        digest = cases.run(cases.network(cases.upload(server, case), case), [cases.length(case)])
    print(json.dumps(digest))


if __name__ == "__main__":
    main()
