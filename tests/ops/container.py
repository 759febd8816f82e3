"""The stored format, written from docs/operations.md alone."""

import hashlib
import struct

MAGIC = b"spiked\r\n"


def pack(kind, sections, version=1):
    body = b"".join(struct.pack("<Q", len(s)) + s + bytes(-len(s) % 8) for s in sections)
    data = MAGIC + struct.pack("<IIQQ", version, kind, 32 + len(body) + 32, len(sections)) + body
    return data + hashlib.blake2b(data, digest_size=32).digest()


def unpack(data):
    """A file's kind and sections."""
    _, kind, _, count = struct.unpack_from("<IIQQ", data, len(MAGIC))
    sections, offset = [], 32
    for _ in range(count):
        (length,) = struct.unpack_from("<Q", data, offset)
        sections.append(data[offset + 8 : offset + 8 + length])
        offset += 8 + length + -length % 8
    assert pack(kind, sections) == data
    return kind, sections
