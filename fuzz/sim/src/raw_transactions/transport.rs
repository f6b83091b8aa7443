//! How a request reaches its broker.

use kafka_wire::{ErrorCode, Message, Request, ResponseHeader};

use crate::Cluster;

/// Whom a request is for.
#[derive(Clone, Copy, Debug)]
pub enum Destination<'a> {
    /// The coordinator of this transactional id.
    TransactionCoordinator(&'a str),
    /// The coordinator of this group.
    GroupCoordinator(&'a str),
    /// The leader of this partition of this topic.
    Leader(&'a str, i32),
}

/// A way to a cluster.
pub trait Transport {
    /// Sends a request's frame and gives its reply's, or none if the broker cannot be reached.
    fn exchange(&mut self, to: Destination<'_>, request: &[u8]) -> Option<Vec<u8>>;
}

/// Time passes only while the request waits for its reply.
impl Transport for Cluster {
    fn exchange(&mut self, to: Destination<'_>, request: &[u8]) -> Option<Vec<u8>> {
        let node = match to {
            Destination::TransactionCoordinator(id) => self.transaction_coordinator_node(id),
            Destination::GroupCoordinator(group) => self.coordinator_node(group),
            Destination::Leader(topic, index) => match self.log(topic, index) {
                Ok(log) => log.leader(),
                Err(_) => Some(self.controller()),
            },
        };
        let connection = self.connect(node?).ok()?;
        self.handle_bytes(self.now, connection, request);
        while let Some(time) = self.poll_timeout().filter(|_| self.is_waiting(connection)) {
            self.handle_timeout(time);
        }
        let reply = self.poll_transmit(connection);
        self.disconnect(connection);
        reply
    }
}

/// Sends a request, and has `read` take what it needs from the reply.
pub(super) fn call<'a, R: Request<'a>, T>(
    transport: &mut dyn Transport,
    to: Destination<'_>,
    (request, version): (R, i16),
    read: impl FnOnce(R::Response<'_>) -> Result<T, ErrorCode>,
) -> Result<T, ErrorCode> {
    let mut frame = Vec::new();
    request.encode_frame_to_vec(version, 0, Some("raw"), &mut frame).expect("a valid request");
    let reply = transport.exchange(to, &frame).ok_or(ErrorCode::NETWORK_EXCEPTION)?;
    let (_, body) = ResponseHeader::decode(&reply[4..], R::KEY, version).expect("a valid header");
    read(Message::decode(body, version).expect("a valid reply"))
}

pub(super) fn check(code: i16) -> Result<(), ErrorCode> {
    if code == 0 { Ok(()) } else { Err(ErrorCode::new(code)) }
}

pub(super) const ANSWERED: &str = "the reply answers what was asked";
