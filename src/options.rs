//! What a caller chooses for one translation.

/// The options of one translation.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Options {}
