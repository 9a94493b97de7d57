//! Applies rules: on import, and in the e-graph.
