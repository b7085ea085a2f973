//! Follows the leaders of the partitions that a producer or a consumer works on.
//!
//! Lookups run in the background, so a partition without a leader holds up no other. A partition
//! that fails has no leader until the next lookup, and the pause before that spaces its retries.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use klamm_wire::messages::{MetadataResponse, MetadataTopic};
use klamm_wire::{Api, ApiError, ErrorCode, LeaderEpoch, NodeId, TopicId};
use tokio::task::{JoinError, JoinSet};
use tokio::time::{Instant, sleep};

use crate::retries::QUIET_PERIOD;
use crate::{ClientError, Cluster, TopicPartition};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Leader {
    pub(crate) id: NodeId,
    pub(crate) epoch: Option<LeaderEpoch>,
    pub(crate) topic_id: TopicId,
}

impl Leader {
    /// Epochs start again in a topic that is made anew, and without an id it cannot be told from the old.
    fn was_deposed_by(&self, other: &Self) -> bool {
        let is_same_topic = self.topic_id == other.topic_id && self.topic_id != TopicId::default();
        is_same_topic && self.epoch.zip(other.epoch).is_some_and(|(own, other)| own < other)
    }
}

type Lookup = (HashSet<TopicPartition>, Result<MetadataResponse, ClientError>);

pub(crate) struct Leaders {
    cluster: Cluster,
    creates_topics: bool,
    known: HashMap<TopicPartition, (Leader, Instant)>,
    /// Outlasts faults. A broker that is behind may name a deposed leader, which would refuse a retry
    /// as out of order though the log has it (KIP-320).
    newest: HashMap<TopicPartition, Leader>,
    wanted: HashSet<TopicPartition>,
    /// Why each partition last failed, until it succeeds.
    faults: HashMap<TopicPartition, Arc<ClientError>>,
    trouble: Option<Trouble>,
    /// At most one.
    lookup: JoinSet<Lookup>,
}

/// A time during which some partition has been failing.
struct Trouble {
    since: Instant,
    backoff: Duration,
    is_reported: bool,
}

impl Leaders {
    pub(crate) fn new(cluster: Cluster, creates_topics: bool) -> Self {
        Self {
            cluster,
            creates_topics,
            known: HashMap::new(),
            newest: HashMap::new(),
            wanted: HashSet::new(),
            faults: HashMap::new(),
            trouble: None,
            lookup: JoinSet::new(),
        }
    }

    /// `None` until it has been [looked up](Self::look_up). Fails if that cannot succeed.
    pub(crate) fn get(
        &mut self,
        partition: &TopicPartition,
    ) -> Result<Option<Leader>, Arc<ClientError>> {
        if let Some(fault) = self.fault(partition).filter(|fault| !fault.is_retriable()) {
            self.clear_fault(partition);
            return Err(fault);
        }
        let known = self.known.get(partition);
        let max_age = self.cluster.config().metadata_max_age.max(self.cluster.config().backoff);
        if known.is_none_or(|(_, learnt)| learnt.elapsed() > max_age) {
            self.wanted.insert(partition.clone());
        }
        Ok(known.map(|&(leader, _)| leader))
    }

    pub(crate) fn fault(&self, partition: &TopicPartition) -> Option<Arc<ClientError>> {
        self.faults.get(partition).cloned()
    }

    pub(crate) fn set_fault(&mut self, partition: &TopicPartition, fault: Arc<ClientError>) {
        self.known.remove(partition);
        let backoff = self.cluster.config().backoff;
        let trouble = self.trouble.get_or_insert_with(|| Trouble {
            since: Instant::now(),
            backoff,
            is_reported: false,
        });
        if !trouble.is_reported && fault.is_retriable() && trouble.since.elapsed() >= QUIET_PERIOD {
            trouble.is_reported = true;
            tracing::warn!("{partition}: {fault}; trying again");
        }
        self.faults.insert(partition.clone(), fault);
    }

    pub(crate) fn clear_fault(&mut self, partition: &TopicPartition) {
        self.faults.remove(partition);
        self.trouble.take_if(|_| self.faults.is_empty());
    }

