//! Runs the Rust snippets of the manual as doctests: one module for each page that has any.
