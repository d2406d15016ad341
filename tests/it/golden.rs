//! `streamrun test` and `streamrun new`.
