//! Any order of calls on a client, against a broker that answers well, badly or not at all.
//!
//! Every request comes back exactly once and in order, every wait has a deadline, a refused send
//! changes nothing, and no SCRAM login succeeds, as this broker does not know the password.

#![no_main]

use std::collections::VecDeque;
use std::time::Duration;

use arbitrary::{Arbitrary, Unstructured};
use kafka_wire::connection::{Client, Config, Error, Incoming, Offer, Sasl, frame};
use kafka_wire::messages::{
    HeartbeatRequest, HeartbeatResponse, SaslAuthenticateResponse, SaslHandshakeResponse,
};
use kafka_wire::{ApiKey, Response};

const SECRET: &str = "hunter2";

#[derive(Arbitrary, Debug)]
enum Step<'a> {
    Transmit {
        room: u8,
    },
    Send {
        room: u8,
        timeout_ms: u16,
        reply: bool,
    },
    /// Lets the client write, and answers its oldest request.
    Answer(Answer<'a>),
    Garbage(&'a [u8]),
    Wait {
        ms: u16,
    },
    WaitForEver,
    Eof,
    Reopen,
}

#[derive(Arbitrary, Debug)]
enum Answer<'a> {
    Proper {
        max_versions: [u8; 3],
        lifetime_ms: i64,
    },
    /// A SASL message. With `echo` it is a SCRAM challenge up to the middle of the nonce.
    Sasl {
        echo: bool,
        text: &'a [u8],
    },
    Challenge {
        salt: [u8; 4],
    },
    /// The right correlation id and any body, of which the last `missing` bytes are not handed
    /// over.
    Body {
        bytes: &'a [u8],
        missing: u8,
    },
}

struct World {
    client: Client<u32, 3>,
    config: Config<'static>,
    scram: bool,
    now: Duration,
    /// The frames that the broker has yet to answer.
    unanswered: VecDeque<Vec<u8>>,
    tags: VecDeque<u32>,
    next_tag: u32,
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut input = Unstructured::new(input);
    let mechanism = input.int_in_range(0..=7).unwrap_or(0);
    let sasl = match mechanism {
        0 => Some(Sasl::scram_sha_256("user", SECRET)),
        1 => Some(Sasl::scram_sha_512("user", SECRET)),
        2 | 3 => Some(Sasl::plain("user", SECRET)),
        4 | 5 => Some(Sasl::oauthbearer(SECRET)),
        _ => None,
    };
    let config = Config::new("fuzz");
    let mut world = World {
        client: Client::new(),
        config: sasl.map_or(config, |sasl| config.with_sasl(sasl.with_max_iterations(4096))),
        scram: mechanism < 2,
        now: Duration::ZERO,
        unanswered: VecDeque::new(),
        tags: VecDeque::new(),
        next_tag: 0,
    };
    world.client.open(world.now, [1; 16]);
    // SCRAM's hashing is slow by design, so its stories are kept to one login.
    for _ in 0..if world.scram { 6 } else { 64 } {
        let Ok(step) = input.arbitrary() else { break };
        if let Err(error) = world.take(step) {
            assert!(!format!("{error} {error:?}").contains(SECRET));
        }
        world.check();
    }
});

impl World {
    fn take(&mut self, step: Step<'_>) -> Result<(), Error> {
        match step {
            Step::Transmit { room } => self.transmit(room.into()),
            Step::Send { room, timeout_ms, reply } => self.send(room.into(), timeout_ms, reply),
            Step::Answer(answer) => {
                self.transmit(512)?;
                let Some(request) = self.unanswered.pop_front() else { return Ok(()) };
                self.receive(&answer.to(&request))
            }
            Step::Garbage(bytes) => {
                self.client.needed(&self.config, bytes).and(self.receive(bytes))
            }
            Step::Wait { ms } => self.wait(Duration::from_millis(ms.into())),
            Step::WaitForEver => self.wait(Duration::MAX),
            Step::Eof => Err(self.client.handle_eof()),
            Step::Reopen => {
                self.client.open(self.now, [2; 16]);
                self.unanswered.clear();
                self.tags.clear();
                Ok(())
            }
        }
    }

    fn transmit(&mut self, room: usize) -> Result<(), Error> {
        let mut buf = vec![0; room];
        if let Some(len) = self.client.poll_transmit(self.now, &self.config, &mut buf)? {
            assert_eq!(frame::len(&buf, room), Ok(Some(len)));
            self.unanswered.push_back(buf[..len].to_vec());
        }
        Ok(())
    }

