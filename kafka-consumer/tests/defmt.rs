//! Every error, problem and event that exists without `std` can be logged with `defmt`, and so can
//! the public types inside them. Compiling this is the test. The `firmware/embassy` scenarios decode
//! such a log.

use kafka_consumer::{
    Fixed, Heap, embedded, kafka_cluster, kafka_group, kafka_offsets, kafka_wire,
};

macro_rules! formats {
    ($($type:ty),+ $(,)?) => {
        const _: () = {
            const fn is_format<T: defmt::Format>() {}
            $(is_format::<$type>();)+
        };
    };
}

formats![
    kafka_wire::ApiKey,
    kafka_wire::DecodeError,
    kafka_wire::DecodeErrorKind,
    kafka_wire::EncodeError,
    kafka_wire::EncodeErrorKind,
    kafka_wire::ErrorCode,
    kafka_wire::connection::Blame,
    kafka_wire::connection::Error,
    kafka_wire::connection::ForeignProtocol,
    kafka_wire::connection::Mechanism,
    kafka_wire::connection::Mechanisms,
    kafka_wire::connection::Phase,
    kafka_wire::connection::SaslError,
    kafka_wire::inspect::Field,
    kafka_wire::records::BatchError,
    kafka_wire::records::Compression,
    kafka_wire::records::Fault,
];

formats![
    kafka_group::Table,
    kafka_group::assignor::AssignError,
    kafka_group::assignor::BlobError,
    kafka_group::assignor::Flaw,
    kafka_group::assignor::WriteError,
    kafka_group::coordinator::ConfigError,
    kafka_group::member::Api,
    kafka_group::member::ConfigError,
    kafka_group::member::Error,
    kafka_group::member::ErrorKind,
    kafka_group::member::Event<'_>,
    kafka_group::member::Partition<'_>,
    kafka_group::member::Partitions<'_>,
    kafka_group::member::Reason,
    kafka_group::pattern::PatternError,
    kafka_group::wire::coordinator::ReadError,
];

formats![
    kafka_offsets::store::ConfigError,
    kafka_offsets::tracker::CommitError,
    kafka_offsets::tracker::CommitId,
    kafka_offsets::tracker::CommitReport<'_>,
    kafka_offsets::tracker::CommitResult<'_>,
    kafka_offsets::tracker::ConfigError,
    kafka_offsets::tracker::Error,
    kafka_offsets::tracker::Event<'_>,
    kafka_offsets::tracker::Notice,
    kafka_offsets::tracker::PartitionView<'_>,
    kafka_offsets::tracker::Partitions<'_>,
    kafka_offsets::zookeeper::Error,
];

formats![
    kafka_cluster::ClusterId,
    kafka_cluster::ConfigError,
    kafka_cluster::Disconnect,
    kafka_cluster::Error,
    kafka_cluster::Event<u32>,
    kafka_cluster::Problem<'_>,
    kafka_cluster::ProblemKind,
    kafka_cluster::Route,
    kafka_cluster::storage::Full,
];

formats![
    kafka_consumer::Awaited,
    kafka_consumer::ConfigError,
    kafka_consumer::Error,
    kafka_consumer::Event<'_>,
    kafka_consumer::LastAnswer,
    kafka_consumer::Problem<&str>,
    kafka_consumer::ProblemKind,
    kafka_consumer::Readiness,
    kafka_consumer::Wait,
    embedded::Error<<Fixed as embedded::Storage>::OwnedName>,
    embedded::Error<<Heap as embedded::Storage>::OwnedName>,
];
