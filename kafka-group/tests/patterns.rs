//! Patterns mean what they mean to Kafka, and none takes much time or memory.

use kafka_group::coordinator::Matcher;
use kafka_group::pattern::{PatternError, Re2Matcher, TopicPattern};

/// Each with names that it matches, and names that it does not.
const CASES: &[(&str, &[&str], &[&str])] = &[
    ("orders-.*", &["orders-", "orders-eu"], &["orders", "my-orders-eu"]),
    ("a|ab", &["a", "ab"], &["abc", "b"]),
    ("a*?", &["", "aaa"], &["b"]),
    ("^a$", &["a"], &["aa"]),
    (r"\Qa.b\E.*", &["a.b", "a.b-1"], &["a-b"]),
    (r"\Qa.b", &["a.b"], &["a-b"]),
    (r"\Qab\E+", &["ab", "abb"], &["abab"]),
    (r"\Q\E(\Q(\E|x)", &["(", "x"], &[""]),
    (r"a\\Q", &[r"a\Q"], &["a"]),
    (r"\141\x62\x{63}\_\-\<", &["abc_-<"], &["abc_-"]),
    ("a{2}b{1,}c{0,1}", &["aab", "aabbc"], &["ab", "aabcc"]),
    ("a{,2}{x}{", &["a{,2}{x}{"], &["a"]),
    ("[a&&b~~c]", &["a", "&", "~", "c"], &["d"]),
    ("[[a]", &["[", "a"], &["]"]),
    ("[]a-][^]]", &["]a", "-b"], &["a]", "ba"]),
    (r"[\d._-]+", &["1._-"], &["a"]),
    ("[[:upper:][:^alnum:]]", &["A", "-"], &["a", "1"]),
    (r"\pL\p{Lu}\PL\p{^Nd}[\p{Latin}0]", &["aB-c0"], &["ab-c0", "aB-10"]),
    (r"a\p{Greek}?é?[b-é]", &["ab", "az"], &["aa"]),
    (r"(?i)a(?-i:b)\w\b", &["Ab_", "abC"], &["AB_", "Ab-"]),
    ("(?P<1st>a)(?<second>b)(?:c)(?)", &["abc"], &["ab"]),
    ("a b#c", &["a b#c"], &["ab"]),
];

#[test]
fn a_pattern_matches_whole_names_as_re2_does() {
    for &(text, matching, others) in CASES {
        let mut pattern = TopicPattern::new(text).unwrap_or_else(|error| panic!("{text}: {error}"));
        matching.iter().for_each(|name| assert!(pattern.matches(name), "{text} on {name}"));
        others.iter().for_each(|name| assert!(!pattern.matches(name), "{text} on {name}"));
    }
}

#[test]
fn a_refusal_gives_its_cause() {
    use PatternError::*;
    let (long, deep) = ("a".repeat(600_000), "(".repeat(300) + &")".repeat(300));
    let cases: [(PatternError, &[&str]); 8] = [
        (TooLong, &[&long]),
        (TooComplex, &["((a{1000}){1000}){1000}"]),
        (TooDeep, &[&deep]),
        (Parenthesis, &["a)(b", "(a", "a)"]),
        (Class, &["[a", "[]", "[b-a]", "[[:nothing:]]", r"\p{Nothing}", r"\p{L", r"\p"]),
        (Escape, &["a\\", r"(a)\1", r"\8", r"\Z", r"\E", r"\xG0", r"\x{110000}", r"[\b]"]),
        (Repetition, &["*a", "a|+", "a**", "a*+", "a{2}{3}", "a{1001}", "a{2,1}"]),
        (Group, &["(?=a)", "(?!a)", "(?<=a)", "(?x)a", "(?P<>a)", "(?i", "(?-)"]),
    ];
    for (error, patterns) in cases {
        for pattern in patterns {
            assert_eq!(TopicPattern::new(pattern).err(), Some(error), "{pattern:.40}");
            assert_eq!(Re2Matcher.refusal(pattern), Some(&*error.to_string()));
        }
    }
}

#[test]
fn ten_thousand_alternatives_in_groups_take_little_memory() {
    let text = Vec::from_iter((0..10_000).map(|it| format!("(orders-{it}(-eu)?)"))).join("|");
    let memory = allocation_counter::measure(|| {
        let mut pattern = TopicPattern::new(&text).unwrap();
        for name in ["orders-0", "orders-9999-eu"] {
            assert!(pattern.matches(name));
        }
        assert!(!pattern.matches("orders-10000"));
    });
    assert!(memory.bytes_max < 64 << 20, "{memory:?}");
}

/// An engine that backtracks would not finish the first, and a full DFA would not fit the second.
#[test]
fn patterns_that_defeat_other_engines_are_matched() {
    let name = "a".repeat(249);
    assert!(!TopicPattern::new("(a*)*(a|aa)+b").unwrap().matches(&name));
    assert!(TopicPattern::new("[ab]*a[ab]{200}").unwrap().matches(&name));
}

#[test]
fn no_text_causes_a_panic_and_quoted_text_matches_itself() {
    let pieces = Vec::from_iter(r"\\QEpPx0179{},[]^-:()?<>|*+.éa".chars());
    let mut random = fastrand::Rng::with_seed(1);
    let mut valid = 0;
    for _ in 0..5000 {
        let length = random.usize(..10);
        let text = String::from_iter((0..length).map(|_| pieces[random.usize(..pieces.len())]));
        valid += usize::from(TopicPattern::new(&text).is_ok());
        if text.is_ascii() && !text.contains(r"\E") {
            assert!(TopicPattern::new(&format!(r"\Q{text}\E")).unwrap().matches(&text), "{text}");
        }
    }
    assert!((1000..4000).contains(&valid), "{valid}");
}

#[test]
fn eight_thousand_groups_are_served_in_little_memory_and_stack() {
    let names = Vec::from_iter((0..1000).map(|it| format!("orders-{it}")));
    let select = move |text: String| {
        let names = Vec::from_iter(names.iter().map(String::as_str));
        let mut selected = None;
        let memory = allocation_counter::measure(|| selected = Re2Matcher.select(&text, &names));
        assert!(memory.bytes_max < 16 << 20, "{memory:?}");
        selected.map(|selected| selected.len())
    };
    let run = move || {
        assert_eq!(select("(.*)".repeat(8000)), Some(1000));
        assert_eq!(select("(".repeat(8000) + ".*" + &")".repeat(8000)), None);
        assert_eq!(select("(.{1000}){100}".into()), None);
        assert_eq!(select(r"[\w-]{1,249}|.{0,1000}".into()), Some(1000));
    };
    std::thread::Builder::new().stack_size(256 << 10).spawn(run).unwrap().join().unwrap();
}

#[test]
fn a_pattern_that_needs_a_large_new_step_at_every_byte_is_given_up() {
    let mut random = fastrand::Rng::with_seed(1);
    let names = Vec::from_iter((0..1000).map(|_| format!("{:064b}", random.u64(..))));
    let text = Vec::from_iter((0..300).map(|it| format!(".*1.{{20}}x{it:020}"))).join("|");
    let mut seen = 0;
    let names = names.iter().map(String::as_str).inspect(|_| seen += 1);
    assert_eq!(TopicPattern::new(&text).unwrap().select(names), Err(PatternError::TooSlow));
    assert!(seen < 200, "{seen}");
}
