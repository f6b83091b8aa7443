//! The calls about a share group, which has no members.

use std::collections::BTreeMap;

use arbitrary::Unstructured;
use kafka_cluster::admin::Reset;
use kafka_fuzz::pick;

use crate::offsets::Selection;
use crate::state::{SHARE_GROUP, State, partition, several};
use crate::trial::Trial;

pub fn offsets(trial: &mut Trial, _: &mut Unstructured<'_>) {
    let result = trial.call(|admin| admin.share_offsets(SHARE_GROUP));
    let result = result.map(|all| all.into_iter().map(|(key, it)| (key, it.start)).collect());
    trial.check_read(result, |state| Some(state.data.share_starts.clone()));
}

pub fn lag(trial: &mut Trial, _: &mut Unstructured<'_>) {
    let result = trial.call(|admin| admin.lag(SHARE_GROUP));
    for (key, lag) in result.iter().flatten() {
        let row = lag.end.clone().map(|end| (end, lag.committed, lag.offsets()));
        trial.check_read(row, |state| {
            let (end, start) = (state.log(key)?.end, state.data.share_starts.get(key).copied());
            Some((end, start, start.map(|start| (end - start).max(0))))
        });
    }
    let is_whole = |table: &BTreeMap<_, _>| {
        trial.before.data.share_starts.keys().all(|key| table.contains_key(key))
    };
    let exists = |state: &State| state.groups.contains_key(SHARE_GROUP).then_some(true);
    trial.check_read(result.map(|table| is_whole(&table)), exists);
}

pub fn set(trial: &mut Trial, input: &mut Unstructured<'_>) {
    let offsets: BTreeMap<_, _> = several(input, |it| (partition(it), pick(it, &[2, 0, 99, -1])));
    let results = trial.each(|admin| admin.set_share_offsets(SHARE_GROUP, offsets.clone()));
    assert_eq!(results.is_none(), offsets.values().any(|&offset| offset < 0));
    for (key, result) in results.unwrap_or_default() {
        let start = |state: &State| state.data.share_starts.get(&key).copied();
        trial.check_change(&result, trial.before.log(&key).is_some(), start, Some(offsets[&key]));
    }
}

pub fn reset(trial: &mut Trial, input: &mut Unstructured<'_>) {
    let selection = Selection::choose(input);
    let results = trial
        .each(|admin| admin.reset_share_offsets(SHARE_GROUP, selection.argument(), Reset::End));
    for (key, result) in selection.results(trial, results, false) {
        let start = |state: &State| state.data.share_starts.get(&key).copied();
        trial.check_change(&result, true, start, trial.before.log(&key).map(|log| log.end));
    }
}
