//! What a machine asks of its host.

/// Something for the host to do.
///
/// A host must do all that its machine can ask for, so a machine gains a new kind only with a
/// setting that asks for it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Transmit<'a> {
    /// Open a connection, then call the machine's `handle_connected` or `handle_closed`.
    #[non_exhaustive]
    Connect {
        /// Names the connection from now on.
        link: Link,
        /// A host name or an IP address, as the bootstrap list or a broker gave it.
        host: &'a str,
        /// The TCP port.
        port: u16,
        /// If the name has several addresses, start with this one, modulo their number. It moves
        /// on whenever a connection ends before a broker of our cluster has answered on it.
        first_address: usize,
    },
    /// Write the start of the buffer, all of it, after anything that is still unwritten.
    #[non_exhaustive]
    Send {
        /// Where to.
        link: Link,
        /// How many bytes.
        len: usize,
    },
    /// Write these chunks in order, after anything that is still unwritten. Only a machine that
    /// calls [`Cluster::send_shared`](crate::Cluster::send_shared) asks for it, and a consumer never
    /// does.
    #[cfg(feature = "bytes")]
    #[non_exhaustive]
    SendShared {
        /// Where to.
        link: Link,
        /// One frame. A clone of a chunk copies no bytes.
        chunks: &'a [bytes::Bytes],
    },
    /// Close the connection, or stop making it.
    #[non_exhaustive]
    Close {
        /// Which.
        link: Link,
    },
    /// The frame that was kept under this id is no longer needed.
    #[non_exhaustive]
    Release {
        /// Which.
        frame: FrameId,
    },
    /// Get a token without holding the machine up, then call its `handle_token`. Only a machine whose
    /// login is [`Login::from_host`](crate::Login::from_host) or `Login::from_provider` asks for it.
    /// It asks again if no answer comes within `request.timeout.ms`.
    #[cfg(feature = "sasl-oauthbearer")]
    #[non_exhaustive]
    FetchToken {
        /// Whom to ask.
        source: crate::TokenSource<'a>,
    },
}

/// One connection, from its [`Transmit::Connect`] until it closes. News of one that has closed is
/// ignored.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Link {
    pub(crate) index: u16,
    pub(crate) generation: u32,
}

impl Link {
    /// A small number that no other open link has, so that a host can keep its sockets in an array.
    /// On fixed storage it is below `LINKS`.
    pub const fn index(self) -> usize {
        self.index as usize
    }
}

/// Names a frame that the host keeps for a machine, from its `handle_frame` until
/// [`Transmit::Release`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct FrameId(u32);

impl FrameId {
    /// For the machine that gives the ids out.
    #[inline]
    pub const fn new(index: u32) -> Self {
        Self(index)
    }

    /// A small number that no other kept frame has, so that a host can keep them in an array. On
    /// fixed storage it is below `FRAMES`.
    #[inline]
    pub const fn index(self) -> usize {
        self.0 as usize
    }

    /// For the machine that no longer needs the frame.
    pub const fn release(self) -> Transmit<'static> {
        Transmit::Release { frame: self }
    }
}
