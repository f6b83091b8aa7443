//! `kafka-consumer` on the simulated cluster. Each story runs on both storages.

macro_rules! on_both_storages {
    ($(fn $name:ident<S>() $body:block)*) => {$(
        #[test]
        fn $name() {
            fn story<S: kafka_consumer::Storage>() $body
            story::<kafka_consumer::Heap>();
            story::<kafka_consumer::Fixed<8, 5, 2>>();
        }
    )*};
}

mod ack_waits;
mod back_pressure;
mod by_hand;
mod closing;
mod defaults;
mod fencing;
mod fetching;
mod group;
mod lag;
mod odd_replies;
mod patterns;
mod positions;
mod readiness;
mod reports;
mod rig;
mod sizes;
mod trouble;
mod waits;
