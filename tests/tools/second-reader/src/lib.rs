//! A test tool.
