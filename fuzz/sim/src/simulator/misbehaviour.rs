//! The steps that make a network mislead a member, or a broker say what is not so.

use std::time::Duration;

use kafka_consumer::tracker::Position;
use kafka_wire::ApiKey;

use super::ledger::Excuse;
use super::network::Pipe;
use super::setup::{GROUP, MOST_PARTITIONS, NODES, TOPICS};
use super::stage::Trouble;
use super::step::Step;
use super::world::World;
use crate::{BadAnswer, Cluster, Config};

const FALSE_EPOCH: i32 = 50;

impl World {
    pub(super) fn misbehave(&mut self, step: Step) {
        self.mislead_member(step);
        let (now, stage) = (self.stage.cluster_now(), &mut self.stage);
        match step {
            Step::BadAnswers(apis, answer, time) => {
                apis.iter().for_each(|&api| stage.cluster.set_bad_answer(api, Some(answer)));
                match answer {
                    BadAnswer::Error(code) => self.begin(Trouble::Refusal(code)),
                    BadAnswer::LeftOut => self.begin(Trouble::LeftOut),
                    BadAnswer::ResetAbove(_) => {}
                }
                self.plan(time, Step::GoodAnswers(apis));
            }
            Step::GoodAnswers(apis) => {
                apis.iter().for_each(|&api| stage.cluster.set_bad_answer(api, None));
                if apis.contains(&ApiKey::METADATA) {
                    stage.topics_listed_again_at = Some(stage.now);
                }
            }
            Step::UnlistNode(node, time) => {
                stage.cluster.set_unlisted_node(Some(node));
                self.plan(time, Step::ListNodes);
            }
            Step::ListNodes => stage.cluster.set_unlisted_node(None),
            Step::FalseEpochs(time) => {
                stage.cluster.set_epoch_excess(FALSE_EPOCH);
                self.begin(Trouble::FalseEpoch);
                self.plan(time, Step::TrueEpochs);
            }
            Step::TrueEpochs => stage.cluster.set_epoch_excess(0),
            Step::CommitFalseEpoch(part, offset) => {
                let position = Position::new(offset, FALSE_EPOCH);
                (stage.cluster)
                    .set_committed_position(now, GROUP, part.topic(), part.index(), position)
                    .expect("the group has no members");
                stage.ledger.excuse(part, stage.incarnation(part), 0..offset, Excuse::Seek);
                self.begin(Trouble::FalseEpoch);
            }
            Step::IsolateNode(node, time) => {
                stage.cluster.set_isolated_node(now, Some(node)).expect("it runs");
                self.plan(time, Step::RejoinNode);
            }
            Step::RejoinNode => stage.cluster.set_isolated_node(now, None).expect("it cannot fail"),
            _ => {}
        }
    }

    fn mislead_member(&mut self, step: Step) {
        let (now, network) = (self.stage.now, &mut self.network);
        match step {
            Step::SilenceConnections(member) => {
                let open = |pipe: &&mut Pipe| pipe.member == member && pipe.link.is_some();
                network.pipes.iter_mut().filter(open).for_each(|pipe| pipe.is_lost = true);
            }
            Step::Stranger(member, node, time) => {
                network.weather[member].stranger_until[node as usize] = now + time;
                self.stage.stranger.get_or_insert_with(stranger);
                for index in 0..network.pipes.len() {
                    if (network.pipes[index].member, network.pipes[index].node) == (member, node) {
                        network.reset(&mut self.stage, index);
                    }
                }
                self.begin(Trouble::Stranger(member));
            }
            Step::BadFirstAddress(member, time) => {
                network.weather[member].bad_first_address_until = now + time;
            }
            Step::SlowConnects(member, time) => {
                network.weather[member].slow_connects_until = now + time;
            }
            Step::SlowLink(member, rate, time) => network.weather[member].slow = (now + time, rate),
            _ => {}
        }
    }
}

/// It has our addresses and our topics' names.
fn stranger() -> Cluster {
    let topics = TOPICS.map(|topic| (topic, MOST_PARTITIONS as i32));
    let config = Config::new().with_cluster_id("stranger").with_nodes(NODES as u16);
    let mut cluster = Cluster::new(config.with_topics(&topics), 1).expect("they are in range");
    for topic in TOPICS {
        cluster.append(Duration::ZERO, topic, 0, ["not ours"; 100]).expect("it exists");
    }
    cluster
}
