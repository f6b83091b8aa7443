//! The checks that a run makes, by name, so that each can be counted.

macro_rules! rules {
    ($($rule:ident: $text:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(super) enum Rule {
            $($rule,)*
        }

        impl Rule {
            /// By the rule's number.
            pub const TEXTS: &[&str] = &[$($text,)*];
        }
    };
}

rules! {
    Committed: "no aborted or undecided record is delivered",
    Owned: "only owned, unpaused partitions deliver",
    InOrder: "a record is the very next one",
    NoSkip: "a new position skips no unprocessed record",
    NoRepeat: "a record is not delivered twice",
    Processed: "every record in the log is processed",
    GapReported: "records that were deleted unread are reported",
    SameUnfinished: "exactly the unacked records are unfinished",
    AckCounts: "an ack finishes each record that it stands for",
    RecordLimit: "no more records are in flight than allowed",
    MemoryLimit: "no run starts at the limit on bytes in flight",
    NotHeldBack: "fetched records come as soon as there is room",
    BatchIsDue: "a batch comes when it is full or due",
    NotBeforeDue: "a record given back does not come early",
    ComesAgain: "a record given back comes again on time",
    OwnReader: "a split partition goes to its own reader alone",
    SplitEnds: "a split ends with its partition",
    StoredIsAcked: "only finished records are stored as acked",
    AckedIsStored: "a commit stores every ack",
    AckedIsSkipped: "a record stored as acked is not repeated",
    SizeIsNoFailure: "no commit fails for the size of its acks",
    EndOfPartition: "the end of a partition is told where it is",
    DrainWaits: "a drain waits for the records that are out",
    InSession: "nothing is delivered after the session",
    LateSync: "a late SyncGroup grants nothing unconfirmed",
    Generation: "a record has the generation that granted it",
    NewGeneration: "two owners never share a generation",
    Fenced: "no new generation shows before a loss is told",
    SeekSucceeds: "a seek succeeds, even on a partition just lost",
    ResetPolicy: "a lookup asks for what the seek or policy says",
    StartFound: "reading starts where the broker said",
    Truncation: "a truncation that is reported happened",
    OutOfRange: "a position said to be out of range was",
    NewTopic: "a topic said to be deleted or new was",
    RealProblem: "any other problem has a cause",
    Attention: "only lasting trouble needs attention",
    NoSilentWait: "a long wait is reported, again and again",
    WaitEnds: "the end of a long wait is reported",
    EpochKept: "only a leader epoch that never was is dropped",
    OwnCluster: "another cluster is asked only who it is",
    CommitIsProcessed: "no commit passes an unprocessed record",
    CommitGoesForward: "no commit is sent below an earlier one",
    CommitIsCurrent: "no commit dates from before a seek",
    GivenIsSent: "an offset that is given is committed as it is",
    StartCommitted: "a start is committed before its first record",
    AssignedHandled: "nothing is committed while Assigned is in hand",
    StoredGoesForward: "the stored offset does not go back",
    CommitToOwnTopic: "no offset is stored in a later topic of that name",
    CommitByOwner: "only the owner's commit is stored",
    OneOwner: "the coordinator gives a partition one owner",
    NoTopicCreated: "no consumer creates a topic",
    Settles: "the group settles with no lag",
}
