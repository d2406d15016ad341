//! Numbers that no other process draws, for names and identities.

/// From the kernel. `fastrand` seeds itself from the clock, so two processes that start together draw the same.
pub fn random() -> u64 {
    getrandom::u64().expect("the system gives random numbers")
}
