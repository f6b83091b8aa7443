//! What ends a run, and its last lines and exit status.

use std::process::ExitCode;

use kafka_consumer::{ProblemKind, driver::Problem};
use serde_json::json;

use crate::{Result, output::emit};

/// A problem that nobody here can fix. A topic or a cluster that is missing may yet come.
pub fn is_fatal(problem: &Problem) -> bool {
    let lasts = matches!(
        problem.kind(),
        ProblemKind::Batch { .. }
            | ProblemKind::Position { stalled: true, .. }
            | ProblemKind::Disconnected(_)
    );
    lasts && problem.needs_attention()
}

/// Java's tools print `shutdown_requested` from a shutdown hook, so it is last unless a signal came.
pub fn report(outcome: Result, signal: Option<i32>) -> Result<ExitCode> {
    if let Err(error) = &outcome {
        eprintln!("{}: {error}", env!("CARGO_CRATE_NAME"));
        emit("fatal_error", &[("error", json!(error.to_string()))])?;
    }
    emit("shutdown_complete", &[])?;
    if signal.is_none() {
        emit("shutdown_requested", &[])?;
    }
    Ok(match (outcome, signal) {
        (Err(_), _) => ExitCode::FAILURE,
        (Ok(()), Some(signal)) => ExitCode::from(128 + signal as u8),
        (Ok(()), None) => ExitCode::SUCCESS,
    })
}
