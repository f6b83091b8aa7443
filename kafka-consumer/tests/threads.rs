//! What may cross threads. The compiler is the judge, and CI asks it with the default features and
//! with all, since a codec's state could take `Send` or `Sync` away.

use kafka_consumer::kafka_group::{self, coordinator::Coordinator};
use kafka_consumer::kafka_offsets::{self, store::Store};
use kafka_consumer::kafka_wire::{connection, records};
use kafka_consumer::{Consumer, Fixed, Heap, member::Member, tracker::Tracker};

const fn shareable<T: Send + Sync + 'static>() {}

const _: () = {
    shareable::<connection::Client>();
    shareable::<connection::Server<Vec<u8>>>();
    shareable::<records::Compressor>();
    shareable::<records::Decompressor>();
    shareable::<Member<kafka_group::Fixed>>();
    shareable::<Member<kafka_group::Heap>>();
    shareable::<Coordinator>();
    shareable::<Tracker<kafka_offsets::Fixed>>();
    shareable::<Tracker<kafka_offsets::Heap>>();
    shareable::<Store>();
    shareable::<Consumer<Fixed>>();
    shareable::<Consumer<Heap>>();
    shareable::<kafka_consumer::OwnedConfig>();
    shareable::<kafka_consumer::Error>();
    shareable::<kafka_consumer::ConfigError>();
};

#[cfg(feature = "blocking")]
const _: () = {
    use kafka_consumer::{blocking, driver};

    shareable::<blocking::Consumer>();
    shareable::<driver::Handle>();
    shareable::<driver::OwnedRecord>();
    shareable::<driver::Error>();
};

#[cfg(feature = "admin")]
const _: () = {
    shareable::<kafka_consumer::kafka_cluster::Admin>();
    shareable::<kafka_consumer::kafka_cluster::admin::Error>();
};

#[cfg(feature = "tokio")]
const _: () = shareable::<kafka_consumer::tokio::Consumer>();
