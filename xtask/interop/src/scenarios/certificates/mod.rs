//! Stores, keys and certificates on real Kafka. Java or librdkafka is given the same properties, to
//! show that they are right.

mod brokers;
mod hosted;
mod renewal;
mod setup;
mod stores;

use interop::Scenario;

pub fn scenarios() -> Vec<Scenario> {
    let name = |name| format!("security/certificates/{name}");
    vec![
        Scenario::new(name("key-stores"), stores::key_stores),
        Scenario::new(name("trust-stores"), stores::trust_stores).long_only(),
        Scenario::new(name("brokers"), brokers::home_made).long_only(),
        Scenario::new(name("host-names"), brokers::host_names).long_only(),
        Scenario::new(name("hosted"), hosted::run).long_only(),
        Scenario::new(name("renewal"), renewal::run).long_only(),
    ]
}
