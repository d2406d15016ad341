//! The room for elements inside `salloc` or `sbatch`.

use std::env;

use super::options::Slurm;

/// The CPUs of each node in a list such as `8(x2),4`.
fn cpus_by_node(list: &str) -> Option<Vec<usize>> {
    let mut all = Vec::new();
    for group in list.split(',') {
        let (cpus, nodes) = group.trim_end_matches(')').split_once("(x").unwrap_or((group, "1"));
        all.extend(std::iter::repeat_n(cpus.parse::<usize>().ok()?, nodes.parse().ok()?));
    }
    Some(all)
}

fn number(variable: &str) -> Option<usize> {
    env::var(variable).ok()?.parse().ok()
}

/// The allocation that this process is in.
pub struct Allocation {
    pub cpus_per_element: usize,
    /// How many elements each node has room for.
    room_by_node: Vec<usize>,
}

impl Allocation {
    /// An element has one CPU, unless the user asks for more, or for no more elements than the allocation's tasks.
    pub fn of(slurm: &Slurm) -> Self {
        let tasks = number("SLURM_NTASKS").unwrap_or(1);
        let of_task = number("SLURM_CPUS_PER_TASK").filter(|_| slurm.jobs.is_some_and(|jobs| jobs <= tasks));
        let asked = slurm.option("--cpus-per-task", "-c").and_then(|cpus| cpus.parse().ok());
        let cpus_per_element = asked.or(of_task).unwrap_or(1).max(1);
        let cpus = env::var("SLURM_JOB_CPUS_PER_NODE").ok().and_then(|list| cpus_by_node(&list));
        let room_by_node = cpus.unwrap_or(vec![tasks]).iter().map(|cpus| cpus / cpus_per_element).collect();
        Self { cpus_per_element, room_by_node }
    }

    /// How many elements surely fit, if so many nodes are `left_out`.
    pub fn room(&self, left_out: usize) -> usize {
        let mut rooms = self.room_by_node.clone();
        rooms.sort_unstable();
        rooms.iter().rev().skip(left_out).sum::<usize>().max(1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cpus_of_all_nodes_count() {
        let allocation = Allocation { cpus_per_element: 1, room_by_node: cpus_by_node("8(x2),4").unwrap() };
        assert_eq!([0, 1, 3].map(|left_out| allocation.room(left_out)), [20, 12, 1]);
        assert_eq!(cpus_by_node("many"), None);
    }
}
