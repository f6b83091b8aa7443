//! Runs whose checks are assertions, and what they did before one failed.

use std::fmt;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::{Failure, Tally, with_replay};

/// The default one keeps nothing. A clone is the same timeline.
#[derive(Clone, Debug, Default)]
pub(super) struct Timeline(Option<Arc<Mutex<Vec<String>>>>);

impl Timeline {
    pub fn note(&self, now: Duration, text: fmt::Arguments<'_>) {
        if let Some(lines) = &self.0 {
            lines.lock().unwrap().push(format!("{:9.3} {text}", now.as_secs_f64()));
        }
    }
}

/// Plays a run, and takes the message of its panic for the violation.
pub(super) fn catch_panic(what: &str, play: impl Fn(Timeline) -> Tally) -> Result<Tally, Failure> {
    with_replay(|keeps_timeline| {
        let timeline = Timeline(keeps_timeline.then(Arc::default));
        panic::catch_unwind(AssertUnwindSafe(|| play(timeline.clone()))).map_err(|panic| {
            let text = panic.downcast_ref::<String>().map(String::as_str);
            let violation = text.or(panic.downcast_ref().copied()).unwrap_or("a panic").into();
            let lines = timeline.0.map(|lines| lines.lock().unwrap().clone());
            Failure { violation, setup: what.into(), timeline: lines.unwrap_or_default() }
        })
    })
}
