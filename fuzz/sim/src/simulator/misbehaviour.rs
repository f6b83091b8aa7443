//! The steps that make a network mislead a member, or a broker say what is not so.

use std::time::Duration;

use kafka_consumer::tracker::Position;
use kafka_wire::ApiKey;

use super::context::Trouble;
use super::ledger::Excuse;
use super::network::Pipe;
use super::setup::{GROUP, MAX_PARTITIONS, NODES, TOPICS};
use super::step::Step;
use super::world::World;
use crate::{BadAnswer, Cluster, Config};

const FALSE_EPOCH: i32 = 50;

impl World {
    pub(super) fn misbehave(&mut self, step: Step) {
        self.mislead_member(step);
        let (now, cx) = (self.cx.cluster_now(), &mut self.cx);
        match step {
            Step::BadAnswers(apis, answer, time) => {
                apis.iter().for_each(|&api| cx.cluster.set_bad_answer(api, Some(answer)));
                match answer {
                    BadAnswer::Error(code) => self.begin(Trouble::Refusal(code)),
                    BadAnswer::LeftOut => self.begin(Trouble::LeftOut),
                    BadAnswer::ResetAbove(_) => {}
                }
                self.plan(time, Step::GoodAnswers(apis));
            }
            Step::GoodAnswers(apis) => {
                apis.iter().for_each(|&api| cx.cluster.set_bad_answer(api, None));
                if apis.contains(&ApiKey::METADATA) {
                    cx.topics_listed_again_at = Some(cx.now);
                }
            }
            Step::UnlistNode(node, time) => {
                cx.cluster.set_unlisted_node(Some(node));
                self.plan(time, Step::ListNodes);
            }
            Step::ListNodes => cx.cluster.set_unlisted_node(None),
            Step::FalseEpochs(time) => {
                cx.cluster.set_epoch_excess(FALSE_EPOCH);
                self.begin(Trouble::FalseEpoch);
                self.plan(time, Step::TrueEpochs);
            }
            Step::TrueEpochs => cx.cluster.set_epoch_excess(0),
            Step::CommitFalseEpoch(part, offset) => {
                let position = Position::new(offset, FALSE_EPOCH);
                (cx.cluster)
                    .set_committed_position(now, GROUP, part.topic(), part.index(), position)
                    .expect("the group has no members");
                cx.ledger.excuse(part, cx.incarnation(part), 0..offset, Excuse::Seek);
                self.begin(Trouble::FalseEpoch);
            }
            Step::IsolateNode(node, time) => {
                cx.cluster.set_isolated_node(now, Some(node)).expect("it runs");
                self.plan(time, Step::RejoinNode);
            }
            Step::RejoinNode => cx.cluster.set_isolated_node(now, None).expect("it cannot fail"),
            _ => {}
        }
    }

    fn mislead_member(&mut self, step: Step) {
        let (now, network) = (self.cx.now, &mut self.network);
        match step {
            Step::SilenceConnections(member) => {
                let open = |pipe: &&mut Pipe| pipe.member == member && pipe.link.is_some();
                network.pipes.iter_mut().filter(open).for_each(|pipe| pipe.is_lost = true);
            }
            Step::OtherCluster(member, node, time) => {
                network.conditions[member].other_cluster_until[node as usize] = now + time;
                self.cx.other_cluster.get_or_insert_with(other_cluster);
                for index in 0..network.pipes.len() {
                    if (network.pipes[index].member, network.pipes[index].node) == (member, node) {
                        network.reset(&mut self.cx, index);
                    }
                }
                self.begin(Trouble::OtherCluster(member));
            }
            Step::BadFirstAddress(member, time) => {
                network.conditions[member].bad_first_address_until = now + time;
            }
            Step::SlowConnects(member, time) => {
                network.conditions[member].slow_connects_until = now + time;
            }
            Step::SlowLink(member, rate, time) => {
                network.conditions[member].slow = (now + time, rate)
            }
            _ => {}
        }
    }
}

/// It has our addresses and our topics' names.
fn other_cluster() -> Cluster {
    let topics = TOPICS.map(|topic| (topic, MAX_PARTITIONS as i32));
    let config = Config::new().with_cluster_id("other").with_nodes(NODES as u16);
    let mut cluster = Cluster::new(config.with_topics(&topics), 1).expect("they are in range");
    for topic in TOPICS {
        cluster.append(Duration::ZERO, topic, 0, ["not ours"; 100]).expect("it exists");
    }
    cluster
}
