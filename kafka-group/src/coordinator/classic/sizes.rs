//! What the members of a classic group count for, towards the limits in bytes.

use alloc::vec::Vec;
use core::ops::{Add, Sub};

use crate::assignor::Subscription;
use crate::coordinator::names::Names;
use crate::coordinator::{Client, Protocol, size};

/// What one member counts for, or the sum of several.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Sizes {
    pub member: usize,
    pub row: usize,
    pub topics: usize,
    /// It is kept both in the member and in its row.
    pub assignment: usize,
}

impl Sizes {
    /// Of a member that has no assignment.
    pub fn new(
        id_len: usize,
        instance: Option<&str>,
        client: &Client,
        protocols: &[Protocol],
    ) -> Self {
        let blobs = protocols.iter().map(|protocol| &protocol.metadata);
        let subscriptions = blobs.clone().filter_map(|blob| Subscription::parse(blob).ok());
        Self {
            member: size::CLASSIC_MEMBER
                + size::names(id_len, 6, instance, client)
                + size::protocols(protocols),
            row: size::row(id_len, instance, client) + blobs.map(Vec::len).max().unwrap_or(0),
            topics: subscriptions.map(|it| Names::bytes_of(it.topics())).max().unwrap_or(0),
            assignment: 0,
        }
    }

    pub fn of_join(self) -> usize {
        self.member + self.row + self.topics
    }

    fn zip(self, other: Self, each: fn(usize, usize) -> usize) -> Self {
        Self {
            member: each(self.member, other.member),
            row: each(self.row, other.row),
            topics: each(self.topics, other.topics),
            assignment: each(self.assignment, other.assignment),
        }
    }
}

impl Add for Sizes {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        self.zip(other, Add::add)
    }
}

impl Sub for Sizes {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self.zip(other, Sub::sub)
    }
}
