"""The stored format, written from docs/storage.md alone."""

import hashlib
import struct

MAGIC = b"spiked\r\n"


def pack(kind, sections, version=2):
    body = b"".join(struct.pack("<Q", len(s)) + s + bytes(-len(s) % 8) for s in sections)
    data = MAGIC + struct.pack("<IIQQ", version, kind, 32 + len(body) + 32, len(sections)) + body
    return data + hashlib.blake2b(data, digest_size=32).digest()


def unpack(data):
    """A file's kind and sections."""
    version, kind, _, count = struct.unpack_from("<IIQQ", data, len(MAGIC))
    sections, offset = [], 32
    for _ in range(count):
        (length,) = struct.unpack_from("<Q", data, offset)
        sections.append(data[offset + 8 : offset + 8 + length])
        offset += 8 + length + -length % 8
    assert pack(kind, sections, version) == data
    return kind, sections


def version_of(data):
    return struct.unpack_from("<I", data, len(MAGIC))[0]


def records(data):
    """The records of a journal file, each of which follows its checksum and length."""
    found, offset = [], 0
    while offset < len(data):
        _, length = struct.unpack_from("<QQ", data, offset)
        found.append(data[offset + 16 : offset + 16 + length])
        offset += 16 + length
    return found
