//! The settings of topics, groups and brokers, by Kafka's names.

mod describe;
mod fixed;
mod kind;
mod store;
mod tables;

pub(crate) use describe::Setting;
pub(crate) use kind::Kind;
pub(crate) use store::{Change, Resource, Settings, Source, Values};
