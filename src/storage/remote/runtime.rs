//! The async runtime behind the stores. It starts on first use, so local jobs never pay for it.

use std::io;
use std::sync::LazyLock;
use std::thread;

use tokio::runtime::{Builder, Handle, Runtime};

pub fn handle() -> io::Result<&'static Handle> {
    static RUNTIME: LazyLock<io::Result<Runtime>> =
        LazyLock::new(|| Builder::new_multi_thread().thread_name("store").enable_all().build());
    match &*RUNTIME {
        Ok(runtime) => Ok(runtime.handle()),
        Err(error) => Err(io::Error::new(error.kind(), format!("cannot start network threads: {error}"))),
    }
}

pub fn block_on<T>(work: impl Future<Output = io::Result<T>>) -> io::Result<T> {
    handle()?.block_on(work)
}

/// Runs a destructor's work, and warns if it fails. It gets its own thread, because a value can be
/// dropped in async code, where `block_on` panics.
pub fn clean_up(leftovers: &str, work: impl Future<Output = io::Result<()>> + Send) {
    let result = thread::scope(|scope| {
        let worker = thread::Builder::new().spawn_scoped(scope, || block_on(work))?;
        worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    });
    if let Err(error) = result {
        tracing::warn!("could not remove {leftovers}: {error}");
    }
}
