#!/usr/bin/env python3
"""Shows how time and memory grow from the size of the largest corpus function to ten times that."""

import os
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

import shaders
from measure import fastest, heading, row, time_and_heap, translate

LARGEST: list[tuple[Callable[[int], str], int]] = [
    (shaders.instructions, 11_000),
    (shaders.blocks, 600),
    (shaders.nesting, 40),
]


def cost(text: str, folder: Path) -> tuple[float, int]:
    llvm = os.environ.get("LLVM_SYS_191_PREFIX", "/usr/lib/llvm-19")
    subprocess.run(
        [f"{llvm}/bin/llvm-as", "-o", folder / "grown.bc"], input=text.encode(), check=True
    )
    command = translate(folder / "grown.bc", [], folder / "grown.spv")
    return fastest(command, 5), max(time_and_heap(command)[1] for _ in range(3))


def main() -> None:
    # Huge pages would hide the heap of the smaller run.
    os.environ["MIMALLOC_ALLOW_THP"] = "0"
    heading("Grows in", "Size", "Time", "Heap", "Ten times the size", "Time", "Heap")
    with tempfile.TemporaryDirectory() as folder:
        for make, size in LARGEST:
            (time, heap), (time10, heap10) = (
                cost(make(n), Path(folder)) for n in (size, 10 * size)
            )
            small = f"{size:,}", f"{time * 1e3:.1f} ms", f"{heap / 2**20:.1f} MiB"
            row(
                make.__name__,
                *small,
                f"{10 * size:,}",
                f"x {time10 / time:.1f}",
                f"x {heap10 / heap:.1f}",
            )


if __name__ == "__main__":
    main()
