//! A token that another program keeps in a file.

use std::{format, fs::File, path::PathBuf};

use super::reading::{jwt_lifetime, read_bounded};
use crate::{Token, TokenProvider};

/// Reads a JWT from a file, anew each time.
pub(crate) fn file_provider(path: PathBuf) -> TokenProvider {
    TokenProvider::new(move || {
        // A token that was put in place of its path must not reach a log. Every JWT starts with `{"`.
        let name = path.to_string_lossy();
        let shown = if name.contains("eyJ") { "the token's file" } else { &name };
        let unusable = |why: &dyn std::fmt::Display| format!("{shown}: {why}");
        // To open a pipe could take for ever.
        if !path.metadata().map_err(|error| unusable(&error))?.is_file() {
            return Err(unusable(&"it is not an ordinary file").into());
        }
        let bytes = File::open(&path).and_then(read_bounded).map_err(|error| unusable(&error))?;
        let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
        let token = text.trim();
        let lifetime = jwt_lifetime(token).ok_or_else(|| unusable(&"it holds no JWT with exp"))?;
        Ok(Token::new(token.into(), lifetime))
    })
}
