"""Writes .proto files, and reads them with the extractor and with the library alone."""

import subprocess
import sys

from google.protobuf.descriptor_pb2 import FileDescriptorSet
from google.protobuf.descriptor_pool import DescriptorPool

from headwater.extractors.protobuf.extract import extract_protobuf
from headwater.extractors.sdk.git import Repository

PROTO3 = 'syntax = "proto3"; package shop;\n'


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())


def read(folder, *names, roots=()):
    """As from a checkout."""
    (folder / ".git").mkdir(exist_ok=True)
    return read_in_place(folder, *names, roots=roots)


def read_in_place(folder, *names, roots=()):
    """Writes nothing to the folder."""
    return extract_protobuf([folder / name for name in names], Repository("github.com/acme/shop", folder), roots)


def columns_of(asset):
    return {column.name: column for column in asset.schema_.columns}


def library_pool(root, names, scratch):
    protoc = [sys.executable, "-m", "grpc_tools.protoc", "-I.", "--include_imports", f"-o{scratch / 'descriptors'}"]
    subprocess.run([*protoc, *names], cwd=root, check=True, capture_output=True)
    pool = DescriptorPool()
    for file in FileDescriptorSet.FromString((scratch / "descriptors").read_bytes()).file:
        pool.Add(file)
    return pool
