//! Keeping tenants apart by a prefix on their names.

use core::fmt;

use super::mapped::Mapped;
use super::pattern;
use crate::codec::entity::Entity;
use crate::codec::mapping::rules::{Mapping, Text};
use crate::messages::{AnyRequest, AnyResponse};

/// Gives a client the part of a cluster whose topics, groups and transactional ids start with a
/// prefix. Requests gain the prefix. Responses lose it, and leave out whatever lacks it.
///
/// No tenant's prefix may start with another's. This keeps names apart, and is no access control:
/// a request that names nothing, such as one to delete all ACLs, still reaches the whole cluster.
/// So does a topic's id, although no other tenant's is ever shown.
#[derive(Clone, Copy)]
pub struct Tenant<'t> {
    to_broker: ToBroker<'t>,
    to_client: ToClient<'t>,
}

impl<'t> Tenant<'t> {
    /// `addresses` maps the brokers' addresses in responses, so that clients stay with the proxy.
    /// Its other methods are not used. An empty `prefix` changes no name.
    pub const fn new(prefix: &'t str, addresses: &'t (dyn Mapping + Sync)) -> Self {
        Self { to_broker: ToBroker { prefix }, to_client: ToClient { prefix, addresses } }
    }

    /// A client's request, as the broker must get it.
    pub fn request<'a>(&self, request: AnyRequest<'a>) -> Mapped<'_, AnyRequest<'a>> {
        match request {
            // A list of all topics comes in pages, in the order of their names. It must begin at the
            // tenant's first, and no name is lower than `-`.
            #[cfg(feature = "admin")]
            AnyRequest::DescribeTopicPartitions(all)
                if all.topics().is_empty()
                    && all.cursor().is_none_or(|it| it.topic_name().is_empty()) =>
            {
                use crate::messages::describe_topic_partitions_request::Cursor;
                let first = Cursor::new().with_topic_name("-");
                AnyRequest::DescribeTopicPartitions(all.with_cursor(Some(first)))
            }
            request => request,
        }
        .mapped(&self.to_broker)
    }

    /// A broker's response, as the client must get it.
    pub fn response<'a>(&self, response: AnyResponse<'a>) -> Mapped<'_, AnyResponse<'a>> {
        match response {
            // The list ends where the next tenant's topics begin.
            #[cfg(feature = "admin")]
            AnyResponse::DescribeTopicPartitions(page) => {
                let prefix = self.to_client.prefix;
                let next = page.next_cursor().filter(|next| next.topic_name().starts_with(prefix));
                AnyResponse::DescribeTopicPartitions(page.with_next_cursor(next))
            }
            response => response,
        }
        .mapped(&self.to_client)
    }
}

impl fmt::Debug for Tenant<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tenant").field("prefix", &self.to_broker.prefix).finish_non_exhaustive()
    }
}

fn is_pattern(entity: Entity) -> bool {
    matches!(entity, Entity::TopicPattern | Entity::TransactionalIdPattern)
}

#[derive(Clone, Copy)]
struct ToBroker<'t> {
    prefix: &'t str,
}

impl Mapping for ToBroker<'_> {
    fn name(&self, entity: Entity, name: &str, out: &mut Text<'_>) {
        if is_pattern(entity) && !self.prefix.is_empty() {
            return pattern::add_prefix(self.prefix, name, out);
        }
        out.push(self.prefix);
        out.push(name);
    }
}

#[derive(Clone, Copy)]
struct ToClient<'t> {
    prefix: &'t str,
    addresses: &'t (dyn Mapping + Sync),
}

impl Mapping for ToClient<'_> {
    fn name(&self, entity: Entity, name: &str, out: &mut Text<'_>) {
        if is_pattern(entity) && !self.prefix.is_empty() {
            return pattern::strip_prefix(self.prefix, name, out);
        }
        match name.strip_prefix(self.prefix) {
            Some(own) => out.push(own),
            None => out.hide(),
        }
    }

    fn address(&self, broker_id: i32, host: &str, port: i32, out: &mut Text<'_>) -> i32 {
        self.addresses.address(broker_id, host, port, out)
    }
}
