//! A group of copiers, with the supervisor that starts each again when it has ended.

use std::fmt;
use std::fs::File;
use std::io::Write;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use interop::{Client, Context, Copier, CopierSpec, WAIT_LIMIT};
use xtask::process::{self, Signal};

/// The session timeout of our copiers. Java's tool always has 10 s.
pub const SESSION: Duration = Duration::from_secs(4);
pub const JAVA_SESSION: Duration = Duration::from_secs(10);
pub const TRANSACTION_TIMEOUT: Duration = Duration::from_secs(5);

/// Without it, copiers that find nothing left to copy would keep their group rebalancing.
const RESTART_DELAY: Duration = Duration::from_secs(1);

pub struct Copiers<'a> {
    members: Vec<Member<'a>>,
    timeline: File,
    started: Instant,
}

struct Member<'a> {
    spec: CopierSpec<'a>,
    state: State,
    /// What its present process had committed at the last look.
    total: i64,
    /// It has committed since the look before, and has more to copy.
    is_copying: bool,
    has_copied: bool,
}

enum State {
    Down { until: Instant },
    Running(Copier),
    Frozen { process: Copier, until: Instant },
}

impl<'a> Copiers<'a> {
    pub fn new(cx: &Context<'_>, specs: impl Iterator<Item = CopierSpec<'a>>) -> Result<Self> {
        let started = Instant::now();
        let members = specs.map(|spec| {
            let state = State::Down { until: started };
            Member { spec, state, total: 0, is_copying: false, has_copied: false }
        });
        let timeline = File::create(cx.dir().join("timeline.log"))?;
        Ok(Self { members: members.collect(), timeline, started })
    }

    pub fn note(&self, what: fmt::Arguments<'_>) -> Result<()> {
        Ok(writeln!(&self.timeline, "{:6.1} s  {what}", self.started.elapsed().as_secs_f64())?)
    }

    /// Supervises the copiers until `check` has an answer. It looks every few milliseconds, so as to
    /// catch them at work.
    pub fn until<T>(
        &mut self,
        what: &str,
        mut check: impl FnMut(&Self) -> Result<Option<T>>,
    ) -> Result<T> {
        let (start, mut last_commit) = (Instant::now(), Instant::now());
        loop {
            thread::sleep(Duration::from_millis(10));
            (0..self.members.len()).try_for_each(|index| self.supervise(index))?;
            if let Some(answer) = check(self)? {
                return Ok(answer);
            }
            if !self.copying().is_empty() {
                last_commit = Instant::now();
            }
            // On a busy machine, the rest of the input takes minutes.
            let is_patient =
                last_commit.elapsed() < WAIT_LIMIT && start.elapsed() < 10 * WAIT_LIMIT;
            ensure!(is_patient, "gave up waiting for {what}");
        }
    }

    /// Those that have just committed, and have more to copy.
    pub fn copying(&self) -> Vec<usize> {
        (0..self.members.len()).filter(|&index| self.members[index].is_copying).collect()
    }

    pub fn is_any_frozen(&self) -> bool {
        self.members.iter().any(|member| matches!(member.state, State::Frozen { .. }))
    }

    pub fn has_each_copied(&self) -> bool {
        self.members.iter().all(|member| member.has_copied)
    }

    pub fn has_records_left(&mut self, index: usize) -> Result<bool> {
        let State::Running(process) = &mut self.members[index].state else { return Ok(false) };
        Ok(process.progress()?.remaining > 0)
    }

    /// Freezes a copier, and says whether that has caught it with records left to copy.
    pub fn freeze(&mut self, index: usize, time: Duration) -> Result<bool> {
        let (state, until) = (&mut self.members[index].state, Instant::now() + time);
        let State::Running(process) = state else { return Ok(false) };
        // It may have finished since the last look.
        if process.signal(Signal::Stop).is_err() {
            return Ok(false);
        }
        if process.progress()?.remaining <= 0 {
            _ = process.signal(Signal::Continue);
            return Ok(false);
        }
        if let State::Running(process) = std::mem::replace(state, State::Down { until }) {
            *state = State::Frozen { process, until };
        }
        Ok(true)
    }

    /// The same, but it crashes.
    pub fn kill(&mut self, index: usize) -> Result<bool> {
        let is_caught = self.freeze(index, Duration::ZERO)?;
        if is_caught {
            // Dropping a process sends it SIGKILL.
            self.members[index].state = State::Down { until: Instant::now() };
        }
        Ok(is_caught)
    }

    fn supervise(&mut self, index: usize) -> Result<()> {
        let (member, now) = (&mut self.members[index], Instant::now());
        let mut ended = None;
        member.is_copying = false;
        member.state = match std::mem::replace(&mut member.state, State::Down { until: now }) {
            State::Down { until } if now >= until => {
                member.total = 0;
                State::Running(member.spec.start()?)
            }
            State::Frozen { mut process, until } if now >= until => {
                // One that was already exiting has not been stopped by the signal.
                if process.status()?.is_none() {
                    process.signal(Signal::Continue)?;
                }
                State::Running(process)
            }
            State::Running(mut process) => {
                let (status, progress) = (process.status()?, process.progress()?);
                let has_committed = progress.total > member.total;
                member.is_copying = has_committed && progress.remaining > 0 && status.is_none();
                member.has_copied |= has_committed;
                member.total = progress.total;
                match status {
                    Some(status) => {
                        ended = Some((process, status));
                        State::Down { until: now + RESTART_DELAY }
                    }
                    None => State::Running(process),
                }
            }
            unchanged => unchanged,
        };
        let Some((process, status)) = ended else { return Ok(()) };
        let (name, log, total) = (process.name(), process.log(), member.total);
        let last_words = log.lines().last().filter(|_| !status.success()).unwrap_or_default();
        // One of ours may fail only if its transaction has timed out, or its commit is in doubt.
        let excuses = ["longer than transaction.timeout.ms", "unknown whether the transaction"];
        let is_excused = member.spec.client() == Client::Java
            || excuses.iter().any(|excuse| last_words.contains(excuse));
        ensure!(
            status.success() || (status.code() == Some(1) && is_excused),
            "{name} ended with {status}:\n{}",
            process::tail(&log, 5),
        );
        self.note(format_args!("{name} has copied {total}, and ends with {status} {last_words}"))
    }
}
