//! Acts a story out. Then it mends the cluster, and all records must be processed and committed, and
//! every member must close.

use std::sync::Arc;
use std::time::Duration;

use kafka_consumer::driver::Error;
use kafka_consumer::member::CloseMode;
use kafka_consumer::tracker::Scope;
use kafka_fuzz::check_text;
use kafka_sim::{Cluster, Writes};
use kafka_wire::ErrorCode;

use crate::driver::{Either, either, finish};
use crate::ledger::Member;
use crate::reader::Reader;
use crate::records::Part;
use crate::runner;
use crate::settings::{GROUP, Settings, Setup, Style};
use crate::stage::Stage;
use crate::story::{Application, Choices, Command, Fault, Step, Story};

/// The most members that run at one time.
const MEMBERS: usize = 3;
const TICK: Duration = Duration::from_millis(500);
/// It is longer than a rebalance that waits for a member which is gone, and than the time between two
/// reports of a problem that has lasted the whole story.
const LONGEST_STALL: Duration = Duration::from_secs(200);

pub fn play(Story { setup, steps }: Story) {
    if setup.is_on_tokio {
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        runtime.enable_time().start_paused(true).build().unwrap().block_on(async {
            let simulation = kafka_sim::tokio::Simulation::new(Setup::cluster(), setup.seed);
            Stage::new(setup, Either::Tokio(simulation.unwrap())).play(steps).await;
        });
    } else {
        let simulation = kafka_sim::blocking::Simulation::new(Setup::cluster(), setup.seed);
        finish(Stage::new(setup, Either::Blocking(simulation.unwrap())).play(steps));
    }
}

impl Stage {
    async fn play(self: Arc<Self>, steps: Vec<(Step, Duration)>) {
        note!(self, "{:?}", self.setup);
        for (step, wait) in steps {
            note!(self, "STEP {step:?}");
            self.take_step(step).await;
            self.sleep(wait).await;
        }
        note!(self, "THE STORY IS OVER");
        for member in self.members(|_| true) {
            self.command(member, Command::Inspect).await;
        }
        self.with(mend);
        self.ledger().is_finishing = true;
        self.read_everything().await;
        self.close_everything().await;
    }

    async fn take_step(self: &Arc<Self>, step: Step) {
        let newest = self.ledger().members.len().checked_sub(1);
        let number = |back: usize| newest.map(|newest| newest.saturating_sub(back));
        match step {
            Step::Start(member) => self.start(member.0, member.1).await,
            Step::Produce(batch) => {
                let contents = self.with(|cluster, now| batch.append(cluster, now));
                self.ledger().logs[batch.part.0].append(contents);
            }
            Step::Command(back, command) => {
                if let Some(member) = number(back) {
                    self.command(member, command).await;
                }
            }
            Step::Freeze(back, _) | Step::Kill(back) => {
                let Some(member) = number(back) else { return };
                let (now, ledger) = (self.now(), &mut *self.ledger());
                let it = &mut ledger.members[member];
                if let Step::Freeze(_, time) = step {
                    it.frozen_until = it.frozen_until.max(now + time);
                    it.process.freeze(time);
                } else {
                    it.is_killed = true;
                    it.process.kill();
                }
                ledger.may_repeat = true;
            }
            Step::Fault(fault) => self.inject(fault),
            Step::Mend => self.with(mend),
        }
    }

    async fn start(self: &Arc<Self>, settings: Settings, application: Application) {
        if self.ledger().members.iter().filter(|it| !it.has_ended).count() >= MEMBERS {
            return;
        }
        let bootstrap = either!(&self.simulation, it => it.bootstrap());
        let made =
            self.simulation.consumer(&settings.config(self.setup.style, &bootstrap).config());
        assert_eq!(matches!(made, Err(Error::Config(_))), settings.buffered_bytes == 0);
        let Ok((consumer, process)) = made.inspect_err(|error| _ = check_text(error)) else {
            return;
        };
        let number = {
            let ledger = &mut *self.ledger();
            let has_same_id = |it: &Member| it.settings.instance_id == settings.instance_id;
            ledger.may_fail |=
                settings.instance_id.is_some() && ledger.members.iter().any(has_same_id);
            ledger.may_repeat |= self.setup.style == Style::ByHand
                || !settings.waits_for_drain()
                || !matches!(&application, Application::Runner(it) if it.always_drains());
            let handle = either!(&consumer, it => it.handle());
            ledger.members.push(Member::new(handle, process, settings));
            ledger.members.len() - 1
        };
        self.command(number, Command::Join).await;
        match application {
            Application::Reader(calls) => {
                self.spawn(Reader::new(Arc::clone(self), number, consumer).run(calls));
            }
            Application::Runner(settings) => runner::start(self, number, consumer, settings),
        }
    }

