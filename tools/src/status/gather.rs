//! Asks the cluster for all that `klamm status` shows.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use futures::{StreamExt, stream};
use itertools::Itertools;
use klamm_client::{Admin, ClientError, Route, TopicDescription, TopicPartition};
use klamm_wire::Str;
use klamm_wire::messages::{MetadataPartition, MovingPartition, feature, offset_spec};

use super::report::{Broker, Lagging, Listing, Move, Problem, Report, Unhealthy};
use crate::frame::numbers;

const MIN_ISR: &str = "min.insync.replicas";
const CONCURRENT_GROUPS: usize = 16;

type Partitions<'a> = BTreeMap<TopicPartition, &'a MetadataPartition>;
type Moves = BTreeMap<TopicPartition, MovingPartition>;

/// Fails only if no broker answers. What else is missing, the report says.
pub(super) async fn report(admin: &Admin, top: usize) -> Result<Report, ClientError> {
    let cluster = admin.registrations(true).await?;
    let topics = admin.describe_topics(None).await?;
    let mut partitions = Partitions::new();
    for TopicDescription { name, partitions: described, .. } in &topics {
        let key = |index| TopicPartition::new(name.as_str(), index);
        partitions.extend(described.iter().map(|it| (key(it.partition_index), it)));
    }
    let (level, quorum, moves, minimums, groups) = tokio::join!(
        protocol_level(admin),
        admin.describe_quorum(),
        admin.reassignments(),
        minimums(admin, &topics),
        lagging(admin, &partitions),
    );
    let mut unknown = Vec::new();
    let protocol_level = known(level, "the protocol level", &mut unknown).flatten();
    let quorum = known(quorum, "the quorum", &mut unknown).map(|quorum| quorum.log);
    let moves = known(moves, "the moves in progress", &mut unknown);
    let minimums = known(minimums, MIN_ISR, &mut unknown).unwrap_or_default();
    let groups = known(groups, "the groups", &mut unknown).map(|(groups, failures)| {
        unknown.extend(failures);
        groups
    });

    let leaders = partitions.values().filter_map(|partition| partition.leader_id).counts();
    let replicas = partitions.values().flat_map(|partition| &partition.replica_nodes).counts();
    let brokers = cluster.brokers.iter().map(|broker| Broker {
        id: broker.broker_id.0,
        address: format!("{}:{}", broker.host, broker.port),
        rack: broker.rack.as_ref().map(Str::to_string),
        fenced: broker.is_fenced,
        leaders: leaders.get(&broker.broker_id).copied().unwrap_or(0),
        replicas: replicas.get(&broker.broker_id).copied().unwrap_or(0),
    });
    let moving = |(name, moving): (&TopicPartition, &MovingPartition)| Move {
        name: name.into(),
        adding: numbers(&moving.adding_replicas),
        removing: numbers(&moving.removing_replicas),
    };
    Ok(Report {
        cluster_id: cluster.cluster_id.to_string(),
        protocol_level,
        controller: quorum.as_ref().and_then(|quorum| quorum.leader_id).map(|id| id.0),
        voters: quorum.map(|it| it.current_voters.iter().map(|it| it.replica_id.0).collect()),
        topics: topics.len(),
        partitions: partitions.len(),
        brokers: brokers.sorted_by_key(|broker| broker.id).collect(),
        unhealthy_partitions: Listing::of(unhealthy(&partitions, moves.as_ref(), &minimums), top),
        moves: moves.map(|moves| Listing::of(moves.iter().map(moving).collect(), top)),
        lagging_groups: groups.map(|groups| Listing::of(groups, top)),
        unknown,
    })
}

fn known<T>(answer: Result<T, ClientError>, what: &str, unknown: &mut Vec<String>) -> Option<T> {
    answer.inspect_err(|error| unknown.push(format!("cannot look up {what}: {error}"))).ok()
}

async fn protocol_level(admin: &Admin) -> Result<Option<i16>, ClientError> {
    let features = admin.features(Route::Any).await?.finalized_features;
    Ok(features.iter().find(|it| it.name == feature::PROTOCOL).map(|it| it.max_version_level))
}

