//! A control-flow graph to nested selections and loops.
