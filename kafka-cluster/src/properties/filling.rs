//! Properties with their placeholders filled in, and errors that show nothing of what was filled in.

use std::{boxed::Box, string::String, vec::Vec};

use super::{
    MAX_BYTES, Properties, PropertyError, canonical_name,
    error::Cause,
    placeholders,
    providers::{self, Providers},
    setting::check_empty,
};

/// The values of these keys are words that messages use too.
const KEYWORDS: [&str; 2] = ["security.protocol", "sasl.mechanism"];

impl Properties {
    /// The same properties with their placeholders filled in, for a client that has keys of its own.
    /// Files and variables are read at the first call after a change.
    pub fn filled(&self) -> Result<&Self, PropertyError> {
        if let Some(filled) = self.filled.get() {
            return Ok(filled);
        }
        let mut providers =
            Providers::new(self.get(providers::KEY).unwrap_or_default(), &self.foreign)?;
        let unfilled = self.written.iter().filter(|(name, written)| {
            self.values.get(name).is_none() && placeholders::has_any(&written.value)
        });
        let (mut filled, mut bytes) = (None, 0);
        for (&name, written) in unfilled {
            let filled = filled.get_or_insert_with(|| Box::new(self.clone()));
            let fault = |cause| PropertyError::new(&written.key, cause).at(written.origin.clone());
            let mut pieces = Vec::new();
            let value = providers.fill(&written.value, &mut pieces).map_err(fault)?;
            bytes += value.len();
            if bytes > MAX_BYTES {
                return Err(fault(Cause::TooLarge));
            }
            if value.trim().is_empty() {
                check_empty(&written.key, false, written.replaces_protection)
                    .map_err(|it| it.at(written.origin.clone()))?;
            }
            filled.provided.extend(pieces.into_iter().map(|piece| (name, piece)));
            if let Err(error) = filled.set_literal(written.origin.clone(), &written.key, &value) {
                return Err(filled.without_provided(error).at(written.origin.clone()));
            }
        }
        Ok(filled.map_or(self, |filled| self.filled.get_or_init(|| filled)))
    }

    /// Takes out of an error whatever a provider has given.
    pub(super) fn without_provided(&self, error: PropertyError) -> PropertyError {
        let name = canonical_name(error.key());
        let is_provided = self.provided.iter().any(|(key, _)| Some(*key) == name);
        // An error about one key may quote the path that another holds.
        let secrets =
            self.provided.iter().filter(|it| Some(it.0) == name || !KEYWORDS.contains(&it.0));
        error.without(is_provided, secrets.map(|(_, piece): &(_, String)| piece.trim()))
    }
}
