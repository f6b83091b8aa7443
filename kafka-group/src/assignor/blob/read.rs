use super::NO_GENERATION;
use crate::assignor::BlobError;

/// What a classic member tells the leader.
#[derive(Clone, Debug)]
pub struct Subscription<'a> {
    version: i16,
    topics: Topics<'a>,
    user_data: Option<&'a [u8]>,
    owned: Partitions<'a>,
    generation: i32,
    rack: Option<&'a str>,
}

impl<'a> Subscription<'a> {
    /// Checks the whole blob, so that reading it cannot fail.
    pub fn parse(blob: &'a [u8]) -> Result<Self, BlobError> {
        Self::parse_beside(blob, &Topics::default())
    }

    /// As `parse`, but a topic list with the same bytes as `known` is not walked again. In most
    /// groups all members send one list.
    pub(in crate::assignor) fn parse_beside(
        blob: &'a [u8],
        known: &Topics<'a>,
    ) -> Result<Self, BlobError> {
        let mut reader = Reader::new(blob);
        let version = reader.version()?;
        let topics = reader.topics(known)?;
        let user_data = reader.user_data()?;
        let owned = if version >= 1 { reader.partitions()? } else { Partitions::default() };
        let generation = if version >= 2 { reader.int32("generation")? } else { NO_GENERATION };
        let rack = if version >= 3 { reader.rack()? } else { None };
        Ok(Self { version, topics, user_data, owned, generation, rack })
    }

    /// At least the number of topics in `blob`, without reading them.
    pub(in crate::assignor) fn topic_bound(blob: &[u8]) -> usize {
        let mut reader = Reader::new(blob);
        let count = reader.version().and_then(|_| reader.count("topic count"));
        count.map_or(0, |count| count.min(blob.len() / 2))
    }

    /// The version that the blob states, which can be above 3.
    pub fn version(&self) -> i16 {
        self.version
    }

    /// The subscribed topics, in the sender's order.
    pub fn topics(&self) -> Topics<'a> {
        self.topics.clone()
    }

    /// The assignor's own data.
    pub fn user_data(&self) -> Option<&'a [u8]> {
        self.user_data
    }

    /// The partitions that the member still holds; none before version 1.
    pub fn owned(&self) -> Partitions<'a> {
        self.owned.clone()
    }

    /// The generation of the member's last assignment; -1 if unknown, as before version 2.
    pub fn generation(&self) -> i32 {
        self.generation
    }

    /// The member's `client.rack`, from version 3.
    pub fn rack(&self) -> Option<&'a str> {
        self.rack
    }

    /// The generation of the claim on [`Subscription::owned`].
    ///
    /// Before version 2 it travels in `cooperative-sticky` user data: alone from Java, and in the
    /// layout of `sticky` from librdkafka and franz-go.
    pub(in crate::assignor) fn claim_generation(&self) -> i32 {
        match self.user_data {
            _ if self.generation >= 0 => self.generation,
            Some(&[a, b, c, d]) => i32::from_be_bytes([a, b, c, d]),
            Some(data) => StickyUserData::parse(data).map_or(NO_GENERATION, |data| data.generation),
            None => NO_GENERATION,
        }
    }
}

/// What the leader gives a classic member.
#[derive(Clone, Debug, Default)]
pub struct Assignment<'a> {
    version: i16,
    partitions: Partitions<'a>,
    user_data: Option<&'a [u8]>,
}

impl<'a> Assignment<'a> {
    /// Checks the whole blob, so that reading it cannot fail.
    ///
    /// No bytes at all, which the coordinator sends to a member that the leader left out, are an
    /// empty assignment.
    pub fn parse(blob: &'a [u8]) -> Result<Self, BlobError> {
        if blob.is_empty() {
            return Ok(Self::default());
        }
        let mut reader = Reader::new(blob);
        let version = reader.version()?;
        Ok(Self { version, partitions: reader.partitions()?, user_data: reader.user_data()? })
    }

    /// The version that the blob states, which can be above 3.
    pub fn version(&self) -> i16 {
        self.version
    }

    /// The assigned partitions, in the sender's order.
    pub fn partitions(&self) -> Partitions<'a> {
        self.partitions.clone()
    }

    /// The assignor's own data.
    pub fn user_data(&self) -> Option<&'a [u8]> {
        self.user_data
    }
}

/// The user data of the `sticky` assignor: the member's last assignment.
#[derive(Clone, Debug)]
pub struct StickyUserData<'a> {
    partitions: Partitions<'a>,
    generation: i32,
}

impl<'a> StickyUserData<'a> {
    /// Reads either form. There is no version prefix: the older form just lacks the generation.
    pub fn parse(data: &'a [u8]) -> Result<Self, BlobError> {
        let mut reader = Reader::new(data);
        let partitions = reader.partitions()?;
        Ok(Self { partitions, generation: reader.int32("generation").unwrap_or(NO_GENERATION) })
    }

    /// The partitions that the member last had.
    pub fn partitions(&self) -> Partitions<'a> {
        self.partitions.clone()
    }

    /// The generation in which it had them, or -1.
    pub fn generation(&self) -> i32 {
        self.generation
    }
}

/// The topic names of a [`Subscription`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Topics<'a> {
    count: usize,
    bytes: &'a [u8],
}

impl<'a> Topics<'a> {
    pub(in crate::assignor) fn next_bytes(&mut self) -> Option<&'a [u8]> {
        let (name, rest) = split_name(self.bytes)?;
        self.bytes = rest;
        self.count -= 1;
        Some(name)
    }

    /// Whether `parse_beside` found this list to be `known`.
    pub(in crate::assignor) fn is(&self, known: &Self) -> bool {
        core::ptr::eq(self.bytes, known.bytes)
    }
}

