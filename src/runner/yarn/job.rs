//! A job on YARN, from its checks to its commit.

use std::path::PathBuf;
use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::arguments::Arguments;
use super::client::{Client, HadoopOutcome};
use super::delivery::Delivery;
use super::folders::Folders;
use super::hadoop::Hadoop;
use super::names::{PRIVATE_CONF, SHIPPED, TO_PUT};
use super::{refusals, shipping, transfer};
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

impl Yarn {
    /// The command that would start the job, for a shell. With no `plan`, its input is yet to be made.
    pub(crate) fn command(&self, settings: &Settings, plan: Option<&Plan>) -> Result<String> {
        refusals::check(settings, plan)?;
        let hadoop = Hadoop::find(self.streaming_jar.as_deref())
            .unwrap_or_else(|_| Hadoop::by_name(self.streaming_jar.clone()));
        let arguments = Arguments::new(settings, plan, &Folders::new(settings, "JOB_ID"));
        Ok(hadoop.streaming(&arguments).to_string())
    }

    pub(crate) async fn run(&self, resources: Resources, settings: Arc<Settings>) -> Result<Counters> {
        refusals::check(&settings, None)?;
        let hadoop = Hadoop::find(self.streaming_jar.as_deref())?;
        let (events, cancel) = (resources.events.clone(), resources.cancel.clone());
        let (Started { plan, staging }, local, folders, arguments) =
            blocking(move || prepare(&resources, settings)).await?;
        let (settings, stores) = (plan.reading.settings.clone(), plan.reading.stores.clone());
        stores.watcher.report_to(&events);
        events.emit(Event::JobStarted);
        settings.warnings.iter().for_each(|text| events.emit(Event::Warning(text.clone())));
        if settings.is_cut_by_request() {
            events.emit(Event::Warning("-parallel has no effect with -runner yarn".into()));
        }
        let stdout = settings.output.is_none().then(|| OrderedStdout::new(cancel.clone(), events.clone()));
        let delivery = Arc::new(Delivery { settings, stores, staging, stdout: stdout.transpose()? });
        let client = Client { hadoop, arguments, local: local.path(), folders, events: &events };
        let ran = client.run(plan.inputs.files.iter().map(|file| file.length).sum(), &cancel).await;
        let has_output = delivery.has_output();
        let place = if matches!(ran, HadoopOutcome::ClientFailed(_)) {
            client.folders.output()
        } else {
            client.folders.kept()
        };
        let delivered = match ran {
            HadoopOutcome::Succeeded(counters) => {
                deliver(delivery, &client, &counters, &cancel).await.map(|()| counters)
            }
            HadoopOutcome::ClientFailed(error) => {
                blocking(move || {
                    drop(delivery);
                    Err(error)
                })
                .await
            }
            HadoopOutcome::Failed(error) => {
                let _ = blocking(move || delivery.staging.keep_draft(false)).await;
                return Err(error);
            }
        };
        // In Hadoop's local mode, its folder is in the temporary one.
        let can_stay = client.folders.is_in_draft || !local.path().join(&client.folders.own).exists();
        // What Hadoop has made may have taken hours, so it goes only once it is safe elsewhere.
        let is_kept = has_output && can_stay && !matches!(delivered, Ok(_) | Err(Error::OutputClosed));
        if !is_kept || client.folders.is_in_draft {
            client.clear_up(true).await;
        }
        let kept = format!("Hadoop's finished output is kept in {place}, for you to move or remove");
        match delivered {
            Err(Error::Cancelled) if is_kept => {
                events.emit(Event::Warning(kept));
                Err(Error::Cancelled)
            }
            Err(error) if is_kept => Err(Error::Failed(format!("{error}\n  {kept}"))),
            other => other,
        }
    }
}

/// Takes Hadoop's output over, and commits it.
async fn deliver(
    delivery: Arc<Delivery>,
    client: &Client<'_>,
    counters: &Counters,
    cancel: &CancellationToken,
) -> Result<()> {
    let has_output = delivery.has_output();
    let mut fetched = Ok(());
    if has_output && !client.folders.is_in_draft {
        fetched = cancel
            .run_until_cancelled(delivery.fetch(client, counters))
            .await
            .unwrap_or(Err(Error::Cancelled));
    }
    let to_rename = (has_output && client.folders.is_in_draft).then(|| client.folders.output());
    let (events, cancel) = (client.events.clone(), cancel.clone());
    blocking(move || {
        fetched?;
        to_rename.map_or(Ok(()), |folder| delivery.rename(&folder))?;
        let delivery =
            Arc::into_inner(delivery).filter(|_| !cancel.is_cancelled()).ok_or(Error::Cancelled)?;
        events.emit(Event::Committing);
        delivery.staging.commit()
    })
    .await
}

/// Checks the job, and lays out in a local folder all that goes to the cluster.
fn prepare(
    resources: &Resources,
    settings: Arc<Settings>,
) -> Result<(Started, OwnedDir, Folders, Arguments)> {
    let started = Started::new(settings, &resources.cancel)?;
    let (plan, settings) = (&started.plan, &started.plan.reading.settings);
    refusals::check(settings, Some(plan))?;
    Launcher::new(settings.clone(), &settings.properties, &plan.reading.stores, &resources.bundled)?;
    let local = OwnedDir::scratch()?;
    let inputs = transfer::lay_out_inputs(plan, &local.path().join(TO_PUT).join("input"))?;
    shipping::lay_out(plan, inputs, &resources.bundled.command()?, &local.path().join(SHIPPED))?;
    let folders = Folders::new(settings, &resources.events.label.id);
    let arguments = Arguments::new(settings, Some(plan), &folders);
    write_private(&local.path().join(PRIVATE_CONF), arguments.private_conf())?;
    if folders.is_in_draft && settings.output_format != OutputFormat::Null {
        // Hadoop goes on, and may finish, even if this process is killed.
        started.staging.keep_draft(true)?;
    }
    Ok((started, local, folders, arguments))
}
