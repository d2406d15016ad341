//! What every command that runs jobs has around them: the guard, the runtime, signals and the display.

use std::process::ExitCode;
use std::sync::Arc;

use crate::engine::shuffle::Budget;
use crate::job::parse_size;
use crate::messages::error::Context;
use crate::stage::Bundled;
use crate::{Engine, Error, Result, storage, sys};
use nix::sys::signal::Signal;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;

use super::cluster;
use super::display::{self, Display};
use crate::mappers::PROGRAMS;

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Running")]
pub struct Flags {
    /// How many tasks run at once [default: the CPUs]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=4096))]
    pub workers: Option<u16>,
    /// Spill to $TMPDIR past this much [default: a quarter of the memory]
    #[arg(long, hide_short_help = true, value_name = "SIZE", value_parser = parse_size)]
    pub memory: Option<u64>,
    #[command(flatten)]
    pub cluster: cluster::Flags,
    #[command(flatten)]
    pub display: display::Flags,
}

/// How a command's work came to its end.
enum Conclusion {
    Ran(ExitCode),
    Interrupted(Signal),
}

/// Runs `work` under the guard, with an engine that signals cancel. No thread may have been started yet.
pub fn run(flags: &Flags, work: impl AsyncFnOnce(Engine, &Display) -> Result<ExitCode>) -> ExitCode {
    let (engine, display) = match start(flags) {
        Ok(started) => started,
        Err(error) => return display::fail(error),
    };
    let ended = supervise(engine.clone(), async {
        display.watch();
        work(engine, &display).await
    });
    display.hide_progress();
    let (status, cause) = match ended {
        Ok(Conclusion::Ran(status)) => (status, None),
        Ok(Conclusion::Interrupted(stop)) => {
            (ExitCode::from(128 + stop as u8), Some(Error::Failed(format!("interrupted by {stop}"))))
        }
        Err(Error::OutputClosed) => (ExitCode::SUCCESS, None),
        Err(error) => (ExitCode::FAILURE, Some(error)),
    };
    if let Some(cause) = cause {
        display.failure(cause);
    }
    let succeeded = status == ExitCode::SUCCESS;
    match display.finish(succeeded).map_err(display::fail) {
        Err(failure) if succeeded => failure,
        _ => status,
    }
}

/// Readies this process to run stages. No thread may have been started yet.
pub fn become_engine() -> Result<Bundled> {
    sys::guard(storage::sweep).context(|| "cannot start the guard process".into())?;
    sys::tune_allocator();
    explain_refused_threads();
    let names = PROGRAMS.iter().map(|program| program.name.into()).collect();
    Ok(Bundled { executable: sys::own_program().ok(), names })
}

fn start(flags: &Flags) -> Result<(Engine, Arc<Display>)> {
    let bundled = become_engine()?;
    let budget = Budget::new(flags.workers.map(usize::from), flags.memory);
    let display = Arc::new(Display::new(&flags.display, budget.workers())?);
    let runner = flags.cluster.runner()?;
    let engine = Engine { observer: display.clone(), bundled, runner, ..Engine::new(budget) };
    Ok((engine, display))
}

fn supervise(engine: Engine, work: impl Future<Output = Result<ExitCode>>) -> Result<Conclusion> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .max_blocking_threads(2 * engine.budget.workers() + 512)
        .build()?;
    let ended = runtime.block_on(until_signal(engine, work));
    runtime.shutdown_background();
    ended
}

/// A signal cancels the work, which may yet succeed if it was about to.
async fn until_signal(engine: Engine, work: impl Future<Output = Result<ExitCode>>) -> Result<Conclusion> {
    let (sender, mut received) = mpsc::unbounded_channel();
    for stop in sys::STOP_SIGNALS.into_iter().filter(|stop| !sys::is_ignored(*stop)) {
        sys::note_stop_signal(stop)?;
        let (mut stream, sender) = (signal(SignalKind::from_raw(stop as i32))?, sender.clone());
        tokio::spawn(async move { stream.recv().await.map(|()| sender.send(stop)) });
    }
    tokio::pin!(work);
    let stop = tokio::select! {
        ran = &mut work => return ran.map(Conclusion::Ran),
        Some(stop) = received.recv() => stop,
    };
    engine.cancel.cancel();
    Ok(match tokio::time::timeout(engine.runner.time_to_stop(), work).await {
        Ok(Ok(ExitCode::SUCCESS)) => Conclusion::Ran(ExitCode::SUCCESS),
        _ => Conclusion::Interrupted(stop),
    })
}

/// tokio and the standard library panic if the system refuses a thread. The guard clears up after the exit.
fn explain_refused_threads() {
    let usual = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| match panic.payload_as_str() {
        Some(text) if text.contains("spawn") && text.contains("thread") => {
            display::fail(format_args!("{text}; {}", sys::sync::TOO_MANY));
            std::process::exit(1);
        }
        _ => usual(panic),
    }));
}
