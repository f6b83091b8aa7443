//! The clusters that the families share, and what an operator does to them.
//!
//! Kafka 0.10.0.1 has no requests for most of it, and takes its own tools.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, Result};
use interop::admin::{self, retry_until_ok};
use interop::{Client, Compression, Connection, Context, Record, Topic, WAIT_LIMIT, now_ms};
use kafka_wire::List;
use kafka_wire::messages::create_acls_request::AclCreation;
use kafka_wire::messages::create_partitions_request::CreatePartitionsTopic;
use kafka_wire::messages::delete_acls_request::DeleteAclsFilter;
use kafka_wire::messages::delete_records_request::{DeleteRecordsPartition, DeleteRecordsTopic};
use kafka_wire::messages::incremental_alter_configs_request::{
    AlterConfigsResource, AlterableConfig,
};
use kafka_wire::messages::metadata_request::MetadataRequestTopic;
use kafka_wire::messages::{
    CreateAclsRequest, CreatePartitionsRequest, DeleteAclsRequest, DeleteRecordsRequest,
    DeleteTopicsRequest, IncrementalAlterConfigsRequest, MetadataRequest,
};
use xtask::kafka::{Cluster, Spec, Version};
use xtask::process::{self, wait_for};

/// The value of every record.
pub const VALUE: &str = "a value";

/// The id of [`Brokers::stranger`].
pub const STRANGER_ID: &str = "YW5vdGhlci1jbHVzdGVyIQ";

/// What an ACL is about, with Kafka's number for it.
#[derive(Clone, Copy)]
pub enum Resource {
    Topic = 2,
    Group = 3,
    TransactionalId = 5,
}

/// A cluster. The shared ones have one broker.
#[derive(Clone)]
pub struct Brokers<'a> {
    cx: &'a Context<'a>,
    pub cluster: Arc<Cluster>,
}

impl<'a> Brokers<'a> {
    pub fn get(cx: &'a Context<'a>, version: Version) -> Result<Self> {
        Ok(Self { cx, cluster: cx.cluster(Self::spec(version))? })
    }

    /// Another shared cluster, which has an id of its own.
    pub fn stranger(cx: &'a Context<'a>) -> Result<Self> {
        let spec = Self::spec(Version::V4_4).with_cluster_id(STRANGER_ID);
        Ok(Self { cx, cluster: cx.cluster(spec)? })
    }

    /// Starts a cluster that no other scenario uses.
    pub fn start(cx: &'a Context<'a>, spec: Spec) -> Result<Self> {
        Ok(Self { cx, cluster: Arc::new(Cluster::start(spec)?) })
    }

    fn spec(version: Version) -> Spec {
        let common = [
            ("auto.create.topics.enable", "true"),
            ("offsets.retention.minutes", "1"),
            ("offsets.retention.check.interval.ms", "500"),
        ];
        let own = match version {
            Version::V0_10 => {
                &[("delete.topic.enable", "true"), ("log.retention.check.interval.ms", "500")][..]
            }
            _ => &[
                // Kafka's default, which the client assumes.
                ("group.consumer.session.timeout.ms", "45000"),
                (
                    "authorizer.class.name",
                    "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
                ),
                ("allow.everyone.if.no.acl.found", "true"),
                // So that only the consumer's settings limit the size of a reply.
                ("fetch.max.bytes", "1073741824"),
            ],
        };
        let spec = Spec::default().with_version(version);
        common.iter().chain(own).fold(spec, |spec, (key, value)| spec.with_property(key, value))
    }

    pub fn is_old(&self) -> bool {
        self.cluster.spec().version() == Version::V0_10
    }

    /// A topic of one partition that does not exist yet.
    pub fn name_topic(&self) -> Topic {
        Topic { bootstrap: self.cluster.bootstrap(), name: self.cx.unique_name(), partitions: 1 }
    }

    /// A new topic of one partition, with so many records.
    pub fn topic_with(&self, records: usize) -> Result<Topic> {
        let topic = self.name_topic();
        self.create(&topic)?;
        self.append(&topic, 0, records)?;
        Ok(topic)
    }

