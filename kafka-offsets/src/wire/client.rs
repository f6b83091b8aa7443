//! The tracker's requests and replies as `kafka-wire` messages, in every version.

use core::time::Duration;

use kafka_wire::{
    List,
    connection::{self, Client, Reply},
    messages::{
        ListOffsetsRequest, ListOffsetsResponse, OffsetCommitRequest, OffsetCommitResponse,
        OffsetFetchRequest, OffsetFetchResponse, OffsetForLeaderEpochRequest,
        OffsetForLeaderEpochResponse,
        list_offsets_request::{ListOffsetsPartition, ListOffsetsTopic},
        offset_commit_request::{OffsetCommitRequestPartition, OffsetCommitRequestTopic},
        offset_fetch_request::{
            OffsetFetchRequestGroup, OffsetFetchRequestTopic, OffsetFetchRequestTopics,
        },
        offset_for_leader_epoch_request::{OffsetForLeaderPartition, OffsetForLeaderTopic},
    },
};

use crate::{
    Storage, code,
    tracker::{Answer, Position, Request, RequestKind, Ticket, Tracker},
};

/// What a request must carry that the tracker does not know: who asks, and how it reads.
#[derive(Debug, Clone, Copy)]
#[must_use]
pub struct Requester<'a> {
    group_id: &'a str,
    member_id: &'a str,
    generation: i32,
    instance_id: Option<&'a str>,
    has_member_epoch: bool,
    read_committed: bool,
    wall_clock: Duration,
    timeout: Duration,
}

impl<'a> Requester<'a> {
    /// Someone who stores offsets in a group without being a member of it.
    pub const fn new(group_id: &'a str) -> Self {
        Self {
            group_id,
            member_id: "",
            generation: -1,
            instance_id: None,
            has_member_epoch: false,
            read_committed: false,
            wall_clock: Duration::ZERO,
            timeout: Duration::from_secs(30),
        }
    }

    /// A member of a classic group.
    pub const fn with_generation(mut self, member_id: &'a str, generation: i32) -> Self {
        (self.member_id, self.generation, self.has_member_epoch) = (member_id, generation, false);
        self
    }

    /// A member of a KIP-848 group.
    pub const fn with_member_epoch(mut self, member_id: &'a str, epoch: i32) -> Self {
        (self.member_id, self.generation, self.has_member_epoch) = (member_id, epoch, true);
        self
    }

    /// A static member's `group.instance.id`.
    pub const fn with_instance_id(mut self, instance_id: Option<&'a str>) -> Self {
        self.instance_id = instance_id;
        self
    }

    /// Whether the log ends at the last stable offset, as under `isolation.level=read_committed`.
    pub const fn with_read_committed(mut self, read_committed: bool) -> Self {
        self.read_committed = read_committed;
        self
    }

    /// The time since 1970, for targets that are given as an age.
    pub const fn with_wall_clock(mut self, since_1970: Duration) -> Self {
        self.wall_clock = since_1970;
        self
    }

    /// `request.timeout.ms`. The default is 30 s.
    pub const fn with_timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }
}

