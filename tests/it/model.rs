//! The engine beside a naive model, on seeded random jobs.
