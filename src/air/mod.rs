//! Containers, bitcode and `.ll` text to IR, and metadata to an entry's interface.
