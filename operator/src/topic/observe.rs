//! Reads a topic's cluster, and asks its brokers for the topic.

use std::collections::BTreeMap;

use klamm_client::{Admin, ClientError, ConfigResource, TopicDescription, TopicPartition};
use klamm_config::Overrides;
use klamm_wire::messages::{MetadataPartition, MirrorState};
use kube::ResourceExt;

use crate::api::{KafkaCluster, Topic};
use crate::cluster::security::connect;
use crate::context::Context;

#[derive(Debug)]
pub(super) struct Observed {
    /// An older resource for the same topic. Two would undo each other's changes for ever.
    pub rival: Option<String>,
    pub cluster: ClusterState,
}

#[derive(Debug)]
pub(super) enum ClusterState {
    /// It does not exist, or is being deleted.
    Gone,
    /// It takes no topics from this one's namespace.
    Closed,
    Stopped,
    /// It has never been ready. A topic made now would lie on whichever brokers came first.
    Starting,
    Unavailable(ClientError),
    Serving(Serving),
}

#[derive(Debug)]
pub(super) struct Serving {
    /// How many brokers the cluster is to have.
    pub replicas: i32,
    /// `None` while the cluster's status is about an earlier spec.
    pub default_replication_factor: Option<i16>,
    pub topic: Option<Existing>,
}

#[derive(Clone, Debug)]
pub(super) struct Existing {
    pub description: TopicDescription,
    pub config: Overrides,
    /// How many replicas each partition has and is to have, not counting those that are on the move.
    pub factors: Vec<(usize, usize)>,
    /// The source's alias, for a mirror that has not been promoted.
    pub mirror_of: Option<String>,
}

/// Also returns the client that asked the brokers, for acting on what they said.
pub(super) async fn observe(context: &Context, topic: &Topic) -> kube::Result<(Observed, Admin)> {
    let (namespace, name) = topic.cluster();
    let Some(cluster) = context.cluster(namespace, name).await else {
        let admin = Admin::new(Vec::new(), crate::NAME);
        return Ok((Observed { rival: None, cluster: ClusterState::Gone }, admin));
    };
    let admin = connect(context, &cluster).await?;

    let is_rival = |other: &Topic| precedes(other, topic) && is_admitted(other, &cluster);
    let rival = context.topics.find(|other| other.0.as_ref().is_ok_and(is_rival));
    let rival = rival.map(|it| format!("{}/{}", it.namespace().unwrap_or_default(), it.name_any()));
    Ok((Observed { rival, cluster: state(cluster, &admin, topic).await }, admin))
}

impl Existing {
    /// That of the partition with the fewest replicas.
    pub(super) fn replication_factor(&self) -> i16 {
        self.factors.iter().map(|&(now, _)| now as i16).min().unwrap_or_default()
    }
}

impl Observed {
    /// Asks the brokers again.
    pub(super) async fn refresh(&mut self, admin: &Admin, topic: &Topic) {
        if let ClusterState::Serving(serving) = &mut self.cluster {
            match existing(admin, topic.topic_name()).await {
                Ok(existing) => serving.topic = existing,
                Err(error) => self.cluster = ClusterState::Unavailable(error),
            }
        }
    }
}

async fn state(cluster: KafkaCluster, admin: &Admin, topic: &Topic) -> ClusterState {
    if !is_admitted(topic, &cluster) {
        return ClusterState::Closed;
    }
    if cluster.spec.stopped {
        return ClusterState::Stopped;
    }
    let status = cluster.status.unwrap_or_default();
    if status.facts.listeners.is_empty() {
        return ClusterState::Starting;
    }
    let is_current = status.observed_generation == cluster.metadata.generation;
    match existing(admin, topic.topic_name()).await {
        Ok(topic) => ClusterState::Serving(Serving {
            replicas: cluster.spec.replicas,
            default_replication_factor: status
                .facts
                .default_replication_factor
                .filter(|_| is_current),
            topic,
        }),
        Err(error) => ClusterState::Unavailable(error),
    }
}

fn is_admitted(topic: &Topic, cluster: &KafkaCluster) -> bool {
    cluster.admits_topics_of(topic.metadata.namespace.as_deref().unwrap_or_default())
}

/// Ages are in whole seconds. Of two that are as old, the one that has the topic keeps it.
fn precedes(other: &Topic, topic: &Topic) -> bool {
    let rank = |it: &Topic| {
        let manages = it.status.as_ref().is_some_and(|status| status.facts.topic_id.is_some());
        (it.creation_timestamp(), !manages, it.namespace(), it.name_any())
    };
    other.topic_name() == topic.topic_name()
        && other.cluster() == topic.cluster()
        && other.metadata.uid != topic.metadata.uid
        && rank(other) < rank(topic)
}

async fn existing(admin: &Admin, name: &str) -> Result<Option<Existing>, ClientError> {
    let Some(mut description) = admin.describe_topic(name).await? else { return Ok(None) };
    // A move ends as soon as all replicas are in sync, so the controller need seldom be asked.
    let mut moves = BTreeMap::new();
    if description.partitions.iter().any(|it| it.isr_nodes.len() < it.replica_nodes.len()) {
        moves = admin.reassignments().await?;
        let Some(since) = admin.describe_topic(name).await? else { return Ok(None) };
        description = since;
    }
    let factor = |MetadataPartition { partition_index, replica_nodes, .. }: &MetadataPartition| {
        let (all, id) = (replica_nodes.len(), TopicPartition::new(name, *partition_index));
        let moving = moves.get(&id).filter(|moving| moving.replicas == *replica_nodes);
        moving.map_or((all, all), |it| {
            (all - it.adding_replicas.len(), all - it.removing_replicas.len())
        })
    };
    let factors = description.partitions.iter().map(factor).collect();
    let config = admin.overrides(ConfigResource::Topic(name)).await?;
    let mirror = admin.describe_mirrors(Some(&[name.into()]), false).await?.pop();
    let link = mirror.map(|it| it.link).filter(|link| link.state != MirrorState::Promoted);
    let mirror_of = link.map(|link| link.source_alias.to_string());
    Ok(Some(Existing { description, config, factors, mirror_of }))
}
