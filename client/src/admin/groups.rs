//! Lists, describes and deletes groups, and reads and sets their offsets.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::try_join_all;
use klamm_wire::embedded::{Embedded, consumer_protocol};
use klamm_wire::messages::*;
use klamm_wire::{Address, Api, ErrorCode, NodeId, Offset, Str};

use super::{Admin, Refusals};
use crate::error::only;
use crate::{ClientError, Route, TopicPartition, by_topic, offset_fetch};

/// A group of either protocol. Only the consumer protocol has epochs and targets.
#[derive(Clone, Debug)]
pub struct GroupDescription {
    pub coordinator: (NodeId, Address),
    pub state: Str,
    pub assignor: Str,
    pub epoch: Option<i32>,
    pub target_epoch: Option<i32>,
    pub members: Vec<GroupMember>,
}

#[derive(Clone, Debug)]
pub struct GroupMember {
    pub id: Str,
    pub instance_id: Option<Str>,
    pub client_id: Str,
    pub host: Str,
    pub epoch: Option<i32>,
    pub assignment: BTreeSet<TopicPartition>,
    pub target: Option<BTreeSet<TopicPartition>>,
    /// In a group of the consumer protocol: whether this member speaks it too.
    pub is_upgraded: Option<bool>,
}

impl Admin {
    /// The groups of every live broker, in the order of their ids.
    pub async fn list_groups(&self) -> Result<Vec<ListedGroup>, ClientError> {
        let request = ListGroupsRequest::default();
        let read = |response: ListGroupsResponse| {
            response.error_code.check(None)?;
            Ok(response.groups)
        };
        let brokers = self.brokers().await?.into_keys();
        let lists = brokers.map(|id| self.cluster.ask(Route::Broker(id), &request, read));
        let mut groups = try_join_all(lists).await?.concat();
        groups.sort_by(|a, b| a.group_id.cmp(&b.group_id));
        // One that moves at this moment is listed by two.
        groups.dedup_by(|a, b| a.group_id == b.group_id);
        Ok(groups)
    }

    /// `None` if there is no such group.
    pub async fn describe_group(&self, id: &str) -> Result<Option<GroupDescription>, ClientError> {
        let is_absent = |error: &ClientError| error.code() == Some(ErrorCode::GROUP_ID_NOT_FOUND);
        let described = match self.describe_consumer_group(id).await {
            Err(error)
                if is_absent(&error)
                    || error.is_unsupported()
                    || error.code() == Some(ErrorCode::UNSUPPORTED_VERSION) =>
            {
                self.describe_classic_group(id).await
            }
            described => described,
        };
        match described {
            Err(error) if is_absent(&error) => Ok(None),
            // That is how brokers before Kafka 4 say so.
            Ok(group) if group.state == "Dead" => Ok(None),
            described => described.map(Some),
        }
    }

    /// All that the group has committed.
    pub async fn committed_offsets(
        &self,
        group: &str,
    ) -> Result<BTreeMap<TopicPartition, PartitionOffset>, ClientError> {
        let request = offset_fetch::request(group.into(), None, false);
        let read = |response: OffsetFetchResponse| {
            let mut offsets = BTreeMap::new();
            for topic in offset_fetch::topics(response)? {
                for offset in topic.partitions {
                    offset.error_code.check(None)?;
                    let partition = TopicPartition::new(topic.name.clone(), offset.partition_index);
                    offsets.insert(partition, offset);
                }
            }
            offsets.retain(|_, offset| offset.committed_offset >= Offset(0));
            Ok(offsets)
        };
        self.cluster.ask(Route::Coordinator(group), &request, read).await
    }

    /// Commits from outside the group, which is refused while it has members.
    pub async fn commit_offsets(
        &self,
        group: &str,
        offsets: &BTreeMap<TopicPartition, Offset>,
    ) -> Result<Refusals, ClientError> {
        let bare = offsets.iter().map(|(partition, &offset)| (partition, offset, Str::new()));
        self.commit_with_metadata(group, bare).await
    }

    /// Like [`commit_offsets`](Self::commit_offsets), with the text that a consumer keeps beside each.
    pub async fn commit_with_metadata(
        &self,
        group: &str,
        offsets: impl Iterator<Item = (&TopicPartition, Offset, Str)>,
    ) -> Result<Refusals, ClientError> {
        let items = offsets.map(|(partition, committed_offset, metadata)| {
            let commit = CommitPartition {
                partition_index: partition.index,
                committed_offset,
                committed_leader_epoch: None,
                committed_metadata: Some(metadata),
            };
            (partition, commit)
        });
        let topics = by_topic(items, |name, partitions| CommitTopic { name, partitions });
        let request = OffsetCommitRequest { group_id: group.into(), topics, ..Default::default() };
        let read = |response: OffsetCommitResponse| refusals(response.topics);
        self.cluster.ask(Route::Coordinator(group), &request, read).await
    }

