//! What must hold for every group.

use kafka_group::assignor::server::Uniform;
use kafka_group::assignor::{CooperativeSticky, Range, RoundRobin, Sticky};

use super::{Case, CaseExt, Outcome};

pub fn check(case: &Case) {
    for outcome in [case.run(&Range), case.run(&RoundRobin), case.run_on_server(&Range)] {
        assert_eq!(case.check_complete(&outcome), Ok(()), "{case:?} gave {outcome:?}");
    }
    let sticky = case.run(&Sticky);
    check_sticky(case, &sticky);
    check_sticky(case, &case.run_on_server(&Uniform));
    check_cooperative(case, &sticky);
}

fn check_sticky(case: &Case, outcome: &Outcome) {
    for check in [Case::check_complete, Case::check_balanced, Case::check_sticky] {
        assert_eq!(check(case, outcome), Ok(()), "{case:?} gave {outcome:?}");
    }
}

/// The first round is the sticky assignment less what must be released first; the second hands
/// that over and takes nothing away; the third changes nothing.
fn check_cooperative(case: &Case, sticky: &Outcome) {
    let owners = case.owners();
    let is_claimed =
        |partition| case.members.iter().any(|member| member.owned.contains(&partition));
    let mut expected = sticky.clone();
    for (member, partitions) in expected.iter_mut().enumerate() {
        partitions.retain(|&p| owners.get(&p) == Some(&member) || !is_claimed(p));
    }
    let first = case.run(&CooperativeSticky);
    assert_eq!(first, expected, "{case:?}");

    let mut later = case.clone();
    later.adopt(&first);
    let second = later.run(&CooperativeSticky);
    check_sticky(case, &second);
    later.adopt(&second);
    assert_eq!(later.run(&CooperativeSticky), second, "{case:?} did not stay settled");
}
