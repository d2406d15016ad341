//! A task sends its own files to S3 or HDFS, so that only their receipts pass through the coordinator.

use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::engine::commit::{SentFile, check_whole, each_file};
use crate::engine::context::JobContext;
use crate::engine::work::{PartOutput, TaskFiles};
use crate::messages::error::{Context, Error, Result};
use crate::messages::events::Event;
use crate::storage::remote::{Draft, Store};
use crate::storage::{Location, if_present, remove_all};

/// This process is on a node that cannot use the store. Such a process serves only one job.
static IS_CUT_OFF: AtomicBool = AtomicBool::new(false);

/// Turns a whole part and the side files into receipts, if the output is remote.
pub fn send_files(job: &JobContext, files: &mut TaskFiles) -> Result<()> {
    let (Some(output @ Location::Remote { root, .. }), Some(draft)) =
        (&job.settings.output, &job.settings.draft)
    else {
        return Ok(());
    };
    let has_whole_part = matches!(files.part, Some((_, PartOutput::Whole(_))));
    if (!has_whole_part && files.side_folders.is_empty()) || IS_CUT_OFF.load(Relaxed) {
        return Ok(());
    }
    let sent = job.reading.stores.remote(root).and_then(|store| send(job, &*store, draft, files));
    files.sent = match sent.context(|| format!("cannot write the output {output}")) {
        // Many nodes have no way out of their cluster, or lack the user's ticket.
        Err(Error::Failed(cause)) if job.site.is_node && !job.cancel.is_cancelled() => {
            IS_CUT_OFF.store(true, Relaxed);
            let text =
                format!("a node leaves its files for the submitting machine to send, since it {cause}");
            job.events.emit(Event::Warning(text));
            return Ok(());
        }
        sent => sent?,
    };
    let mut folders = std::mem::take(&mut files.side_folders);
    if let Some((_, PartOutput::Whole(written))) = files.part.take_if(|_| has_whole_part) {
        folders.push(written.folder);
    }
    for folder in folders.iter().map(Path::new) {
        if_present(remove_all(folder)).context(|| format!("cannot remove {}", folder.display()))?;
    }
    Ok(())
}

fn send(job: &JobContext, store: &dyn Store, draft: &Draft, files: &TaskFiles) -> io::Result<Vec<SentFile>> {
    let mut sent = Vec::new();
    let mut send_folder = |folder: &Path| {
        each_file(folder, &job.settings, &mut |file| {
            if job.cancel.is_cancelled() {
                return Err(Error::Cancelled.into());
            }
            sent.push(file.send(store, draft)?);
            Ok(())
        })
    };
    for folder in &files.side_folders {
        send_folder(folder.as_ref())?;
    }
    if let Some((_, PartOutput::Whole(written))) = &files.part
        && written.extent.files > 0
    {
        check_whole(written.extent, send_folder(written.folder.as_ref())?)?;
    }
    Ok(sent)
}
