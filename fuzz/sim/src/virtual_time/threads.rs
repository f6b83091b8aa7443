//! Threads that take turns. One runs until it waits, and the clock moves only when all of them do, so
//! a test runs in the same way every time.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::task::{Wake, Waker};
use std::thread::{self, JoinHandle, ThreadId};
use std::time::Duration;

use super::network::STEP;
use super::signal::Signal;
use super::world::World;
use crate::{Config, Error};

/// The real time that is left to threads which take no turns, before the clock moves on.
const OUTSIDERS_TIME: Duration = Duration::from_millis(1);
/// The real time after which a turn that does not end is reported.
const LONG_TURN: Duration = Duration::from_secs(20);

#[derive(Debug)]
pub(crate) struct Threads {
    pub(crate) world: Arc<World>,
    now: Arc<Mutex<Duration>>,
    turns: Mutex<Turns>,
    turn_passed: Condvar,
}

#[derive(Debug)]
struct Turns {
    running: ThreadId,
    /// Of those who are ready, the one that has waited longest goes first.
    waiting: Vec<Waiter>,
    count: u64,
    /// The spawned threads that have not ended, each with the signal of the one that joins it.
    spawned: HashMap<ThreadId, Option<Arc<Signal>>>,
}

#[derive(Debug)]
struct Waiter {
    thread: ThreadId,
    deadline: Option<Duration>,
    signal: Option<Arc<Signal>>,
}

impl Waiter {
    fn is_ready(&self, now: Duration) -> bool {
        self.signal.as_ref().is_some_and(|it| it.take())
            || self.deadline.is_some_and(|at| at <= now)
    }
}

impl Threads {
    /// The calling thread has the first turn.
    pub(crate) fn new(config: Config<'_>, seed: u64) -> Result<Self, Error> {
        let now = Arc::new(Mutex::new(Duration::ZERO));
        let clock = Arc::clone(&now);
        let world = World::new(config, seed, move || *lock(&clock), Waker::noop().clone())?;
        let turns = Turns {
            running: thread::current().id(),
            waiting: Vec::new(),
            count: 0,
            spawned: HashMap::new(),
        };
        Ok(Self { world: world.into(), now, turns: turns.into(), turn_passed: Condvar::new() })
    }

    pub(crate) fn sleep(&self, time: Duration) {
        self.wait(time, None);
    }

    /// Waits for the thread's [signal](Signal::of_thread), or for `timeout`. Even a timeout of zero
    /// takes time, or a loop that polls would stop the clock.
    pub(crate) fn park(&self, timeout: Duration) {
        self.wait(if timeout.is_zero() { STEP } else { timeout }, Some(Signal::of_thread()));
    }

    /// Starts a thread that takes turns. Its first comes once the caller waits.
    pub(crate) fn spawn<T: Send + 'static>(
        self: &Arc<Self>,
        thread: thread::Builder,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> io::Result<JoinHandle<T>> {
        /// Passes the turn on when the thread ends, even by a panic.
        struct LastTurn<'a>(&'a Threads);

        impl Drop for LastTurn<'_> {
            fn drop(&mut self) {
                let mut turns = lock(&self.0.turns);
                if let Some(Some(joiner)) = turns.spawned.remove(&thread::current().id()) {
                    joiner.wake();
                }
                self.0.pass_turn(&mut turns);
            }
        }

        let (mut turns, threads) = (lock(&self.turns), Arc::clone(self));
        let handle = thread.spawn(move || {
            threads.await_turn(lock(&threads.turns));
            let _last_turn = LastTurn(&threads);
            work()
        })?;
        let (thread, deadline) = (handle.thread().id(), Some(Duration::ZERO));
        turns.waiting.push(Waiter { thread, deadline, signal: None });
        turns.spawned.insert(thread, None);
        Ok(handle)
    }

    pub(crate) fn join<T>(&self, thread: JoinHandle<T>) -> thread::Result<T> {
        loop {
            match lock(&self.turns).spawned.get_mut(&thread.thread().id()) {
                Some(joiner) => *joiner = Some(Signal::of_thread()),
                None => break,
            }
            self.park(Duration::MAX);
        }
        thread.join()
    }

    fn wait(&self, time: Duration, signal: Option<Arc<Signal>>) {
        // A timeout that stands for "never" must not make the clock jump to its end.
        let deadline = self.world.now().checked_add(time).filter(|it| it.as_secs() < 1 << 40);
        let waiter = Waiter { thread: thread::current().id(), deadline, signal };
        let mut turns = lock(&self.turns);
        if turns.running != waiter.thread {
            drop(turns);
            return self.wait_as_outsider(&waiter);
        }
        turns.waiting.push(waiter);
        self.pass_turn(&mut turns);
        self.await_turn(turns);
    }

    /// Runs the network and the clock until some thread is ready, and gives it the turn.
    fn pass_turn(&self, turns: &mut Turns) {
        loop {
            let (timeout, now) = (self.world.exchange(), self.world.now());
            if let Some(at) = turns.waiting.iter().position(|waiter| waiter.is_ready(now)) {
                (turns.running, turns.count) = (turns.waiting.remove(at).thread, turns.count + 1);
                // A thread that only has to wait for the clock often has the next turn too.
                if turns.running != thread::current().id() {
                    self.turn_passed.notify_all();
                }
                return;
            }
            match turns.waiting.iter().filter_map(|waiter| waiter.deadline).chain(timeout).min() {
                Some(next) => self.advance_to(next),
                None => thread::sleep(OUTSIDERS_TIME),
            }
        }
    }

    fn await_turn(&self, mut turns: MutexGuard<'_, Turns>) {
        let (own, mut is_reported) = (thread::current().id(), false);
        while turns.running != own {
            let count = turns.count;
            let waited =
                self.turn_passed.wait_timeout_while(turns, LONG_TURN, |it| it.count == count);
            turns = waited.unwrap_or_else(PoisonError::into_inner).0;
            if turns.count == count && !std::mem::replace(&mut is_reported, true) {
                eprintln!(
                    "kafka-sim: {:?} has kept its turn for {LONG_TURN:?}. A simulation's threads may \
                     wait for each other only through a consumer, `sleep` or `join`.",
                    turns.running
                );
            }
        }
    }

    /// The thread whose turn it is may be waiting for this one by other means, so this one moves the
    /// clock itself.
    fn wait_as_outsider(&self, waiter: &Waiter) {
        loop {
            let timeout = self.world.exchange();
            if waiter.is_ready(self.world.now()) {
                return;
            }
            thread::sleep(OUTSIDERS_TIME);
            timeout.into_iter().chain(waiter.deadline).min().inspect(|&next| self.advance_to(next));
        }
    }

    fn advance_to(&self, time: Duration) {
        let mut now = lock(&self.now);
        *now = time.max(*now);
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
