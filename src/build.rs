//! Tells Cargo how to link the command.

fn main() {
    // At a fixed address, the command starts without filling in its 100,000 pointers. Every job pays for a
    // start, and so does every bundled stage. Libraries, the heap and the stack still lie at random.
    let is = |name, value: &str| std::env::var(name).is_ok_and(|found| found == value);
    if is("CARGO_CFG_TARGET_OS", "linux") && is("CARGO_CFG_TARGET_ENV", "gnu") {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
    println!("cargo::rerun-if-changed=src/build.rs");
}
