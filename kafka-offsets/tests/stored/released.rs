//! A log and a snapshot that a release wrote, which every later one must open whole.
//!
//! The files are never changed. A release that writes other bytes adds a folder. Their lines are
//! those of [`crate::vectors`].

use kafka_offsets::log::{Marker, Offset, Producer};

use crate::host::{DAY, Host, ORDERS};
use crate::vectors::replay;

#[test]
fn offsets_deletions_and_transactions_open_as_they_were_left() {
    for stored in [include_str!("released/0.2/log.txt"), include_str!("released/0.2/snapshot.txt")]
    {
        let mut host = Host::loading();
        replay(&mut host.store, stored);
        host.store.finish_load(0);

        let at = |offset| Offset::new(offset).with_commit_time(1000);
        let full = at(10).with_leader_epoch(5).with_metadata("é").with_topic_id(ORDERS);
        assert_eq!(host.value("orders", 0), Some(full));
        assert_eq!(host.value("refunds", 0), Some(at(20).with_expire_time(1000 + DAY)));
        // One transaction committed and the next aborted; one is still open; deleted.
        let stable = [1, 2, 3].map(|partition| host.stable("orders", partition));
        assert_eq!(stable, [Ok(Some(31)), Err(88), Ok(None)]);
        assert_eq!(host.offset("orders", 2), Some(12));
        host.end_transaction(Producer::new(3, 0), Marker::Commit);
        assert_eq!(host.stable("orders", 2), Ok(Some(52)));
    }
}
