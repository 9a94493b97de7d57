//! Folds function constants, inlines, unrolls, and promotes private memory to values.