    pub fn create(&self, topic: &Topic) -> Result<()> {
        if self.is_old() {
            return self.create_by_asking(topic);
        }
        admin::create_topic(topic)?;
        self.await_partitions(topic, topic.partitions)
    }

    /// Has the broker create a topic of one partition, by asking for its metadata.
    pub fn create_by_asking(&self, topic: &Topic) -> Result<()> {
        let names = [MetadataRequestTopic::new().with_name(Some(&topic.name))];
        let request = MetadataRequest::new().with_topics(Some(List::of(&names)));
        // Asking has no effect while a topic of that name is still being deleted.
        retry_until_ok("the topic to be created", || {
            let mut broker = self.connect()?;
            Ok(broker.call(&request, 1)?.topics().first().context("an empty reply")?.error_code())
        })?;
        self.await_partitions(topic, topic.partitions)
    }

    /// Adds a partition.
    pub fn grow(&self, topic: &mut Topic) -> Result<()> {
        topic.partitions += 1;
        if self.is_old() {
            self.old_tool(topic, &["--alter", "--partitions", &topic.partitions.to_string()])?;
        } else {
            let wanted = CreatePartitionsTopic::new().with_name(&topic.name);
            let wanted = [wanted.with_count(topic.partitions.try_into()?).with_assignments(None)];
            let request = CreatePartitionsRequest::new().with_topics(List::of(&wanted));
            retry_until_ok("the topic to grow", || {
                let mut broker = self.connect()?;
                let reply = broker.call(&request.with_timeout_ms(60_000), 1)?;
                Ok(reply.results().first().context("an empty reply")?.error_code())
            })?;
        }
        self.await_partitions(topic, topic.partitions)
    }

    /// Deletes a topic, and creates an empty one of the same name.
    pub fn make_again(&self, topic: &Topic) -> Result<()> {
        self.delete(topic)?;
        self.create(topic)
    }

    pub fn delete(&self, topic: &Topic) -> Result<()> {
        if self.is_old() {
            self.old_tool(topic, &["--delete"])?;
            // It leaves the metadata before its log is gone.
            let log = self.cluster.dir().join(format!("data-0/{}-0", topic.name));
            wait_for("the log to be deleted", WAIT_LIMIT, || Ok((!log.exists()).then_some(())))?;
        } else {
            let names = [topic.name.as_str()];
            let request = DeleteTopicsRequest::new().with_topic_names(List::of(&names));
            retry_until_ok("the topic to be deleted", || {
                let mut broker = self.connect()?;
                let reply = broker.call(&request.with_timeout_ms(60_000), 3)?;
                Ok(reply.responses().first().context("an empty reply")?.error_code())
            })?;
        }
        self.await_partitions(topic, 0)
    }

    /// How many partitions of a topic have a leader. It asks for all topics, which creates none.
    pub fn partitions(&self, topic: &Topic) -> Result<u32> {
        let mut broker = self.connect()?;
        let all = broker.call(&MetadataRequest::new().with_topics(None), 1)?.topics();
        let found = all.iter().filter(|each| each.name() == Some(&topic.name));
        let led = found.flat_map(|each| each.partitions()).filter(|row| row.leader_id() >= 0);
        Ok(led.count().try_into()?)
    }

    /// Appends so many records, and gives their offsets.
    pub fn append(&self, topic: &Topic, partition: i32, count: usize) -> Result<Range<i64>> {
        let first = if self.is_old() {
            let value = Some(VALUE.into());
            let record = Record { partition, timestamp: now_ms(), value, ..Record::default() };
            let mut producer = self.cx.producer(Client::FranzGo, topic, Compression::None)?;
            producer.send(&vec![record; count])?;
            producer.finish()?.pop_first().context("nothing was produced")?.0.1
        } else {
            admin::append(topic, partition, &vec![VALUE; count])?
        };
        Ok(first..first + i64::try_from(count)?)
    }

    /// Moves the start of partition 0 to `offset`, as retention does.
    pub fn delete_records_before(&self, topic: &Topic, offset: i64) -> Result<()> {
        let partitions = [DeleteRecordsPartition::new().with_offset(offset)];
        let wanted = DeleteRecordsTopic::new().with_name(&topic.name);
        let wanted = [wanted.with_partitions(List::of(&partitions))];
        let request = DeleteRecordsRequest::new().with_topics(List::of(&wanted));
        retry_until_ok("the records to be deleted", || {
            let mut broker = self.connect()?;
            let topic = broker.call(&request.with_timeout_ms(60_000), 1)?.topics().first();
            let row = topic.and_then(|topic| topic.partitions().first());
            Ok(row.context("an empty reply")?.error_code())
        })
    }

