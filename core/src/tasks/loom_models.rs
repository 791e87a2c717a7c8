//! Loom models of asynchronous tasks.
