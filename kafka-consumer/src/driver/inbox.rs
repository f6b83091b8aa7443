//! The application's end of a driver: the buffers that its record borrows.

use std::{string::String, time::Duration, vec::Vec};

use bytes::Bytes;

use super::{Error, Event, Record, shared::State};

#[derive(Debug, Default)]
pub(crate) struct Inbox {
    frame: Bytes,
    scratch: Vec<u8>,
    topic: String,
    /// The machine's revision when the network was last woken.
    woken_at: u64,
    /// An event was taken, which may have let a hand-over go on.
    took_event: bool,
}

pub(crate) enum Next {
    Event(Event<'static>),
    /// [`Inbox::record`] has it.
    Record,
    Nothing,
}

impl Inbox {
    /// Finds what the application gets next. Events come before records.
    #[inline]
    pub fn advance(&mut self, state: &mut State, now: Duration) -> Result<Next, Error> {
        loop {
            let batch = state.machine.poll_batch(now);
            if state.has_news() {
                self.took_event = true;
                if let Some(event) = state.poll_event(now)? {
                    return Ok(Next::Event(event));
                }
                continue;
            }
            let Some(id) = batch else {
                self.frame = Bytes::new();
                return Ok(Next::Nothing);
            };
            let frame = &state.frames[id.index()];
            if !core::ptr::eq(&**frame, &*self.frame) {
                self.frame = frame.clone();
            }
            if state.machine.open_batch(&self.frame, &mut self.scratch) {
                return Ok(Next::Record);
            }
        }
    }

    /// Takes the record that [`advance`](Self::advance) found, and says whether the network has work.
    #[inline]
    pub fn record(&mut self, state: &mut State, now: Duration) -> (Option<Record<'_>>, bool) {
        let record = state.machine.poll_record(now, &self.frame, &self.scratch);
        let wake = needs_waking(&mut self.woken_at, &mut self.took_event, state);
        let Some(record) = record else { return (None, wake) };
        let topic = state.machine.topic_name(record.topic_key()).unwrap_or_default();
        if self.topic != topic {
            self.topic.replace_range(.., topic);
        }
        (Some(Record { topic: &self.topic, record }), wake)
    }

    /// Whether the application's calls have given the network work.
    pub fn has_stirred(&mut self, state: &State) -> bool {
        needs_waking(&mut self.woken_at, &mut self.took_event, state)
    }
}

#[inline]
fn needs_waking(woken_at: &mut u64, took_event: &mut bool, state: &State) -> bool {
    let revision = state.machine.revision();
    (core::mem::replace(woken_at, revision) != revision) | core::mem::take(took_event)
}
