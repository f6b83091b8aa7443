//! A fuzzer's bytes as a stream of choices.

/// Each choice takes one byte. After the last byte every choice is 0, so the first option of each
/// must be the ordinary one.
#[derive(Debug)]
pub(super) struct Script<'a>(pub &'a [u8]);

impl Script<'_> {
    pub fn below(&mut self, bound: usize) -> usize {
        self.0.split_off_first().map_or(0, |&byte| usize::from(byte) % bound.max(1))
    }

    pub fn one_in(&mut self, odds: usize) -> bool {
        self.below(odds) + 1 == odds
    }

    pub fn pick<T: Copy, const N: usize>(&mut self, options: &[T; N]) -> T {
        options[self.below(N)]
    }
}
