//! Patterns for topic names, beside a plain matcher.

use std::collections::BTreeSet;

use kafka_fuzz::check_text;
use kafka_group::coordinator::Matcher;
use kafka_group::pattern::{Re2Matcher, TopicPattern};

use crate::Choose;

const ALPHABET: &str = "abB1.-_{";

/// Ways to write one character in RE2, each with those of [`ALPHABET`] that it matches.
const CLASSES: [(&str, &str); 26] = [
    ("a", "a"),
    ("b", "b"),
    (".", ALPHABET),
    (r"\.", "."),
    (r"\Q.\E", "."),
    (r"\x61", "a"),
    (r"\x{2D}", "-"),
    (r"\142", "b"),
    ("(?:{)", "{"),
    ("é", ""),
    (r"[\a\t\n\v\f\r\0]", ""),
    (r"\d", "1"),
    (r"\w", "abB1_"),
    (r"\W", ".-{"),
    ("[a-b]", "ab"),
    ("[^a-b]", "B1.-_{"),
    ("[]a-]", "a-"),
    ("[a&&b]", "ab"),
    ("[[:alpha:]]", "abB"),
    ("[[:^alpha:]]", "1.-_{"),
    ("[[:a]", "a"),
    (r"\pL", "abB"),
    (r"\p{Lu}", "B"),
    (r"[\P{Ll}]", "B1.-_{"),
    (r"\p{^Latin}", "1.-_{"),
    ("(?i:b)", "bB"),
];

/// Each with its least and its most repeats.
const REPETITIONS: [(&str, usize, usize); 7] = [
    ("*", 0, 9),
    ("+", 1, 9),
    ("?", 0, 1),
    ("*?", 0, 9),
    ("{2}", 2, 2),
    ("{2,}", 2, 9),
    ("{0,2}", 0, 2),
];

/// Each makes any pattern invalid when it is put at the end.
const FLAWS: [&str; 14] = [
    "(", ")", "[a", "[b-a]", "[[:no:]]", r"\p{No1}", r"\", r"\1", r"\xZ", r"\y", "a**", "a{1001}",
    "a{2,1}", "(?=a)",
];

enum Node {
    Class(usize),
    Sequence(Box<[Node; 2]>),
    Either(Box<[Node; 2]>),
    Repeat(Box<Node>, usize),
}

/// Any text is a pattern or is refused in words, and quoted it matches itself.
pub fn check_any(bytes: &[u8]) {
    // Longer ones can count repeats of repeats, which take a large part of a second to refuse.
    let text = String::from_utf8_lossy(&bytes[..bytes.len().min(12)]);
    let error = TopicPattern::new(&text).err();
    error.iter().for_each(|error| _ = check_text(error));
    assert_eq!(Re2Matcher.refusal(&text).map(String::from), error.map(|it| it.to_string()));
    if text.is_ascii() && !text.contains(r"\E") {
        let mut quoted = TopicPattern::new(&format!(r"\Q{text}\E")).unwrap();
        assert!(quoted.matches(&text) && !quoted.matches(&format!("{text}a")), "{quoted:?}");
    }
}

pub fn check_generated(choose: Choose<'_>) {
    let node = Node::generate(choose, 3);
    let text = node.text(choose);
    let letter = |choice: usize| char::from(ALPHABET.as_bytes()[choice]);
    let names: [String; 8] =
        std::array::from_fn(|_| (0..choose(5)).map(|_| letter(choose(ALPHABET.len()))).collect());
    let matching = names.iter().filter(|name| node.ends(name, [0].into()).contains(&name.len()));
    let selected = Re2Matcher.select(&text, &names.each_ref().map(String::as_str));
    assert_eq!(selected, Some(matching.cloned().collect()), "{text}");
    let flawed = text + FLAWS[choose(FLAWS.len())];
    check_text(&TopicPattern::new(&flawed).expect_err(&flawed));
}

impl Node {
    fn generate(choose: Choose<'_>, depth: usize) -> Self {
        let kind = if depth == 0 { 0 } else { choose(4) };
        let mut child = || Self::generate(choose, depth - 1);
        match kind {
            0 => Self::Class(choose(CLASSES.len())),
            1 => Self::Sequence(Box::new([child(), child()])),
            2 => Self::Either(Box::new([child(), child()])),
            _ => Self::Repeat(Box::new(child()), choose(REPETITIONS.len())),
        }
    }

    fn text(&self, choose: Choose<'_>) -> String {
        let open = ["(", "(?:", "(?P<n>", "(?<n>", "((?s)"][choose(5)];
        match self {
            Self::Class(class) => CLASSES[*class].0.into(),
            Self::Sequence(pair) => pair[0].text(choose) + &pair[1].text(choose),
            Self::Either(pair) => {
                format!("{open}{}|{})", pair[0].text(choose), pair[1].text(choose))
            }
            Self::Repeat(node, how) => {
                format!("{open}{}){}", node.text(choose), REPETITIONS[*how].0)
            }
        }
    }

    /// Where in `name` a match can end that begins at one of `starts`.
    fn ends(&self, name: &str, starts: BTreeSet<usize>) -> BTreeSet<usize> {
        match self {
            Self::Class(class) => {
                let fits =
                    |at: &usize| name[*at..].starts_with(|it| CLASSES[*class].1.contains(it));
                starts.into_iter().filter(fits).map(|at| at + 1).collect()
            }
            Self::Sequence(pair) => pair[1].ends(name, pair[0].ends(name, starts)),
            Self::Either(pair) => &pair[0].ends(name, starts.clone()) | &pair[1].ends(name, starts),
            Self::Repeat(node, how) => {
                let (_, least, most) = REPETITIONS[*how];
                let after =
                    std::iter::successors(Some(starts), |it| Some(node.ends(name, it.clone())));
                after.take(most + 1).skip(least).flatten().collect()
            }
        }
    }
}
