//! What all threads or tasks of a story share.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use kafka_sim::Cluster;
use kafka_sim::blocking::Thread;

use crate::driver::{Either, Simulation, either, finish};
use crate::ledger::Ledger;
use crate::records::Part;
use crate::settings::{GROUP, Setup};

pub struct Stage {
    pub setup: Setup,
    pub simulation: Simulation,
    ledger: Mutex<Ledger>,
    threads: Mutex<Vec<Thread<()>>>,
}

/// Counts a thread or task until it ends, is cancelled or unwinds.
pub struct Busy(pub Arc<Stage>);

impl Stage {
    pub fn new(setup: Setup, simulation: Simulation) -> Arc<Self> {
        Arc::new(Self { setup, simulation, ledger: Mutex::default(), threads: Mutex::default() })
    }

    /// It must not be held through a wait.
    pub fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().unwrap()
    }

    pub fn now(&self) -> Duration {
        either!(&self.simulation, it => it.now())
    }

    pub fn with<T>(&self, action: impl FnOnce(&mut Cluster, Duration) -> T) -> T {
        either!(&self.simulation, it => it.with(action))
    }

    /// Lets time pass, and then checks the commits, before the caller can process anything more.
    pub async fn sleep(&self, time: Duration) {
        if time.is_zero() {
            return;
        }
        match &self.simulation {
            Either::Blocking(it) => it.sleep(time),
            Either::Tokio(_) => tokio::time::sleep(time).await,
        }
        self.committed();
    }

    /// The group's offsets, which must pass no unprocessed record.
    pub fn committed(&self) -> [Option<i64>; Part::ALL.len()] {
        let offsets = self.with(|cluster, _| {
            Part::ALL.map(|part| cluster.committed(GROUP, part.topic(), part.index()))
        });
        let ledger = self.ledger();
        for (log, offset) in ledger.logs.iter().zip(offsets) {
            log.check_processed_below(offset.unwrap_or(0), "the group's commit");
        }
        offsets
    }

    pub fn spawn(self: &Arc<Self>, work: impl Future<Output = ()> + Send + 'static) {
        let busy = Busy::new(self);
        let work = async move {
            work.await;
            drop(busy);
        };
        match &self.simulation {
            Either::Blocking(it) => {
                self.threads.lock().unwrap().push(it.spawn(|| finish(work)).unwrap());
            }
            Either::Tokio(_) => _ = tokio::spawn(work),
        }
    }

    /// So that none runs on into the next input.
    pub fn join_threads(&self) {
        let threads = std::mem::take(&mut *self.threads.lock().unwrap());
        threads.into_iter().for_each(Thread::join);
    }
}

impl Busy {
    pub fn new(stage: &Arc<Stage>) -> Self {
        stage.ledger().busy += 1;
        Self(Arc::clone(stage))
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        self.0.ledger().busy -= 1;
    }
}
