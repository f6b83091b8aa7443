//! Telling cheaply whether a driver's clock has moved.

use std::{sync::Arc, time::Duration};

use kafka_cluster::network::{Clock, Host};

use crate::tick::Tick;

/// The time, and the tick just before, so that a freeze between the two ends a run.
#[inline]
pub(crate) fn read(clock: &Clock) -> (Tick, Duration) {
    (if clock.host().is_some() { Tick::NEVER } else { Tick::now() }, clock.now())
}

/// A short span of a driver's clock.
#[derive(Default)]
pub(crate) struct Moment {
    tick: Tick,
    hosted: Option<(Arc<dyn Host>, Duration)>,
}

impl Moment {
    /// The moment of an earlier [`read`].
    #[inline]
    pub fn of(clock: &Clock, (tick, now): (Tick, Duration)) -> Self {
        Self { tick, hosted: clock.host().map(|host| (Arc::clone(host), now)) }
    }

    /// A host is asked only once the tick has failed to match, so the system's clock pays nothing
    /// for it.
    #[inline(always)]
    pub fn is_now(&self) -> bool {
        Tick::now() == self.tick || self.is_now_for_host()
    }

    #[cold]
    fn is_now_for_host(&self) -> bool {
        self.hosted.as_ref().is_some_and(|(host, at)| host.now().as_millis() == at.as_millis())
    }
}
