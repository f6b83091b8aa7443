//! The network under a machine that follows a script.

use std::{
    collections::VecDeque,
    format,
    io::{Read, Write},
    net::{SocketAddr, TcpListener},
    string::String,
    sync::{
        Mutex, MutexGuard, RwLock,
        mpsc::{self, Receiver, Sender},
    },
    task::Waker,
    time::Duration,
    vec,
    vec::Vec,
};

use bytes::Bytes;

use super::{resolver::MOST_LOOKUPS, *};
use crate::{Disconnect, Error, Link, Machine, Transmit};

/// It only bounds a failure.
const TIMEOUT: Duration = Duration::from_secs(60);
const LINK: Link = Link { index: 0, generation: 1 };

enum Step {
    Connect(Link, String, u16),
    Send(Vec<Bytes>),
    Close(Link),
}

#[derive(Debug, PartialEq)]
enum Seen {
    Connected(Link),
    Closed(Link, Disconnect),
    Bytes(usize),
    Frame(Bytes),
    /// Every step so far has been taken.
    Idle,
}

struct Script {
    steps: VecDeque<Step>,
    current: Option<Step>,
    seen: Sender<Seen>,
    failures: Failures,
    is_stopped: bool,
}

impl Machine for Script {
    fn poll_transmit(&mut self, _: Duration, _: &mut [u8]) -> Result<Option<Transmit<'_>>, Error> {
        if std::mem::replace(&mut self.current, self.steps.pop_front()).is_some()
            && self.current.is_none()
        {
            _ = self.seen.send(Seen::Idle);
        }
        Ok(self.current.as_ref().map(|step| match *step {
            Step::Connect(link, ref host, port) => {
                Transmit::Connect { link, host, port, first_address: 0 }
            }
            Step::Send(ref chunks) => Transmit::SendShared { link: LINK, chunks },
            Step::Close(link) => Transmit::Close { link },
        }))
    }

    fn poll_timeout(&self) -> Option<Duration> {
        None
    }

    fn handle_connected(&mut self, _: Duration, link: Link, _: [u8; 16]) {
        _ = self.seen.send(Seen::Connected(link));
    }

    fn handle_closed(&mut self, _: Duration, link: Link, cause: Disconnect) {
        _ = self.seen.send(Seen::Closed(link, cause));
    }

    /// A frame's first byte is its length.
    fn frame_len(&mut self, _: Duration, _: Link, received: &[u8]) -> Option<usize> {
        let len = *received.first()?;
        _ = self.seen.send(Seen::Bytes(received.len()));
        Some(len.into())
    }

    fn is_stopped(&self) -> bool {
        self.is_stopped
    }
}

impl Driver for Script {
    fn machine(&mut self) -> &mut dyn Machine {
        self
    }

    fn failures(&mut self) -> &mut Failures {
        &mut self.failures
    }

    fn handle_frame(&mut self, _: Duration, _: Link, frame: Frame<'_>) {
        _ = self.seen.send(Seen::Frame(frame.keep()));
    }

    fn collect_wakers(&mut self, _: Duration, _: &mut Vec<Waker>) -> bool {
        false
    }

    fn handle_end(&mut self, _: &str, _: &mut Vec<Waker>) {}
}

impl Shared for Mutex<Script> {
    type Driver = Script;

    fn lock(&self) -> (MutexGuard<'_, Script>, Duration) {
        (Mutex::lock(self).unwrap(), Duration::ZERO)
    }
}

struct Rig {
    script: Arc<Mutex<Script>>,
    notifier: Notifier,
    seen: Receiver<Seen>,
    listener: TcpListener,
}

impl Rig {
    fn new(lookup: resolver::Lookup) -> Self {
        let (sender, seen) = mpsc::channel();
        let script = Script {
            steps: VecDeque::new(),
            current: None,
            seen: sender,
            failures: Failures::default(),
            is_stopped: false,
        };
        let script = Arc::new(Mutex::new(script));
        let network = Network(Poller::new(&Config::new("unused"), lookup).unwrap());
        let notifier = network.notifier();
        network.start("test", Arc::clone(&script), ()).unwrap();
        Self { script, notifier, seen, listener: TcpListener::bind("127.0.0.1:0").unwrap() }
    }

