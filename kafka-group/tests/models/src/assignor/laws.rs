//! What must hold for every group.

use kafka_group::assignor::server::Uniform;
use kafka_group::assignor::{CooperativeSticky, Range, RoundRobin, Sticky};

use super::{Case, Outcome};

pub fn check(case: &Case) {
    for outcome in [case.run(&Range), case.run(&RoundRobin), case.run_on_server(&Range)] {
        assert!(case.is_complete(&outcome), "{case:?} gave {outcome:?}");
    }
    let sticky = case.run(&Sticky);
    for outcome in [&sticky, &case.run_on_server(&Uniform)] {
        assert!(case.is_complete(outcome), "{case:?} gave {outcome:?}");
        assert!(is_evenest(case, outcome), "{case:?} gave the uneven {outcome:?}");
    }
    check_cooperative(case, &sticky);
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
    assert!(later.is_complete(&second), "{case:?} did not settle");
    assert!(is_evenest(&later, &second), "{case:?} settled unevenly");
    later.adopt(&second);
    assert_eq!(later.run(&CooperativeSticky), second, "{case:?} did not stay settled");
}

/// Whether no chain of hand-overs leads from a member to one with two partitions fewer.
fn is_evenest(case: &Case, outcome: &Outcome) -> bool {
    (0..outcome.len()).all(|start| {
        let mut reached = vec![start];
        let mut next = 0;
        while let Some(&giver) = reached.get(next) {
            for held in outcome[giver].chunk_by(|a, b| a.0 == b.0) {
                for taker in case.subscribers(held[0].0) {
                    if !reached.contains(&taker) {
                        reached.push(taker);
                    }
                }
            }
            next += 1;
        }
        reached.iter().all(|&taker| outcome[taker].len() + 1 >= outcome[start].len())
    })
}