    fn send(&mut self, room: usize, timeout_ms: u16, reply: bool) -> Result<(), Error> {
        let Self { client, config, now, .. } = self;
        let (request, mut buf) = (HeartbeatRequest::new(), vec![0; room]);
        if !reply {
            return client.send_without_reply(*now, config, &request, 4, &mut buf).map(drop);
        }
        let state = |c: &Client<u32, 3>| (c.is_ready(*now), c.in_flight(), c.poll_timeout());
        let (before, timeout) = (state(client), Duration::from_millis(timeout_ms.into()));
        let len = client
            .send(*now, config, &request, 4, timeout, self.next_tag, &mut buf)
            .inspect_err(|_| assert_eq!(state(client), before))?;
        assert!(before.0);
        self.unanswered.push_back(buf[..len].to_vec());
        self.tags.push_back(self.next_tag);
        self.next_tag += 1;
        Ok(())
    }

    fn receive(&mut self, frame: &[u8]) -> Result<(), Error> {
        let result = self.client.handle_frame(self.now, &self.config, frame);
        if let Some(reply) = result.inspect_err(|_| assert!(self.client.is_closed()))? {
            assert_eq!(Some(reply.tag()), self.tags.pop_front());
            assert_eq!(reply.frame_len(), frame.len() + reply.missing());
            _ = reply.decode::<HeartbeatResponse>()?;
        }
        Ok(())
    }

    fn wait(&mut self, time: Duration) -> Result<(), Error> {
        self.now = self.now.saturating_add(time);
        let result = self.client.handle_timeout(self.now);
        assert!(self.client.poll_timeout().is_none_or(|deadline| deadline > self.now));
        result
    }

    fn check(&mut self) {
        while let Some(tag) = self.client.poll_abandoned() {
            assert_eq!(Some(tag), self.tags.pop_front());
        }
        assert_eq!(self.client.in_flight(), self.tags.len());
        let ready = self.client.is_ready(self.now);
        assert!(!(ready && self.scram));

        let has_output =
            self.client.clone().poll_transmit(self.now, &self.config, &mut []).is_err();
        let idle = self.client.is_closed() || ready && self.tags.is_empty();
        assert!(idle || has_output || self.client.poll_timeout().is_some());
    }
}

impl Answer<'_> {
    /// The frame that answers `request`.
    fn to(&self, request: &[u8]) -> Vec<u8> {
        let header = Incoming::parse(request).ok().filter(|header| header.client_id() == "fuzz");
        let sasl = |message: &[u8], lifetime_ms| match header {
            Some(header) => {
                let response = SaslAuthenticateResponse::new().with_auth_bytes(message);
                encode(&header, &response.with_session_lifetime_ms(lifetime_ms))
            }
            None => framed(&[message], 0),
        };
        let nonce_at = request.windows(2).position(|pair| pair == b"r=").unwrap_or(0);
        let nonce = request.get(nonce_at..nonce_at + 34).unwrap_or_default();

        match (self, header.map(|header| (header.api_key(), header))) {
            (Self::Proper { max_versions, .. }, Some((ApiKey::API_VERSIONS, header))) => {
                let [negotiate, choose, authenticate] = max_versions.map(i16::from);
                let apis = [
                    (ApiKey::HEARTBEAT, 0, 4),
                    (ApiKey::API_VERSIONS, 0, negotiate),
                    (ApiKey::SASL_HANDSHAKE, 0, choose),
                    (ApiKey::SASL_AUTHENTICATE, 0, authenticate),
                ];
                let mut buf = [0; 128];
                let len = header.answer_api_versions(&Offer::new(&apis), &mut buf).unwrap();
                buf[..len].to_vec()
            }
            (Self::Proper { .. }, Some((ApiKey::SASL_HANDSHAKE, header))) => {
                encode(&header, &SaslHandshakeResponse::new())
            }
            (Self::Proper { .. }, Some((ApiKey::HEARTBEAT, header))) => {
                encode(&header, &HeartbeatResponse::new())
            }
            (Self::Proper { lifetime_ms, .. }, _) => sasl(b"", *lifetime_ms),
            (Self::Sasl { echo, text }, _) => {
                sasl(&[if *echo { nonce } else { b"" }, text].concat(), 0)
            }
            (Self::Challenge { salt }, _) => sasl(&[nonce, b"x,s=", salt, b",i=4096"].concat(), 0),
            (Self::Body { bytes, missing }, _) => {
                let id = header.map_or(0, |header| header.correlation_id());
                framed(&[&id.to_be_bytes(), bytes], (*missing).into())
            }
        }
    }
}

fn encode<'a>(request: &Incoming<'_>, response: &impl Response<'a>) -> Vec<u8> {
    let mut frame = Vec::new();
    // At a version that the response lacks, the client gets no bytes at all.
    let _ = response.encode_frame_to_vec(request.version(), request.correlation_id(), &mut frame);
    frame
}

fn framed(pieces: &[&[u8]], missing: usize) -> Vec<u8> {
    let payload = pieces.concat();
    [&((payload.len() + missing) as u32).to_be_bytes()[..], &payload].concat()
}
