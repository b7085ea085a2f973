//! A member's requests about committed offsets. Each makes one attempt.

use klamm_wire::messages::*;
use klamm_wire::{ErrorCode, Offset, Str};

use super::{GroupConfig, Partitions, Positions};
use crate::{ClientError, Cluster, Position, Route, TopicPartition, by_topic, offset_fetch};

/// Fails for now while a transaction is committing one of them.
pub(super) async fn fetch(
    cluster: &Cluster,
    group: &Str,
    partitions: &Partitions,
) -> Result<Positions, ClientError> {
    let indexes = partitions.iter().map(|partition| (partition, partition.index));
    let topics = Some(by_topic(indexes, |name, partition_indexes| OffsetFetchTopic {
        name,
        partition_indexes,
    }));
    let request = offset_fetch::request(group.clone(), topics, true);
    let response = cluster.call(Route::Coordinator(group), &request).await?;

    let mut positions = Positions::new();
    for topic in offset_fetch::topics(response)? {
        for stored in topic.partitions {
            check_partition(stored.error_code)?;
            let partition = TopicPartition::new(topic.name.clone(), stored.partition_index);
            let (offset, epoch) = (stored.committed_offset, stored.committed_leader_epoch);
            positions
                .extend((offset >= Offset(0)).then_some((partition, Position { offset, epoch })));
        }
    }
    Ok(positions)
}

pub(super) async fn commit(
    cluster: &Cluster,
    group: &GroupConfig,
    (member_id, generation_id_or_member_epoch): (Str, i32),
    positions: &Positions,
) -> Result<(), ClientError> {
    let commits = positions.iter().map(|(partition, position)| {
        let commit = CommitPartition {
            partition_index: partition.index,
            committed_offset: position.offset,
            committed_leader_epoch: position.epoch,
            committed_metadata: Some(Str::new()),
        };
        (partition, commit)
    });
    let request = OffsetCommitRequest {
        group_id: group.id.clone(),
        generation_id_or_member_epoch,
        member_id,
        group_instance_id: group.instance_id.clone(),
        topics: by_topic(commits, |name, partitions| CommitTopic { name, partitions }),
        ..Default::default()
    };
    let response = cluster.call(Route::Coordinator(&group.id), &request).await?;
    let mut outcomes = response.topics.iter().flat_map(|topic| &topic.partitions);
    outcomes.try_for_each(|outcome| check_partition(outcome.error_code))
}

/// A topic that has been deleted has no offsets, and needs none.
fn check_partition(code: ErrorCode) -> Result<(), ClientError> {
    if code == ErrorCode::UNKNOWN_TOPIC_OR_PARTITION { Ok(()) } else { Ok(code.check(None)?) }
}
