//! Gives kernels SIMD groups of 32 lanes on any device.
