//! `-dryRun`: what a job would read, run and write.

use std::io::{self, Write};
use std::sync::Arc;

use crate::engine::plan::Plan;
use crate::engine::plan::Splits;
use crate::job::Settings;
use crate::messages::error::Context;
use crate::stage::Launcher;
use crate::{Engine, Error, Result};

const MOST_SPLITS_SHOWN: usize = 100;

/// Checks the job, and lists its splits and commands.
pub async fn describe(engine: &Engine, settings: Arc<Settings>) -> Result<String> {
    let plan = engine.plan(settings, false).await?;
    let mut text = inputs(&plan.reading.settings);
    match &plan.splits {
        Splits::Piped => text += &row("splits", "cut from stdin as it arrives"),
        Splits::Known(splits) => {
            text += &row("splits", splits.len());
            let shown = splits.iter().take(MOST_SPLITS_SHOWN);
            text.extend(shown.map(|split| row("", split.show(&plan.reading.settings.paths))));
            if splits.len() > MOST_SPLITS_SHOWN {
                text += &row("", format!("and {} more", splits.len() - MOST_SPLITS_SHOWN));
            }
        }
    }
    Ok(text + &stages(&plan.reading.settings) + &hadoop(engine, &plan.reading.settings, Some(&plan))?)
}

/// The same for a job whose input is yet to be made.
pub fn describe_unplanned(engine: &Engine, settings: &Arc<Settings>) -> Result<String> {
    // Files to ship may be yet to be made too, so only a program that cannot start is a fault.
    let stores = settings.stores();
    if let Err(error @ Error::Stage(_)) =
        Launcher::new(settings.clone(), &settings.properties, &stores, &engine.bundled)
    {
        return Err(error);
    }
    let splits = row("splits", "known once the jobs that it needs have run");
    Ok(inputs(settings) + &splits + &stages(settings) + &hadoop(engine, settings, None)?)
}

fn hadoop(engine: &Engine, settings: &Settings, plan: Option<&Plan>) -> Result<String> {
    Ok(engine.hadoop_command(settings, plan)?.map(|command| row("hadoop", command)).unwrap_or_default())
}

fn inputs(settings: &Settings) -> String {
    settings.job.input.iter().map(|input| row("input", input.display())).collect()
}

fn stages(settings: &Settings) -> String {
    let (job, paths) = (&settings.job, &settings.paths);
    let mut text = String::new();
    text.extend(settings.shipments.iter().map(|shipment| row("ships", paths.show(&shipment.source))));
    let mapping = settings
        .decoder
        .iter()
        .chain([&settings.map])
        .chain(&settings.combine)
        .flat_map(|chain| &chain.links);
    text.extend(mapping.map(|link| row(&link.stage, &link.command)));
    text += &row("reduce tasks", settings.reducers);
    if settings.reducers > 0 {
        text.extend(job.partitioner.iter().map(|partitioner| row("partitioner", partitioner)));
        text.extend(settings.reduce.links.iter().map(|link| row(&link.stage, &link.command)));
    }
    text += &row("output", settings.output.as_ref().map_or("stdout".into(), |output| paths.show(output)));
    text.extend(settings.warnings.iter().map(|warning| row("warning", warning)));
    text
}

pub fn row(label: &str, value: impl std::fmt::Display) -> String {
    format!("  {label:<14} {value}\n")
}

/// Writes to stdout, from within a session.
pub fn print(text: &str) -> Result<()> {
    match io::stdout().write_all(text.as_bytes()).and_then(|()| io::stdout().flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Err(Error::OutputClosed),
        written => written.context(|| "cannot write to stdout".into()),
    }
}
