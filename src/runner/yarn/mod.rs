//! Handing a whole job to Hadoop Streaming, with streamrun as its mapper, combiner and reducer.
//!
//! Hadoop splits, shuffles and writes. It works in a folder of its own on the cluster's default file system,
//! into which inputs are put and from which the output is fetched, so the commit is the usual one.

mod arguments;
mod client;
mod hadoop;
mod log;
mod refusals;
mod shipping;
mod stage;
mod transfer;

use std::path::PathBuf;
use std::sync::Arc;

pub use hadoop::NEEDS_HADOOP;
pub use stage::run_stage;

use super::engine::blocking;
use super::{Engine, Plan};
use crate::engine::commit::OrderedStdout;
use crate::format::output::OutputFormat;
use crate::job::Settings;
use crate::messages::counters::Counters;
use crate::messages::error::{Error, Result};
use crate::messages::events::{Emitter, Event};
use crate::stage::Launcher;
use crate::storage::{OwnedDir, write_private};
use arguments::Arguments;
use hadoop::Hadoop;

/// The names in the local folder where Hadoop's commands run.
const SHIPPED: &str = "streamrun-shipped";
const TO_PUT: &str = "streamrun-put";
const FETCHED: &str = "streamrun-fetched";
const PRIVATE_CONF: &str = "streamrun-private.xml";

/// How to reach Hadoop.
#[derive(Clone, Debug, Default)]
pub struct Yarn {
    /// If set, the job starts with `hadoop jar` and not with `mapred streaming`.
    pub streaming_jar: Option<PathBuf>,
}

/// The job's folder, from the user's home on the cluster.
fn remote_folder(job_id: &str) -> String {
    format!("streamrun-{job_id}")
}

impl Yarn {
    /// The command that would start the job, for a shell. With no `plan`, its input is yet to be made.
    pub(super) fn command(&self, settings: &Settings, plan: Option<&Plan>) -> Result<String> {
        refusals::check(settings, plan)?;
        let hadoop = Hadoop::find(self).unwrap_or_else(|_| Hadoop::by_name(self));
        let arguments = Arguments::new(settings, plan, &remote_folder("JOB_ID"));
        Ok(hadoop.streaming(&arguments).to_string())
    }

    pub(super) async fn run(
        &self,
        engine: &Engine,
        settings: Arc<Settings>,
        events: &Emitter,
    ) -> Result<Counters> {
        refusals::check(&settings, None)?;
        let hadoop = Hadoop::find(self)?;
        let (owned, remote) = (engine.clone(), remote_folder(&events.label.id));
        let folder = remote.clone();
        let (mut plan, local, arguments) = blocking(move || prepare(&owned, settings, &folder)).await?;
        events.emit(Event::JobStarted);
        plan.settings.warnings.iter().for_each(|text| events.emit(Event::Warning(text.clone())));

        let client = client::Client { hadoop, arguments, local: local.path(), remote, events };
        let has_output = plan.settings.output_format != OutputFormat::Null;
        let bytes = plan.inputs.files.iter().map(|file| file.length).sum();
        let ran = client.run(bytes, has_output, &engine.cancel).await;

        let (cancel, events) = (engine.cancel.clone(), events.clone());
        blocking(move || {
            let (staging, counters) = (plan.staging.take().ok_or(Error::Cancelled)?, ran?);
            if has_output {
                let fetched = local.path().join(FETCHED);
                transfer::name_parts(&fetched, &plan.settings)?;
                if plan.settings.output.is_none() {
                    OrderedStdout::new(cancel.clone(), events.clone())?.print_parts(&fetched)?;
                }
                staging.accept(&fetched)?;
            }
            if cancel.is_cancelled() {
                return Err(Error::Cancelled);
            }
            events.emit(Event::Committing);
            staging.commit(&plan.settings).map(|()| counters)
        })
        .await
    }
}

/// Checks the job, and lays out in a local folder all that goes to the cluster.
fn prepare(engine: &Engine, settings: Arc<Settings>, remote: &str) -> Result<(Plan, OwnedDir, Arguments)> {
    let plan = Plan::new(engine, settings.clone(), true)?;
    refusals::check(&settings, Some(&plan))?;
    Launcher::new(settings.clone(), &settings.properties, &plan.stores, &engine.bundled)?;
    let local = OwnedDir::scratch()?;
    let inputs = transfer::lay_out_inputs(&plan, &local.path().join(TO_PUT).join("input"))?;
    shipping::lay_out(&plan, inputs, &engine.own_program()?, &local.path().join(SHIPPED))?;
    let arguments = Arguments::new(&settings, Some(&plan), remote);
    write_private(&local.path().join(PRIVATE_CONF), arguments.private_conf())?;
    Ok((plan, local, arguments))
}
