//! Pointers to a root and an offset.
