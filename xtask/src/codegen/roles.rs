//! What a field means to a proxy: the schema's entity type, or one that the schemas do not mark.

use super::schema::{Base, Field, Struct};

/// The field's role, by its name in the `structs!` macro.
pub fn role(message: &str, owner: &Struct, field: &Field) -> Option<&'static str> {
    let Base::Primitive(base) = field.base else { return None };
    let is_of = |apis: &[&str]| apis.iter().any(|api| message.starts_with(api));
    let is_classic = is_of(&["JoinGroup", "SyncGroup", "DescribeGroups"]);
    // Controllers' listeners and Streams' endpoints have a host too, but a port of 16 bits.
    let is_broker = [("host", "str"), ("port", "i32")].iter().all(|&(name, base)| {
        owner.fields.iter().any(|it| it.name == name && it.base == Base::Primitive(base))
    });
    field.entity.or(match (field.name.as_str(), base) {
        ("group_id" | "group", "str") => Some("group_id"),
        ("topic" | "topic_name" | "subscribed_topic_names", "str") => Some("topic_name"),
        ("leader_id" | "controller_id" | "voter_id" | "node_id", "i32") => Some("broker_id"),
        ("subscribed_topic_regex" | "source_topic_regex", "str") => Some("topic_pattern"),
        ("transactional_id_pattern", "str") => Some("transactional_id_pattern"),
        ("key" | "coordinator_keys", _) if is_of(&["FindCoordinator"]) => Some("coordinator_key"),
        ("key_type", _) if is_of(&["FindCoordinator"]) => Some("key_type"),
        ("resource_name" | "resource_name_filter", "str") => Some("resource_name"),
        ("resource_type" | "resource_type_filter", "i8") => {
            Some(if message.contains("Acls") { "acl_type" } else { "config_type" })
        }
        ("resource_pattern_type" | "pattern_type" | "pattern_type_filter", "i8") => {
            Some("pattern_type")
        }
        ("host", _) if is_broker => Some("host"),
        ("port", _) if is_broker => Some("port"),
        ("protocol_type", _) if is_classic => Some("protocol_type"),
        ("metadata" | "member_metadata", "bytes") if is_classic => Some("subscription"),
        ("assignment" | "member_assignment", "bytes") if is_classic => Some("assignment"),
        _ => None,
    })
}
