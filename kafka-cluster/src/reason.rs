//! Why a login failed, in the words of a broker or a token provider.

use core::fmt::{self, Write};

use crate::{
    Disconnect,
    storage::{InlineText, Text},
};

const MOST_BYTES: usize = 256;
const CUT: &str = "...";
/// A text that has so many bytes in a row in common with a secret is taken to quote it.
const QUOTE_BYTES: usize = 16;

/// The words for the last failure of some kind. They are cut short, and safe to print.
pub(crate) struct Reason {
    cause: Option<Disconnect>,
    text: InlineText<MOST_BYTES>,
}

impl Reason {
    pub const NONE: Self = Self { cause: None, text: Text::EMPTY };

    pub fn set(&mut self, cause: Disconnect, words: &dyn fmt::Display) {
        *self = Self { cause: Some(cause), ..Self::NONE };
        if write!(self, "{words}").is_err() {
            _ = self.text.add(CUT);
        }
    }

    pub fn get(&self, cause: Disconnect) -> Option<&str> {
        Some(&*self.text).filter(|text| self.cause == Some(cause) && !text.is_empty())
    }
}

impl Write for Reason {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        for c in text.chars() {
            // Quotes are common in these words, and harmless.
            let is_quote = matches!(c, '"' | '\'');
            for c in c.escape_debug().skip(is_quote.into()) {
                if self.text.len() + c.len_utf8() + CUT.len() > MOST_BYTES {
                    return Err(fmt::Error);
                }
                self.text.add(c.encode_utf8(&mut [0; 4])).map_err(|_| fmt::Error)?;
            }
        }
        Ok(())
    }
}

/// Whether the part of a peer's `text` that would be kept repeats the secret, or a piece of it.
pub(crate) fn quotes(text: &str, secret: &str) -> bool {
    let len = secret.len().min(QUOTE_BYTES);
    let is_in_secret = |piece| secret.as_bytes().windows(len).any(|it| it == piece);
    len > 0 && text.as_bytes().windows(len).take(MOST_BYTES).any(is_in_secret)
}