impl Request<'_> {
    /// Sends this on a connection, at the best version that the broker offers, and returns the
    /// length of the frame in `out`.
    ///
    /// After an error nothing was sent: pass it to [`Tracker::handle_unsent`].
    pub fn send<T: Copy, const N: usize>(
        &self,
        now: Duration,
        requester: &Requester<'_>,
        client: &mut Client<T, N>,
        config: &connection::Config<'_>,
        tag: T,
        out: &mut [u8],
    ) -> Result<usize, connection::Error> {
        let timeout = requester.timeout;
        // With ids (v10), nothing is stored for or read from a topic that was made again.
        let newest = if self.topics().all(|topic| topic.id().is_some()) { 10 } else { 9 };
        match self.kind() {
            RequestKind::Commit => {
                let version = client.version::<OffsetCommitRequest>(2..=newest)?;
                self.commit(requester, |request| {
                    client.send(now, config, request, version, timeout, tag, out)
                })
            }
            RequestKind::FetchCommitted => {
                let version = client.version::<OffsetFetchRequest>(1..=newest)?;
                self.fetch_committed(requester, version, |request| {
                    client.send(now, config, request, version, timeout, tag, out)
                })
            }
            RequestKind::ListOffsets => {
                // Given a time, v0 answers with the start of a log segment.
                let by_time =
                    self.entries().any(|entry| entry.timestamp(requester.wall_clock) >= 0);
                let version = client.version::<ListOffsetsRequest>(i16::from(by_time)..=9)?;
                self.list_offsets(requester, version, |request| {
                    client.send(now, config, request, version, timeout, tag, out)
                })
            }
            RequestKind::Validate => {
                // Before v3 it needs the rights of a broker.
                let version = client.version::<OffsetForLeaderEpochRequest>(3..=4)?;
                self.validate(|request| {
                    client.send(now, config, request, version, timeout, tag, out)
                })
            }
        }
    }

    fn commit<R>(&self, by: &Requester<'_>, send: impl FnOnce(&OffsetCommitRequest<'_>) -> R) -> R {
        send(
            &OffsetCommitRequest::new()
                .with_group_id(by.group_id)
                .with_member_id(by.member_id)
                .with_generation_id_or_member_epoch(by.generation)
                .with_group_instance_id(by.instance_id)
                .with_topics(List::from_fn(&|out| {
                    for topic in self.topics() {
                        let partitions = topic.entries().map(|entry| {
                            OffsetCommitRequestPartition::new()
                                .with_partition_index(entry.partition())
                                .with_committed_offset(entry.position().offset())
                                .with_committed_leader_epoch(entry.position().leader_epoch())
                                .with_committed_metadata(Some(entry.metadata()))
                        });
                        out.push(
                            OffsetCommitRequestTopic::new()
                                .with_name(topic.name())
                                .with_topic_id(topic.id().unwrap_or_default())
                                .with_partitions(List::from_fn(&|out| {
                                    out.extend(partitions.clone())
                                })),
                        );
                    }
                })),
        )
    }

    fn fetch_committed<R>(
        &self,
        by: &Requester<'_>,
        version: i16,
        send: impl FnOnce(&OffsetFetchRequest<'_>) -> R,
    ) -> R {
        // An open transaction may be about to move the offset (KIP-447).
        let request = OffsetFetchRequest::new().with_require_stable(version >= 7);
        if version < 8 {
            return send(&request.with_group_id(by.group_id).with_topics(Some(List::from_fn(
                &|out| {
                    for topic in self.topics() {
                        let partitions = topic.entries().map(|entry| entry.partition());
                        out.push(
                            OffsetFetchRequestTopic::new()
                                .with_name(topic.name())
                                .with_partition_indexes(List::from_fn(&|out| {
                                    out.extend(partitions.clone())
                                })),
                        );
                    }
                },
            ))));
        }
        let mut group = OffsetFetchRequestGroup::new().with_group_id(by.group_id);
        if by.has_member_epoch {
            group = group.with_member_id(Some(by.member_id)).with_member_epoch(by.generation);
        }
        send(&request.with_groups(List::of(&[group.with_topics(Some(List::from_fn(&|out| {
            for topic in self.topics() {
                let partitions = topic.entries().map(|entry| entry.partition());
                out.push(
                    OffsetFetchRequestTopics::new()
                        .with_name(topic.name())
                        .with_topic_id(topic.id().unwrap_or_default())
                        .with_partition_indexes(List::from_fn(&|out| {
                            out.extend(partitions.clone())
                        })),
                );
            }
        })))])))
    }

    fn list_offsets<R>(
        &self,
        by: &Requester<'_>,
        version: i16,
        send: impl FnOnce(&ListOffsetsRequest<'_>) -> R,
    ) -> R {
        send(
            &ListOffsetsRequest::new()
                .with_replica_id(-1)
                .with_isolation_level(i8::from(by.read_committed && version >= 2))
                .with_topics(List::from_fn(&|out| {
                    for topic in self.topics() {
                        let partitions = topic.entries().map(|entry| {
                            ListOffsetsPartition::new()
                                .with_partition_index(entry.partition())
                                .with_current_leader_epoch(entry.current_leader_epoch())
                                .with_timestamp(entry.timestamp(by.wall_clock))
                        });
                        out.push(
                            ListOffsetsTopic::new().with_name(topic.name()).with_partitions(
                                List::from_fn(&|out| out.extend(partitions.clone())),
                            ),
                        );
                    }
                })),
        )
    }

    fn validate<R>(&self, send: impl FnOnce(&OffsetForLeaderEpochRequest<'_>) -> R) -> R {
        send(&OffsetForLeaderEpochRequest::new().with_replica_id(-1).with_topics(List::from_fn(
            &|out| {
                for topic in self.topics() {
                    let partitions = topic.entries().map(|entry| {
                        OffsetForLeaderPartition::new()
                            .with_partition(entry.partition())
                            .with_current_leader_epoch(entry.current_leader_epoch())
                            .with_leader_epoch(entry.position().leader_epoch())
                    });
                    out.push(
                        OffsetForLeaderTopic::new()
                            .with_topic(topic.name())
                            .with_partitions(List::from_fn(&|out| out.extend(partitions.clone()))),
                    );
                }
            },
        )))
    }
}

impl<S: Storage> Tracker<S> {
    /// [`Request::send`] failed. The request comes again, unless the broker has no version for it.
    pub fn handle_unsent(&mut self, now: Duration, ticket: Ticket, error: &connection::Error) {
        let unsupported = matches!(error, connection::Error::NoCommonVersion { .. });
        self.handle_failure(now, ticket, unsupported.then_some(code::UNSUPPORTED_VERSION));
    }

    /// Takes a reply, and returns what [`handle_reply`](Self::handle_reply) does.
    /// One that cannot be read counts as a failure of the request.
    pub fn handle_response<T: Copy>(
        &mut self,
        now: Duration,
        ticket: Ticket,
        reply: &Reply<'_, T>,
    ) -> Result<Option<i16>, connection::Error> {
        let handled = match ticket.kind() {
            RequestKind::Commit => reply
                .decode()
                .map(|response| self.handle_reply(now, ticket, commit_answers(response))),
            RequestKind::FetchCommitted => {
                reply.decode().map(|response| self.handle_committed(now, ticket, response))
            }
            RequestKind::ListOffsets => reply
                .decode()
                .map(|response| self.handle_reply(now, ticket, offset_answers(response))),
            RequestKind::Validate => reply
                .decode()
                .map(|response| self.handle_reply(now, ticket, epoch_answers(response))),
        };
        handled.inspect_err(|_| {
            self.handle_failure(now, ticket, None);
        })
    }

    fn handle_committed(
        &mut self,
        now: Duration,
        ticket: Ticket,
        response: OffsetFetchResponse<'_>,
    ) -> Option<i16> {
        let group = response.groups().first();
        let error = group.map_or(response.error_code(), |group| group.error_code());
        if error != code::NONE {
            return self.handle_failure(now, ticket, Some(error));
        }
        // The two layouts have the same fields in different types.
        macro_rules! answer {
            ($topic:expr, $partition:expr) => {
                Answer::new($topic.name(), $partition.partition_index())
                    .with_error_code($partition.error_code())
                    .with_metadata($partition.metadata().unwrap_or_default())
                    .with_position(Position::new(
                        $partition.committed_offset(),
                        $partition.committed_leader_epoch(),
                    ))
            };
        }
        let before_v8 = response.topics().into_iter().flat_map(|topic| {
            topic.partitions().into_iter().map(move |partition| answer!(topic, partition))
        });
        let from_v8 = group.into_iter().flat_map(|group| group.topics()).flat_map(|topic| {
            let partitions = topic.partitions().into_iter();
            partitions
                .map(move |partition| answer!(topic, partition).with_topic_id(topic.topic_id()))
        });
        self.handle_reply(now, ticket, before_v8.chain(from_v8))
    }
}

fn commit_answers(response: OffsetCommitResponse<'_>) -> impl Iterator<Item = Answer<'_>> {
    response.topics().into_iter().flat_map(|topic| {
        topic.partitions().into_iter().map(move |partition| {
            Answer::new(topic.name(), partition.partition_index())
                .with_topic_id(topic.topic_id())
                .with_error_code(partition.error_code())
        })
    })
}

fn offset_answers(response: ListOffsetsResponse<'_>) -> impl Iterator<Item = Answer<'_>> {
    response.topics().into_iter().flat_map(|topic| {
        topic.partitions().into_iter().map(move |partition| {
            let offset = partition.old_style_offsets().first().unwrap_or(partition.offset());
            Answer::new(topic.name(), partition.partition_index())
                .with_error_code(partition.error_code())
                .with_position(Position::new(offset, partition.leader_epoch()))
        })
    })
}

fn epoch_answers(response: OffsetForLeaderEpochResponse<'_>) -> impl Iterator<Item = Answer<'_>> {
    response.topics().into_iter().flat_map(|topic| {
        topic.partitions().into_iter().map(move |partition| {
            Answer::new(topic.topic(), partition.partition())
                .with_error_code(partition.error_code())
                .with_position(Position::new(partition.end_offset(), partition.leader_epoch()))
        })
    })
}
