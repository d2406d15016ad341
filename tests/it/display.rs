//! Progress, reports, help and completions.
