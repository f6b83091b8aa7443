//! The reader of one partition that has been split from the others.

use std::{
    fmt,
    task::{Poll, Waker},
};

use super::{
    Error, Handle, OwnedRecord,
    reader::{Form, Reader},
    shared::NetworkState,
};
use crate::Split;

pub(crate) struct SplitReader {
    handle: Handle,
    split: Split,
    reader: Reader,
}

impl SplitReader {
    pub fn new(handle: &Handle, topic: &str, partition: i32) -> Result<Self, Error> {
        let split = handle.command(|machine, _| machine.split(topic, partition))?;
        Ok(Self { handle: handle.clone(), split, reader: Reader::new() })
    }

    /// The next record without the lock, if the run has one.
    #[inline(always)]
    pub fn next(&mut self) -> Option<OwnedRecord> {
        self.reader.next_owned()
    }

    /// Whether the clock has ticked since the run began.
    #[cfg(feature = "tokio")]
    pub fn has_run_long(&self) -> bool {
        self.reader.has_run_long()
    }

    /// As [`poll`](Self::poll), for a thread.
    pub fn block(&mut self) -> Option<OwnedRecord> {
        self.handle.shared.clock.clone().block_on(|waker| self.poll(waker))
    }

    /// The next record, or `None` once the partition has gone.
    pub fn poll(&mut self, waker: &Waker) -> Poll<Option<OwnedRecord>> {
        let (shared, reader) = (&self.handle.shared, &mut self.reader);
        let (mut state, now) = shared.lock_beside_runs();
        reader.finish(&mut state);
        state.update_bytes_in_flight();
        // Other readers' runs may take up all the room for work in flight.
        if state.machine.is_at_limit() || state.machine.must_check_session(now) {
            state.end_runs();
        }
        let (mut found, mut former) = (Poll::Ready(None), None);
        while state.network == NetworkState::Running {
            let frame = state.machine.poll_split(now, self.split);
            let has_record = match frame {
                Poll::Ready(None) => break,
                _ if reader.take_given_back(&mut state, now, Some(self.split)) => true,
                Poll::Ready(Some(frame)) => reader.start(&mut state, now, frame, Form::Owned),
                Poll::Pending => {
                    reader.go_idle();
                    (found, former) = (Poll::Pending, state.waiting.add_split(self.split, waker));
                    break;
                }
            };
            if has_record {
                found = Poll::Ready(reader.take_owned());
                break;
            }
        }
        // A bad batch is reported to the application, which the network wakes.
        state.must_wake_network |= state.waiting.application.is_some() && state.has_news();
        shared.unlock(state);
        former.into_iter().for_each(Waker::wake);
        found
    }
}

impl Drop for SplitReader {
    fn drop(&mut self) {
        self.handle.command(|machine, _| machine.abandon_split(self.split));
    }
}

impl fmt::Debug for SplitReader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SplitReader").field("split", &self.split).finish_non_exhaustive()
    }
}
