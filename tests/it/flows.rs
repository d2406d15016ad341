//! `streamrun flow` and `-dryRun`.
