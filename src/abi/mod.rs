//! An entry's interface to shader variables.