    /// Ends after one lookup of what is wanted, and never if nothing is. It may be dropped and
    /// called again.
    pub(crate) async fn look_up(&mut self) {
        if self.lookup.is_empty() && !self.wanted.is_empty() {
            self.start_lookup();
        }
        let Some(lookup) = self.lookup.join_next().await else { return pending().await };
        let (asked, response) = finished(lookup);
        let topics = response.map_err(Arc::new).map(|response| {
            let named = response.topics.into_iter().filter_map(|it| Some((it.name.clone()?, it)));
            HashMap::<_, _>::from_iter(named)
        });
        for partition in asked {
            self.wanted.remove(&partition);
            let leader = topics.as_ref().map_err(Arc::clone).and_then(|topics| {
                let topic = topics.get(&partition.topic);
                let topic = topic.ok_or(ClientError::Incomplete(Api::Metadata))?;
                Ok(leader_in(topic, &partition)?)
            });
            match leader {
                Ok(leader) => self.learn(partition, leader),
                Err(fault) => self.set_fault(&partition, fault),
            }
        }
    }

    fn learn(&mut self, partition: TopicPartition, named: Leader) {
        let newest = self.newest.entry(partition.clone()).or_insert(named);
        if !named.was_deposed_by(newest) {
            *newest = named;
        }
        self.known.insert(partition, (*newest, Instant::now()));
    }

    fn start_lookup(&mut self) {
        let (cluster, creates_topics) = (self.cluster.clone(), self.creates_topics);
        let asked = std::mem::take(&mut self.wanted);
        let pause = self.trouble.as_mut().map_or(Duration::ZERO, |trouble| {
            let longer = trouble.backoff.saturating_mul(2).min(cluster.config().max_backoff);
            std::mem::replace(&mut trouble.backoff, longer)
        });
        self.lookup.spawn(async move {
            sleep(pause).await;
            let topics = BTreeSet::from_iter(asked.iter().map(|it| it.topic.clone()));
            let response = cluster.refresh(Some(&Vec::from_iter(topics)), creates_topics).await;
            (asked, response)
        });
    }
}

/// Passes on the panic of a task. None is cancelled while someone waits for it.
pub(crate) fn finished<T>(task: Result<T, JoinError>) -> T {
    task.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
}

/// A missing topic counts as passing: it may be new, and the broker that was asked behind.
pub(crate) fn check_topic(topic: &MetadataTopic) -> Result<(), ApiError> {
    let name = topic.name.clone().unwrap_or_default();
    let message = match topic.error_code {
        ErrorCode::NONE => return Ok(()),
        ErrorCode::UNKNOWN_TOPIC_OR_PARTITION => format!("topic {name} does not exist"),
        _ => format!("topic {}", name.escape_debug()),
    };
    Err(ApiError::new(topic.error_code, message))
}

fn leader_in(topic: &MetadataTopic, partition: &TopicPartition) -> Result<Leader, ClientError> {
    check_topic(topic)?;
    let found = topic.partitions.iter().find(|found| found.partition_index == partition.index);
    let found = found.ok_or(ApiError::from(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION))?;
    Ok(Leader {
        id: found.leader_id.ok_or_else(|| ClientError::NoLeader(partition.clone()))?,
        epoch: found.leader_epoch,
        topic_id: topic.topic_id.unwrap_or_default(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ClientConfig;

    /// The leader in use after lookups that name these, as (node, epoch, topic id), each after a fault.
    fn believed(named: &[(i32, i32, u8)]) -> i32 {
        let mut leaders = Leaders::new(Cluster::new(ClientConfig::new(Vec::new(), "test")), false);
        let partition = TopicPartition::new("orders", 0);
        for &(id, epoch, topic) in named {
            leaders.set_fault(&partition, Arc::new(ClientError::NoLeader(partition.clone())));
            let (epoch, topic_id) = (LeaderEpoch::from_wire(epoch), TopicId([topic; 16]));
            leaders.learn(partition.clone(), Leader { id: NodeId(id), epoch, topic_id });
        }
        leaders.get(&partition).unwrap().unwrap().id.0
    }

    #[test]
    fn a_deposed_leader_is_not_believed() {
        assert_eq!(believed(&[(1, 4, 7), (2, 5, 7)]), 2);
        assert_eq!(believed(&[(1, 4, 7), (2, 5, 7), (1, 4, 7)]), 2);
    }

    #[test]
    fn epochs_count_only_within_one_topic() {
        assert_eq!(believed(&[(2, 5, 7), (1, 0, 8)]), 1, "the topic was made anew");
        assert_eq!(believed(&[(2, 5, 0), (1, 0, 0)]), 1, "the brokers give no topic ids");
        assert_eq!(believed(&[(2, 5, 7), (1, -1, 7)]), 1, "the broker gives no epoch");
    }
}
