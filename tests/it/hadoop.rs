//! Hadoop's behaviour, kept or mended.
