//! The async network under a machine that sends many large requests at once, as a producer does.

use std::pin::pin;
use std::time::Duration;

use kafka_cluster::embedded::{Buffers, Driver, HeapBuffers, Memory, Network, Runtime};
use kafka_cluster::{
    Cluster, Config, Disconnect, Error, Event, FrameId, Heap, Link, Machine, Received, Route,
    Transmit,
};
use kafka_sim::embedded::Simulation;
use kafka_wire::List;
use kafka_wire::messages::DescribeGroupsRequest;

const REQUESTS: u32 = 4;

struct Sender {
    cluster: Cluster<Heap, u32, 8>,
    unsent: u32,
    /// Each request with whether it got its reply, in the order in which they ended.
    ended: Vec<(u32, bool)>,
    full: Option<Error>,
}

impl Machine for Sender {
    fn poll_transmit(
        &mut self,
        now: Duration,
        buffer: &mut [u8],
    ) -> Result<Option<Transmit<'_>>, Error> {
        self.cluster.handle_timeout(now);
        while let Some(event) = self.cluster.poll_event() {
            if let Event::Lost(tag) = event {
                self.ended.push((tag, false));
            }
        }
        let mut action = None;
        if self.unsent > 0 {
            let group = "g".repeat(1000);
            let groups = [group.as_str()];
            let request = DescribeGroupsRequest::new().with_groups(List::of(&groups));
            action = self.cluster.send_shared(now, Route::ANY_BROKER, |client, config| {
                self.unsent -= 1;
                client.send_shared(now, config, &request, 5, secs(30), self.unsent, &[])
            });
        }
        if action.is_none() {
            action = self.cluster.poll_action(now, buffer)?;
        }
        Ok(action.map(|action| self.cluster.transmit(action)))
    }

    fn poll_timeout(&self) -> Option<Duration> {
        self.cluster.poll_timeout()
    }

    fn handle_connected(&mut self, now: Duration, link: Link, entropy: [u8; 16]) {
        self.cluster.handle_connected(now, link, entropy);
    }

    fn handle_closed(&mut self, now: Duration, link: Link, cause: Disconnect) {
        self.cluster.handle_closed(now, link, cause);
    }

    fn frame_len(&mut self, now: Duration, link: Link, received: &[u8]) -> Option<usize> {
        self.cluster.frame_len(now, link, received)
    }

    fn is_stopped(&self) -> bool {
        self.full.is_some() || self.ended.len() == REQUESTS as usize + 1
    }
}

impl Driver for Sender {
    fn machine(&mut self) -> &mut impl Machine {
        self
    }

    fn handle_frame(&mut self, now: Duration, link: Link, frame: &[u8]) -> Option<FrameId> {
        if let Some(Received::Reply { reply, .. }) = self.cluster.handle_frame(now, link, frame) {
            self.ended.push((reply.tag(), true));
        }
        None
    }

    fn handle_full(&mut self, _: Duration, error: Error) {
        self.full = Some(error);
    }

    fn wake_callers(&mut self, _: Duration) -> bool {
        false
    }

    fn handle_end(&mut self) {}
}

fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

/// Sends one request, and later the rest while the broker takes no bytes for `blocked`. Gives how they
/// ended, and whether a buffer was full.
fn send(memory: impl Memory, blocked: Duration) -> (Vec<(u32, bool)>, Option<Error>) {
    let sim = Simulation::new(kafka_sim::Config::new(), 1).unwrap();
    let cluster = Cluster::new(&Config::new("node-0:9092"), 1).unwrap();
    let sender = Sender { cluster, unsent: 1, ended: Vec::new(), full: None };
    let network = Network::new(sim.clone(), sender, memory);
    let application = async {
        sim.sleep(secs(1)).await;
        sim.set_blocked(0, true);
        network.with(|shared, _| {
            shared.driver.unsent = REQUESTS;
            shared.notify();
        });
        sim.sleep(blocked).await;
        sim.set_blocked(0, false);
    };
    sim.run(secs(20), [pin!(network.run()), pin!(application)]);
    network.with(|shared, _| (shared.driver.ended.clone(), shared.driver.full))
}

const ALL_ANSWERED: [(u32, bool); 5] = [(0, true), (3, true), (2, true), (1, true), (0, true)];

#[test]
fn on_the_heap_requests_queue_for_as_long_as_the_broker_takes_none() {
    assert_eq!(send(HeapBuffers::default(), secs(10)), (ALL_ANSWERED.into(), None));
}

#[test]
fn with_fixed_buffers_a_request_waits_a_second_for_room_and_then_its_connection_is_closed() {
    let buffers = &mut Buffers::<1, 0>::new();
    assert_eq!(send(buffers.borrow(), secs(1) / 2), (ALL_ANSWERED.into(), None));
    let ended = vec![(0, true), (3, false), (2, false), (1, true), (0, true)];
    assert_eq!(send(buffers.borrow(), secs(10)), (ended, None));
}

#[test]
fn buffers_that_are_too_small_or_too_few_are_named() {
    let (_, full) = send(Buffers::<1, 0, 4096, 512>::new().borrow(), Duration::ZERO);
    assert!(matches!(full, Some(Error::BufferTooSmall { needed: 1000.. })), "{full:?}");
    let (_, full) = send(Buffers::<0, 0>::new().borrow(), Duration::ZERO);
    assert!(matches!(full, Some(Error::Full { table: "LINKS", capacity: 0, .. })), "{full:?}");
}
