//! Decides what to do about a topic. No I/O.

use klamm_client::ConfigChanges;
use klamm_config::topic_keys::{
    self, FOLLOWER_REPLICATION_THROTTLED_REPLICAS, LEADER_REPLICATION_THROTTLED_REPLICAS,
};
use klamm_config::{Overrides, Unknown};
use klamm_wire::{TopicId, topic_name};
use kube::core::FinalizerExt;

use super::observe::{ClusterState, Existing, Observed, Serving};
use crate::api::{DeletionPolicy, Topic, TopicFacts};
use crate::overrides::{self, InvalidConfig};
use crate::progress::{CLUSTER_NOT_FOUND, CLUSTER_NOT_READY, Progress};
use crate::report::Report;

/// Only on resources whose deletion has something to do, so that others go with no operator.
pub(super) const FINALIZER: &str = "klamm.dev/delete-topic";

/// Whoever moves the topic's partitions sets these for the time being.
const THROTTLES: [&str; 2] = [
    LEADER_REPLICATION_THROTTLED_REPLICAS.key.name,
    FOLLOWER_REPLICATION_THROTTLED_REPLICAS.key.name,
];

#[derive(Debug)]
pub(super) struct Plan {
    /// In the order in which they must be done.
    pub actions: Vec<Action>,
    pub report: Report<TopicFacts>,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Action {
    AddFinalizer,
    RemoveFinalizer,
    Create { partitions: Option<i32>, replication_factor: i16, config: Overrides },
    Grow { partitions: i32 },
    AlterConfig(ConfigChanges),
    Delete(TopicId),
}

impl Action {
    pub(super) fn is_on_brokers(&self) -> bool {
        !matches!(self, Self::AddFinalizer | Self::RemoveFinalizer)
    }
}

pub(super) fn plan(topic: &Topic, observed: &Observed) -> Plan {
    let mut planner = Planner { topic, observed, actions: Vec::new(), report: Report::last(topic) };
    // While the brokers cannot be asked, the cluster goes on with what it was last told.
    if !matches!(observed.cluster, ClusterState::Unavailable(_)) {
        planner.report.facts.target_replication_factor = None;
    }
    let outcome = match topic.metadata.deletion_timestamp {
        None => planner.converge(),
        Some(_) => planner.finalize(),
    };
    planner.report.progress = outcome.err().unwrap_or(Progress::Ready);
    Plan { actions: planner.actions, report: planner.report }
}

/// A step that fails says why the topic is not ready. What was planned before it is still done.
struct Planner<'a> {
    topic: &'a Topic,
    observed: &'a Observed,
    actions: Vec<Action>,
    report: Report<TopicFacts>,
}

impl<'a> Planner<'a> {
    fn converge(&mut self) -> Result<(), Progress> {
        match (self.deletes_topic(), self.topic.has_finalizer(FINALIZER)) {
            (true, false) => self.actions.push(Action::AddFinalizer),
            (false, true) => self.actions.push(Action::RemoveFinalizer),
            _ => {}
        }
        let config = self.validate()?;
        let cluster = self.cluster()?;
        let Some(existing) = &cluster.topic else { return self.create(cluster, config) };
        self.report.facts.mirror_of = None;
        if let Some(source) = &existing.mirror_of {
            self.leave_to_mirror(existing, source);
            return require_leaders(existing);
        }
        let mut present = existing.config.clone();
        present.retain(|key, _| !THROTTLES.contains(&key.as_str()));
        self.adopt(existing, &present, &config)?;
        let replicated = self.replicate(cluster, existing);
        self.update(existing, &present, &config)?;
        replicated?;
        require_leaders(existing)
    }

