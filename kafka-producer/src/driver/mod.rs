//! What the blocking and the tokio driver share. Both run the machine on a thread of its own, behind
//! a lock that `send` takes to copy a record into its batch.

mod delivery;
mod error;
mod failed;
#[cfg(feature = "consumer")]
mod for_pipeline;
mod handle;
mod lifetime;
mod retry;
mod state;
mod transaction;
mod waiting;

pub(crate) use self::lifetime::{Closer, start};
pub use self::{
    delivery::Delivery,
    error::{DeliveryError, Error},
    handle::Handle,
};
