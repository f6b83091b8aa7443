//! A consumer with the buffers that it needs, on any network.

use std::time::Duration;

use kafka_consumer::tracker::{Position, Receipt};
use kafka_consumer::{Config, ConfigError, Consumer, Error, Link, Storage, Transmit};

/// What a host asks of its network.
pub(crate) trait Network {
    fn connect(&mut self, link: Link, host: &str, port: u16, first_address: usize);
    fn send(&mut self, link: Link, frame: &[u8]);
    fn close(&mut self, link: Link);
}

/// A record that a consumer has delivered.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Delivery {
    /// The topic.
    pub topic: String,
    /// The partition.
    pub partition: i32,
    /// The offset.
    pub offset: i64,
    /// The key, which is empty when null.
    pub key: Vec<u8>,
    /// The value, which is empty when null.
    pub value: Vec<u8>,
    /// The position after it.
    pub position: Position,
    /// The token with which to ack it.
    pub receipt: Receipt,
}

#[derive(Debug)]
pub(crate) struct Host<S: Storage> {
    pub(crate) consumer: Box<Consumer<S>>,
    /// Of a longer frame, only so much is passed on.
    pub(crate) receive_capacity: usize,
    /// By link.
    received: Vec<Vec<u8>>,
    /// By frame id.
    pub(crate) frames: Vec<Vec<u8>>,
    scratch: Vec<u8>,
    request: Vec<u8>,
}

impl<S: Storage> Host<S> {
    pub(crate) fn new(config: &Config<'_>, seed: u64) -> Result<Self, ConfigError> {
        let (received, frames, scratch, request) = Default::default();
        let consumer = Box::new(Consumer::new(config, seed)?);
        Ok(Self { consumer, receive_capacity: usize::MAX, received, frames, scratch, request })
    }

    /// Does all that the consumer asks, and says whether it asked anything.
    pub(crate) fn transmit(&mut self, now: Duration, network: &mut impl Network) -> bool {
        let mut asked = false;
        loop {
            match self.consumer.poll_transmit(now, &mut self.request) {
                Ok(Some(Transmit::Connect { link, host, port, first_address, .. })) => {
                    slot(&mut self.received, link.index()).clear();
                    network.connect(link, host, port, first_address);
                }
                Ok(Some(Transmit::Send { link, len, .. })) => {
                    network.send(link, &self.request[..len])
                }
                Ok(Some(Transmit::Close { link, .. })) => network.close(link),
                Ok(Some(Transmit::Release { frame, .. })) => self.frames[frame.index()].clear(),
                Err(Error::BufferTooSmall { needed, .. }) => self.request.resize(needed, 0),
                Ok(None) => return asked,
                other => unreachable!("no setting of ours asks for {other:?}"),
            }
            asked = true;
        }
    }

    /// Takes bytes from a broker, split anywhere.
    pub(crate) fn receive(&mut self, now: Duration, link: Link, bytes: &[u8]) {
        let received = &mut self.received[link.index()];
        received.extend_from_slice(bytes);
        while let Some(len) = self.consumer.frame_len(now, link, received)
            && len <= received.len()
        {
            let frame = &received[..len.min(self.receive_capacity)];
            if let Some(id) = self.consumer.handle_frame(now, link, frame) {
                let kept = slot(&mut self.frames, id.index());
                assert!(kept.is_empty(), "a frame's id was given out before its release");
                kept.extend_from_slice(frame);
            }
            received.drain(..len);
        }
    }

    /// The next record, unless an event comes first.
    pub(crate) fn poll_record(&mut self, now: Duration) -> Option<Delivery> {
        while let Some(id) = self.consumer.poll_batch(now).filter(|_| !self.consumer.has_news()) {
            let frame = &self.frames[id.index()];
            self.consumer.open_batch(frame, &mut self.scratch);
            if let Some(record) = self.consumer.poll_record(now, frame, &self.scratch) {
                return Some(Delivery {
                    topic: self.consumer.topic_name(record.topic_key())?.into(),
                    partition: record.partition(),
                    offset: record.offset(),
                    key: record.key().unwrap_or_default().into(),
                    value: record.value().unwrap_or_default().into(),
                    position: record.next_position(),
                    receipt: record.receipt(),
                });
            }
        }
        None
    }

    /// The size of the frames that it keeps for the consumer.
    #[cfg(feature = "simulator")]
    pub(crate) fn kept_bytes(&self) -> usize {
        self.frames.iter().map(Vec::len).sum()
    }
}

fn slot(buffers: &mut Vec<Vec<u8>>, index: usize) -> &mut Vec<u8> {
    buffers.resize_with(buffers.len().max(index + 1), Vec::new);
    &mut buffers[index]
}
