//! What the fuzz targets share.

use std::fmt::{Debug, Display};

use arbitrary::Unstructured;

/// One of `choices`, and the first once the input has ended.
pub fn pick<T: Copy>(input: &mut Unstructured<'_>, choices: &[T]) -> T {
    *input.choose(choices).expect("there is something to choose")
}

/// True for one byte value in `n`, and false once the input has ended.
pub fn one_in(input: &mut Unstructured<'_>, n: u8) -> bool {
    input.arbitrary().is_ok_and(|byte: u8| byte % n == n - 1)
}

/// Whatever is shown to a person must be one line with something in it. Gives its `Display` text.
#[track_caller]
pub fn check_text(it: &(impl Display + Debug)) -> String {
    check_debug(it);
    check_line(it.to_string())
}

/// As [`check_text`], for `Debug` alone.
#[track_caller]
pub fn check_debug(it: &impl Debug) -> String {
    check_line(format!("{it:?}"))
}

#[track_caller]
fn check_line(text: String) -> String {
    assert!(!text.is_empty() && !text.contains(char::is_control), "{text:?}");
    text
}

/// See `build.rs`.
#[unsafe(no_mangle)]
extern "C" fn ignore_comparison() {}
