//! The async runtime behind the stores. It starts on first use, so local jobs never pay for it.

use std::io;
use std::sync::LazyLock;
use std::thread;

use tokio::runtime::{Builder, Handle, Runtime};

use crate::sys::sync::join;

pub fn handle() -> io::Result<&'static Handle> {
    static RUNTIME: LazyLock<io::Result<Runtime>> =
        LazyLock::new(|| Builder::new_multi_thread().thread_name("store").enable_all().build());
    match &*RUNTIME {
        Ok(runtime) => Ok(runtime.handle()),
        Err(error) => Err(io::Error::new(error.kind(), format!("cannot start network threads: {error}"))),
    }
}

/// Within another runtime the work gets a thread of its own, since tokio would panic.
pub fn block_on<T: Send>(work: impl Future<Output = io::Result<T>> + Send) -> io::Result<T> {
    let stores = handle()?;
    if Handle::try_current().is_err() {
        return stores.block_on(work);
    }
    thread::scope(|scope| {
        let worker = thread::Builder::new().spawn_scoped(scope, || stores.block_on(work))?;
        join(worker)
    })
}

/// Runs a destructor's work, and warns if it fails.
pub fn clean_up(leftovers: &str, work: impl Future<Output = io::Result<()>> + Send) {
    if let Err(error) = block_on(work) {
        tracing::warn!("could not remove {leftovers}: {error}");
    }
}
