//! The `m2v` command.

fn main() -> std::process::ExitCode {
    m2v::cli::main()
}
