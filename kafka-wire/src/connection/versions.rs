//! The versions that a broker has offered in ApiVersions, in a table of fixed size.

use core::fmt;
use core::ops::RangeInclusive;

use super::Error;
use crate::ApiKey;

/// Apache Kafka's keys are consecutive from 0. Vendors' own start in the thousands, and are left
/// out.
const KEYS: usize = 128;

/// The versions of each API that a broker offers.
#[derive(Clone, PartialEq, Eq)]
pub struct BrokerVersions {
    /// The lowest version, and one past the highest: a byte each, so that firmware can afford it.
    ranges: [[u8; 2]; KEYS],
    #[cfg(feature = "transactions")]
    pub(super) transaction_version: u8,
}

impl BrokerVersions {
    pub(super) const EMPTY: Self = Self {
        ranges: [[0; 2]; KEYS],
        #[cfg(feature = "transactions")]
        transaction_version: 0,
    };

    pub(super) fn insert(&mut self, key: i16, min: i16, max: i16) {
        let narrow = |version: i16| version.clamp(0, u8::MAX.into()) as u8;
        if let Some(range) = usize::try_from(key).ok().and_then(|key| self.ranges.get_mut(key)) {
            *range = [narrow(min), narrow(max.saturating_add(1))];
        }
    }

    /// The versions offered of `api`, or `None` if the broker lacks it.
    pub fn get(&self, api: ApiKey) -> Option<RangeInclusive<i16>> {
        let [start, end] = self.ranges.get(usize::try_from(api.code()).ok()?)?.map(i16::from);
        (start < end).then(|| start..=end - 1)
    }

    /// The highest version of `api` that is among `ours` and that the broker offers.
    ///
    /// # Errors
    ///
    /// [`Error::NoCommonVersion`], with both ranges.
    pub fn pick(&self, api: ApiKey, ours: RangeInclusive<i16>) -> Result<i16, Error> {
        let ours = ours.into_inner();
        let theirs = self.get(api).map(RangeInclusive::into_inner);
        theirs
            .map(|theirs| (ours.0.max(theirs.0), ours.1.min(theirs.1)))
            .and_then(|(lowest, highest)| (lowest <= highest).then_some(highest))
            .ok_or(Error::NoCommonVersion { api, ours, theirs })
    }

    /// The level of the cluster's feature `transaction.version`, or 0 if the broker has named none.
    /// From 2 on, transactions follow KIP-890.
    #[cfg(feature = "transactions")]
    pub fn transaction_version(&self) -> u8 {
        self.transaction_version
    }

    /// Every API offered, in the order of their keys.
    pub fn iter(&self) -> impl Iterator<Item = (ApiKey, RangeInclusive<i16>)> + Clone {
        (0..KEYS as i16).map(ApiKey::new).filter_map(|api| Some((api, self.get(api)?)))
    }
}

impl fmt::Debug for BrokerVersions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}
