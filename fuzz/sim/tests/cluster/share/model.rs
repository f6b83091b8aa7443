//! Seeded requests and faults, held to a model that keeps each offset apart.

use fastrand::Rng;

use super::*;

const IDS: [&str; 3] = ["a", "b", "c"];
const DELIVERY_LIMIT: i16 = 5;

#[derive(Clone, Copy, Debug, Default)]
struct Offset {
    /// The member's index, and when its lock ends.
    lock: Option<(usize, Duration)>,
    deliveries: i16,
    is_finished: bool,
}

impl Offset {
    fn release(&mut self) {
        self.is_finished |= self.lock.take().is_some() && self.deliveries == DELIVERY_LIMIT;
    }
}

struct World {
    cluster: Cluster,
    sessions: [Session; 3],
    offsets: Vec<Offset>,
    now: Duration,
    rng: Rng,
}

#[test]
fn every_record_has_one_holder_at_a_time_and_is_finished_in_the_end() {
    let mut spent = 0;
    for seed in 0..60 {
        let mut cluster = cluster_of(Config::new(), &[]);
        cluster.set_share_start(START, GROUP, "t", 0, 0).unwrap();
        let sessions = IDS.map(|id| Session::new(&mut cluster, 0, id));
        let rng = Rng::with_seed(seed);
        let mut world = World { cluster, sessions, offsets: Vec::new(), now: START, rng };
        world.connect_all();
        for _ in 0..150 {
            world.step();
            world.compare(seed);
        }
        world.pass(LOCK);
        for _ in 0..world.offsets.len() {
            for (first, last, _) in world.fetch(0, 500) {
                world.acknowledge(0, first, &vec![ACCEPT; (last - first + 1) as usize]);
            }
        }
        assert_eq!(state(&world.cluster), (world.offsets.len() as i64, String::new()), "{seed}");
        spent += world.offsets.iter().filter(|it| it.deliveries == DELIVERY_LIMIT).count();
    }
    assert!(spent > 20, "only {spent} records reached their last delivery");
}

impl World {
    fn step(&mut self) {
        let member = self.rng.usize(..IDS.len());
        match self.rng.u8(..40) {
            0..4 => {
                let len = self.rng.usize(1..8);
                self.cluster.append(self.now, "t", 0, vec!["v"; len]).unwrap();
                self.offsets.resize(self.offsets.len() + len, Offset::default());
            }
            4..18 => {
                let records = self.rng.i32(0..8);
                self.fetch(member, records);
            }
            18..33 => {
                let holds = |it: &Offset| it.lock.is_some_and(|lock| lock.0 == member);
                let held = (0..self.offsets.len()).filter(|&at| holds(&self.offsets[at]));
                let first = self.rng.choice(Vec::from_iter(held)).unwrap_or(0);
                let types =
                    Vec::from_iter((0..self.rng.u8(1..4)).map(|_| self.rng.i8(GAP..=RENEW)));
                self.acknowledge(member, first as i64, &types);
            }
            33..35 => self.pass(LOCK / 2),
            35..38 => {
                self.cluster.disconnect(self.sessions[member].connection);
                let held = |it: &&mut Offset| it.lock.is_some_and(|lock| lock.0 == member);
                self.offsets.iter_mut().filter(held).for_each(Offset::release);
                self.connect(member);
            }
            38 => {
                self.cluster.move_leader(self.now, "t", 0, member as i32).unwrap();
                for offset in &mut self.offsets {
                    offset.deliveries -= i16::from(offset.lock.take().is_some());
                }
                self.connect_all();
            }
            _ => {
                let start = self.rng.usize(..=self.offsets.len() / 2);
                self.cluster.delete_records(self.now, "t", 0, start as i64).unwrap();
                self.offsets[..start].fill(Offset { is_finished: true, ..Offset::default() });
            }
        }
    }

    fn connect_all(&mut self) {
        (0..IDS.len()).for_each(|member| self.connect(member));
    }

    fn connect(&mut self, member: usize) {
        let leader = self.cluster.log("t", 0).unwrap().leader().unwrap();
        self.sessions[member] = Session::new(&mut self.cluster, leader, IDS[member]);
        assert_eq!(self.fetch(member, 0), []);
    }

    fn pass(&mut self, time: Duration) {
        self.now += time;
        self.cluster.handle_timeout(self.now);
        let is_due = |it: &&mut Offset| it.lock.is_some_and(|lock| lock.1 <= self.now);
        self.offsets.iter_mut().filter(is_due).for_each(Offset::release);
    }

    fn fetch(&mut self, member: usize, records: i32) -> Vec<Acquired> {
        let is_free = |it: &Offset| !it.is_finished && it.lock.is_none();
        let first_free = self.offsets.iter().position(is_free).filter(|_| records > 0);
        let is_exact = self.rng.bool();
        let request = at_most(records).with_share_acquire_mode(is_exact.into());
        let ranges = acquired(&self.sessions[member].fetch(&mut self.cluster, request, &[]));
        assert_eq!(ranges.first().map(|range| range.0 as usize), first_free);
        let total: i64 = ranges.iter().map(|(first, last, _)| last - first + 1).sum();
        assert!(!is_exact || total <= records.into(), "{ranges:?} for {records}");
        for &(first, last, count) in &ranges {
            for offset in &mut self.offsets[first as usize..=last as usize] {
                assert!(is_free(offset) && count == offset.deliveries + 1, "{offset:?} {ranges:?}");
                (offset.lock, offset.deliveries) = (Some((member, self.now + LOCK)), count);
            }
        }
        ranges
    }

    fn acknowledge(&mut self, member: usize, first: i64, types: &[i8]) {
        let acks = [(first, first + types.len() as i64 - 1, types)];
        let code = self.sessions[member].acknowledge(&mut self.cluster, &acks);
        let start = self.start();
        let above = (first as usize..).zip(types).filter(|(at, _)| *at >= start);
        let holds = |at: usize| self.offsets.get(at)?.lock.filter(|lock| lock.0 == member);
        assert_eq!(code == ErrorCode::NONE, above.clone().all(|(at, _)| holds(at).is_some()));
        for (at, &ack_type) in above.filter(|_| code == ErrorCode::NONE) {
            let offset = &mut self.offsets[at];
            match ack_type {
                RENEW => offset.lock = Some((member, self.now + LOCK)),
                RELEASE => offset.release(),
                _ => (offset.lock, offset.is_finished) = (None, true),
            }
        }
    }

    fn start(&self) -> usize {
        self.offsets.iter().take_while(|it| it.is_finished).count()
    }

    fn compare(&self, seed: u64) {
        let (start, letters) = state(&self.cluster);
        let expected =
            String::from_iter(self.offsets[self.start()..].iter().map(|it| match it.lock {
                Some((member, _)) => IDS[member],
                None if it.is_finished => "x",
                None => ".",
            }));
        assert_eq!(
            (start as usize, letters.replace('+', "x").trim_end_matches('.')),
            (self.start(), expected.trim_end_matches('.')),
            "seed {seed}"
        );
    }
}
