//! Jobs run through the stand-ins.
