//! Seeds for `admin`: every call under every fault. The target is too slow to find them all soon.

use crate::Seeds;

const CALLS: u8 = 28;
const STEP_LEN: usize = 24;

pub fn write(seeds: &mut Seeds) {
    seeds.add_random("admin");
    let mut rng = fastrand::Rng::with_seed(0);
    let refusals = (0..9).map(|code| [4, code]);
    for fault in
        [0, 1, 8, 10, 11, 12, 13, 14, 15, 16, 17, 18].map(|it| [it, 0]).into_iter().chain(refusals)
    {
        for first in 0..4 {
            // Three nodes, of today's version, and each kind of group in turn.
            let mut input = vec![0, 2, rng.u8(..), 0, 1 + first % 3, 0];
            // Backwards, so that the topic is deleted late.
            for call in (first..CALLS).step_by(4).rev() {
                let mut step = [0; STEP_LEN];
                step[..6].copy_from_slice(&[call, 1, fault[0], fault[1], 0, rng.u8(..)]);
                input.extend(step);
            }
            seeds.add("admin", &input);
        }
    }
}
