//! Patterns for topic names, in the RE2 syntax that Kafka's brokers take (KIP-848).
//!
//! ```
//! use kafka_group::pattern::TopicPattern;
//!
//! let mut pattern = TopicPattern::new(r"\Qorders.\E(eu|us)-\d+")?;
//! assert!(pattern.matches("orders.eu-7") && !pattern.matches("orders.eu-7.retry"));
//! # Ok::<(), kafka_group::pattern::PatternError>(())
//! ```

mod dialect;
mod error;

use alloc::{boxed::Box, string::String, vec, vec::Vec};
use core::fmt;

use regex_automata::hybrid::dfa::{Cache, DFA};
use regex_automata::nfa::thompson::{self, WhichCaptures};
use regex_automata::{Anchored, Input};
use regex_syntax::ParserBuilder;
use regex_syntax::hir::{Hir, Look};

pub use error::PatternError;

use crate::coordinator::Matcher;

/// The longest pattern. Parsing takes up to about 200 times its length in memory, for a moment.
const MOST_PATTERN_BYTES: usize = 512 << 10;
/// The most memory that a compiled pattern takes.
const MOST_COMPILED_BYTES: usize = 16 << 20;
/// What a short pattern may take. A few bytes of nested repetitions would otherwise cost as much to
/// compile as the longest pattern.
const LEAST_COMPILED_BYTES: usize = 256 << 10;
const COMPILED_BYTES_PER_BYTE: usize = 64;
/// The memory for remembered steps, beyond what the pattern's own size calls for.
const CACHE_BYTES: usize = 2 << 20;
/// How many bytes of steps one selection may work out, and how many more for each byte of a name.
/// That is enough for a new step at every byte, as a long list of alternatives takes.
const STEP_BYTES: (u64, u64) = (16 << 20, 512);
/// The compiler recurses, so this bounds its stack.
const DEEPEST_NESTING: u32 = 200;

/// A compiled pattern. Matching takes time in proportion to the name's length and at worst to the
/// pattern's size, and a bounded amount of memory.
pub struct TopicPattern {
    automaton: Box<DFA>,
    cache: Box<Cache>,
}

impl TopicPattern {
    /// Compiles a pattern. As Kafka's topic names are ASCII, any other character in it matches
    /// nothing.
    pub fn new(pattern: &str) -> Result<Self, PatternError> {
        if pattern.len() > MOST_PATTERN_BYTES {
            return Err(PatternError::TooLong);
        }
        let mut parser = ParserBuilder::new();
        parser.unicode(false).utf8(false).nest_limit(DEEPEST_NESTING);
        let parsed = parser.build().parse(&dialect::translate(pattern)?)?;
        let whole_name = Hir::concat(vec![parsed, Hir::look(Look::End)]);
        let size_limit = LEAST_COMPILED_BYTES + COMPILED_BYTES_PER_BYTE * pattern.len();
        // With captures, memory would grow with the square of the number of groups.
        let config = thompson::Config::new()
            .utf8(false)
            .which_captures(WhichCaptures::None)
            .nfa_size_limit(Some(size_limit.min(MOST_COMPILED_BYTES)));
        let compiled = thompson::Compiler::new().configure(config).build_from_hir(&whole_name);
        let compiled = compiled.map_err(|_| PatternError::TooComplex)?;
        let capacity = CACHE_BYTES + 2 * compiled.memory_usage();
        let automaton = DFA::builder()
            .configure(DFA::config().cache_capacity(capacity).skip_cache_capacity_check(true))
            .build_from_nfa(compiled)
            .map_err(|_| PatternError::TooComplex)?;
        Ok(Self { cache: Box::new(automaton.create_cache()), automaton: Box::new(automaton) })
    }

    /// Whether it matches the whole of `name`. It remembers steps that it has worked out, to be
    /// quicker with the next name.
    pub fn matches(&mut self, name: &str) -> bool {
        let input = Input::new(name).anchored(Anchored::Yes).earliest(true);
        // A search fails only if it is set up to give up, and this one is not.
        matches!(self.automaton.try_search_fwd(&mut self.cache, &input), Ok(Some(_)))
    }

    /// Those of `names` that it [matches](Self::matches). Gives up with
    /// [`TooSlow`](PatternError::TooSlow) once the work is out of proportion to their length, as it
    /// is for hundreds of alternatives like `.*a.{20}x`.
    pub fn select<'a>(
        &mut self,
        names: impl IntoIterator<Item = &'a str>,
    ) -> Result<Vec<&'a str>, PatternError> {
        // Working out a step takes time in proportion to its size, and fills the cache.
        let capacity = self.automaton.get_config().get_cache_capacity() as u64;
        let fills_before = self.cache.clear_count();
        let (mut allowed, per_byte) = (STEP_BYTES.0 + capacity, STEP_BYTES.1);
        let mut selected = Vec::new();
        for name in names {
            selected.extend(self.matches(name).then_some(name));
            allowed += per_byte * name.len() as u64;
            if (self.cache.clear_count() - fills_before) as u64 * capacity > allowed {
                return Err(PatternError::TooSlow);
            }
        }
        Ok(selected)
    }
}

impl fmt::Debug for TopicPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TopicPattern").finish_non_exhaustive()
    }
}

/// Lets a coordinator evaluate patterns as Kafka does: give it to
/// [`set_matcher`](crate::coordinator::Coordinator::set_matcher).
#[derive(Debug, Clone, Copy)]
pub struct Re2Matcher;

impl Matcher for Re2Matcher {
    fn select(&self, pattern: &str, topics: &[&str]) -> Option<Vec<String>> {
        let selected = TopicPattern::new(pattern).ok()?.select(topics.iter().copied()).ok()?;
        Some(selected.into_iter().map(String::from).collect())
    }

    fn refusal(&self, pattern: &str) -> Option<&'static str> {
        TopicPattern::new(pattern).err().map(PatternError::message)
    }
}
