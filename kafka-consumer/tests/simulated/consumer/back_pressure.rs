//! A partition that cannot deliver keeps what it has fetched, and holds no other up.

use std::time::Duration;

use kafka_consumer::tracker::{self, AckMode, Scope};
use kafka_consumer::{Config, Heap};

use crate::rig::*;

const MILLISECOND: Duration = Duration::from_millis(1);

/// With a backlog of 100-byte records in each of the first `busy` partitions.
fn backlog(config: Config<'_>, partitions: i32, busy: i32, records: usize) -> Rig<Heap> {
    let mut rig = Rig::assigned(config, partitions);
    for turn in 0..busy * (records / 100) as i32 {
        rig.cluster.append(rig.now, "t", turn % busy, [[7; 100]; 100]).unwrap();
    }
    rig
}

fn exchange_after(rig: &mut Rig<Heap>, time: Duration) {
    rig.now += time;
    rig.client.exchange(rig.now, &mut rig.cluster);
}

#[test]
fn frequent_pauses_fetch_nothing_twice() {
    let traffic = |scope: Option<Scope<'_>>| {
        let mut rig = backlog(ALONE, 2, 2, 32_000);
        for _ in 0..1000 {
            assert_eq!(rig.take(64).len(), 64);
            if let Some(scope) = scope {
                rig.client.pause(scope).unwrap();
                exchange_after(&mut rig, MILLISECOND);
                rig.client.resume(scope).unwrap();
            }
        }
        rig.client.statistics().bytes_received
    };
    let plain = traffic(None);
    for scope in [Scope::All, Scope::Partition("t", 0)] {
        let paused = traffic(Some(scope));
        assert!(paused < plain + plain / 100, "{paused} against {plain} bytes with {scope:?}");
    }
}

#[test]
fn paused_partitions_starve_no_other_even_when_they_fill_the_buffers() {
    for budget in [100 << 20, 1 << 20, 64 << 10] {
        let mut rig = backlog(ALONE.with_max_buffered_bytes(budget), 4, 3, 20_000);
        rig.take(1);
        rig.work(secs(1));
        (0..3).for_each(|at| rig.client.pause(Scope::Partition("t", at)).unwrap());
        let start = rig.now;
        for offset in 0..20 {
            rig.append(3, 1);
            assert_eq!(rig.take(1), [(3, offset)]);
        }
        assert!(rig.now - start < secs(3), "{:?} with {budget} bytes", rig.now - start);
    }
}

/// A worker acks 200 records a second. Gives their number, the bytes received and the most held.
fn slow_worker(offsets: tracker::Config, partitions: i32, seconds: u64) -> (u64, u64, usize) {
    let config = ALONE.with_offsets(offsets.with_ack_mode(AckMode::Explicit));
    let mut rig = backlog(config, partitions, 1, 200_000);
    let (mut queue, mut acked, mut held) = (std::collections::VecDeque::new(), 0, 0);
    assert_eq!(rig.client.recv(rig.now), None, "this takes the event of the assignment");
    rig.work(secs(1));
    for _ in 0..200 * seconds {
        queue.extend(std::iter::from_fn(|| rig.client.recv(rig.now)).map(|it| it.receipt));
        exchange_after(&mut rig, 5 * MILLISECOND);
        if let Some(receipt) = queue.pop_front() {
            rig.client.ack(rig.now, receipt);
            acked += 1;
        }
        held = held.max(rig.client.statistics().bytes_buffered);
    }
    (acked, rig.client.statistics().bytes_received, held)
}

#[test]
fn an_idle_partition_changes_nothing_for_a_slow_worker() {
    let defaults = tracker::Config::new();
    for (offsets, seconds) in [(defaults, 300), (defaults.with_max_unfinished(1), 6)] {
        let (alone, beside) = (slow_worker(offsets, 1, seconds), slow_worker(offsets, 2, seconds));
        assert_eq!([alone.0, beside.0], [200 * seconds; 2]);
        // The idle partition's own replies are all that it adds.
        assert!(beside.1 < alone.1 + 1000 * seconds, "{alone:?}, {beside:?}");
        assert!(beside.2 < alone.2 + 1000, "{alone:?}, {beside:?}");
    }
}
