//! How many bytes a KIP-848 group counts for, and whether what a member says about itself fits.
//!
//! An assignment cannot be refused. So a group counts for all partitions of its topics from the
//! moment that it subscribes to them.

use super::sizes::Sizes;
use super::{ConsumerGroup, Member};
use crate::code;
use crate::coordinator::names::Names;
use crate::coordinator::reply::Refusal;
use crate::coordinator::step::Step;
use crate::coordinator::{Entry, MemberMetadata, RegexMatches, size};

/// The most text in the distinct patterns of one group, where each counts as [`size::PATTERN`] at
/// least. Every change of the host's topics has them all compiled.
const MAX_PATTERN_TEXT: usize = 1 << 20;

impl ConsumerGroup {
    pub fn bytes(&self, id_len: usize) -> usize {
        let topics = &self.index.topics;
        self.bytes_with(id_len, self.sizes, (topics.len(), topics.summary().partitions))
    }

    fn bytes_with(&self, id_len: usize, sizes: Sizes, (names, partitions): (usize, u64)) -> usize {
        let bytes = sizes.bytes
            + (size::group(id_len) + size::INDEXED_NAME * names) as u64
            + id_len as u64 * sizes.records
            + size::PARTITION as u64 * self.counted_partitions(partitions);
        bytes.try_into().unwrap_or(usize::MAX)
    }

    fn counted_partitions(&self, subscribed: u64) -> u64 {
        subscribed.max(self.targeted.max(self.index.holders.len()) as u64)
    }

    /// How many more partitions members may hold. It can fall short of the targets only while some
    /// member holds on to partitions of a topic that the group no longer subscribes to.
    pub(super) fn room_for_partitions(&self, step: &Step<'_>) -> u64 {
        let spare = step.most_bytes().saturating_sub(self.bytes(step.id_len)) / size::PARTITION;
        let counted = self.counted_partitions(self.index.topics.summary().partitions);
        counted - self.index.holders.len() as u64 + spare as u64
    }

    pub(super) fn member_sizes(&self, id: &str, member: &Member) -> Sizes {
        let matches = self.matches_of(member).map_or(0, Names::len);
        Sizes::of_member(id, &member.metadata, &member.topics, matches)
    }

    /// What the stored matches of a pattern add, also to its members.
    pub(super) fn pattern_sizes(&self, pattern: &str) -> Sizes {
        let Some(matches) = self.regexes.get(pattern) else { return Sizes::default() };
        let mut sizes = Sizes::of_pattern(pattern, &matches.topics);
        let members = self.index.regexes.count(pattern) as u64;
        sizes.bytes += members * (size::MATCH * matches.topics.len()) as u64;
        sizes
    }

    /// Checks that `id` may have this metadata, in place of the member `known`, and changes
    /// nothing. `replaced` is what the group counts for if this one is yet to take its place.
    ///
    /// Returns the record for the member's pattern, if the group does not have it yet.
    pub(super) fn admit(
        &mut self,
        step: &Step<'_>,
        replaced: Option<usize>,
        (known, id): (&str, &str),
        metadata: &MemberMetadata,
    ) -> Result<Option<Entry>, Refusal> {
        let topics = &step.shared.topics;
        self.follow_topics(topics);
        let (none, names) = (Names::default(), Names::from_set(&metadata.topics));
        let old = self.members.get(known);
        let old_size = old.map_or(0, |old| own_size(known, &old.metadata, &old.topics));
        step.check_member(old_size, own_size(id, metadata, &names))?;

        let (mut sizes, mut dropped) = (self.sizes, [&none; 2]);
        if let Some(old) = old {
            sizes -= self.member_sizes(known, old);
            dropped[0] = &old.topics;
            if let Some(pattern) = &old.metadata.regex
                && old.metadata.regex != metadata.regex
                && self.index.regexes.count(pattern) == 1
                && let Some(matches) = self.matches_of(old)
            {
                sizes -= Sizes::of_pattern(pattern, matches);
                dropped[1] = matches;
            }
        }
        let stored = metadata.regex.as_ref().and_then(|pattern| self.regexes.get(pattern));
        let (mut found, mut entry) = (Names::default(), None);
        if let (Some(pattern), None) = (&metadata.regex, stored) {
            let text = sizes.pattern_text + Sizes::of_pattern(pattern, &none).pattern_text;
            if text > MAX_PATTERN_TEXT.max(self.sizes.pattern_text) {
                let message = "The group has as many distinct patterns as it may.";
                return Err(Refusal::new(code::GROUP_MAX_SIZE_REACHED, message));
            }
            let matches = evaluate(step, pattern)?;
            found = Names::from_set(&matches.topics);
            sizes += Sizes::of_pattern(pattern, &found);
            entry = Some(Entry::Regex(pattern.clone(), Some(matches)));
        }
        let matches = stored.map_or(found.len(), |stored| stored.topics.len());
        sizes += Sizes::of_member(id, metadata, &names, matches);
        let subscribed = self.index.topics.preview(dropped, [&names, &found], topics);
        let before = replaced.unwrap_or_else(|| self.bytes(step.id_len));
        step.check_room(before, self.bytes_with(step.id_len, sizes, subscribed))?;
        Ok(entry)
    }

    #[cfg(feature = "arbitrary")]
    pub fn check_count(&self, shared: &crate::coordinator::step::Shared) {
        let mut fresh = Self::new(shared.hash_key);
        self.entries().into_iter().rev().for_each(|entry| _ = fresh.apply(entry, None));
        fresh.follow_topics(&shared.topics);
        let counts = |it: &Self| (it.sizes, it.targeted, it.index.topics.len());
        assert_eq!(counts(self), counts(&fresh));
        assert_eq!(self.index.holders.len(), fresh.index.holders.len());
        if self.index.topics.is_current(&shared.topics) {
            assert_eq!(self.index.topics.summary(), fresh.index.topics.summary());
        }
    }
}

/// What a member would count for if it shared no topic with another.
fn own_size(id: &str, metadata: &MemberMetadata, topics: &Names) -> usize {
    size::consumer(id.len(), metadata) + topics.bytes() + size::INDEXED_NAME * topics.len()
}

fn evaluate(step: &Step<'_>, pattern: &str) -> Result<RegexMatches, Refusal> {
    let Some(topics) = step.shared.topics.matching(pattern) else {
        let message = step.shared.topics.pattern_refusal(pattern);
        let message = message.unwrap_or("The pattern takes too long to match.");
        return Err(Refusal::new(code::INVALID_REGULAR_EXPRESSION, message));
    };
    Ok(RegexMatches { topics, matched_at: step.wall_clock().unwrap_or(0) })
}
