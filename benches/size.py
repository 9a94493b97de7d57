#!/usr/bin/env python3
"""Counts the instructions that m2v writes, against `spirv-opt -O`, `--no-simplify` and the baseline."""

import argparse
import tempfile
from array import array
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from measure import CACHE, heading, library, row, run, sample, translate


def instructions(module: Path) -> int:
    words, at, count = array("I", module.read_bytes()), 5, 0
    while at < len(words):
        at, count = at + (words[at] >> 16), count + 1
    return count


def compare(title: str, ours: Path, others: Path) -> None:
    names = [path.name for path in ours.glob("*.spv") if (others / path.name).exists()]
    mine, theirs = (sum(instructions(folder / name) for name in names) for folder in (ours, others))
    row(title, f"{len(names):,}", f"{mine:,}", f"{theirs:,}", f"{theirs / mine - 1:+.1%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--every", type=int, default=1, help="take every Nth function of the sample"
    )
    parser.add_argument("--baseline", type=Path, help="what `translate.py --keep-baseline` wrote")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        ours, plain, optimized = (Path(name, part) for part in ("ours", "plain", "optimized"))
        for source, functions in sample(arguments.every).items():
            run(translate(library(source), functions, ours))
            run(translate(library(source), functions, plain, "--no-simplify"))
        optimized.mkdir()
        optimizer = CACHE / "tools/bin/spirv-opt"
        with ThreadPoolExecutor(2) as pool:
            for module in ours.glob("*.spv"):
                pool.submit(run, [optimizer, "-O", module, "-o", optimized / module.name])
        heading("Against", "Functions", "m2v's instructions", "Theirs", "Difference")
        compare("`spirv-opt -O` on m2v's output", ours, optimized)
        compare("`--no-simplify`", ours, plain)
        if arguments.baseline:
            compare("metal2vulkan, where it gives a module", ours, arguments.baseline)


if __name__ == "__main__":
    main()
