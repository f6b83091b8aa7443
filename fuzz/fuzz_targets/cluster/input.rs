//! What the fuzzer chooses.

use arbitrary::Arbitrary;

#[derive(Arbitrary, Debug)]
pub struct Setup {
    pub seed: u8,
    pub has_two_addresses: bool,
    pub expects_id: bool,
    pub logs_in: bool,
}

/// A `socket` is counted among those that the host has, and wraps around.
#[derive(Arbitrary, Debug)]
pub enum Step<'a> {
    /// For so many rounds, every connection is made and every request is answered well.
    Serve {
        rounds: u8,
        peer: Peer,
    },
    Connect {
        socket: u8,
        peer: Peer,
    },
    Disconnect {
        socket: u8,
        cause: u8,
    },
    Answer {
        socket: u8,
        answer: Answer<'a>,
    },
    /// Only the start of the next reply has come so far.
    PartialRead {
        socket: u8,
        len: u8,
    },
    /// An input from a connection that has been closed.
    Stale {
        kind: u8,
    },
    /// The brokers change what they say of the cluster.
    Reshape(Shape),
    Wait {
        ms: u16,
    },
    WaitForDeadline,
    Want(Destination),
    Command(Command),
}

/// What is at the other end of a connection.
#[derive(Arbitrary, Debug, Clone, Copy, PartialEq, Eq)]
pub enum Peer {
    Ours,
    /// With the versions of Kafka 1.0.
    OursButOlder,
    OtherCluster,
    /// From before clusters had ids.
    TooOld,
}

#[derive(Arbitrary, Debug)]
pub enum Answer<'a> {
    Proper,
    Error(ErrorChoice),
    Throttled {
        ms: i32,
    },
    /// The host's buffer holds only so much of it.
    Cut {
        len: u8,
    },
    Corrupt {
        at: u8,
        byte: u8,
    },
    Garbage(&'a [u8]),
}

#[derive(Arbitrary, Debug, Clone, Copy)]
pub enum ErrorChoice {
    Rebootstrap,
    NoCoordinator,
    Any(i8),
}

#[derive(Arbitrary, Debug, Clone, Copy)]
pub struct Shape {
    /// A bit for each node that is listed.
    pub nodes: u8,
    /// A bit for each node that has moved to another port.
    pub moved: u8,
    /// A bit for each node whose address is of no use, if `has_bad_addresses`.
    pub bad: u8,
    pub has_bad_addresses: bool,
    pub controller: u8,
    pub coordinator: u8,
    /// How long a login lasts, or 0.
    pub session_ms: u16,
}

#[derive(Arbitrary, Debug, Clone, Copy)]
pub enum Destination {
    AnyBroker,
    Controller,
    Node(u8),
    Group,
    Transaction,
}

#[derive(Arbitrary, Debug)]
pub enum Command {
    GiveUpRequests,
    /// Closes a route, and has the host connect it again before the events have been taken.
    Reconnect(Destination),
    Close(Destination),
    Reject(Destination),
    CloseAll,
    RetryNow,
    RefreshMetadata,
    AcceptMetadata,
    EndMetadataBackoff,
    AskAnotherBroker,
    ListAllTopics,
    ConfirmTopicId(u8),
    ForgetController,
    ForgetCoordinator(Destination),
    RemoveCoordinator(Destination),
    AddBroker {
        node: u8,
        needed: u8,
    },
    SetLogin {
        changes_mechanism: bool,
    },
}
