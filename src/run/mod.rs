//! Runs shaders on the local Vulkan device.
