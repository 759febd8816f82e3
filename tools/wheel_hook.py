"""Generates the protocol's Python modules while a wheel is built."""

import re
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class ProtocolHook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self.scratch = TemporaryDirectory()
        # An editable install imports from the checkout, so its modules must be written there.
        editable = version == "editable"
        output = Path(self.root, "client/python") if editable else Path(self.scratch.name)
        proto = Path(self.root, "proto")
        protoc = [sys.executable, "-m", "grpc_tools.protoc", f"-I{proto}"]
        schemas = sorted(proto.glob("spiked/v1/*.proto"))
        subprocess.run([*protoc, f"--python_out={output}", f"--pyi_out={output}", *schemas], check=True)
        package = output / "spiked/v1"
        (package / "__init__.py").touch()
        if not editable:
            build_data["force_include"][str(package)] = "spiked/v1"

        # Generated modules refuse a protobuf library older than their compiler.
        header = next(package.glob("*_pb2.py")).read_text()
        (oldest,) = re.findall(r"Protobuf Python Version: ([\d.]+)", header)
        build_data["dependencies"].append(f"protobuf>={oldest}")

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.scratch.cleanup()
