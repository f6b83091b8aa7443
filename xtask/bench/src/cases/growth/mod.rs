//! Each machine at full size and at a tenth of it: the time and memory to get there, and the cost
//! of one step once there.

mod consumer;
mod coordinator;
mod member;
mod producer;

use std::time::Duration;

use anyhow::Result;

pub use self::consumer::{acks, partitions, pauses, second_member, topics};
pub use self::coordinator::{groups, members, subscriptions};
pub use self::member::{leader_topics, named_topics, opaque_members};
pub use self::producer::{producer, producer_sends};
use crate::allocations;
use crate::contender::{Contender, Role};
use crate::race::Figure;

/// One step. It owns the machine, and nothing else that grows.
type Step = Box<dyn FnMut() -> Result<u64>>;
/// Brings a machine to so many tenths of its full size.
type Build = fn(usize) -> Result<Step>;

const NOW: Duration = Duration::ZERO;

pub fn time(build: Build) -> Result<Vec<Contender>> {
    let operation = |tenths| move || build(tenths).map(|_| 0);
    Ok(vec![Contender::ours(operation(10)), Contender::tenth(operation(1))])
}

pub fn memory(build: Build) -> Result<Vec<Figure>> {
    let figure = |name, role, tenths| {
        let cost = allocations::size_on_heap(build(tenths)?) as f64;
        Ok(Figure::new(name, role, cost))
    };
    [figure("ours", Role::Ours, 10), figure("a tenth", Role::Tenth, 1)].into_iter().collect()
}

pub fn step(build: Build) -> Result<Vec<Contender>> {
    Ok(vec![Contender::ours(build(10)?), Contender::tenth(build(1)?)])
}

/// They are not in the order of their names.
fn topic_names(count: usize) -> Vec<String> {
    Vec::from_iter((0..count).map(|index| format!("orders-{index}")))
}
