//! What the examples share: safe printing, and reporting errors.

use std::io;
use std::process::ExitCode;

/// `text` with its control characters spelt as in JSON, so that no peer can drive the terminal.
pub fn printable(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() {
            safe.push_str(&format!("\\u{:04X}", u32::from(c)));
        } else {
            safe.push(c);
        }
    }
    safe
}

/// Runs a program on its arguments, and reports its error.
pub fn run(program: impl FnOnce(&[&str]) -> anyhow::Result<()>) -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let result = match arguments.iter().map(|a| a.to_str()).collect::<Option<Vec<_>>>() {
        Some(arguments) => program(&arguments),
        None => Err(anyhow::anyhow!("an argument is not UTF-8")),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            // As when piped into `head`.
            let is_closed = |e: &io::Error| e.kind() == io::ErrorKind::BrokenPipe;
            if !error.downcast_ref().is_some_and(is_closed) {
                eprintln!("{}", printable(&format!("{error:#}")));
            }
            ExitCode::FAILURE
        }
    }
}
