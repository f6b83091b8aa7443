//! Stops child processes and removes temporary folders when a signal ends this process, which
//! runs no destructors.

use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, Once, PoisonError};
use std::{fs, thread};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use crate::process::{Signal, send_signal};

pub(crate) struct Leftovers {
    pub(crate) processes: Vec<u32>,
    pub(crate) folders: Vec<PathBuf>,
}

static LEFTOVERS: Mutex<Leftovers> =
    Mutex::new(Leftovers { processes: Vec::new(), folders: Vec::new() });

/// Hold the guard while making the thing to be listed, so that no signal falls in between.
pub(crate) fn leftovers() -> MutexGuard<'static, Leftovers> {
    static WATCH: Once = Once::new();
    WATCH.call_once(|| {
        let mut signals =
            Signals::new([SIGHUP, SIGINT, SIGTERM]).expect("these signals can be caught");
        thread::spawn(move || {
            if let Some(signal) = signals.forever().next() {
                clean_up_and_exit(signal);
            }
        });
    });
    LEFTOVERS.lock().unwrap_or_else(PoisonError::into_inner)
}

fn clean_up_and_exit(signal: i32) -> ! {
    let leftovers = leftovers();
    for &id in &leftovers.processes {
        let _ = send_signal(id, Signal::Kill);
    }
    for folder in &leftovers.folders {
        let _ = fs::remove_dir_all(folder);
    }
    std::process::exit(128 + signal)
}
