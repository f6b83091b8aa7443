//! Our consumer's own features on real Kafka: security, old brokers, followers, quotas and
//! the examples.

pub mod examples;
mod follower;
mod lag;
mod old_brokers;
mod quota;
mod security;
mod services;
mod smol;
mod stamps;

use interop::Scenario;
use xtask::kafka::Version;

pub fn scenarios() -> Vec<Scenario> {
    let mut all = examples::scenarios();
    all.extend(services::scenarios());
    all.extend(smol::scenarios());
    all.extend(security::scenarios());
    all.extend(old_brokers::scenarios());
    all.push(Scenario::new("consumer/follower", follower::run).long_only());
    for version in [Version::V4_4, Version::V0_10] {
        let name = format!("consumer/lag/{}", version.number());
        all.push(Scenario::new(name, move |cx| lag::run(cx, version)).long_only());
    }
    all.push(Scenario::new("consumer/quota", quota::run));
    all.push(Scenario::new("consumer/stamps", stamps::run).long_only());
    all
}
