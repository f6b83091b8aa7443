//! The scenarios, a module for each family.

mod assignors;
mod embedded;
mod member;
mod peers;
mod slice;

use interop::Scenario;

pub fn all() -> Vec<Scenario> {
    let mut all = Vec::new();
    all.extend(peers::scenarios());

    // wire/

    // member/
    all.extend(member::scenarios());
    all.extend(assignors::scenarios());

    // offsets/

    // coordinator/
    all.extend(embedded::scenarios());

    all.extend(slice::scenarios());
    all
}
