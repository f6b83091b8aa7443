//! Wholly arbitrary requests, stored records and times. Each request must get one reply, and each
//! record must survive being written as bytes.

use std::time::Duration;

use arbitrary::{Arbitrary, Unstructured};
use kafka_group::coordinator::{
    Committer, Config, Coordinator, Record, Request, ShareConfig, ShareHeartbeatRequest,
};
use kafka_group::wire::coordinator::{read_record, write_record};
use kafka_group_models::coordinator as model;

#[derive(Arbitrary, Debug)]
enum Input<'a> {
    Request(Request),
    Commit(Committer<'a>),
    Topic(&'a str, [u8; 16], u8),
    Time(Duration),
    Durable,
    Failed,
    Load(Vec<Record>),
    /// A share group's member of a few, with an epoch and topics of a few. Arbitrary names seldom meet.
    ShareMember {
        id: u8,
        epoch: u8,
        topics: u8,
    },
    ShareOffsets(&'a str),
}

pub fn run(data: &[u8]) {
    let any_session =
        Config::new().with_session_timeout_range(Duration::from_millis(1), Duration::MAX);
    // The length picks the limits, so that no byte is spent on them.
    let bytes = [usize::MAX, 12_000][data.len() % 2];
    let config = any_session.with_max_bytes(bytes).with_max_pending_bytes(bytes);
    let config = config.with_share_groups(Some(ShareConfig::new().with_max_group_size(6)));
    let mut coordinator = Coordinator::new(config.with_partitions(1), 0).unwrap();
    coordinator.set_matcher(Box::new(model::Prefixes));
    coordinator.set_wall_clock(Duration::ZERO, i64::MAX - 9);
    model::TOPICS.iter().for_each(|&(name, id, count)| coordinator.set_topic(name, id, count));
    let (mut now, mut asked) = (Duration::ZERO, 0);
    let inputs = Unstructured::new(data).arbitrary_take_rest_iter().unwrap().flatten();
    for input in [Input::Load(Vec::new())].into_iter().chain(inputs) {
        match input {
            Input::Request(request) => {
                coordinator.handle_request(now, asked, request);
                asked += 1;
            }
            Input::ShareMember { id, epoch, topics } => {
                let epoch = [0, 0, -1, (epoch / 4).into()][usize::from(epoch % 4)];
                let mut request = ShareHeartbeatRequest::new("s", &format!("m{}", id % 8), epoch);
                let names = ["t", "u", "none"].into_iter().take((topics % 4).into());
                request.topics = (topics % 4 > 0).then(|| names.map(String::from).collect());
                coordinator.handle_request(now, asked, Request::ShareHeartbeat(request));
                asked += 1;
            }
            Input::ShareOffsets(group) => _ = coordinator.validate_share_offsets(now, group),
            Input::Commit(committer) => _ = coordinator.validate_commit(now, &committer, []),
            Input::Topic(name, id, partitions) => {
                coordinator.set_topic(name, id, partitions.into())
            }
            Input::Time(time) => {
                now = time;
                coordinator.handle_timeout(now);
            }
            Input::Durable => coordinator.handle_durable(0, 0),
            Input::Failed => coordinator.handle_write_failed(now, 0, 15),
            Input::Load(records) => {
                records.iter().for_each(round_trip);
                coordinator.load(0);
                records.into_iter().for_each(|record| assert!(coordinator.replay(0, record)));
                coordinator.finish_load(now, 0);
            }
        }
        while let Some(write) = coordinator.poll_write() {
            coordinator.handle_appended(write.id(), 0);
        }
        coordinator.check_counts();
    }
    coordinator.unload(0);
    assert_eq!((coordinator.poll_timeout(), coordinator.held_bytes()), (None, 0));
    let replies = std::iter::from_fn(|| coordinator.poll_reply());
    let mut answered: Vec<u64> = replies.map(|(token, _)| token).collect();
    answered.sort_unstable();
    assert!(answered.into_iter().eq(0..asked));
}

/// The bytes cannot tell some values apart, such as an empty pattern and none. What was read once
/// has none of those.
fn round_trip(record: &Record) {
    let copy = |record: &Record| {
        let (mut key, mut value) = (Vec::new(), Vec::new());
        let has_value = write_record(record, &mut key, &mut value).unwrap();
        assert_eq!(has_value, !record.entry.is_tombstone());
        read_record(&key, has_value.then_some(&value)).unwrap().unwrap()
    };
    let once = copy(record);
    assert_eq!((&copy(&once), &once.group), (&once, &record.group));
}
