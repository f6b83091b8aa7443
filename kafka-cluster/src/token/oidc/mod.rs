//! The token providers that properties can ask for: an identity provider's endpoint, and a file.
//!
//! No error here holds a secret, a token, or a part of a URL other than its host.

mod endpoint;
mod file;
mod reading;

pub(crate) use self::{
    endpoint::{Endpoint, parse_url},
    file::file_provider,
};
