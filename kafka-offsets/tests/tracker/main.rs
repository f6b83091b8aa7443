//! The tracker alone, in stories on a virtual clock. Each runs on both storages.

/// Makes a test of each story, which is a function generic over the storage.
macro_rules! stories {
    ($($story:ident),+ $(,)?) => {
        type DefaultFixed = kafka_offsets::Fixed;
        stories!(on DefaultFixed: $($story),+);
    };
    (on $fixed:ident: $($story:ident),+ $(,)?) => {
        mod fixed {
            $(#[test] fn $story() { super::$story::<super::$fixed>(); })+
        }
        #[cfg(feature = "alloc")]
        mod heap {
            $(#[test] fn $story() { super::$story::<kafka_offsets::Heap>(); })+
        }
    };
}

#[cfg(feature = "alloc")]
mod ack_format;
mod acks;
mod commits;
mod draining;
mod ends;
mod fencing;
mod gaps;
mod given_back;
mod given_offsets;
mod hand_over;
mod late_work;
mod leader_epochs;
mod limits;
mod overtaken;
mod pause;
mod positions;
mod rig;
mod runs;
mod starting;
mod stored_acks;
mod waits;
