//! The part of a [`Client`](super::Client) that does not depend on its tag type or capacity.

use core::time::Duration;

use super::frame::{PREFIX_LEN, Payload};
use super::handshake::{Handshake, Progress};
use super::{BrokerVersions, Config, Error, Mechanism, Phase};

/// No reply to a handshake comes near this, so another protocol's greeting is refused at once.
const MAX_HANDSHAKE_FRAME_LEN: usize = 1 << 20;
/// A broker refuses to re-authenticate a connection more often than this.
const MIN_LOGIN_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Clone, Debug)]
pub(super) struct ClientState {
    state: State,
    pub(super) versions: BrokerVersions,
    pub(super) ids: CorrelationIds,
    entropy: Entropy,
}

#[derive(Clone, Debug)]
enum State {
    Closed,
    Handshake {
        step: Handshake,
        sent: Option<Sent>,
    },
    /// `has_answered`: the broker has accepted a login or answered a request, so it demands no login.
    Open {
        session: Option<Session>,
        has_answered: bool,
    },
}

#[derive(Clone, Copy, Debug)]
struct Sent {
    correlation_id: i32,
    at: Duration,
    timeout: Duration,
}

/// A login that expires (KIP-368).
#[derive(Clone, Copy, Debug)]
struct Session {
    mechanism: Mechanism,
    /// From here on no request is sent: the broker would close the connection if it came late.
    stale_at: Duration,
    renew_at: Duration,
}

impl Session {
    fn new(start: Duration, mechanism: Mechanism, lifetime: Duration) -> Self {
        let usable = lifetime - lifetime / 8;
        Self {
            mechanism,
            stale_at: start.saturating_add(usable),
            renew_at: start.saturating_add(usable.max(MIN_LOGIN_INTERVAL)),
        }
    }
}

#[derive(Clone)]
struct Entropy([u8; 16]);

impl core::fmt::Debug for Entropy {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.write_str("..")
    }
}

impl ClientState {
    pub(super) const fn closed() -> Self {
        Self {
            state: State::Closed,
            versions: BrokerVersions::EMPTY,
            ids: CorrelationIds::START,
            entropy: Entropy([0; 16]),
        }
    }

    pub(super) fn open(&mut self, entropy: [u8; 16]) {
        self.state = State::Handshake { step: Handshake::START, sent: None };
        self.versions = BrokerVersions::EMPTY;
        self.ids = CorrelationIds::START;
        self.entropy = Entropy(entropy);
    }

    pub(super) fn close(&mut self) {
        self.state = State::Closed;
    }

    pub(super) fn is_closed(&self) -> bool {
        matches!(self.state, State::Closed)
    }

    pub(super) fn is_open(&self) -> bool {
        matches!(self.state, State::Open { .. })
    }

    pub(super) fn takes_requests(&self, now: Duration) -> bool {
        matches!(self.state, State::Open { session, .. } if session.is_none_or(|s| now < s.stale_at))
    }

    pub(super) fn is_login_due(&self) -> bool {
        matches!(&self.state, State::Handshake { step, sent: None } if step.mechanism().is_some())
    }

