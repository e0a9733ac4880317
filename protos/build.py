"""Compile the .proto files here into the descriptor set that the package ships: python protos/build.py"""

import subprocess
import sys
from pathlib import Path

SOURCES = Path(__file__).resolve().parent
SHIPPED = SOURCES.parent / "unitylab" / "wire" / "messages.binpb"


def compile_to(target: Path) -> None:
    names = sorted(source.name for source in SOURCES.glob("*.proto"))
    options = ["--proto_path=.", "--include_imports", f"--descriptor_set_out={target}"]
    subprocess.run([sys.executable, "-m", "grpc_tools.protoc", *options, *names], cwd=SOURCES, check=True)


if __name__ == "__main__":
    compile_to(SHIPPED)