    /// Lets go at once when the cluster is gone or going, or its namespace would never be deleted.
    fn finalize(&mut self) -> Result<(), Progress> {
        if self.topic.has_finalizer(FINALIZER) {
            let may_delete = self.deletes_topic()
                && self.report.facts.topic_id.is_some()
                && self.observed.rival.is_none()
                && !matches!(self.observed.cluster, ClusterState::Gone | ClusterState::Closed);
            if may_delete
                && let Some(existing) = &self.cluster()?.topic
                && self.manages(existing)
                && existing.mirror_of.is_none()
            {
                self.actions.push(Action::Delete(existing.description.id));
            }
            self.actions.push(Action::RemoveFinalizer);
        }
        Err(Progress::waiting("Deleting", "The resource is being deleted."))
    }

    fn validate(&mut self) -> Result<Overrides, Progress> {
        let name = self.topic.topic_name();
        topic_name::validate(name).map_err(|error| Progress::stalled("InvalidName", error))?;
        if topic_name::is_internal(name) {
            return Err(Progress::stalled("InvalidName", format!("{name} is the brokers' own.")));
        }
        if let Some(rival) = &self.observed.rival {
            self.report.facts = TopicFacts::default();
            let message = format!("The older Topic {rival} manages {name}.");
            return Err(Progress::stalled("Conflict", message));
        }
        if let Some(key) = THROTTLES.iter().find(|&&key| self.topic.spec.config.0.contains_key(key))
        {
            return Err(InvalidConfig::Owned(key).into());
        }
        let find = |name: &str| {
            topic_keys::find(name).map(|found| &found.key).ok_or_else(|| Unknown::topic_key(name))
        };
        let (config, warnings) = overrides::check(&self.topic.spec.config, find)?;
        self.report.warnings = warnings;
        Ok(config)
    }

