//! A client's process, with a thread that reads what it prints.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{ChildStdin, ChildStdout, Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};

use anyhow::{Context as _, Result, anyhow, ensure};
use xtask::process::{self, Child, Signal};

use crate::{Context, History, WAIT_LIMIT};

pub(crate) struct Peer {
    pub(crate) name: String,
    process: Mutex<Process>,
    stdin: Mutex<Option<ChildStdin>>,
    history: Arc<Mutex<History>>,
    log: PathBuf,
}

struct Process {
    child: Child,
    reader: Option<JoinHandle<Result<()>>>,
}

impl Peer {
    pub(crate) fn start(cx: &Context<'_>, name: String, command: &mut Command) -> Result<Self> {
        Self::start_reading(cx, name, command, Stdio::piped())
    }

    pub(crate) fn start_reading(
        cx: &Context<'_>,
        name: String,
        command: &mut Command,
        input: Stdio,
    ) -> Result<Self> {
        let log = cx.dir().join(format!("{name}.log"));
        let copy = File::create(cx.dir().join(format!("{name}.jsonl")))?;
        command.stdin(input).stdout(Stdio::piped()).stderr(File::create(&log)?);
        let mut child = Child::spawn(command)?;
        let stdout = child.take_stdout().context("standard output is piped")?;
        let stdin = Mutex::new(child.take_stdin());
        let history = Arc::<Mutex<History>>::default();
        let shared = history.clone();
        let reader = Some(thread::spawn(move || read(stdout, copy, &shared)));
        Ok(Self { name, process: Mutex::new(Process { child, reader }), stdin, history, log })
    }

    pub(crate) fn id(&self) -> u32 {
        lock(&self.process).child.id()
    }

    pub(crate) fn history(&self) -> MutexGuard<'_, History> {
        lock(&self.history)
    }

    pub(crate) fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap_or_default()).into_owned()
    }

    pub(crate) fn write(&self, text: &str) -> Result<()> {
        let written =
            lock(&self.stdin).as_mut().context("its input is closed")?.write_all(text.as_bytes());
        written.map_err(|error| self.failure(&format!("takes no input ({error})")))
    }

    pub(crate) fn close_input(&self) {
        *lock(&self.stdin) = None;
    }

    pub(crate) fn signal(&self, signal: Signal) -> Result<()> {
        self.ensure_running()?;
        lock(&self.process).child.signal(signal)
    }

    /// Once this gives a status, the history is complete.
    pub(crate) fn status(&self) -> Result<Option<ExitStatus>> {
        let mut process = lock(&self.process);
        let status = process.child.status()?;
        if let Some(reader) =
            process.reader.take_if(|reader| status.is_some() || reader.is_finished())
        {
            let result = reader.join().unwrap_or_else(|_| Err(anyhow!("the reader panicked")));
            result.with_context(|| format!("cannot follow {}", self.name))?;
        }
        Ok(status)
    }

    pub(crate) fn ensure_running(&self) -> Result<()> {
        self.status()?.map_or(Ok(()), |status| Err(self.failure(&format!("ended with {status}"))))
    }

    pub(crate) fn wait(&self) -> Result<ExitStatus> {
        process::wait_for(&format!("{} to end", self.name), WAIT_LIMIT, || self.status())
    }

    pub(crate) fn wait_for_success(&self) -> Result<()> {
        let status = self.wait()?;
        ensure!(status.success(), self.failure(&format!("ended with {status}")));
        Ok(())
    }

    /// An error that quotes the client's last words.
    pub(crate) fn failure(&self, what: &str) -> anyhow::Error {
        let last_events: String = {
            let events = &self.history().events;
            let last = &events[events.len().saturating_sub(4)..];
            last.iter().map(|event| format!("{}\n", event.json)).collect()
        };
        let (events, log) = (process::tail(&last_events, 4), process::tail(&self.log(), 10));
        anyhow!("{} {what}; it last printed:\n{events}{log}", self.name)
    }
}

fn read(stdout: ChildStdout, mut copy: File, history: &Mutex<History>) -> Result<()> {
    for line in BufReader::new(stdout).split(b'\n') {
        let line = String::from_utf8_lossy(&line?).into_owned() + "\n";
        copy.write_all(line.as_bytes())?;
        lock(history).add(&line).with_context(|| format!("in the event {line:?}"))?;
    }
    Ok(())
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
