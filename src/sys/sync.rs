//! Locks and threads, for code that lets a panic run its course.

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::{Builder, Scope, ScopedJoinHandle};

/// The cure for a process or a thread that the system refuses.
pub const TOO_MANY: &str = "raise ulimit -u or ulimit -v, or lower -workers";

/// Ignores poisoning: the panic is already on its way up, and clean-up still needs the lock.
pub fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Waits for a thread, and carries on its panic.
pub fn join<T>(thread: ScopedJoinHandle<'_, T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// Starts a thread, or says why the system would not.
pub fn spawn<'scope, T: Send + 'scope>(
    scope: &'scope Scope<'scope, '_>,
    work: impl FnOnce() -> T + Send + 'scope,
) -> io::Result<ScopedJoinHandle<'scope, T>> {
    Builder::new().spawn_scoped(scope, work).map_err(no_thread)
}

/// Explains the failure to start a thread.
pub fn no_thread(error: io::Error) -> io::Error {
    io::Error::other(format!("cannot start a thread: {error}; {TOO_MANY}"))
}

/// `work` of each number below `count`, in order, done on up to `threads` threads.
pub fn map_on_threads<T: Send, E: Send + From<io::Error>>(
    count: usize,
    threads: usize,
    work: impl Fn(usize) -> Result<T, E> + Sync,
) -> Result<Vec<T>, E> {
    let next = AtomicUsize::new(0);
    let share = || {
        let numbers =
            std::iter::repeat_with(|| next.fetch_add(1, Relaxed)).take_while(|number| *number < count);
        numbers.map(|number| Ok((number, work(number)?))).collect::<Result<Vec<_>, E>>()
    };
    let mut done = std::thread::scope(|scope| {
        let others: Vec<_> =
            (1..threads.min(count)).map(|_| spawn(scope, share)).collect::<Result<_, _>>()?;
        let mut done = share()?;
        for other in others {
            done.append(&mut join(other)?);
        }
        Ok::<_, E>(done)
    })?;
    done.sort_unstable_by_key(|(number, _)| *number);
    Ok(done.into_iter().map(|(_, result)| result).collect())
}
