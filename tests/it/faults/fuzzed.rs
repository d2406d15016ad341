//! What the targets in fuzz/ have found.
