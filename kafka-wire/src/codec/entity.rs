//! What a field names, and the other parts that fields play when names are mapped.

/// What a field names. Kafka's schemas mark the first five, and this crate marks the fields that
/// they miss.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Entity {
    /// A topic's name.
    TopicName,
    /// A group's id.
    GroupId,
    /// A producer's transactional id.
    TransactionalId,
    /// A broker's or a controller's id.
    BrokerId,
    /// A producer's id.
    ProducerId,
    /// An RE2 pattern for topics' names.
    TopicPattern,
    /// An RE2 pattern for transactional ids.
    TransactionalIdPattern,
    /// A key of FindCoordinator. The request's `key_type` says what it names, and the response does
    /// not.
    CoordinatorKey,
    /// The name in a filter for ACLs of any type of resource.
    AnyResource,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Names(Entity),
    /// The name of whatever its struct's `ConfigType` or `AclType` says.
    ResourceName,
    ConfigType,
    AclType,
    /// Whether an ACL's name is a whole name or the start of names.
    PatternType,
    /// What a `CoordinatorKey` names.
    KeyType,
    /// Half of a broker's address.
    Host,
    Port,
    /// Whether a classic group's members are consumers, whose next two hold topics' names.
    ProtocolType,
    Subscription,
    Assignment,
}
