//! What decides a result beside the files that stages use, as a hash under each thing's name.

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;

use serde::{Deserialize, Serialize};

use super::key::HashKey;
use super::project::Project;
use crate::job::Settings;

/// They differ between terminals and logins. A `*` stands for any ending.
const TERMINAL_VARIABLES: &str = "_ ALACRITTY_* COLORFGBG COLORTERM COLUMNS DBUS_SESSION_BUS_ADDRESS DISPLAY \
    GHOSTTY_* GNOME_TERMINAL_* GPG_TTY INVOCATION_ID ITERM_* JOURNAL_STREAM KITTY_* KONSOLE_* KRB5CCNAME LC_TERMINAL* LINES \
    LS_COLORS NO_COLOR OLDPWD PS1 PS2 PWD RUST_LOG SECURITYSESSIONID SHLVL SSH_AGENT_PID SSH_AUTH_SOCK SSH_CLIENT \
    SSH_CONNECTION SSH_TTY STREAMRUN_WORKER STY SYSTEMD_EXEC_PID TERM TERMCAP TERM_* TMUX TMUX_* VSCODE_* VTE_VERSION \
    WAYLAND_DISPLAY WEZTERM_* WINDOW WINDOWID WSL_INTEROP WT_* XAUTHORITY XDG_SEAT XDG_SESSION_* XDG_VTNR";

/// They differ between two Slurm jobs that run the same script. Those that it may take its share of work from count.
const ALLOCATION_VARIABLES: &str = "HOSTNAME SLURMD_* SLURM_ARRAY_JOB_ID SLURM_CPUS_ON_NODE SLURM_CPU_BIND* \
    SLURM_JOBID SLURM_JOB_CPUS_PER_NODE SLURM_JOB_END_TIME SLURM_JOB_ID SLURM_JOB_NODELIST SLURM_JOB_NUM_NODES \
    SLURM_JOB_PARTITION SLURM_JOB_START_TIME SLURM_LAUNCH_NODE_IPADDR SLURM_NNODES SLURM_NODELIST SLURM_NODE_ALIASES \
    SLURM_PTY_* SLURM_RESTART_COUNT SLURM_SRUN_COMM_* SLURM_STEP* SLURM_SUBMIT_HOST SLURM_TASKS_PER_NODE \
    SLURM_TASK_PID SLURM_TOPOLOGY_ADDR*";

/// Temporary keys differ between logins too, and a job that they have failed is resumed with new ones.
const TEMPORARY_KEYS: &str =
    "AWS_ACCESS_KEY_ID AWS_CREDENTIAL_EXPIRATION AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN";

/// Work that was kept under another value is done again. Set it to the release's number when a release changes what
/// any job gives; other upgrades then cost no rerun.
const RESULTS_VERSION: &str = "0.1.0";

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Basis(BTreeMap<String, String>);

impl Basis {
    /// streamrun itself and the stages' environment, but for their properties and the variables that the project ignores.
    pub fn of_environment(settings: &Settings, key: &HashKey, project: &Project) -> Self {
        let mut basis = Self::default();
        basis.add("streamrun's version", key.hash([RESULTS_VERSION]));
        if !project.runner_options.is_empty() {
            basis.add("-slurmOption", key.hash(&project.runner_options));
        }
        let inherited = std::env::vars_os().map(|(name, value)| (name.to_string_lossy().into_owned(), value));
        let keys = std::env::var_os("AWS_SESSION_TOKEN").map(|_| TEMPORARY_KEYS);
        let of_allocation = std::env::var_os("SLURM_JOB_ID").map(|_| ALLOCATION_VARIABLES);
        let lists = [Some(TERMINAL_VARIABLES), of_allocation, keys];
        let passing = || lists.iter().flatten().flat_map(|list| list.split(' '));
        let inherited = inherited.filter(|(name, _)| !passing().any(|pattern| matches(pattern, name)));
        let given = settings.cmdenv.iter().map(|variable| (variable.name.clone(), variable.value.clone()));

        for (name, value) in inherited.chain(given) {
            if !project.ignored_variables.iter().any(|pattern| matches(pattern, &name)) {
                basis.add(format!("${name}"), key.hash([value.as_bytes()]));
            }
        }
        basis
    }

    pub fn add(&mut self, name: impl Into<String>, hash: String) {
        self.0.insert(name.into(), hash);
    }

    pub fn add_property(&mut self, name: &str, value: &[u8], key: &HashKey) {
        self.add(format!("the property {name}"), key.hash([value]));
    }

    pub fn hash(&self, key: &HashKey) -> String {
        key.hash(self.0.iter().flat_map(|(name, hash)| [name, hash]))
    }

    /// The first thing that is not as it was `before`.
    pub fn change_since(&self, before: &Self) -> Option<String> {
        let mut names = self.0.keys().chain(before.0.keys());
        names.find(|name| self.0.get(*name) != before.0.get(*name)).map(|name| format!("{name} changed"))
    }
}

fn matches(pattern: &str, name: &str) -> bool {
    pattern.strip_suffix('*').map_or(pattern == name, |start| name.starts_with(start))
}
