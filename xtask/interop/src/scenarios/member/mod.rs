//! Our member on real Kafka, under every rebalance protocol.

mod incremental;
mod mixed;
mod static_members;

use interop::Scenario;

pub fn scenarios() -> Vec<Scenario> {
    let families = [mixed::scenarios(), static_members::scenarios(), incremental::scenarios()];
    families.into_iter().flatten().collect()
}
