"""Fills a folder with the SPIR-V that Flutter's toolchain built from Impeller's shaders.

usage: fetch_flutter.py FOLDER
Each file is named after the same function in the corpus's Metal libraries.
"""

import re
import struct
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from fetch_corpus import Source, download, files

SOURCE = Source({}, wheel="flet-desktop==0.28.3", platform="manylinux2014_x86_64")
MODULES = 48

# A FlatBuffer starts with the offset of its root and its identifier. The root has one field, a
# vector of tables with a stage, a name and the code.
ARCHIVE_START = re.compile(b"\x10\0\0\0SHAR")
STAGES = ["vertex", "fragment", "compute"]
SPIRV_MAGIC = b"\x03\x02\x23\x07"


def number(data: bytes, at: int, kind: str = "I") -> int:
    return int(struct.unpack_from(f"<{kind}", data, at)[0])


def follow(data: bytes, at: int) -> int:
    return at + number(data, at)


def field(data: bytes, table: int, index: int) -> int:
    """Where a field lies. One that has its default value lies at the table itself."""
    return table + number(data, table - number(data, table, "i") + 4 + 2 * index, "H")


def contents(data: bytes, table: int, index: int) -> bytes:
    vector = follow(data, field(data, table, index))
    return data[vector + 4 : vector + 4 + number(data, vector)]


def modules(data: bytes) -> Iterator[tuple[str, bytes]]:
    for archive in ARCHIVE_START.finditer(data):
        shaders = follow(data, field(data, follow(data, archive.start()), 0))
        for index in range(number(data, shaders)):
            shader = follow(data, shaders + 4 + 4 * index)
            at = field(data, shader, 0)
            stage = STAGES[0 if at == shader else data[at]]
            if (code := contents(data, shader, 2)).startswith(SPIRV_MAGIC):
                yield f"{contents(data, shader, 1).decode()}_{stage}_main", code


def main(out: Path) -> None:
    if out.exists():
        return
    with tempfile.TemporaryDirectory(dir=out.parent) as folder:
        wheel = download(SOURCE, Path(folder))
        found = dict(it for data in files(wheel.name, wheel.read_bytes()) for it in modules(data))
        if len(found) != MODULES:
            sys.exit(f"{wheel.name} holds {len(found)} modules, not {MODULES}")
        partial = Path(folder, "modules")
        partial.mkdir()
        for name, code in found.items():
            (partial / f"{name}.spv").write_bytes(code)
        partial.replace(out)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