    pub(super) fn login_refusal<'f>(&self, frame: &'f [u8]) -> Option<&'f str> {
        let State::Handshake { step, .. } = &self.state else { return None };
        step.refusal(frame.get(PREFIX_LEN..)?)
    }

    pub(super) fn note_answer(&mut self) {
        if let State::Open { has_answered, .. } = &mut self.state {
            *has_answered = true;
        }
    }

    pub(super) fn phase(&self, idle: bool) -> Phase {
        match &self.state {
            State::Handshake { step: Handshake::Negotiate { .. }, .. } => Phase::Negotiating,
            State::Handshake { .. } => Phase::LoggingIn,
            State::Open { has_answered: false, .. } if !idle => Phase::FirstRequest,
            State::Open { .. } | State::Closed => Phase::Established,
        }
    }

    pub(super) fn max_frame_len(&self, config: &Config<'_>) -> usize {
        match self.state {
            State::Handshake { .. } => config.max_frame_len.min(MAX_HANDSHAKE_FRAME_LEN),
            _ => config.max_frame_len,
        }
    }

    /// The next deadline, given that none of the caller's requests is in flight.
    pub(super) fn deadline(&self) -> Option<Duration> {
        match self.state {
            State::Closed => None,
            State::Handshake { sent, .. } => sent.map(|sent| sent.at.saturating_add(sent.timeout)),
            State::Open { session, .. } => session.map(|session| session.renew_at),
        }
    }

    /// Acts on [`deadline`](Self::deadline), given that none of the caller's requests is in flight.
    pub(super) fn handle_timeout(&mut self, now: Duration) -> Result<(), Error> {
        match &self.state {
            State::Handshake { step, sent: Some(sent) } if self.deadline() <= Some(now) => {
                Err(Error::TimedOut { api: step.api(), after: sent.timeout })
            }
            _ => self.renew_if_due(now),
        }
    }

    fn renew_if_due(&mut self, now: Duration) -> Result<(), Error> {
        if let State::Open { session: Some(session), .. } = self.state
            && session.renew_at <= now
        {
            let step = Handshake::login(session.mechanism, &self.versions)?;
            self.state = State::Handshake { step, sent: None };
        }
        Ok(())
    }

    /// The next handshake request, given that none of the caller's requests is in flight.
    pub(super) fn poll_transmit(
        &mut self,
        now: Duration,
        config: &Config<'_>,
        buf: &mut [u8],
    ) -> Result<Option<usize>, Error> {
        self.renew_if_due(now)?;
        let State::Handshake { step, sent: sent @ None } = &mut self.state else { return Ok(None) };
        let len = step.write(config, self.ids.peek(), buf)?;
        let correlation_id = self.ids.take();
        *sent = Some(Sent { correlation_id, at: now, timeout: config.handshake_timeout });
        Ok(Some(len))
    }

    /// Takes a frame that arrives while none of the caller's requests is in flight.
    pub(super) fn handle_frame(
        &mut self,
        now: Duration,
        config: &Config<'_>,
        payload: Payload<'_>,
    ) -> Result<(), Error> {
        let State::Handshake { step, sent: awaited @ Some(_) } = &mut self.state else {
            return self.ids.answers(payload, None).map(drop);
        };
        let due = awaited.map(|sent| sent.correlation_id);
        if step.has_header() && !self.ids.answers(payload, due)? {
            return Ok(());
        }
        // The broker starts the session when it reads the request, however late its reply is read.
        let start = awaited.take().map_or(now, |sent| sent.at);
        let nonce_source = (&self.entropy.0, self.ids.peek());
        let progress = step.read(config, &mut self.versions, nonce_source, payload.whole()?)?;
        if let Progress::Done { session_lifetime } = progress {
            let mechanism = step.mechanism();
            let session = mechanism.zip(session_lifetime);
            let session =
                session.map(|(mechanism, lifetime)| Session::new(start, mechanism, lifetime));
            self.state = State::Open { session, has_answered: mechanism.is_some() };
        }
        Ok(())
    }
}

/// Hands out correlation ids, which count up from 0 and wrap without going negative.
#[derive(Clone, Copy, Debug)]
pub(super) struct CorrelationIds {
    next: i32,
    /// The id after the last one answered.
    unanswered: i32,
}

impl CorrelationIds {
    const START: Self = Self { next: 0, unanswered: 0 };

    pub(super) fn peek(&self) -> i32 {
        self.next
    }

    pub(super) fn take(&mut self) -> i32 {
        let id = self.next;
        self.next = id.wrapping_add(1) & i32::MAX;
        id
    }

    /// Whether a frame answers the request `due`, the oldest in flight.
    ///
    /// Some Kafka-compatible services answer a Produce with `acks=0`. That gives `false`.
    pub(super) fn answers(
        &mut self,
        payload: Payload<'_>,
        due: Option<i32>,
    ) -> Result<bool, Error> {
        let id = payload.correlation_id()?;
        let distance = |to: i32| to.wrapping_sub(self.unanswered) & i32::MAX;
        let answers = Some(id) == due;
        if !answers && (id < 0 || distance(id) >= distance(due.unwrap_or(self.next))) {
            return Err(Error::UnexpectedReply { correlation_id: id, expected: due });
        }
        self.unanswered = id.wrapping_add(1) & i32::MAX;
        Ok(answers)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn correlation_ids_wrap_to_zero() {
        let mut ids = CorrelationIds { next: i32::MAX, unanswered: i32::MAX };
        assert_eq!([ids.take(), ids.take()], [i32::MAX, 0]);
        let mut answers = |id: i32| {
            let payload = Payload { bytes: &id.to_be_bytes(), frame_len: 8, missing: 0 };
            ids.answers(payload, Some(0))
        };
        assert!(answers(-1).is_err());
        assert!(answers(1).is_err());
        assert_eq!(answers(i32::MAX), Ok(false));
        assert_eq!(answers(0), Ok(true));
    }
}
