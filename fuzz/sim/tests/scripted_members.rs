//! The scripted members of `kafka-group`, in frames, with the embedded broker in a user's place.

use kafka_group::fuzzing::{Counts, Members, Transmit, Violation};
use kafka_sim::{Cluster, Config};
use kafka_wire::ApiKey;

type Apis<'a> = &'a [(ApiKey, i16, i16)];

fn run(
    bytes: &[u8],
    apis: Option<Apis<'_>>,
    damage: fn(&mut Vec<u8>),
) -> Result<Counts, Violation> {
    let limits = Vec::from_iter(apis.into_iter().flatten().map(|&(api, _, max)| (api, max)));
    let config = Config::new().with_topics(&[("orders", 3)]).with_max_versions(&limits);
    let mut broker = Cluster::new(config, 0).unwrap();
    let members = Members::new(bytes, &[("orders", broker.topic_id("orders").unwrap(), 3)]);
    let mut members = apis.into_iter().fold(members, Members::with_versions);
    let connections = [(); Members::CONNECTIONS].map(|()| broker.connect(0).unwrap());
    while let Some(transmit) = members.poll_transmit() {
        match transmit {
            Transmit::Frame(at, frame) => {
                broker.handle_bytes(members.now(), connections[at], &frame)
            }
            Transmit::Wait => broker.handle_timeout(members.now()),
        }
        for (at, &connection) in connections.iter().enumerate() {
            assert_eq!(broker.closed(connection), None);
            if let Some(mut reply) = broker.poll_transmit(connection) {
                damage(&mut reply);
                reply.chunks(7).try_for_each(|piece| members.handle_bytes(at, piece))?;
            }
        }
    }
    members.finish()
}

fn campaign(apis: Option<Apis<'_>>) -> Counts {
    let mut sum = Counts::default();
    for seed in 0..30 {
        let mut bytes = [0; 1000];
        fastrand::Rng::with_seed(seed).fill(&mut bytes);
        sum += run(&bytes, apis, |_| {}).unwrap();
    }
    sum
}

#[test]
fn random_bytes_reach_rebalances_and_commits_under_each_protocol() {
    let sum = campaign(None);
    for reached in [sum.classic, sum.consumer] {
        assert!(reached.rebalances > 5 && reached.commits > 50, "{sum:?}");
    }
}

#[test]
fn no_bytes_reach_a_rebalance_under_each_protocol_though_no_join_is_delayed() {
    let counts = run(&[], None, |_| {}).unwrap();
    assert!(counts.classic.rebalances > 0 && counts.consumer.rebalances > 0, "{counts:?}");
}

#[test]
fn an_old_broker_is_sent_only_what_it_has() {
    let sum = campaign(Some(&[
        (ApiKey::JOIN_GROUP, 0, 2),
        (ApiKey::SYNC_GROUP, 0, 1),
        (ApiKey::HEARTBEAT, 0, 1),
        (ApiKey::OFFSET_COMMIT, 0, 3),
    ]));
    assert!(sum.classic.rebalances > 5 && sum.classic.commits > 50, "{sum:?}");
    assert_eq!(sum.consumer, Default::default());
}

#[test]
fn a_bad_frame_is_found() {
    let reason = |damage| match run(&[], None, damage) {
        Err(Violation::BadFrame { reason, .. }) => reason,
        other => panic!("{other:?}"),
    };
    assert_eq!(reason(|frame| frame[7] += 1), "the correlation id is 2, and not 1");
    assert_ne!(reason(|frame| frame[3] -= 1), "");
    assert_ne!(reason(|frame| frame.push(0)), "");
    assert_eq!(run(&[], None, |frame| frame[3] += 1), Err(Violation::Unanswered { token: 1 }));
}