    fn cluster(&self) -> Result<&'a Serving, Progress> {
        let (namespace, name) = self.topic.cluster();
        match &self.observed.cluster {
            ClusterState::Serving(serving) => Ok(serving),
            ClusterState::Gone => Err(Progress::waiting(
                CLUSTER_NOT_FOUND,
                format!("The operator sees no KafkaCluster {name} in namespace {namespace}."),
            )),
            ClusterState::Closed => Err(Progress::stalled(
                "NotAllowed",
                format!(
                    "KafkaCluster {namespace}/{name} does not list this namespace in \
                    spec.allowedNamespaces.topics."
                ),
            )),
            ClusterState::Stopped => Err(Progress::waiting(
                CLUSTER_NOT_READY,
                format!("KafkaCluster {name} is stopped."),
            )),
            ClusterState::Starting => Err(Progress::waiting(
                CLUSTER_NOT_READY,
                format!("KafkaCluster {name} has not become ready."),
            )),
            ClusterState::Unavailable(error) => Err(Progress::waiting("BrokersUnavailable", error)),
        }
    }

    /// Always names the replication factor: the brokers may not have the spec's default yet.
    fn create(&mut self, cluster: &Serving, config: Overrides) -> Result<(), Progress> {
        let spec = &self.topic.spec;
        self.report.facts = TopicFacts::default();
        let Some(replication_factor) =
            spec.replication_factor.or(cluster.default_replication_factor)
        else {
            let message = format!("KafkaCluster {} has just changed.", spec.cluster.name);
            return Err(Progress::waiting(CLUSTER_NOT_READY, message));
        };
        require_brokers(cluster, replication_factor)?;
        self.actions.push(Action::Create {
            partitions: spec.partitions,
            replication_factor,
            config,
        });
        Err(Progress::waiting("Creating", "Creating the topic."))
    }

    /// The topic is taken on afresh once it is promoted, since its settings are now the source's.
    fn leave_to_mirror(&mut self, existing: &Existing, source: &str) {
        self.report.facts = TopicFacts {
            partitions: Some(existing.description.partitions.len() as i32),
            replication_factor: Some(existing.replication_factor()),
            mirror_of: Some(source.to_owned()),
            ..Default::default()
        };
        self.report.warnings.push(format!(
            "The topic is a read-only mirror of {source}. The spec applies once it is promoted."
        ));
    }

    /// Takes on a topic only if the spec fits it. In particular, resetting a setting that the spec's
    /// author may never have seen, such as a long retention, could delete data.
    fn adopt(
        &mut self,
        existing: &Existing,
        present: &Overrides,
        config: &Overrides,
    ) -> Result<(), Progress> {
        let (spec, partitions) = (&self.topic.spec, &existing.description.partitions);
        let count = partitions.len() as i32;
        let factor = existing.replication_factor();
        self.report.facts.partitions = Some(count);
        self.report.facts.replication_factor = Some(factor);

        if let Some(wanted) = spec.partitions.filter(|&wanted| wanted < count) {
            let message = format!("The topic has {count} partitions, and cannot go to {wanted}.");
            return Err(Progress::stalled("CannotShrink", message));
        }
        if let Some(wanted) = spec.replication_factor.filter(|&wanted| wanted < factor)
            && !self.manages(existing)
        {
            let message = format!(
                "The topic exists already, with a replication factor of {factor}. Take it on with \
                that, before you lower it to {wanted}."
            );
            return Err(Progress::stalled("WouldDropReplicas", message));
        }
        let unlisted = present.iter().filter(|(key, _)| !config.contains_key(*key));
        let unlisted = Vec::from_iter(unlisted.map(|(key, value)| format!("{key}={value}")));
        if !self.manages(existing) && !unlisted.is_empty() {
            let message = format!(
                "The topic exists already, with {}. Add that to spec.config to take the topic on.",
                unlisted.join(", ")
            );
            return Err(Progress::stalled("UnlistedConfig", message));
        }
        self.report.facts.topic_id = Some(existing.description.id.to_string());
        Ok(())
    }

    /// The cluster makes all moves, so that they share one throttle and one queue. This only asks it to.
    fn replicate(&mut self, cluster: &Serving, existing: &Existing) -> Result<(), Progress> {
        let Some(wanted) = self.topic.spec.replication_factor else { return Ok(()) };
        let settled = (wanted as usize, wanted as usize);
        let left = existing.factors.iter().filter(|&&factors| factors != settled).count();
        if left == 0 {
            return Ok(());
        }
        require_brokers(cluster, wanted)?;
        self.report.facts.target_replication_factor = Some(wanted);
        let message = format!("{left} partitions have yet to get {wanted} replicas.");
        Err(Progress::waiting("Replicating", message))
    }

    fn update(
        &mut self,
        existing: &Existing,
        present: &Overrides,
        config: &Overrides,
    ) -> Result<(), Progress> {
        let count = existing.description.partitions.len() as i32;
        let growth = self.topic.spec.partitions.filter(|&wanted| wanted > count);
        let changes = overrides::changes(present, config);
        if growth.is_none() && changes.is_empty() {
            return Ok(());
        }
        self.actions.extend(growth.map(|partitions| Action::Grow { partitions }));
        self.actions.extend((!changes.is_empty()).then_some(Action::AlterConfig(changes)));
        Err(Progress::waiting("Updating", "Changing the topic to match the spec."))
    }

    fn deletes_topic(&self) -> bool {
        self.topic.spec.deletion_policy == DeletionPolicy::Delete
    }

    fn manages(&self, existing: &Existing) -> bool {
        self.report.facts.topic_id == Some(existing.description.id.to_string())
    }
}

fn require_brokers(cluster: &Serving, factor: i16) -> Result<(), Progress> {
    if i32::from(factor) <= cluster.replicas {
        return Ok(());
    }
    let brokers = cluster.replicas;
    let message = format!(
        "A replication factor of {factor} needs as many brokers; the cluster has {brokers}."
    );
    Err(Progress::stalled("TooFewBrokers", message))
}

fn require_leaders(existing: &Existing) -> Result<(), Progress> {
    match existing.description.partitions.iter().find(|partition| partition.leader_id.is_none()) {
        Some(partition) => Err(Progress::waiting(
            "PartitionOffline",
            format!("Partition {} has no leader.", partition.partition_index),
        )),
        None => Ok(()),
    }
}
