//! Delivery that a limit on unfinished work holds back says so.

use kafka_consumer::Heap;
use kafka_consumer::tracker::{self, AckMode, Receipt};

use crate::rig::{ALONE, Rig, secs};

const EXPLICIT: tracker::Config = tracker::Config::new().with_ack_mode(AckMode::Explicit);

/// Each lets one record out at a time. With the report of its wait.
const LIMITS: [(tracker::Config, &str, &str); 3] = [
    (EXPLICIT.with_max_unfinished(1), "t-0:", "max.unfinished.records"),
    (EXPLICIT.with_max_in_flight_records(1), "delivery", IN_FLIGHT),
    (EXPLICIT.with_max_in_flight_bytes(1), "delivery", IN_FLIGHT),
];
const IN_FLIGHT: &str = "max.in.flight.records or max.in.flight.bytes";

/// The application holds the first of `records`.
fn at_limit(limit: tracker::Config, records: usize) -> (Rig<Heap>, Receipt) {
    let mut rig = Rig::<Heap>::assigned(ALONE.with_offsets(limit), 1);
    rig.append(0, records);
    rig.client.set_bytes_in_flight(1);
    while rig.client.poll_event(rig.now).is_some() {}
    rig.work(secs(2));
    let receipt = rig.client.poll_record(rig.now).unwrap().receipt;
    (rig, receipt)
}

#[test]
fn the_limit_is_named_though_fetches_go_on_and_an_ack_ends_the_wait() {
    for (limit, subject, setting) in LIMITS {
        let (mut rig, receipt) = at_limit(limit, 2);
        for _ in 0..4 {
            rig.append(0, 1);
            assert_eq!(rig.offsets(), []);
        }
        let wait =
            format!("{subject} has waited 30 s for the application's acks; it is at {setting}");
        assert_eq!(rig.events, [wait]);
        rig.client.ack(rig.now, receipt);
        assert_eq!(rig.offsets(), [1]);
        rig.heard("no longer waits for the application's acks");
        assert_eq!(rig.errors, []);
    }
}

#[test]
fn a_slow_application_that_keeps_acking_hears_of_no_wait() {
    for (limit, ..) in LIMITS {
        let (mut rig, mut receipt) = at_limit(limit, 10);
        for _ in 0..8 {
            assert_eq!(rig.offsets(), []);
            rig.client.ack(rig.now, receipt);
            receipt = rig.client.poll_record(rig.now).unwrap().receipt;
        }
        assert_eq!(rig.events, [""; 0]);
    }
}

#[test]
fn nothing_waits_while_the_log_has_no_more() {
    for (limit, ..) in LIMITS {
        let (mut rig, _) = at_limit(limit, 1);
        rig.idle_until(70);
        assert_eq!(rig.events, [""; 0]);
    }
}
