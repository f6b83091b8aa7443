//! Which request is open on each connection, and in which version.

use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;

use kafka_wire::connection::frame;
use kafka_wire::{ApiKey, ResponseHeader};

use super::action::{Message, Transmit};
use super::frames::{self, Answer};
use super::script::Script;
use super::violation::Violation;
use crate::coordinator::GroupType;
use crate::wire::coordinator::APIS;

#[derive(Debug)]
pub(super) struct Connections {
    apis: Vec<(ApiKey, i16, i16)>,
    open: Vec<Option<Open>>,
}

#[derive(Debug)]
struct Open {
    token: u64,
    api: ApiKey,
    version: i16,
    received: Vec<u8>,
}

impl Connections {
    pub fn new() -> Self {
        Self { apis: [APIS, &[(ApiKey::OFFSET_COMMIT, 1, 10)]].concat(), open: Vec::new() }
    }

    /// Keeps to the versions that the broker has too. Returns its protocol, if it has only one.
    pub fn limit(&mut self, theirs: &[(ApiKey, i16, i16)]) -> Option<GroupType> {
        self.apis.retain_mut(|(api, min, max)| {
            let Some(their) = theirs.iter().find(|their| their.0 == *api) else { return false };
            (*min, *max) = (their.1.max(*min), their.2.min(*max));
            min <= max
        });
        let has = |api| self.apis.iter().any(|it| it.0 == api);
        match (has(ApiKey::JOIN_GROUP), has(ApiKey::CONSUMER_GROUP_HEARTBEAT)) {
            (true, false) => Some(GroupType::Classic),
            (false, true) => Some(GroupType::Consumer),
            _ => None,
        }
    }

    /// Picks a version, and takes out of `message` what that cannot carry. Gives nothing if the
    /// broker lacks the API, or a topic's name is too long for a frame.
    pub fn send(
        &mut self,
        script: &mut Script<'_>,
        token: u64,
        message: &mut Message,
    ) -> Option<Transmit> {
        let api = frames::api(message)?;
        let &(_, min, max) = self.apis.iter().find(|it| it.0 == api)?;
        // Mostly the newest, since static members and KIP-848 commits need recent versions.
        let age = script.below(64).saturating_sub(40) as i16;
        let version = max - age % (max - min + 1);
        let frame = frames::write(message, version, token as i32)?;
        let connection = self.open.iter().position(Option::is_none).unwrap_or_else(|| {
            self.open.push(None);
            self.open.len() - 1
        });
        self.open[connection] = Some(Open { token, api, version, received: Vec::new() });
        Some(Transmit::Frame(connection, frame))
    }

    pub fn close(&mut self, token: u64) {
        self.open.iter_mut().for_each(|open| _ = open.take_if(|open| open.token == token));
    }

    /// The reply and its request's token, once it is whole.
    pub fn receive(
        &mut self,
        connection: usize,
        bytes: &[u8],
    ) -> Result<Option<(u64, Answer)>, Violation> {
        let bad = |reason| Violation::BadFrame { connection, reason };
        let Some(Some(open)) = self.open.get_mut(connection) else {
            return if bytes.is_empty() { Ok(None) } else { Err(bad("no request is open".into())) };
        };
        open.received.extend_from_slice(bytes);
        let answer = open.read().map_err(bad)?.map(|answer| (open.token, answer));
        self.open[connection].take_if(|_| answer.is_some());
        Ok(answer)
    }
}

impl Open {
    fn read(&self) -> Result<Option<Answer>, String> {
        let split = frame::split(&self.received, frame::DEFAULT_MAX_LEN);
        let Some((frame, rest)) = split.map_err(|error| error.to_string())? else {
            return Ok(None);
        };
        let header = ResponseHeader::decode(&frame[frame::PREFIX_LEN..], self.api, self.version);
        let (header, body) = header.map_err(|error| error.to_string())?;
        let (found, expected) = (header.correlation_id(), self.token as i32);
        if found != expected {
            return Err(format!("the correlation id is {found}, and not {expected}"));
        }
        if !rest.is_empty() {
            return Err(format!("{} bytes follow the reply", rest.len()));
        }
        let answer =
            frames::read(self.api, self.version, body).map_err(|error| error.to_string())?;
        answer.map(Some).ok_or_else(|| "the reply to a commit lacks its partition".into())
    }
}
