"""What hatchling adds to the client's sources: the protocol's modules and, where they run, the programs."""

import os
import platform
import re
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from hatchling.metadata.plugin.interface import MetadataHookInterface

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))  # hatchling loads this file by its path


def holds_programs() -> bool:
    library, version = platform.libc_ver()
    return (
        os.environ.get("SPIKED_DAEMON") != "0"
        and (sys.platform, platform.machine(), library) == ("linux", "x86_64", "glibc")
        and tuple(map(int, version.split(".")[:2])) >= (2, 28)
    )


class Commands(MetadataHookInterface):
    """The client alone has none, so that it hides no `spiked` that was installed in another way."""

    def update(self, metadata: dict[str, Any]) -> None:
        names = ("spiked", "spikectl") if holds_programs() else ()
        metadata["scripts"] = {name: f"spiked_programs:{name}" for name in names}


class Contents(BuildHookInterface):  # type: ignore[type-arg]
    def dependencies(self) -> list[str]:
        return ["auditwheel>=6.4", "patchelf>=0.17", "py-rattler>=0.30,<0.31"] if holds_programs() else []

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self.scratch = TemporaryDirectory()
        # An editable install imports from the checkout, so what is generated must be written there.
        self.editable = version == "editable"
        output = Path(self.root, "client/python") if self.editable else Path(self.scratch.name)
        generated = [self.generate_protocol(output, build_data)]
        self.repair: Callable[[Path], None] | None = None
        if holds_programs():
            generated.append(self.build_programs(output, build_data))
        if not self.editable:
            for folder in generated:
                build_data["force_include"][str(folder)] = folder.relative_to(output).as_posix()

    def generate_protocol(self, output: Path, build_data: dict[str, Any]) -> Path:
        proto = Path(self.root, "proto")
        protoc = [sys.executable, "-m", "grpc_tools.protoc", f"-I{proto}"]
        schemas = sorted(proto.glob("spiked/v1/*.proto"))
        subprocess.run([*protoc, f"--python_out={output}", f"--pyi_out={output}", *schemas], check=True)
        package = output / "spiked/v1"
        (package / "__init__.py").touch()

        # Generated modules refuse a protobuf library older than their compiler.
        header = next(package.glob("*_pb2.py")).read_text()
        (oldest,) = re.findall(r"Protobuf Python Version: ([\d.]+)", header)
        build_data["dependencies"].append(f"protobuf>={oldest}")
        return package

    def build_programs(self, output: Path, build_data: dict[str, Any]) -> Path:
        from tools import notices
        from tools.wheel import native

        build = native.NativeBuild()
        folder = output / "spiked_programs/bin"
        folder.mkdir(parents=True, exist_ok=True)
        for program in build.compile():
            (folder / program.name).unlink(missing_ok=True)
            (folder / program.name).symlink_to(program)
        written = Path(self.scratch.name, notices.FILE_NAME)
        written.write_text(build.notices(), encoding="utf-8")
        build_data["extra_metadata"][str(written)] = notices.FILE_NAME
        build_data.update(tag=f"py3-none-{native.PLATFORM}", pure_python=False)
        self.repair = None if self.editable else build.repair
        return folder

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        if self.repair:
            self.repair(Path(artifact_path))
        self.scratch.cleanup()
