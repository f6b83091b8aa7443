//! The scenarios, a module for each family.

mod admin;
mod assignors;
mod certificates;
mod chaos;
mod conformance;
mod consumer;
mod coordinator;
mod defaults;
mod embedded;
mod embedded_share;
mod entropy;
mod faults;
mod firmware;
mod logins;
mod member;
mod messages;
mod offsets;
mod package;
mod peers;
mod producer;
mod property_keys;
mod proxy;
mod records;
mod share;
mod slice;
mod stage;
mod transactions;
mod wire_connection;
mod wire_examples;

use interop::Scenario;

pub fn all() -> Vec<Scenario> {
    let mut all = Vec::new();
    all.extend(peers::scenarios());

    // wire/
    all.extend(wire_connection::scenarios());
    all.extend(wire_examples::scenarios());
    all.extend(proxy::scenarios());
    all.extend(messages::scenarios());
    all.extend(records::scenarios());

    // member/
    all.extend(member::scenarios());
    all.extend(assignors::scenarios());

    // offsets/
    all.extend(offsets::scenarios());

    // coordinator/
    all.extend(embedded::scenarios());
    all.extend(embedded_share::scenarios());
    all.extend(coordinator::scenarios());

    // transactions/
    all.extend(conformance::scenarios());

    all.extend(property_keys::scenarios());
    all.extend(admin::scenarios());
    all.extend(consumer::scenarios());
    all.extend(certificates::scenarios());
    all.extend(logins::scenarios());
    all.extend(producer::scenarios());
    all.extend(defaults::scenarios());
    all.extend(faults::scenarios());
    all.extend(share::scenarios());
    all.extend(entropy::scenarios());
    all.extend(firmware::scenarios());
    all.extend(transactions::scenarios());
    all.extend(package::scenarios());
    all.extend(slice::scenarios());
    all.extend(chaos::scenarios());
    all
}
