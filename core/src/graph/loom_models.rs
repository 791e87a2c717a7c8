//! Loom models of a graph run.