    fn inject(&self, fault: Fault) {
        let ledger = &mut *self.ledger();
        ledger.may_repeat = true;
        // A node that is stopped can be given nothing to lead.
        self.with(|cluster, now| match fault {
            Fault::StopNode(node) => cluster.stop_node(now, node).unwrap(),
            Fault::MoveLeader(part, node) => {
                _ = cluster.move_leader(now, part.topic(), part.index(), node);
            }
            Fault::MoveCoordinator(node) => _ = cluster.move_coordinator(now, GROUP, node),
            Fault::UnlistNode(node) => cluster.set_unlisted_node(Some(node)),
            Fault::ForgetFetchSessions => cluster.forget_fetch_sessions(),
            Fault::DeleteRecords(part, eighths) => {
                let offset = ledger.logs[part.0].end() * eighths / 8;
                ledger.logs[part.0].delete_below(offset);
                cluster.delete_records(now, part.topic(), part.index(), offset).unwrap();
            }
            Fault::RefuseFetches(part) => {
                let code = Some(ErrorCode::UNKNOWN_SERVER_ERROR);
                cluster.refuse_fetches(now, part.topic(), part.index(), code).unwrap();
            }
            Fault::Writes(writes) => cluster.set_writes(now, GROUP, writes),
            Fault::BadAnswer(api, answer) => {
                ledger.may_fail |= Fault::LASTING_ERRORS.contains(&answer);
                cluster.set_bad_answer(api, Some(answer));
            }
        });
    }

    async fn read_everything(self: &Arc<Self>) {
        let (mut progress, mut progress_at) = (0, self.now());
        loop {
            let committed = self.committed();
            let is_behind = |part: &Part| {
                committed[part.0].unwrap_or(0) < self.ledger().logs[part.0].last_commit()
            };
            let Some(part) = Part::ALL.into_iter().find(is_behind) else { return };
            if std::mem::replace(&mut progress, self.ledger().progress) != progress {
                progress_at = self.now();
            }
            let is_in_time = self.now() < progress_at + LONGEST_STALL;
            assert!(is_in_time, "{part:?} is stuck, with {committed:?} committed");

            let live = self.members(Member::is_live);
            if live.is_empty() {
                let plain = Settings::new(&mut Choices::new(&[]));
                self.start(plain, Application::Reader(Vec::new())).await;
            }
            for member in live {
                if !self.ledger().members[member].is_subscribed {
                    self.command(member, Command::Join).await;
                }
                // Any command wakes the network, which would hide that something else has not.
                if self.ledger().members[member].paused.contains(&true) {
                    self.command(member, Command::Resume(Scope::All)).await;
                }
                self.command(member, Command::AckAll).await;
                let logs_are_processed = {
                    let ledger = self.ledger();
                    ledger.logs.iter().all(|log| log.first_unprocessed() == log.end())
                };
                if logs_are_processed {
                    self.command(member, Command::StartCommit).await;
                }
            }
            self.sleep(TICK).await;
        }
    }

    async fn close_everything(&self) {
        let (mode, timeout) = (CloseMode::Default, Duration::from_secs(10));
        for member in self.members(|it| !it.has_ended) {
            self.command(member, Command::Inspect).await;
            let is_runner = self.ledger().members[member].stopper.is_some();
            let close = Command::Close { mode, timeout, drains: false };
            self.command(member, if is_runner { Command::StopRunner } else { close }).await;
        }
        let deadline = self.now() + LONGEST_STALL;
        while self.ledger().busy > 0 {
            let running = self.members(|it| !it.has_ended);
            assert!(self.now() < deadline, "a thread or task does not end; members: {running:?}");
            self.sleep(TICK).await;
        }
        self.join_threads();
    }

    fn members(&self, is_wanted: impl Fn(&Member) -> bool) -> Vec<usize> {
        let ledger = self.ledger();
        (0..ledger.members.len()).filter(|&it| is_wanted(&ledger.members[it])).collect()
    }
}

fn mend(cluster: &mut Cluster, now: Duration) {
    (0..Setup::NODES).for_each(|node| cluster.start_node(now, node.into()).unwrap());
    Fault::APIS.into_iter().for_each(|api| cluster.set_bad_answer(api, None));
    cluster.set_unlisted_node(None);
    cluster.set_writes(now, GROUP, Writes::Durable);
    for part in Part::ALL {
        cluster.refuse_fetches(now, part.topic(), part.index(), None).unwrap();
    }
}
