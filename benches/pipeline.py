#!/usr/bin/env python3
"""Builds one pipeline and prints the seconds from loading Vulkan until then. It runs nothing.

usage: pipeline.py KERNEL.spv | VERTEX.spv FRAGMENT.spv

Each module's reflection lies beside it, so any release of m2v can have written them. This is a host
for the shaders of `release.py` alone: a kernel has its threadgroup size baked in, none has push
constants, and attributes and the one colour are floats. The device must have Vulkan 1.3, and no
feature of an extension is enabled but robustness.
"""

import ctypes
import json
import struct
import sys
import time
from pathlib import Path
from typing import Any

from measure import BY_PROCESSOR, CACHE

VULKAN_1_3 = 1 << 22 | 3 << 12
STAGES = {"vertex": 0x1, "fragment": 0x10, "kernel": 0x20}
ALL_STAGES, FULL_SUBGROUPS, ALL_CHANNELS = 0x7FFFFFFF, 0x2, 0xF
DESCRIPTORS = {"sampler": 0, "sampled_image": 2, "storage_buffer": 7}
RGBA8_UNORM, RGBA32_FLOAT, TRIANGLES = 37, 109, 3
DYNAMIC_VIEWPORT, DYNAMIC_SCISSOR = 0, 1
# Values of `VkStructureType`.
TYPES = {
    "application": 0,
    "instance": 1,
    "queue": 2,
    "device": 3,
    "module": 16,
    "stage": 18,
    "vertex input": 19,
    "input assembly": 20,
    "viewport": 22,
    "rasterization": 23,
    "multisample": 24,
    "blend": 26,
    "dynamic": 27,
    "graphics": 28,
    "compute": 29,
    "layout": 30,
    "set layout": 32,
    "features 1.1": 49,
    "features 1.2": 51,
    "features 1.3": 53,
    "rendering": 1000044002,
    "features": 1000059000,
    "subgroup size": 1000225001,
    "robustness": 1000286000,
}

Reflection = dict[str, Any]
kept: list[ctypes.Array[ctypes.c_char]] = []


def pointer(data: bytes) -> int:
    """The address of a copy that lives as long as the process."""
    kept.append(ctypes.create_string_buffer(data))
    return ctypes.addressof(kept[-1])


def array(form: str, *values: int) -> int:
    return pointer(struct.pack(form * len(values), *values))


def fields(kind: str, form: str, *values: float, then: int = 0) -> bytes:
    """A structure that starts with `sType` and `pNext`. `form` has the rest, in `struct`'s letters."""
    return struct.pack(f"IP{form}0P", TYPES[kind], then, *values)


def info(kind: str, form: str, *values: float, then: int = 0) -> int:
    return pointer(fields(kind, form, *values, then=then))


