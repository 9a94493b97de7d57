#!/usr/bin/env python3
"""Times this build of m2v beside an earlier one, and prints the ratios."""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import shaders
from measure import (
    ANY_CONSTANTS,
    BY_PROCESSOR,
    CACHE,
    M2V,
    ROOT,
    assemble,
    heading,
    library,
    modules,
    row,
    run,
    translate,
    without_tensors,
)

RELEASE = "8c6e389"
KERNELS = {
    "GEMM": "steel_gemm_fused_nn_float32_float32_bm64_bn64_bk16_wm2_wn2",
    "attention": "steel_attention_float16_bq32_bk32_bd64_bv64_wm4_wn1_maskfloat16",
}
# Both kernels are compiled for four SIMD groups.
THREADGROUP = "32,2,2"
# Mesa's driver for AMD, as a Radeon RX 6800 that is not there. It builds pipelines and runs nothing.
ON_RADV = [
    "env",
    f"VK_DRIVER_FILES={CACHE / 'drivers/radv.json'}",
    f"M2V_VULKAN_LOADER={CACHE / 'tools/lib/libvulkan.so.1'}",
    "RADV_FORCE_FAMILY=navi21",
    "MESA_SHADER_CACHE_DISABLE=true",
]

Command = Sequence[str | Path]


def report(title: str, now: float, before: float) -> None:
    row(title, f"{now:.2f} s", f"{before:.2f} s", f"{before / now:.2f}")


def compare(title: str, earlier: Path, commands: Sequence[Command], times: int) -> None:
    """The two programs take turns, so that a busy machine slows both alike."""
    totals = [0.0, 0.0]
    for _, *arguments in commands:
        rounds = [[run([it, *arguments]) for it in (M2V, earlier)] for _ in range(times)]
        if not all(each.succeeded for pair in rounds for each in pair):
            raise SystemExit(f"failed: m2v {' '.join(map(str, arguments[:2]))}")
        for side in (0, 1):
            totals[side] += min(pair[side].seconds for pair in rounds)
    report(title, *totals)


def translation(earlier: Path, folder: Path) -> None:
    def command(name: str, functions: list[str]) -> Command:
        return translate(library(name), functions, folder / name, "-j", "1")

    chosen = without_tensors(1)
    title = f"The sample's {sum(map(len, chosen.values())):,} functions without tensors"
    compare(title, earlier, [command(*each) for each in chosen.items()], 5)
    for name in ("mlx", "torch"):
        functions = [function for function, _ in modules(library(name))][::20]
        compare(f"Every 20th function of `{name}`", earlier, [command(name, functions)], 3)


def first_result(earlier: Path, folder: Path) -> None:
    """From bytes to a finished dispatch or draw. With zeros for sizes, a kernel does next to nothing."""
    os.environ["MESA_SHADER_CACHE_DISABLE"] = "true"
    os.environ["__GL_SHADER_DISK_CACHE"] = "0"
    for title, name in KERNELS.items():
        subprocess.run(translate(library("mlx"), [name], folder / "one.spv"), check=True)
        bindings = json.loads((folder / "one.json").read_text())["bindings"]
        slots = [it["source"]["buffer"] for it in bindings if "buffer" in it["source"]]
        buffers = [word for slot in slots for word in ("--buffer", f"{slot}=zeros:65536")]
        grid = ["--threadgroups", "1", "--threadgroup-size", THREADGROUP]
        launch: Command = [M2V, "run", library("mlx"), "-f", name, *grid, *buffers, *ANY_CONSTANTS]
        compare(f"The first dispatch of MLX's {title}", earlier, [launch], 3)
    assemble(shaders.compositor(), folder / "compositor.bc")
    (folder / "scene.toml").write_text(shaders.COMPOSITOR_SCENE)
    draw: Command = [M2V, "draw", folder / "scene.toml", "-o", folder / "picture.png"]
    compare("The first draw of the compositor shader", earlier, [draw], 3)


def first_pipeline(earlier: Path, folder: Path) -> None:
    """From bytes to a pipeline that AMD's compiler has built: each m2v translates for that device,
    and one host builds the modules of both."""

    def seconds(program: str | Path, source: Path, names: list[str], *options: str) -> float:
        with tempfile.TemporaryDirectory(dir=folder) as name:
            modules = [Path(name, f"{function}.spv") for function in names]
            output = modules[0] if len(names) == 1 else Path(name)
            _, *arguments = translate(source, names, output, "--target", "device", *options)
            translated = run([*ON_RADV, program, *arguments])
            if not translated.succeeded:
                raise SystemExit(f"failed: {program} translate {source}")
            host: Command = [*ON_RADV, sys.executable, ROOT / "benches/pipeline.py", *modules]
            return translated.seconds + float(subprocess.check_output(host))

    def both(title: str, source: Path, names: list[str], *options: str) -> None:
        rounds = [[seconds(it, source, names, *options) for it in (M2V, earlier)] for _ in range(3)]
        report(f"AMD's pipeline for {title}", *map(min, zip(*rounds, strict=True)))

    for title, name in KERNELS.items():
        both(f"MLX's {title}", library("mlx"), [name], "--threadgroup-size", THREADGROUP)
    assemble(shaders.compositor(), folder / "compositor.bc")
    both("the compositor shader", folder / "compositor.bc", ["cover", "composite"])


def check_out(commit: str, folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    files = subprocess.run(["git", "archive", commit], cwd=ROOT, check=True, capture_output=True)
    subprocess.run(["tar", "-x"], input=files.stdout, cwd=folder, check=True)
    return folder


def build(source: Path, target: Path) -> tuple[float, float]:
    """Seconds on two cores, and of processor time."""

    def spent() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    manifest, before = source / "Cargo.toml", spent()
    subprocess.run(["cargo", "fetch", "--quiet", "--manifest-path", manifest], check=True)
    options: Command = ["-j", "2", "--manifest-path", manifest, "--target-dir", target]
    done = run(["cargo", "build", "--release", *options])
    if not done.succeeded:
        raise SystemExit(f"cannot build {source}")
    return done.seconds, spent() - before


def cold_build(commit: str, folder: Path) -> None:
    ours = build(ROOT, folder / "ours")
    theirs = build(check_out(commit, folder / "earlier"), folder / "theirs")
    times = list(zip(("on two cores", "in processor time"), ours, theirs, strict=True))
    for title, new, old in times[BY_PROCESSOR:]:
        row(f"A cold release build, {title}", f"{new:.0f} s", f"{old:.0f} s", f"{old / new:.2f}")


def main() -> None:
    parts = ["translation", "first-result", "amd", "build"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--commit", default=RELEASE, help="what to compare with")
    parser.add_argument("--earlier", type=Path, help="that commit's m2v, if it is built already")
    arguments = parser.parse_args()
    kept = CACHE / "releases" / arguments.commit
    earlier = arguments.earlier or kept / "target/release/m2v"
    if not earlier.exists() and arguments.only != ["build"]:
        build(check_out(arguments.commit, kept), kept / "target")
    with tempfile.TemporaryDirectory() as name:
        heading("Measure", "Now", arguments.commit, "Times as fast")
        if "translation" in arguments.only:
            translation(earlier, Path(name))
        if "first-result" in arguments.only:
            first_result(earlier, Path(name))
        if "amd" in arguments.only:
            first_pipeline(earlier, Path(name))
        if "build" in arguments.only:
            cold_build(arguments.commit, Path(name))


if __name__ == "__main__":
    main()
