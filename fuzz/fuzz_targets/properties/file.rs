//! Writing entries in every way that Java's syntax allows, and saving the file in every encoding.

use std::fmt::Write;

use arbitrary::Unstructured;
use kafka_cluster::properties::{PropertyError, canonical_name, for_each_entry};
use kafka_fuzz::{one_in, pick};

/// The text of a file, and the line of each entry. It states its syntax, since the entries may have
/// librdkafka's keys.
pub fn write(input: &mut Unstructured<'_>, entries: &[(String, String)]) -> (String, Vec<usize>) {
    let (mut text, mut lines) = (String::from("# syntax=java\n"), Vec::new());
    for (key, value) in entries {
        text += pick(input, &["", "", "\n", "  ", "# a comment \\\n", "\t! größe\n"]);
        lines.push(text.matches('\n').count() + 1);
        escape(input, key, true, &mut text);
        let separator = pick(input, &["=", " = ", ":", " ", "\t: "]);
        // With another separator, an unknown key may be taken for the rest of the line before.
        text += if canonical_name(key).is_none() { "=" } else { separator };
        escape(input, value, false, &mut text);
        text.push('\n');
    }
    (text, lines)
}

fn escape(input: &mut Unstructured<'_>, plain: &str, is_key: bool, text: &mut String) {
    let only_ascii = one_in(input, 4);
    let continued_at = one_in(input, 4).then(|| input.int_in_range(1..=40).unwrap());
    for (index, c) in plain.chars().enumerate() {
        let is_continued = Some(index) == continued_at;
        if is_continued {
            *text += "\\\n    ";
        }
        let is_special = c.is_whitespace() || "=:#!\u{feff}".contains(c);
        match c {
            '\n' => *text += r"\n",
            '\r' => *text += r"\r",
            '\t' => *text += r"\t",
            '\x0c' => *text += r"\f",
            '\\' => *text += r"\\",
            '\u{80}'.. if only_ascii => {
                for unit in c.encode_utf16(&mut [0; 2]) {
                    write!(text, r"\u{unit:04X}").unwrap();
                }
            }
            _ if is_special && (is_key || index == 0 || is_continued) => text.extend(['\\', c]),
            _ => text.push(c),
        }
    }
}

/// A librdkafka file gives each value as it stands, and one that does not state its syntax gives that,
/// or what Java would read, or an error.
pub fn check_backslashes(value: &str) {
    let value = value.replace(['\r', '\n'], "");
    let text = format!("sasl.username=a\nsasl.password={}", value.trim());
    let password = |syntax: &str| {
        let (entries, error) = read(format!("# syntax={syntax}\n{text}").as_bytes());
        error.is_none().then(|| entries[1].1.clone())
    };
    let (literal, unstated) = (password("librdkafka"), password("unknown"));
    assert_eq!(literal.as_deref(), Some(value.trim()));
    assert!(unstated.is_none() || unstated == literal || unstated == password("java"), "{text:?}");
    assert!(unstated.is_some() || value.contains('\\'), "{text:?}");
}

/// The keys and values up to the first error, and that error.
pub fn read(bytes: &[u8]) -> (Vec<(String, String)>, Option<PropertyError>) {
    let mut entries = Vec::new();
    let result = for_each_entry(bytes, |key, value| {
        entries.push((key.to_owned(), value.to_owned()));
        Ok(())
    });
    (entries, result.err())
}

/// The same text gives the same entries and errors, whatever ends its lines and encodes it.
pub fn check_encodings(text: &str) {
    // Only an error tells a line, so the text ends with one.
    let text = &format!("{text}\n\n\0=");
    let expected = read(text.as_bytes());
    assert!(expected.1.is_some());
    let with_lf = text.replace("\r\n", "\n").replace('\r', "\n");
    let with_bom = format!("\u{feff}{}", with_lf.replace('\n', "\r\n"));
    let files = [
        with_lf.replace('\n', "\r").into_bytes(),
        utf16(&with_bom, u16::to_le_bytes),
        utf16(&with_bom, u16::to_be_bytes),
        with_bom.into_bytes(),
    ];
    files.iter().for_each(|file| assert_eq!(read(file), expected, "{file:?}"));
}

/// An encoding that is not read never gives a wrong entry, and the error names the cause.
pub fn check_wrong_encodings(text: &str) {
    let (expected, _) = read(text.as_bytes());
    let latin1: Option<Vec<u8>> = text.chars().map(|c| u8::try_from(c).ok()).collect();
    // Some pairs of Latin-1's letters are valid UTF-8, and nothing can tell them from it.
    let latin1 = latin1.filter(|bytes| bytes.utf8_chunks().all(|chunk| chunk.valid().is_ascii()));
    let utf32 = "\u{feff}".chars().chain(text.chars()).flat_map(|c| u32::from(c).to_le_bytes());
    let files = [utf16(text, u16::to_le_bytes), utf16(text, u16::to_be_bytes), utf32.collect()];
    for file in files.into_iter().chain(latin1) {
        match read(&file) {
            (entries, None) => assert_eq!(entries, expected),
            (entries, Some(error)) => {
                assert!(expected.starts_with(&entries), "{entries:?}");
                assert!(error.to_string().contains("save the file as UTF-8"), "{error}");
            }
        }
    }
}

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(bytes).collect()
}
