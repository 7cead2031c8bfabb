"""Writes the package's own description of its protocol, as a FileDescriptorSet."""

import importlib
import sys
from typing import Any

from google.protobuf.descriptor_pb2 import FileDescriptorSet
from yt.yt.flow.library.python.companion._proto_compat import ensure_proto_imports

files: dict[str, bytes] = {}


def add(file: Any) -> None:
    for dependency in file.dependencies:
        add(dependency)
    files[file.name] = file.serialized_pb


ensure_proto_imports()
add(importlib.import_module("yt.flow.library.cpp.companion.proto.companion_service_pb2").DESCRIPTOR)
described = FileDescriptorSet()
for encoded in files.values():
    described.file.add().ParseFromString(encoded)
sys.stdout.buffer.write(described.SerializeToString())
