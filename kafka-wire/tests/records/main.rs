//! Record batches through the public API. A codec that is not compiled in must refuse by name;
//! the tests of its own framing need its feature.

mod building;
mod codecs;
mod damage;
mod fetch;
#[cfg(feature = "gzip")]
mod gzip;
#[cfg(feature = "alloc")]
mod joined;
mod legacy;
#[cfg(feature = "lz4")]
mod lz4;
#[cfg(feature = "bytes")]
mod owned;
mod reading;
#[cfg(feature = "snappy")]
mod snappy;
mod support;
mod transactions;
#[cfg(feature = "zstd")]
mod zstd;
