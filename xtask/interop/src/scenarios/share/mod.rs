//! Our member of a share group (KIP-932) on real brokers.

mod brokers;
mod endings;
mod group;
mod kills;
mod logs;
mod member;
mod processes;
mod work;

use interop::{Context, Scenario};
use tokio::runtime::Builder;

use self::{endings::Ending, group::Group, member::Driver};

/// Makes a scenario of an async function of a [`Group`], for each driver. On tokio it is a spawned task.
macro_rules! on_both_drivers {
    ($all:ident: $($name:literal => $story:expr,)*) => {$(
        for (label, driver) in [("blocking", Driver::Blocking), ("tokio", Driver::Tokio)] {
            let body = move |cx: &Context<'_>| {
                let story = $story(Group::new(cx, &*cx.kafka()?)?.on(driver));
                let runtime = Builder::new_multi_thread().worker_threads(2).enable_all().build()?;
                match driver {
                    Driver::Blocking => runtime.block_on(story),
                    Driver::Tokio => runtime.block_on(runtime.spawn(story))?,
                }
            };
            let name = format!("share/features/{}/{label}", $name);
            $all.push(Scenario::new(name, body).long_only().concurrent());
        }
    )*};
}

pub fn scenarios() -> Vec<Scenario> {
    let mut all = vec![Scenario::new("share/verifiable", processes::prints_what_javas_does)];
    on_both_drivers! { all:
        "verdicts" => work::verdicts,
        "delivery-limit" => work::delivery_limit,
        "slow-record" => work::slow_record,
        "batches" => work::batches,
        "runner" => work::runner,
        "pause-all" => |group| work::pause(group, false),
        "pause-one" => |group| work::pause(group, true),
        "close" => |group| endings::run(group, Ending::Close),
        "drop" => |group| endings::run(group, Ending::Drop),
        "panic" => |group| endings::run(group, Ending::Panic),
        "close-paused" => endings::while_paused,
        "settings" => logs::default_settings,
        "transactions" => logs::transactions,
        "compacted" => logs::compacted,
        "compressed" => logs::compressed,
    }
    let long = [
        Scenario::new("share/features/embedded", work::embedded).concurrent(),
        Scenario::new("share/scaling", processes::scaling),
        Scenario::new("share/brokers/turned-off", brokers::turned_off),
        Scenario::new("share/brokers/3.9", brokers::too_old),
        Scenario::new("share/brokers/4.1", brokers::without_renewal),
        Scenario::new("share/kills", kills::run),
    ];
    all.extend(long.map(Scenario::long_only));
    all
}
