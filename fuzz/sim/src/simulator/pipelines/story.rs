//! One run: input arrives while faults happen, and then the pipelines must finish their work.

use std::collections::HashMap;
use std::time::Duration;

use super::drivers::Driver;
use super::faults::Trouble;
use super::service::{Phase, Service, Shared};
use super::{INPUT, OUTPUT};
use crate::simulator::Tally;
use crate::simulator::producing::ms;
use crate::simulator::producing::transactions::Protocol;
use crate::simulator::random::Random;
use crate::simulator::setup::{GROUP, NODES, Settings, Setup, Style};
use crate::simulator::timeline::Timeline;
use crate::simulator::visible::{check_nothing_is_open, committed_records};
use crate::{Cluster, Config};

const STEPS: usize = 14;
/// It outlasts `max.poll.interval.ms`, so that a member can lose its partitions and still commit.
pub(super) const TRANSACTION_TIMEOUT: Duration = ms(9000);
const TIME_TO_FINISH: Duration = ms(150_000);

/// What stays the same throughout a run.
#[derive(Clone, Copy, Debug)]
pub(super) struct Plot {
    pub setup: Setup,
    pub members: usize,
    /// Each start of a member has the same `transactional.id`. Otherwise only the group fences.
    pub keeps_ids: bool,
    protocol: Protocol,
}

pub(super) struct Story<D: Driver> {
    pub driver: D,
    pub plot: Plot,
    pub random: Random,
    pub shared: Shared,
    pub timeline: Timeline,
    /// Each with the time at which it ends.
    pub troubles: Vec<(Duration, Trouble)>,
    tasks: Vec<D::Task>,
}

impl Plot {
    pub fn new(random: &mut Random) -> Self {
        use Style::*;
        let styles = [Range, Sticky, Cooperative, Cooperative, Uniform848, Range848, Mixed, ByHand];
        let style = random.pick(&styles);
        let setup = Setup {
            style,
            settings: Settings::DefaultPolicies,
            is_static: random.one_in(4) && style != ByHand,
            partitions: [random.within(2..=3) as i32; 2],
            ..Setup::new(&mut random.fork())
        };
        let keeps_ids = !random.one_in(3) || style == ByHand;
        Self {
            setup,
            members: random.within(1..=3),
            keeps_ids,
            protocol: random.pick(&Protocol::BOTH),
        }
    }

    pub fn topics(&self) -> [(&'static str, i32); 2] {
        [INPUT, OUTPUT].map(|topic| (topic, self.setup.partitions[0]))
    }

    pub fn cluster(&self) -> Config<'static> {
        Config::new()
            .with_nodes(NODES as u16)
            .with_offsets_partitions(1)
            .with_properties(self.protocol.properties())
            .with_coordinator(self.setup.coordinator())
            .with_load_delay(self.setup.load_delay)
    }
}

pub(super) async fn play<D: Driver>(
    driver: D,
    plot: Plot,
    random: Random,
    timeline: Timeline,
) -> Tally {
    let (shared, troubles, tasks) = Default::default();
    let mut story = Story { driver, plot, random, shared, timeline, troubles, tasks };
    (0..plot.members).for_each(|member| story.spawn(member));
    for _ in 0..STEPS {
        story.add_input();
        story.driver.sleep(story.random.millis(0..=250) * 5).await;
        story.end_troubles(story.driver.now());
        story.disturb();
    }
    story.end_troubles(Duration::MAX);
    story.shared.lock().phase = Phase::Recovery;
    story.timeline.note(story.driver.now(), format_args!("the faults end"));
    story.add_input();

    let deadline = story.driver.now() + TIME_TO_FINISH;
    let is_finished = |story: &Story<D>| story.driver.with(|cluster, _| has_no_lag(cluster, &plot));
    while !is_finished(&story) && story.driver.now() < deadline {
        story.driver.sleep(ms(1000)).await;
    }
    story.shared.lock().phase = Phase::Over;
    for task in std::mem::take(&mut story.tasks) {
        D::join(task).await;
    }
    assert!(is_finished(&story), "the work does not finish");
    // A killed pipeline's transaction may be open until the coordinator finds that it is too old.
    story.driver.sleep(TRANSACTION_TIMEOUT + ms(2000)).await;
    story.audit()
}

impl<D: Driver> Story<D> {
    pub fn spawn(&mut self, member: usize) {
        let (shared, timeline) = (self.shared.clone(), self.timeline.clone());
        let service =
            Service { member, plot: self.plot, random: self.random.fork(), shared, timeline };
        self.tasks.push(self.driver.spawn(service));
    }

    /// A record's value is its offset.
    fn add_input(&mut self) {
        for partition in 0..self.plot.setup.partitions[0] {
            let count = self.random.below(3) as i64;
            self.driver.with(|cluster, now| {
                let end = cluster.log(INPUT, partition).unwrap().end();
                let values = (end..end + count).map(|offset| offset.to_string());
                if count > 0 {
                    cluster.append(now, INPUT, partition, values).unwrap();
                }
            });
        }
    }

    fn audit(self) -> Tally {
        let (output, ends) = self.driver.with(|cluster, _| {
            check_nothing_is_open(cluster, &[OUTPUT]);
            let ends = (0..).map_while(|it| Some(cluster.log(INPUT, it).ok()?.end()));
            (committed_records(cluster, OUTPUT), Vec::from_iter(ends))
        });
        let (mut state, mut seen) = (self.shared.lock(), HashMap::<_, usize>::new());
        for (partition, (records, end)) in output.iter().zip(ends).enumerate() {
            let values =
                Vec::from_iter(records.iter().map(|(_, value)| value.parse::<i64>().unwrap()));
            let is_exact = values == Vec::from_iter(0..end);
            assert!(
                is_exact,
                "of {end} records in partition {partition}, the output has {values:?}"
            );
            records.iter().for_each(|(key, _)| *seen.entry(key).or_default() += 1);
            state.tally.add("run", "records copied", end as u64);
        }
        for attempt in &state.attempts {
            let is_true = match seen.get(&attempt.name) {
                Some(&count) => attempt.may_commit && count == attempt.records,
                None => !attempt.is_committed,
            };
            assert!(is_true, "the output has {:?} records of {attempt:?}", seen.get(&attempt.name));
        }
        let mut tally = std::mem::take(&mut state.tally);
        tally.add("pipelines: group", self.plot.setup.protocol_name(), 1);
        tally.add("pipelines: setup", self.plot.protocol.name(), 1);
        tally
    }
}

fn has_no_lag(cluster: &Cluster, plot: &Plot) -> bool {
    (0..plot.setup.partitions[0]).all(|partition| {
        let committed = cluster.committed(GROUP, INPUT, partition).unwrap_or(0);
        committed == cluster.log(INPUT, partition).unwrap().end()
    })
}
