//! The scenarios, a module for each family.

mod peers;

use interop::Scenario;

pub fn all() -> Vec<Scenario> {
    let mut all = Vec::new();
    all.extend(peers::scenarios());

    // wire/

    // member/

    // offsets/

    // coordinator/

    all
}
