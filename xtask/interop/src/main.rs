//! `cargo xtask interop [FILTER] [--short] [--list]`

mod scenarios;

fn main() -> std::process::ExitCode {
    xtask::exit_code(interop::run(scenarios::all(), xtask::Arguments::from_env()))
}
