//! Failures that explain themselves.
