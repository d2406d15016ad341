//! A job on YARN, from its checks to its commit.

use std::path::PathBuf;
use std::sync::Arc;

use super::arguments::Arguments;
use super::hadoop::Hadoop;
use super::names::{FETCHED, PRIVATE_CONF, SHIPPED, TO_PUT};
use super::{client, refusals, shipping, transfer};
use crate::engine::commit::OrderedStdout;
use crate::engine::plan::Plan;
use crate::engine::{Resources, Started, blocking};
use crate::format::output::OutputFormat;
use crate::job::Settings;
use crate::messages::counters::Counters;
use crate::messages::error::{Error, Result};
use crate::messages::events::Event;
use crate::stage::Launcher;
use crate::storage::{OwnedDir, write_private};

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
    pub(crate) fn command(&self, settings: &Settings, plan: Option<&Plan>) -> Result<String> {
        refusals::check(settings, plan)?;
        let hadoop = Hadoop::find(self.streaming_jar.as_deref())
            .unwrap_or_else(|_| Hadoop::by_name(self.streaming_jar.clone()));
        let arguments = Arguments::new(settings, plan, &remote_folder("JOB_ID"));
        Ok(hadoop.streaming(&arguments).to_string())
    }

    pub(crate) async fn run(&self, resources: Resources, settings: Arc<Settings>) -> Result<Counters> {
        refusals::check(&settings, None)?;
        let hadoop = Hadoop::find(self.streaming_jar.as_deref())?;
        let (events, cancel) = (resources.events.clone(), resources.cancel.clone());
        let remote = remote_folder(&events.label.id);
        let (folder, job) = (remote.clone(), settings.clone());
        let (Started { plan, staging }, local, arguments) =
            blocking(move || prepare(&resources, job, &folder)).await?;
        events.emit(Event::JobStarted);
        settings.warnings.iter().for_each(|text| events.emit(Event::Warning(text.clone())));
        if settings.is_cut_by_request() {
            events.emit(Event::Warning("-parallel has no effect with -runner yarn".into()));
        }
        let client = client::Client { hadoop, arguments, local: local.path(), remote, events: &events };
        let has_output = settings.output_format != OutputFormat::Null;
        let ran =
            client.run(plan.inputs.files.iter().map(|file| file.length).sum(), has_output, &cancel).await;
        blocking(move || {
            let counters = ran?;
            if has_output {
                let fetched = local.path().join(FETCHED);
                transfer::name_parts(&fetched, &settings)?;
                if settings.output.is_none() {
                    OrderedStdout::new(cancel.clone(), events.clone())?
                        .print_parts(&fetched, &settings.part_names)?;
                }
                staging.accept_side_files(&fetched)?;
            }
            if cancel.is_cancelled() {
                return Err(Error::Cancelled);
            }
            events.emit(Event::Committing);
            staging.commit().map(|()| counters)
        })
        .await
    }
}

/// Checks the job, and lays out in a local folder all that goes to the cluster.
fn prepare(
    resources: &Resources,
    settings: Arc<Settings>,
    remote: &str,
) -> Result<(Started, OwnedDir, Arguments)> {
    let started = Started::new(settings.clone(), &resources.cancel)?;
    let plan = &started.plan;
    refusals::check(&settings, Some(plan))?;
    Launcher::new(settings.clone(), &settings.properties, &plan.reading.stores, &resources.bundled)?;
    let local = OwnedDir::scratch()?;
    let inputs = transfer::lay_out_inputs(plan, &local.path().join(TO_PUT).join("input"))?;
    shipping::lay_out(plan, inputs, &resources.bundled.command()?, &local.path().join(SHIPPED))?;
    let arguments = Arguments::new(&settings, Some(plan), remote);
    write_private(&local.path().join(PRIVATE_CONF), arguments.private_conf())?;
    Ok((started, local, arguments))
}
