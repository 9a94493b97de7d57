"""Installs conda-forge packages into a folder, on a machine that has no micromamba.

usage: conda_install.py FOLDER LIST
"""

import asyncio
import sys
from pathlib import Path

from rattler import VirtualPackage, install, solve


async def main(folder: Path, packages: list[str]) -> None:
    records = await solve(["conda-forge"], packages, virtual_packages=VirtualPackage.detect())
    await install(records, folder, show_progress=False)


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1]), Path(sys.argv[2]).read_text().split()))
