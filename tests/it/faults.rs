//! What holds when stages fail, jobs are killed or limits are met.
