//! Our consumer's own features on real Kafka: security, old brokers, followers, quotas and
//! the examples.

pub mod examples;
mod follower;
mod old_brokers;
mod quota;
mod security;
mod stamps;

use interop::Scenario;

pub fn scenarios() -> Vec<Scenario> {
    let mut all = examples::scenarios();
    all.extend(security::scenarios());
    all.extend(old_brokers::scenarios());
    all.push(Scenario::new("consumer/follower", follower::run).long_only());
    all.push(Scenario::new("consumer/quota", quota::run));
    all.push(Scenario::new("consumer/stamps", stamps::run).long_only());
    all
}
