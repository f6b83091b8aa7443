//! What services build on: batches, partition streams, giving back and the runner. The sink and the
//! pools are the example programs themselves, under rebalances, freezes and crashes.

mod features;
mod group;
mod pool;
mod sink;

use interop::Protocol::{Consumer, CooperativeSticky, Range};
use interop::Scenario;

pub fn scenarios() -> Vec<Scenario> {
    let mut all = Vec::new();
    for protocol in [Range, CooperativeSticky, Consumer] {
        let name = format!("consumer/services/sink/{protocol}");
        let sink = Scenario::new(name, move |cx| sink::run(cx, protocol));
        all.push(sink.short_if(protocol != CooperativeSticky));
        for (example, in_short) in [("worker_pool", Range), ("tokio_pool", Consumer)] {
            let name = format!("consumer/services/{}/{protocol}", example.replace('_', "-"));
            let pool = Scenario::new(name, move |cx| pool::run(cx, example, protocol));
            all.push(pool.short_if(protocol == in_short));
        }
    }
    all.push(Scenario::new("consumer/services/features/blocking", features::on_threads));
    all.push(Scenario::new("consumer/services/features/tokio", features::on_tokio));
    all.into_iter().map(Scenario::concurrent).collect()
}
