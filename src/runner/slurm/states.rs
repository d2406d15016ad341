//! What Slurm knows of an element, from a row of `squeue`.

use super::folder::UNSEEN;

/// The columns that [`parse_row`] reads.
pub const COLUMNS: &str = "ArrayTaskID:20,State:30,exit_code:20,Reason:100,NodeList:200";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum State {
    /// With Slurm's reason.
    Waiting(String),
    /// It stays in the queue until somebody releases it.
    Held(String),
    Running,
    /// With a phrase such as `ended as CANCELLED on node1`.
    Ended {
        how: String,
        node: Option<String>,
        ending: Ending,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// Nothing is known to have gone wrong.
    Clean,
    /// Its node cannot see the work folder.
    Unseen,
    /// Its node may be to blame.
    Fault,
    /// Somebody or some limit has stopped it.
    Stopped,
}

impl State {
    /// Slurm may forget a job two seconds after its end.
    pub fn forgotten() -> Self {
        Self::Ended { how: "has left the queue".into(), node: None, ending: Ending::Clean }
    }

    /// Whether it waits for nodes that are down, drained or reserved, or that do not exist.
    pub fn lacks_nodes(&self) -> bool {
        let reasons = ["ReqNodeNotAvail", "BadConstraints", "Nodes required", "PartitionConfig", "NodeDown"];
        matches!(self, Self::Waiting(why) if reasons.iter().any(|reason| why.starts_with(reason)))
    }
}

/// Slurm 23.02 and later print `STATUS:SIGNAL`, and earlier ones a status as `wait` gives it.
fn exit_status(text: &str) -> Option<i32> {
    match text.split_once(':') {
        Some((status, _)) => status.parse().ok(),
        None => text.parse::<i32>().ok().map(|status| status >> 8),
    }
}

pub fn parse_row(row: &str) -> Option<(usize, State)> {
    let mut fields = row.split_whitespace();
    let (element, state, status) = (fields.next()?.parse().ok()?, fields.next()?, fields.next()?);
    let rest: Vec<_> = fields.collect();
    let reason = rest.join(" ").replace('_', " ");
    let is_held = reason.starts_with("JobH") || reason.split(' ').any(|word| word == "held");
    let ending = match state {
        "REQUEUE_HOLD" | "RESV_DEL_HOLD" | "SPECIAL_EXIT" => return Some((element, State::Held(reason))),
        "PENDING" if is_held => return Some((element, State::Held(reason))),
        "PENDING" | "REQUEUED" | "REQUEUE_FED" => return Some((element, State::Waiting(reason))),
        "CONFIGURING" => return Some((element, State::Waiting("its node is starting".into()))),
        "COMPLETED" => Ending::Clean,
        "FAILED" if exit_status(status) == Some(UNSEEN) => Ending::Unseen,
        "FAILED" | "BOOT_FAIL" | "NODE_FAIL" => Ending::Fault,
        "CANCELLED" | "DEADLINE" | "OUT_OF_MEMORY" | "PREEMPTED" | "TIMEOUT" => Ending::Stopped,
        _ => return Some((element, State::Running)),
    };
    let node = rest.get(1..).and_then(<[_]>::last).map(ToString::to_string);
    let how = node.as_ref().map_or(format!("ended as {state}"), |node| format!("ended as {state} on {node}"));
    Some((element, State::Ended { how, node, ending }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_of_slurm_22_and_23_become_states() {
        let on_n1 = |state: &str, ending| State::Ended {
            how: format!("ended as {state} on n1"),
            node: Some("n1".into()),
            ending,
        };
        let cancelled =
            State::Ended { how: "ended as CANCELLED".into(), node: None, ending: Ending::Stopped };
        for (row, state) in [
            ("3  FAILED  24832  NonZeroExitCode  n1", on_n1("FAILED", Ending::Unseen)),
            ("3  FAILED  97:0  NonZeroExitCode  n1", on_n1("FAILED", Ending::Unseen)),
            ("3  FAILED  0:9  RaisedSignal  n1", on_n1("FAILED", Ending::Fault)),
            ("3  COMPLETED  0:0  None  n1", on_n1("COMPLETED", Ending::Clean)),
            ("3  CANCELLED  0  None", cancelled),
            ("3  PENDING  0  Resources", State::Waiting("Resources".into())),
            ("3  PENDING  0:0  JobHeldAdmin", State::Held("JobHeldAdmin".into())),
            ("3  PENDING  0  launch_failed_requeued_held", State::Held("launch failed requeued held".into())),
            ("3  COMPLETING  0  None  n1", State::Running),
        ] {
            assert_eq!(parse_row(row), Some((3, state)));
        }
        let (_, drained) = parse_row("0 PENDING 0 ReqNodeNotAvail, UnavailableNodes:n2").unwrap();
        assert!(drained.lacks_nodes());
    }
}