class Device:
    """The first device, with all of its core features and its robustness."""

    def __init__(self, extensions: set[str]) -> None:
        self.vulkan = ctypes.CDLL(str(CACHE / "tools/lib/libvulkan.so.1"))
        application = info("application", "PIPII", 0, 0, 0, 0, VULKAN_1_3)
        instance = info("instance", "IPIPIP", 0, application, 0, 0, 0, 0)
        instance = self.make("CreateInstance", instance, 0)
        physical = self.make("EnumeratePhysicalDevices", instance, array("I", 1))
        features = 0
        for kind in ("robustness", "features 1.3", "features 1.2", "features 1.1", "features"):
            features = info(kind, "256x", then=features)
        self.call("GetPhysicalDeviceFeatures2", physical, features)
        queue = info("queue", "IIIP", 0, 0, 1, array("f", 1))
        names = array("P", *(pointer(name.encode()) for name in extensions))
        device = info(
            "device", "IIPIPIPP", 0, 1, queue, 0, 0, len(extensions), names, 0, then=features
        )
        self.handle = self.make("CreateDevice", physical, device, 0)

    def call(self, name: str, *arguments: int) -> int:
        return int(self.vulkan[f"vk{name}"](*map(ctypes.c_void_p, arguments)))

    def make(self, name: str, *arguments: int) -> int:
        """The handle that a call writes through its last argument."""
        made = ctypes.c_uint64()
        if (result := self.call(name, *arguments, ctypes.addressof(made))) < 0 or not made.value:
            sys.exit(f"vk{name} failed with {result}")
        return made.value

    def create(self, what: str, *arguments: int) -> int:
        return self.make(f"Create{what}", self.handle, *arguments, 0)

    def stage(self, module: Path, reflection: Reflection) -> bytes:
        code, requires = module.read_bytes(), reflection["requires"]
        handle = self.create("ShaderModule", info("module", "INP", 0, len(code), pointer(code)))
        size, stage = requires["subgroup_size"], STAGES[reflection["stage"]]
        flags = FULL_SUBGROUPS if requires["full_subgroups"] else 0
        then = info("subgroup size", "I", size) if size else 0
        return fields("stage", "IIPPP", flags, stage, handle, pointer(b"main"), 0, then=then)

    def layout(self, reflections: list[Reflection]) -> int:
        bindings = [it for reflection in reflections for it in reflection["bindings"]]
        sets = []
        for number in range(1 + max(it["set"] for it in bindings)):
            own = [
                (it["binding"], DESCRIPTORS[it["descriptor"]], it["count"], ALL_STAGES, 0)
                for it in bindings
                if it["set"] == number
            ]
            listed = pointer(b"".join(struct.pack("4IP", *it) for it in own))
            described = info("set layout", "IIP", 0, len(own), listed)
            sets.append(self.create("DescriptorSetLayout", described))
        described = info("layout", "IIPIP", 0, len(sets), array("P", *sets), 0, 0)
        return self.create("PipelineLayout", described)


def compute(stage: bytes, layout: int) -> int:
    return pointer(fields("compute", "I", 0) + stage + struct.pack("PPi0P", layout, 0, 0))


def graphics(stages: list[bytes], layout: int, vertex: Reflection) -> int:
    locations = [it["location"] for it in vertex["inputs"]]
    attributes = array("I", *(word for it in locations for word in (it, 0, RGBA32_FLOAT, 16 * it)))
    buffer = array("I", 0, 16 * (1 + max(locations)), 0)
    states = [
        info("vertex input", "IIPIP", 0, 1, buffer, len(locations), attributes),
        info("input assembly", "III", 0, TRIANGLES, 0),
        0,  # Tessellation.
        info("viewport", "IIPIP", 0, 1, 0, 1, 0),
        info("rasterization", "40xf", 1.0),
        info("multisample", "II24x", 0, 1),
        0,  # Depth and stencil.
        info("blend", "12xIP16x", 1, pointer(struct.pack("28xI", ALL_CHANNELS))),
        info("dynamic", "IIP", 0, 2, array("I", DYNAMIC_VIEWPORT, DYNAMIC_SCISSOR)),
    ]
    rendering = info("rendering", "IIP8x", 0, 1, array("I", RGBA8_UNORM))
    members = [0, len(stages), pointer(b"".join(stages)), *states, layout]
    return info("graphics", "IIP9PP32x", *members, then=rendering)


def main() -> None:
    modules = [Path(it) for it in sys.argv[1:]]
    if len(modules) not in (1, 2):
        sys.exit(__doc__)
    reflections = [json.loads(it.with_suffix(".json").read_text()) for it in modules]
    clock = time.process_time if BY_PROCESSOR else time.perf_counter
    start = clock()
    device = Device({name for it in reflections for name in it["requires"]["extensions"]})
    stages, layout = list(map(device.stage, modules, reflections)), device.layout(reflections)
    if len(stages) == 1:
        device.create("ComputePipelines", 0, 1, compute(stages[0], layout))
    else:
        device.create("GraphicsPipelines", 0, 1, graphics(stages, layout, reflections[0]))
    print(clock() - start)


if __name__ == "__main__":
    main()
