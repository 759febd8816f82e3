"""Includes in daemon/ and kernels/ run one way, down the layers of docs/architecture.md."""

import re
from graphlib import CycleError, TopologicalSorter
from pathlib import PurePosixPath

import pytest

from tests.support.daemon import ROOT

# From the top. A file may include its own folder and the layers below, but no other folder of its layer.
LAYERS = [
    ["daemon"],
    ["daemon/server"],
    ["daemon/monitor"],
    ["daemon/rpc"],
    ["daemon/storage"],
    ["daemon/codec"],
    ["daemon/objects"],
    ["daemon/transport", "daemon/scheduler"],
    ["daemon/users"],
    ["daemon/config"],
    ["daemon/base"],
    ["kernels/runtime"],
    ["kernels"],
    ["kernels/cpu", "kernels/cuda"],
    ["kernels/model/general"],
    ["kernels/compile"],
    ["kernels/model"],
    ["kernels/graph", "kernels/readout"],
    ["kernels/base"],
    ["kernels/math"],
]
DEPTH = {PurePosixPath(folder): depth for depth, layer in enumerate(LAYERS) for folder in layer}
KNOWS_PROTOBUF = {"daemon", "daemon/server", "daemon/monitor", "daemon/rpc", "daemon/storage", "daemon/codec"}


def read_includes():
    found = {}
    for path in (*(ROOT / "daemon").rglob("*"), *(ROOT / "kernels").rglob("*")):
        if path.suffix in (".c", ".h", ".cu", ".cuh"):
            names = re.findall(r'^\s*#\s*include\s+["<](.+)[">]', path.read_text(), re.MULTILINE)
            found[path.relative_to(ROOT).as_posix()] = [
                (path.parent / name).resolve().relative_to(ROOT).as_posix()
                if (path.parent / name).exists()
                else name
                for name in names
            ]
    return found


def layer_of(file):
    return next(folder for folder in PurePosixPath(file).parents if folder in DEPTH)


def fault(file, name):
    """Why the file may not include this, if it may not."""
    own = layer_of(file)
    if "protobuf" in name or ".pb-c." in name:
        return None if str(own) in KNOWS_PROTOBUF else "protobuf below the codec"
    if not name.startswith(("daemon/", "kernels/")):
        return "outside the layers" if name.startswith(("client/", "tests/")) else None
    other, folder = layer_of(name), PurePosixPath(name).parent
    if other == own:
        return None if folder in PurePosixPath(file).parents else "from a folder into one inside or beside it"
    return None if DEPTH[other] > DEPTH[own] else "up or across"


@pytest.fixture(scope="module")
def includes():
    if not (ROOT / "daemon").exists():
        pytest.skip("needs the checkout")
    return read_includes()


def test_no_include_goes_up(includes):
    assert len(includes) > 200
    faults = [(file, name, fault(file, name)) for file, names in includes.items() for name in names]
    assert [entry for entry in faults if entry[2]] == []


def test_no_includes_go_round(includes):
    try:
        TopologicalSorter(includes).prepare()
    except CycleError as error:
        pytest.fail(" includes ".join(reversed(error.args[1])))


def test_every_folder_has_a_layer(includes):
    assert {"/".join(PurePosixPath(file).parent.parts[:2]) for file in includes} <= set(map(str, DEPTH))


@pytest.mark.parametrize(
    ("file", "name"),
    [
        ("daemon/objects/network.c", "daemon/rpc/call.h"),
        ("daemon/objects/network.c", "spiked/v1/rpc.pb-c.h"),
        ("daemon/scheduler/scheduler.c", "daemon/transport/transport.h"),
        ("kernels/cpu/run.c", "kernels/engine.h"),
        ("kernels/cpu/run.c", "kernels/cpu/tick/step.h"),
        ("kernels/base/error.c", "daemon/base/log.h"),
    ],
)
def test_a_wrong_include_is_found(file, name):
    assert fault(file, name)
