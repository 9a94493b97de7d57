//! What a host must know to build a pipeline.
