#!/usr/bin/env python3
"""Times four MLX kernels on the local GPU, beside metal2vulkan's modules and PyTorch's CUDA kernels.

usage: gpu.py M2V MLX_LIBRARY BASELINE_FOLDER [M2V_OPTION...]

`translate.py --keep-baseline FOLDER` writes the baseline's modules.
Every result is checked against PyTorch's, computed in double precision.
"""

import importlib
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

# PyTorch is not among the test tools, so mypy has no types for it.
torch: Any = importlib.import_module("torch")
Tensor: TypeAlias = Any

REPEATS = 50
EXECUTION_MODE, LOCAL_SIZE = 16, 17


@dataclass
class Case:
    title: str
    function: str
    threadgroups: tuple[int, int, int]
    size: tuple[int, int, int]
    buffers: dict[int, Tensor]
    output: int
    expected: Tensor
    tolerance: float
    cuda: Callable[[], Tensor] | None = None
    constants: dict[int, bool] = field(default_factory=dict)


def normal(*shape: int) -> Tensor:
    return torch.randn(*shape, device="cuda")


def words(*values: int) -> Tensor:
    return torch.tensor(values, dtype=torch.int32)


def add(n: int = 1 << 26) -> Case:
    a, b, out = normal(n), normal(n), normal(n)
    buffers = {0: a, 1: b, 2: torch.zeros(n), 3: words(n)}
    grid = (n // 256, 1, 1), (256, 1, 1)
    return Case(
        "Add", "vv_Addfloat32", *grid, buffers, 2, a + b, 0, lambda: torch.add(a, b, out=out)
    )


def softmax(rows: int = 65535, n: int = 1000) -> Case:
    x = 4 * normal(rows, n)
    buffers = {0: x, 1: torch.zeros(rows, n), 2: words(n)}
    grid, expected = ((rows, 1, 1), (256, 1, 1)), x.double().softmax(1)
    return Case(
        "Softmax", "block_softmax_float32", *grid, buffers, 1, expected, 1e-5, lambda: x.softmax(1)
    )


def quantized_matvec(n: int = 16384) -> Case:
    q = torch.randint(0, 16, (n, n), dtype=torch.uint8, device="cuda")
    scales, biases, x = normal(n, n // 64), normal(n, n // 64), normal(n)
    weights = q * scales.double().repeat_interleave(64, 1) + biases.repeat_interleave(64, 1)
    packed = q[:, ::2] | q[:, 1::2] << 4
    buffers = {0: packed, 1: scales, 2: biases, 3: x, 4: torch.zeros(n), 5: words(n), 6: words(n)}
    name = "affine_qmv_fast_float_gs_64_b_4_hgs_0_batch_0_pr_0_r_4"
    return Case(
        "4-bit matrix x vector",
        name,
        (1, n // 8, 1),
        (32, 2, 1),
        buffers,
        4,
        weights @ x.double(),
        1e-2,
    )


def gemm(n: int = 2048) -> Case:
    a, b, tiles = normal(n, n), normal(n, n), n // 64
    parameters = words(n, n, n, n, n, n, tiles, tiles, 0, 0, 0, 0, 0, 0, 0, n // 16, 1, 0)
    buffers = {0: a, 1: b, 3: torch.zeros(n, n), 4: parameters}
    name = "steel_gemm_fused_nn_float32_float32_bm64_bn64_bk16_wm2_wn2"
    case = Case(
        "GEMM",
        name,
        (tiles, tiles, 1),
        (32, 2, 2),
        buffers,
        3,
        a.double() @ b.double(),
        1e-3,
        lambda: a @ b,
    )
    case.constants = {10: False, 100: False, 110: False, 200: True, 201: True, 202: True}
    return case


def cuda_time(work: Callable[[], Tensor]) -> float:
    events = [[torch.cuda.Event(enable_timing=True) for _ in range(2)] for _ in range(REPEATS)]
    work()
    for start, end in events:
        start.record()
        work()
        end.record()
    torch.cuda.synchronize()
    return float(np.median([start.elapsed_time(end) for start, end in events]))


def with_size(module: Path, size: tuple[int, int, int]) -> NDArray[np.uint32]:
    """The baseline fixes every threadgroup at 64 threads, so its module is given the real size."""
    code, at = np.fromfile(module, np.uint32), 5
    while code[at] & 0xFFFF != EXECUTION_MODE or code[at + 2] != LOCAL_SIZE:
        at += int(code[at] >> 16)
    code[at + 3 : at + 6] = size
    return code


def vulkan_time(command: list[str], case: Case, result: Path) -> str:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        return f"fails: {done.stderr.strip()[:200]}"
    got = torch.from_numpy(np.fromfile(result, np.float32)).cuda().double()
    right = torch.allclose(got, case.expected.double().ravel(), case.tolerance, case.tolerance)
    return f"{float(done.stdout.split()[0]):.3f} ms" + ("" if right else ", and wrong")


def measure(case: Case, m2v: str, library: str, baseline: Path, options: list[str]) -> list[str]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        command = [m2v, "run", library, "-f", case.function, "--repeat", str(REPEATS), *options]
        command += ["--threadgroups", ",".join(map(str, case.threadgroups))]
        command += ["--threadgroup-size", ",".join(map(str, case.size))]
        command += ["--save-buffer", f"{case.output}={folder}/result"]
        for index, data in case.buffers.items():
            data.cpu().numpy().tofile(folder / str(index))
            command += ["--buffer", f"{index}={folder}/{index}"]
        for index, value in case.constants.items():
            command += ["--constant", f"{index}={str(value).lower()}"]
        ours, theirs = vulkan_time(command, case, folder / "result"), "no module"
        if (module := baseline / f"{case.function}.spv").exists():
            with_size(module, case.size).tofile(folder / "baseline.spv")
            # With guards the runner leaves robust access off, which the baseline does not ask for.
            command += ["--module", f"{folder}/baseline.spv", "--bounds", "guard"]
            theirs = vulkan_time(command, case, folder / "result")
    return [case.title, ours, theirs, f"{cuda_time(case.cuda):.3f} ms" if case.cuda else ""]


def main(m2v: str, library: str, baseline: str, *options: str) -> bool:
    torch.manual_seed(7)
    print(
        f"| On {torch.cuda.get_device_name()} | m2v | metal2vulkan | PyTorch CUDA |\n|---|--:|--:|--:|"
    )
    right = True
    for make in (add, softmax, quantized_matvec, gemm):
        row = measure(make(), m2v, library, Path(baseline), list(options))
        print("|", " | ".join(row), "|", flush=True)
        right &= row[1].endswith("ms")
    return right


if __name__ == "__main__":
    sys.exit(__doc__ if len(sys.argv) < 4 else not main(*sys.argv[1:]))
