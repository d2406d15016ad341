//! The `streamrun` command.

fn main() -> std::process::ExitCode {
    streamrun::cli::main()
}
