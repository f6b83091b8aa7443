//! The scenarios, a module for each family.

mod assignors;
mod peers;

use interop::Scenario;

pub fn all() -> Vec<Scenario> {
    let mut all = Vec::new();
    all.extend(peers::scenarios());

    // wire/

    // member/
    all.extend(assignors::scenarios());

    // offsets/

    // coordinator/

    all
}
