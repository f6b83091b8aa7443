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
        // With captures, memory would grow with the square of the number of groups.
        let config = thompson::Config::new()
            .utf8(false)
            .which_captures(WhichCaptures::None)
            .nfa_size_limit(Some(MOST_COMPILED_BYTES));
        let compiled = thompson::Compiler::new().configure(config).build_from_hir(&whole_name);
        let automaton = DFA::builder()
            .configure(DFA::config().skip_cache_capacity_check(true))
            .build_from_nfa(compiled.map_err(|_| PatternError::TooComplex)?)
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
        let mut pattern = TopicPattern::new(pattern).ok()?;
        Some(topics.iter().filter(|name| pattern.matches(name)).map(|&name| name.into()).collect())
    }

    fn refusal(&self, pattern: &str) -> Option<&'static str> {
        TopicPattern::new(pattern).err().map(PatternError::message)
    }
}
