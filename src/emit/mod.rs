//! Serializes lowered code as SPIR-V.
