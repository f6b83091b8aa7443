//! Making one call under its fault, and judging the result by the broker's state before and after.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::time::{Duration, Instant};

use kafka_cluster::Admin;
use kafka_cluster::admin::{BatchCall, Error, ErrorKind};
use kafka_fuzz::{check_debug, check_text};

use crate::fault::Plan;
use crate::server::Server;
use crate::state::State;

/// For a call that may never succeed.
const BRIEF: Duration = Duration::from_millis(15);
/// Any other call ends long before this, so it only bounds a failure.
const AMPLE: Duration = Duration::from_secs(20);

pub struct Trial {
    /// It is dropped first, so that its resets end the connections.
    pub server: Server,
    pub admin: Admin,
    pub is_old: bool,
    /// That of the next or the latest call.
    pub fault: Option<Plan>,
    /// A fault, or a connection that was cut after it, may trouble a later call too.
    pub has_had_trouble: bool,
    pub before: State,
    pub after: State,
}

/// Running a call.
impl Trial {
    pub fn new(server: Server, admin: Admin, is_old: bool) -> Self {
        let (before, after) = Default::default();
        Self { server, admin, is_old, fault: None, has_had_trouble: false, before, after }
    }

    pub fn call<F: Future + Debug>(&mut self, make: impl FnOnce(&Admin) -> F) -> F::Output {
        self.run(false, |server, admin| {
            let call = make(admin);
            check_debug(&call);
            server.serve(call)
        })
    }

    pub fn call_briefly<F: Future>(&mut self, make: impl FnOnce(&Admin) -> F) -> F::Output {
        self.run(true, |server, admin| server.serve(make(admin)))
    }

    /// As [`call`](Self::call), for one that blocks its thread.
    pub fn wait<T: Send>(&mut self, call: impl FnOnce(&Admin) -> T + Send) -> T {
        self.run(false, |server, admin| server.serve_blocked(|| call(admin)))
    }

    /// The result of each item, or none if the call has failed as a whole.
    pub fn each<K: Ord + Debug, V: Debug>(
        &mut self,
        make: impl FnOnce(&Admin) -> BatchCall<K, V>,
    ) -> Option<BTreeMap<K, Result<V, Error>>> {
        let result = self.call(|admin| make(admin).each());
        result.inspect_err(|error| self.check_failure(error, |state| state.data.clone())).ok()
    }

    fn run<T>(&mut self, is_hopeless: bool, call: impl FnOnce(&mut Server, &Admin) -> T) -> T {
        let is_brief = is_hopeless || self.fault.as_ref().is_some_and(|it| !it.fault.passes());
        self.has_had_trouble |= is_brief || self.fault.is_some();
        self.before = State::of(&mut self.server);
        self.server.plan = self.fault.clone();
        let admin = self.admin.with_timeout(if is_brief { BRIEF } else { AMPLE });
        let start = Instant::now();
        let result = call(&mut self.server, &admin);
        assert!(is_brief || start.elapsed() < AMPLE, "it never gets over {:?}", self.fault);
        if is_brief {
            self.server.cut_connections();
        }
        if let Some(plan) = self.server.plan.take() {
            plan.end(&mut self.server);
        }
        self.after = State::of(&mut self.server);
        result
    }
}

/// Judging it.
impl Trial {
    pub fn was_lied_to(&self) -> bool {
        self.fault.as_ref().is_some_and(|plan| plan.fault.is_lie())
    }

    /// A read changes nothing and gives the `truth`. It is refused if there is none.
    #[track_caller]
    pub fn check_read<T: PartialEq + Debug>(
        &self,
        result: Result<T, Error>,
        truth: impl Fn(&State) -> Option<T>,
    ) {
        assert_eq!(self.before.data, self.after.data);
        let truths = [truth(&self.before), truth(&self.after)];
        match result {
            Ok(value) => {
                let value = Some(value);
                assert!(truths.contains(&value) || self.was_lied_to(), "{value:?}, {truths:?}");
            }
            Err(error) => {
                assert_ne!(error.kind(), ErrorKind::OutcomeUnknown);
                self.check_error(&error, truths[0].is_some());
            }
        }
    }

    /// A change that succeeds has turned a `part` of the state into what is `wanted`. It is refused
    /// if it was not `possible`, and then has left that part alone.
    #[track_caller]
    pub fn check_change<V: Debug, T: PartialEq + Debug>(
        &self,
        result: &Result<V, Error>,
        is_possible: bool,
        part: impl Fn(&State) -> T,
        wanted: T,
    ) {
        match result {
            Ok(_) if self.was_lied_to() => {}
            Ok(_) => assert_eq!((is_possible, part(&self.after)), (true, wanted)),
            Err(error) => {
                self.check_error(error, is_possible);
                self.check_failure(error, part);
            }
        }
    }

    #[track_caller]
    fn check_failure<T: PartialEq + Debug>(&self, error: &Error, part: impl Fn(&State) -> T) {
        self.check_error(error, false);
        if error.kind() != ErrorKind::OutcomeUnknown && !self.was_lied_to() {
            assert_eq!(part(&self.before), part(&self.after), "{error}");
        }
    }

    #[track_caller]
    pub fn check_error(&self, error: &Error, was_possible: bool) {
        let text = check_text(error);
        let is_explained = match error.kind() {
            ErrorKind::Network | ErrorKind::Config(_) => false,
            _ if self.has_had_trouble => true,
            ErrorKind::Refused(_) => !was_possible,
            ErrorKind::InvalidArgument => !was_possible || text.contains("longer than"),
            ErrorKind::Protocol(_) => self.is_old || text.contains("longer than"),
            _ => false,
        };
        assert!(is_explained, "{:?}: {text}", error.kind());
    }
}
