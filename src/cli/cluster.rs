//! `-runner`, and the flags that go with it.

use std::ffi::OsString;
use std::path::PathBuf;

use crate::{Error, Result, Runner, Slurm, Yarn};

const CLUSTERS: &str = "Clusters";

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum RunnerName {
    Local,
    Slurm,
    Yarn,
}

#[derive(clap::Args)]
#[group(skip)]
#[command(rename_all = "camelCase")]
pub struct Flags {
    /// Where tasks run: local, slurm or yarn
    #[arg(
        long,
        value_name = "NAME",
        default_value = "local",
        hide_possible_values = true,
        hide_default_value = true
    )]
    runner: RunnerName,
    /// The Slurm partition
    #[arg(long, value_name = "NAME", help_heading = CLUSTERS, hide_short_help = true)]
    slurm_partition: Option<String>,
    /// The Slurm account to charge
    #[arg(long, value_name = "NAME", help_heading = CLUSTERS, hide_short_help = true)]
    slurm_account: Option<String>,
    /// The time limit of each Slurm job, such as 30 (minutes) or 2:00:00
    #[arg(long, value_name = "TIME", help_heading = CLUSTERS, hide_short_help = true)]
    slurm_time: Option<String>,
    /// One more word for sbatch or srun, such as --mem=2G; repeat it for several
    #[arg(long, value_name = "WORD", allow_hyphen_values = true, help_heading = CLUSTERS, hide_short_help = true)]
    slurm_option: Vec<OsString>,
    /// How many Slurm jobs share a phase's tasks [default: the CPUs, at most 256]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..), help_heading = CLUSTERS, hide_short_help = true)]
    slurm_jobs: Option<u32>,
    /// A folder that all Slurm nodes see [default: the output's parent]
    #[arg(long, value_name = "DIR", help_heading = CLUSTERS, hide_short_help = true)]
    work_dir: Option<PathBuf>,
    /// Start YARN jobs with `hadoop jar JAR` [default: mapred streaming]
    #[arg(long, value_name = "JAR", help_heading = CLUSTERS, hide_short_help = true)]
    streaming_jar: Option<PathBuf>,
}

impl Flags {
    pub fn runner(&self) -> Result<Runner> {
        let of_slurm = [
            ("-slurmPartition", self.slurm_partition.is_some()),
            ("-slurmAccount", self.slurm_account.is_some()),
            ("-slurmTime", self.slurm_time.is_some()),
            ("-slurmOption", !self.slurm_option.is_empty()),
            ("-slurmJobs", self.slurm_jobs.is_some()),
            ("-workDir", self.work_dir.is_some()),
        ];
        if let Some((flag, _)) = of_slurm.iter().find(|(_, given)| *given && self.runner != RunnerName::Slurm)
        {
            return Err(Error::refused(format!("{flag} needs -runner slurm")));
        }
        if self.streaming_jar.is_some() && self.runner != RunnerName::Yarn {
            return Err(Error::refused("-streamingJar needs -runner yarn"));
        }
        Ok(match self.runner {
            RunnerName::Yarn => Runner::Yarn(Yarn { streaming_jar: self.streaming_jar.clone() }),
            RunnerName::Local => Runner::Local,
            RunnerName::Slurm => Runner::Slurm(Slurm {
                partition: self.slurm_partition.clone(),
                account: self.slurm_account.clone(),
                time: self.slurm_time.clone(),
                options: self.slurm_option.clone(),
                jobs: self.slurm_jobs.map(|jobs| jobs as usize),
                work_dir: self.work_dir.clone(),
            }),
        })
    }
}