    pub async fn delete_offsets(
        &self,
        group: &str,
        partitions: &BTreeSet<TopicPartition>,
    ) -> Result<Refusals, ClientError> {
        let items =
            partitions.iter().map(|it| (it, OffsetDeletePartition { partition_index: it.index }));
        let topics = by_topic(items, |name, partitions| OffsetDeleteTopic { name, partitions });
        let request = OffsetDeleteRequest { group_id: group.into(), topics };
        let read = |response: OffsetDeleteResponse| {
            response.error_code.check(None)?;
            refusals(response.topics)
        };
        self.cluster.ask(Route::Coordinator(group), &request, read).await
    }

    pub async fn delete_group(&self, id: &str) -> Result<(), ClientError> {
        let request = DeleteGroupsRequest { groups_names: vec![id.into()] };
        let read = |response: DeleteGroupsResponse| {
            Ok(only(Api::DeleteGroups, response.results)?.error_code.check(None)?)
        };
        self.cluster.ask(Route::Coordinator(id), &request, read).await
    }

    async fn describe_consumer_group(&self, id: &str) -> Result<GroupDescription, ClientError> {
        let request =
            ConsumerGroupDescribeRequest { group_ids: vec![id.into()], ..Default::default() };
        let read = |response: ConsumerGroupDescribeResponse| {
            let group = only(Api::ConsumerGroupDescribe, response.groups)?;
            group.error_code.check(group.error_message.as_deref())?;
            Ok(group)
        };
        let group = self.cluster.ask(Route::Coordinator(id), &request, read).await?;
        Ok(GroupDescription {
            coordinator: self.cluster.coordinator(id).await?,
            state: group.group_state,
            assignor: group.assignor_name,
            epoch: Some(group.group_epoch),
            target_epoch: Some(group.assignment_epoch),
            members: group.members.into_iter().map(GroupMember::from).collect(),
        })
    }

    async fn describe_classic_group(&self, id: &str) -> Result<GroupDescription, ClientError> {
        let request = DescribeGroupsRequest { groups: vec![id.into()], ..Default::default() };
        let read = |response: DescribeGroupsResponse| {
            let group = only(Api::DescribeGroups, response.groups)?;
            group.error_code.check(group.error_message.as_deref())?;
            Ok(group)
        };
        let group = self.cluster.ask(Route::Coordinator(id), &request, read).await?;
        let is_of_consumers = group.protocol_type == consumer_protocol::PROTOCOL_TYPE;
        let members = group.members.into_iter().map(|it| classic_member(it, is_of_consumers));
        Ok(GroupDescription {
            coordinator: self.cluster.coordinator(id).await?,
            state: group.group_state,
            assignor: group.protocol_data,
            epoch: None,
            target_epoch: None,
            members: members.collect(),
        })
    }
}

impl From<DescribedConsumer> for GroupMember {
    fn from(member: DescribedConsumer) -> Self {
        let partitions = |assignment: DescribedAssignment| {
            flatten(
                assignment.topic_partitions.into_iter().map(|it| (it.topic_name, it.partitions)),
            )
        };
        Self {
            id: member.member_id,
            instance_id: member.instance_id,
            client_id: member.client_id,
            host: member.client_host,
            epoch: Some(member.member_epoch),
            assignment: partitions(member.assignment),
            target: Some(partitions(member.target_assignment)),
            is_upgraded: (member.member_type >= 0).then_some(member.member_type == 1),
        }
    }
}

fn classic_member(member: DescribedMember, is_consumer: bool) -> GroupMember {
    // The bytes are the group leader's own, and are empty during a rebalance.
    let assignment = consumer_protocol::Assignment::from_bytes(&member.member_assignment).ok();
    let topics = assignment.filter(|_| is_consumer).unwrap_or_default().assigned_partitions;
    GroupMember {
        id: member.member_id,
        instance_id: member.group_instance_id,
        client_id: member.client_id,
        host: member.client_host,
        epoch: None,
        assignment: flatten(topics.into_iter().map(|it| (it.topic, it.partitions))),
        target: None,
        is_upgraded: None,
    }
}

fn flatten(topics: impl Iterator<Item = (Str, Vec<i32>)>) -> BTreeSet<TopicPartition> {
    let partitions = |(topic, indexes): (Str, Vec<i32>)| {
        indexes.into_iter().map(move |index| TopicPartition::new(topic.clone(), index))
    };
    topics.flat_map(partitions).collect()
}

/// Fails if the trouble is the coordinator's, so that the request is tried again.
fn refusals(topics: Vec<TopicOutcomes>) -> Result<Refusals, ClientError> {
    let mut refusals = Refusals::new();
    for topic in topics {
        for outcome in topic.partitions {
            let Err(error) = outcome.error_code.check(None) else { continue };
            if error.code.is_retriable() && error.code != ErrorCode::UNKNOWN_TOPIC_OR_PARTITION {
                return Err(error.into());
            }
            refusals
                .insert(TopicPartition::new(topic.name.clone(), outcome.partition_index), error);
        }
    }
    Ok(refusals)
}