/// The minimum ISR of each topic that has a replica out of sync.
async fn minimums(
    admin: &Admin,
    topics: &[TopicDescription],
) -> Result<BTreeMap<String, usize>, ClientError> {
    let is_short = |it: &MetadataPartition| it.isr_nodes.len() < it.replica_nodes.len();
    let topics =
        Vec::from_iter(topics.iter().filter(|it| it.partitions.iter().any(is_short)).cloned());
    let configs = admin.describe_topic_configs(&topics, Some(MIN_ISR)).await?;
    let minimums = configs.into_iter().filter_map(|(topic, configs)| {
        Some((topic, configs.first()?.value.as_ref()?.parse().ok()?))
    });
    Ok(minimums.collect())
}

fn unhealthy(
    partitions: &Partitions,
    moves: Option<&Moves>,
    minimums: &BTreeMap<String, usize>,
) -> Vec<Unhealthy> {
    let found = partitions.iter().filter_map(|(name, partition)| {
        let MetadataPartition { leader_id, replica_nodes, isr_nodes, .. } = partition;
        // A replica that is being added is not missed.
        let adding = moves.and_then(|it| it.get(name)).map_or(0, |it| it.adding_replicas.len());
        let factor = replica_nodes.len().saturating_sub(adding);
        let minimum = minimums.get(&*name.topic).map_or(0, |&minimum| minimum.min(factor));
        let problem = match isr_nodes.len() {
            _ if leader_id.is_none() => Problem::Offline,
            in_sync if in_sync < minimum => Problem::UnderMinIsr,
            in_sync if in_sync < factor => Problem::UnderReplicated,
            _ => return None,
        };
        Some(Unhealthy {
            name: name.into(),
            problem,
            leader: leader_id.map(|id| id.0),
            replicas: numbers(replica_nodes),
            isr: numbers(isr_nodes),
        })
    });
    found.sorted_by_key(|partition| partition.problem).collect()
}

/// The groups that are behind, the furthest first; and why some, or some of their lag, may be missing.
async fn lagging(
    admin: &Admin,
    partitions: &Partitions<'_>,
) -> Result<(Vec<Lagging>, Vec<String>), ClientError> {
    let commits = stream::iter(admin.list_groups().await?).map(async |group| {
        match admin.committed_offsets(&group.group_id).await {
            Ok(offsets) => Ok((group, offsets)),
            Err(error) => Err(format!("cannot look up group {:?}: {error}", &*group.group_id)),
        }
    });
    let commits: Vec<_> = commits.buffered(CONCURRENT_GROUPS).collect().await;
    let (groups, mut failures): (Vec<_>, Vec<_>) = commits.into_iter().partition_result();

    let is_led = |name: &&_| partitions.get(*name).is_some_and(|it| it.leader_id.is_some());
    let consumed = groups.iter().flat_map(|(_, offsets)| offsets.keys()).filter(is_led);
    let ends = consumed.map(|partition| (partition.clone(), offset_spec::LATEST)).collect();
    let ends = admin.list_offsets(&ends).await?;
    failures.extend(ends.iter().find_map(|(partition, end)| {
        Some(format!("cannot look up the end of {partition}: {}", end.as_ref().err()?))
    }));

    let lagging = groups.iter().filter_map(|(group, offsets)| {
        let lags = offsets.iter().filter_map(|(partition, commit)| {
            let end = (*ends.get(partition)?.as_ref().ok()?)?;
            Some((end - commit.committed_offset, partition)).filter(|&(lag, _)| lag > 0)
        });
        Some(Lagging {
            group: group.group_id.to_string(),
            state: group.group_state.to_string(),
            worst_partition: lags.clone().max()?.1.into(),
            lag: lags.map(|(lag, _)| lag).sum(),
        })
    });
    Ok((lagging.sorted_by_key(|group| Reverse(group.lag)).collect(), failures))
}