    fn connect(&self, link: Link, host: &str) -> Step {
        Step::Connect(link, host.into(), self.listener.local_addr().unwrap().port())
    }

    fn run(&self, steps: impl IntoIterator<Item = Step>) {
        Shared::lock(&*self.script).0.steps.extend(steps);
        self.notifier.notify();
        assert_eq!(self.next(), Seen::Idle);
    }

    fn next(&self) -> Seen {
        self.seen.recv_timeout(TIMEOUT).unwrap()
    }

    fn open(&self) -> std::net::TcpStream {
        self.run([self.connect(LINK, "127.0.0.1")]);
        assert_eq!(self.next(), Seen::Connected(LINK));
        self.listener.accept().unwrap().0
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        Shared::lock(&*self.script).0.is_stopped = true;
        self.notifier.notify();
    }
}

#[test]
fn the_machine_sees_each_burst_of_a_frame_that_is_not_whole() {
    let rig = Rig::new(|_| unreachable!("an address needs no lookup"));
    let mut peer = rig.open();
    for (burst, total) in [(&[6, 1][..], 2), (&[2], 3), (&[3], 4), (&[4, 5, 2], 7)] {
        peer.write_all(burst).unwrap();
        assert_eq!(rig.next(), Seen::Bytes(total));
    }
    assert_eq!(rig.next(), Seen::Frame(vec![6, 1, 2, 3, 4, 5].into()));
    assert_eq!(rig.next(), Seen::Bytes(1));
    drop(peer);
    assert_eq!(rig.next(), Seen::Closed(LINK, Disconnect::Closed));
}

#[test]
fn shared_chunks_arrive_in_order_and_are_held_until_they_are_written() {
    let rig = Rig::new(|_| unreachable!("an address needs no lookup"));
    let mut peer = rig.open();
    // More than the sockets' buffers hold, in more chunks than one write takes.
    let pattern = Vec::from_iter(0..251);
    let whole = Bytes::from(pattern.repeat(200_000));
    let cuts = Vec::from_iter((0..200).map(|at| at / 2 * 100_003).chain([whole.len()]));
    rig.run([Step::Send(cuts.windows(2).map(|cut| whole.slice(cut[0]..cut[1])).collect())]);
    assert!(!whole.is_unique(), "the network has made a copy");
    let mut arrived = vec![0; whole.len()];
    peer.read_exact(&mut arrived).unwrap();
    assert!(arrived == whole);
}

#[test]
fn attempts_share_a_slow_lookup_and_threads_are_bounded() {
    static GATE: RwLock<()> = RwLock::new(());
    static ASKED: Mutex<Vec<String>> = Mutex::new(Vec::new());
    let asked = || ASKED.lock().unwrap().clone();
    let rig = Rig::new(|host| {
        ASKED.lock().unwrap().push(host.into());
        drop(GATE.read());
        Ok(vec![SocketAddr::from(([127, 0, 0, 1], 0))])
    });
    let gate = GATE.write().unwrap();
    let attempt = |generation| Link { index: 0, generation };
    for generation in 1..=100 {
        rig.run([Step::Close(attempt(generation - 1)), rig.connect(attempt(generation), "slow")]);
    }
    let others = (1..=MOST_LOOKUPS as u16 + 8).map(|index| Link { index, generation: 1 });
    rig.run(others.clone().map(|link| rig.connect(link, &format!("name-{}", link.index))));
    while asked().len() < MOST_LOOKUPS {
        thread::yield_now();
    }
    // A whole turn later, no further lookup has started.
    (0..2).for_each(|_| rig.run([Step::Close(Link { index: 99, generation: 1 })]));
    assert_eq!(asked().len(), MOST_LOOKUPS);

    drop(gate);
    let links = Vec::from_iter(others.chain([attempt(100)]));
    let seen = Vec::from_iter(links.iter().map(|_| rig.next()));
    assert!(links.iter().all(|&link| seen.contains(&Seen::Connected(link))), "{seen:?}");
    assert_eq!(asked().len(), links.len());
}

#[test]
fn a_name_that_does_not_resolve_is_told_apart() {
    let rig = Rig::new(|_| Err(io::Error::other("no such name")));
    rig.run([rig.connect(LINK, "nowhere")]);
    assert_eq!(rig.next(), Seen::Closed(LINK, Disconnect::Unresolved));
}
