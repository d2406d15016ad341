//! What every command that runs jobs has around them: the guard, the runtime, signals and the display.

use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use streamrun::error::Context;
use streamrun::job::parse_size;
use streamrun::shuffle::Budget;
use streamrun::stage::Bundled;
use streamrun::{Engine, Error, Result, storage, sys};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;

use super::cluster;
use super::display::{self, Display};
use crate::mappers::PROGRAMS;

/// How long an interrupted job may take to clean up. After that the guard does it.
const WIND_DOWN: Duration = Duration::from_secs(8);

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Running")]
pub struct Flags {
    /// How many tasks run at once [default: the CPUs]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=4096))]
    pub workers: Option<u16>,
    /// Spill to $TMPDIR past this much [default: a quarter of the memory]
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    pub memory: Option<u64>,
    #[command(flatten)]
    pub cluster: cluster::Flags,
    #[command(flatten)]
    pub display: display::Flags,
}

/// Runs `work` under the guard, with an engine that signals cancel. No thread may have been started yet.
pub fn run(flags: &Flags, work: impl AsyncFnOnce(Engine, &Display) -> Result<ExitCode>) -> ExitCode {
    let ran = sys::guard(storage::sweep).context(|| "cannot start the guard process".into()).and_then(|()| {
        sys::tune_allocator();
        let display = Arc::new(Display::new(flags.display.clone())?);
        let names = PROGRAMS.iter().map(|program| program.name.into()).collect();
        let mut engine = Engine {
            observer: display.clone(),
            bundled: Bundled { executable: sys::own_program().ok(), names },
            ..Engine::new(Budget::new(flags.workers.map(usize::from), flags.memory))
        };
        flags.cluster.apply(&mut engine)?;
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .max_blocking_threads(2 * engine.budget.workers() + 512)
            .build()?;
        let ran = runtime.block_on(until_signal(engine.clone(), work(engine, &display)));
        runtime.shutdown_background();
        let finished = display.finish();
        ran.and_then(|status| finished.map(|()| status))
    });
    match ran {
        Ok(status) => status,
        Err(Error::OutputClosed) => ExitCode::SUCCESS,
        Err(error) => display::fail(error),
    }
}

/// After a signal, the status is 128 plus its number, unless the work had already succeeded.
async fn until_signal(engine: Engine, work: impl Future<Output = Result<ExitCode>>) -> Result<ExitCode> {
    let (sender, mut received) = mpsc::unbounded_channel();
    for stop in sys::STOP_SIGNALS.into_iter().filter(|stop| !sys::is_ignored(*stop)) {
        let (mut stream, sender) = (signal(SignalKind::from_raw(stop as i32))?, sender.clone());
        tokio::spawn(async move { stream.recv().await.map(|()| sender.send(stop)) });
    }
    tokio::pin!(work);
    let stop = tokio::select! {
        ran = &mut work => return ran,
        Some(stop) = received.recv() => stop,
    };
    engine.cancel.cancel();
    if let Ok(Ok(ExitCode::SUCCESS)) = tokio::time::timeout(WIND_DOWN, work).await {
        return Ok(ExitCode::SUCCESS);
    }
    display::fail(format_args!("interrupted by {stop}"));
    Ok(ExitCode::from(128 + stop as u8))
}
