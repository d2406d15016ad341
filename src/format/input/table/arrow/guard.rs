//! Calling a library on bytes that may be damaged.

use std::cell::Cell;
use std::fmt::Display;
use std::io;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use crate::format::record::malformed;
use crate::messages::show;

thread_local! {
    static IS_GUARDED: Cell<bool> = const { Cell::new(false) };
}

/// Turns an error or a panic of `call` into an error about a file in `format`. What it used must then be dropped.
pub fn guarded<T, E: Display>(format: &str, call: impl FnOnce() -> Result<T, E>) -> io::Result<T> {
    static QUIET: Once = Once::new();
    QUIET.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if !IS_GUARDED.get() {
                report(panic);
            }
        }));
    });
    IS_GUARDED.set(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(call));
    IS_GUARDED.set(false);
    let cause = match outcome {
        Ok(Ok(value)) => return Ok(value),
        Ok(Err(error)) => error.to_string(),
        Err(panic) => match panic.downcast::<String>() {
            Ok(message) => *message,
            Err(other) => other.downcast_ref::<&str>().copied().unwrap_or_default().into(),
        },
    };
    Err(malformed(format!("the {format} data is damaged or not supported: {}", show::line(cause))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_an_error() {
        let error = guarded("Parquet", || Ok::<_, String>(Vec::<u8>::new()[1])).unwrap_err();
        assert_eq!(error.kind(), io::ErrorKind::InvalidData);
        assert!(error.to_string().contains("Parquet data is damaged or not supported: index out"), "{error}");
    }
}