impl<'a> Iterator for Topics<'a> {
    type Item = &'a str;

    fn next(&mut self) -> Option<&'a str> {
        str::from_utf8(self.next_bytes()?).ok()
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.count, Some(self.count))
    }
}

impl ExactSizeIterator for Topics<'_> {}

/// The (topic, partition) pairs of a blob.
#[derive(Clone, Debug, Default)]
pub struct Partitions<'a> {
    topic: &'a str,
    numbers: &'a [[u8; 4]],
    rest: &'a [u8],
}

impl<'a> Partitions<'a> {
    /// Takes the next topic whole: its name and its big-endian partition numbers.
    #[inline]
    pub(in crate::assignor) fn next_topic(&mut self) -> Option<(&'a [u8], &'a [[u8; 4]])> {
        let (name, rest) = split_name(self.rest)?;
        let (numbers, rest) = split_numbers(rest)?;
        self.rest = rest;
        Some((name, numbers))
    }
}

impl<'a> Iterator for Partitions<'a> {
    type Item = (&'a str, i32);

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            if let Some(number) = self.numbers.split_off_first() {
                return Some((self.topic, i32::from_be_bytes(*number)));
            }
            let (name, numbers) = self.next_topic()?;
            (self.topic, self.numbers) = (str::from_utf8(name).ok()?, numbers);
        }
    }
}

#[inline]
fn split_name(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (len, rest) = bytes.split_first_chunk()?;
    rest.split_at_checked(usize::try_from(i16::from_be_bytes(*len)).ok()?)
}

#[inline]
fn split_count(bytes: &[u8]) -> Option<(usize, &[u8])> {
    let (count, rest) = bytes.split_first_chunk()?;
    Some((usize::try_from(i32::from_be_bytes(*count)).ok()?, rest))
}

#[inline]
fn split_numbers(bytes: &[u8]) -> Option<(&[[u8; 4]], &[u8])> {
    let (count, rest) = split_count(bytes)?;
    let (numbers, rest) = rest.split_at_checked(count.checked_mul(4)?)?;
    Some((numbers.as_chunks().0, rest))
}

struct Reader<'a> {
    len: usize,
    rest: &'a [u8],
}

impl<'a> Reader<'a> {
    fn new(blob: &'a [u8]) -> Self {
        Self { len: blob.len(), rest: blob }
    }

    #[inline]
    fn field<T>(
        &mut self,
        field: &'static str,
        split: impl FnOnce(&'a [u8]) -> Option<(T, &'a [u8])>,
    ) -> Result<T, BlobError> {
        let position = self.len - self.rest.len();
        let (value, rest) = split(self.rest).ok_or(BlobError { field, position })?;
        self.rest = rest;
        Ok(value)
    }

    fn version(&mut self) -> Result<i16, BlobError> {
        self.field("version", |bytes| {
            let (version, rest) = bytes.split_first_chunk()?;
            Some((i16::from_be_bytes(*version), rest)).filter(|(version, _)| *version >= 0)
        })
    }

    fn int32(&mut self, field: &'static str) -> Result<i32, BlobError> {
        self.field(field, <[u8]>::split_first_chunk).map(|bytes| i32::from_be_bytes(*bytes))
    }

    fn count(&mut self, field: &'static str) -> Result<usize, BlobError> {
        self.field(field, split_count)
    }

    #[inline]
    fn skip_topic_name(&mut self) -> Result<(), BlobError> {
        let is_text = |name: &[u8]| name.is_ascii() || str::from_utf8(name).is_ok();
        self.field("topic name", |bytes| split_name(bytes).filter(|(name, _)| is_text(name)))?;
        Ok(())
    }

    fn topics(&mut self, known: &Topics<'a>) -> Result<Topics<'a>, BlobError> {
        let count = self.count("topic count")?;
        if count == known.count
            && let Some(rest) = self.rest.strip_prefix(known.bytes)
        {
            self.rest = rest;
            return Ok(known.clone());
        }
        let start = self.rest;
        for _ in 0..count {
            self.skip_topic_name()?;
        }
        Ok(Topics { count, bytes: self.since(start) })
    }

    fn partitions(&mut self) -> Result<Partitions<'a>, BlobError> {
        let count = self.count("topic count")?;
        let start = self.rest;
        for _ in 0..count {
            self.skip_topic_name()?;
            self.field("partition list", split_numbers)?;
        }
        Ok(Partitions { rest: self.since(start), ..Partitions::default() })
    }

    fn user_data(&mut self) -> Result<Option<&'a [u8]>, BlobError> {
        self.field("user data", |bytes| {
            let (len, rest) = bytes.split_first_chunk()?;
            match usize::try_from(i32::from_be_bytes(*len)) {
                Ok(len) => rest.split_at_checked(len).map(|(data, rest)| (Some(data), rest)),
                Err(_) => Some((None, rest)),
            }
        })
    }

    fn rack(&mut self) -> Result<Option<&'a str>, BlobError> {
        self.field("rack", |bytes| {
            let (len, rest) = bytes.split_first_chunk()?;
            if i16::from_be_bytes(*len) < 0 {
                return Some((None, rest));
            }
            let (rack, rest) = split_name(bytes)?;
            Some((Some(str::from_utf8(rack).ok()?), rest))
        })
    }

    fn since(&self, start: &'a [u8]) -> &'a [u8] {
        &start[..start.len() - self.rest.len()]
    }
}