    /// The first offset of partition 0.
    pub fn log_start(&self, topic: &Topic) -> Result<i64> {
        admin::log_start(topic, 0)
    }

    /// Commits an offset of partition 0 for a group that has no members.
    pub fn commit(&self, topic: &Topic, group: &str, offset: i64) -> Result<()> {
        admin::commit(topic, group, offset, None)
    }

    /// Sets the session timeout of one KIP-848 group.
    pub fn set_session(&self, group: &str, session: Duration) -> Result<()> {
        const GROUP: i8 = 32;
        let millis = session.as_millis().to_string();
        let config = AlterableConfig::new().with_name("consumer.session.timeout.ms");
        let configs = [config.with_value(Some(&millis))];
        let resource = AlterConfigsResource::new().with_resource_type(GROUP);
        let resources = [resource.with_resource_name(group).with_configs(List::of(&configs))];
        let request = IncrementalAlterConfigsRequest::new().with_resources(List::of(&resources));
        retry_until_ok("the session timeout to be set", || {
            let mut broker = self.connect()?;
            let reply = broker.call(&request, 1)?;
            Ok(reply.responses().first().context("an empty reply")?.error_code())
        })?;
        // The controller answers before the group's coordinator has the setting.
        let line = format!("Updating group {group} with new configuration");
        wait_for("the session timeout to apply", WAIT_LIMIT, || {
            Ok(self.cluster.log()?.contains(&line).then_some(()))
        })
    }

    /// Takes away everyone's right to read a resource. Once it has an ACL, all that the ACL does
    /// not allow is forbidden, and this one allows only to describe it.
    pub fn forbid_reading(&self, resource: Resource, name: &str) -> Result<()> {
        const DESCRIBE: i8 = 8;
        const ALLOW: i8 = 3;
        let acl = AclCreation::new().with_resource_type(resource as i8).with_resource_name(name);
        let acl = acl.with_principal("User:*").with_host("*");
        let acls = [acl.with_operation(DESCRIBE).with_permission_type(ALLOW)];
        let request = CreateAclsRequest::new().with_creations(List::of(&acls));
        retry_until_ok("the ACL to be created", || {
            let mut broker = self.connect()?;
            let reply = broker.call(&request, 1)?;
            Ok(reply.results().first().context("an empty reply")?.error_code())
        })
    }

    /// Undoes [`forbid_reading`](Self::forbid_reading).
    pub fn allow_reading(&self, resource: Resource, name: &str) -> Result<()> {
        const ANY: i8 = 1;
        let filter = DeleteAclsFilter::new().with_resource_type_filter(resource as i8);
        let filter = filter.with_resource_name_filter(Some(name));
        let filter = filter.with_principal_filter(None).with_host_filter(None);
        let filters = [filter.with_operation(ANY).with_permission_type(ANY)];
        let request = DeleteAclsRequest::new().with_filters(List::of(&filters));
        retry_until_ok("the ACL to be deleted", || {
            let mut broker = self.connect()?;
            let reply = broker.call(&request, 1)?;
            Ok(reply.filter_results().first().context("an empty reply")?.error_code())
        })
    }

    fn await_partitions(&self, topic: &Topic, count: u32) -> Result<()> {
        let what = format!("{} to have {count} partitions", topic.name);
        wait_for(&what, WAIT_LIMIT, || Ok((self.partitions(topic)? == count).then_some(())))
    }

    fn old_tool(&self, topic: &Topic, args: &[&str]) -> Result<()> {
        let mut tool = self.cluster.jvm().command("kafka.admin.TopicCommand")?;
        tool.args(["--zookeeper", &self.cluster.zookeeper()?, "--topic", &topic.name]);
        process::output(tool.args(args)).map(drop)
    }

    pub fn connect(&self) -> Result<Connection> {
        Connection::open(&self.cluster.bootstrap())
    }
}
