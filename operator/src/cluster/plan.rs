//! Decides what to do about a cluster. No I/O.

use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use klamm_client::ConfigChanges;
use kube::{Resource, ResourceExt};
use serde::Serialize;

use super::build::{self, Cluster};
use super::identity::Identity;
use super::manifest::Manifest;
use super::names::{Names, PLAIN, node_of, nodes};
use super::observe::Observed;
use super::ownership::require_own;
use super::pod::BrokerPod;
use super::roll::Roll;
use super::safety;
use super::settings::Settings;
use crate::api::{ClusterFacts, KafkaCluster, ListenerStatus};
use crate::progress::Progress;
use crate::report::Report;
use crate::{Options, overrides};

#[derive(Debug)]
pub(super) struct Plan {
    /// In the order in which they must be done.
    pub actions: Vec<Action>,
    pub report: Report<ClusterFacts>,
}

#[derive(Debug)]
pub(super) enum Action {
    Apply(Box<Manifest>),
    /// Changes the defaults for topics.
    AlterDefaults(ConfigChanges),
    /// Deletes a pod, for the StatefulSet to make again from its newest template.
    Restart(BrokerPod),
}

pub(super) fn plan(resource: &KafkaCluster, options: &Options, observed: &Observed) -> Plan {
    let mut planner = Planner {
        cluster: Cluster { resource, names: Names::new(resource, options), options },
        observed,
        pods: observed.objects.broker_pods(),
        actions: Vec::new(),
        report: Report::last(resource),
    };
    planner.count_pods();
    planner.report.progress = planner.converge().err().unwrap_or(Progress::Ready);
    Plan { actions: planner.actions, report: planner.report }
}

/// A step that fails says why the cluster is not ready. What was planned before it is still done.
struct Planner<'a> {
    cluster: Cluster<'a>,
    observed: &'a Observed,
    pods: Vec<BrokerPod>,
    actions: Vec<Action>,
    report: Report<ClusterFacts>,
}

impl Planner<'_> {
    fn converge(&mut self) -> Result<(), Progress> {
        require_own(self.cluster.resource, &self.observed.objects)?;
        let mut identity = Identity::recover(self.cluster.resource, self.observed)?;
        identity.image = self.running_image().or(identity.image);
        let settings = self.validate(&identity);

        // A bad spec changes no pod, but brokers that exist are still looked after.
        if settings.is_ok() || self.observed.objects.stateful_set.is_some() {
            self.keep_identity(&identity);
            self.limit_evictions(&identity);
        }
        let settings = settings?;
        self.report.warnings = self.warnings(&identity, &settings);
        self.report.facts.default_replication_factor = Some(settings.default_replication_factor);

        let pods = self.apply_workload(&identity, &settings).and_then(|()| self.roll(&identity));
        // Last, because it fails without a quorum, which the steps before it may be mending.
        let defaults = self.set_defaults(&settings);
        pods.and(defaults)?;
        self.publish_listeners();
        Ok(())
    }

    fn count_pods(&mut self) {
        let ready = self.pods.iter().filter(|pod| pod.is_ready());
        self.report.facts.ready_replicas = Some(ready.count() as i32);
        self.report.facts.replicas = Some(self.pods.len() as i32);
    }

    /// The schema refuses to shrink a cluster, but not to delete it and make it again smaller.
    fn validate(&self, identity: &Identity) -> Result<Settings, Progress> {
        let Cluster { resource, names, .. } = &self.cluster;
        let claimed = self.claims().filter_map(|claim| node_of(&claim.name_any()));
        let needed = claimed.map(|node| node.0.saturating_add(1)).fold(identity.voters, i32::max);
        if resource.spec.replicas < needed {
            let message = format!(
                "The claims are those of a cluster of {needed} brokers, and a cluster cannot \
                shrink. Raise spec.replicas, or delete the claims to start afresh."
            );
            return Err(Progress::stalled("CannotShrink", message));
        }
        Ok(Settings::new(resource, names, identity.voters)?)
    }

    fn keep_identity(&mut self, identity: &Identity) {
        let objects = &self.observed.objects;
        self.apply(&build::config_map::identity(&self.cluster, identity), &objects.identity);
        for claim in self.claims().cloned().collect::<Vec<_>>() {
            self.apply(&build::claim::marked(&self.cluster, &claim, identity), &Some(claim));
        }
        let facts = &mut self.report.facts;
        facts.cluster_id = identity.cluster_id.map(|id| id.to_string());
        facts.voters = Some(identity.voters);
        facts.image = identity.image.clone();
    }

    /// An eviction may pick any pod, and must not meet a restart of the operator's own.
    fn limit_evictions(&mut self, identity: &Identity) {
        let each_may_stop = self.observed.brokers.as_ref().is_ok_and(|brokers| {
            let mut nodes = nodes(self.cluster.resource.spec.replicas);
            nodes.all(|node| safety::may_stop(node, brokers, identity.voters).is_ok())
        });
        let allowed = each_may_stop && self.pods.iter().all(|pod| pod.is_updated);
        let budget = build::disruption_budget::build(&self.cluster, allowed.into());
        self.apply(&budget, &self.observed.objects.budget);
    }

    fn set_defaults(&mut self, settings: &Settings) -> Result<(), Progress> {
        let Ok(brokers) = &self.observed.brokers else { return Ok(()) };
        let changes = overrides::changes(&brokers.defaults, &settings.live);
        if changes.is_empty() {
            return Ok(());
        }
        let keys = Vec::from_iter(changes.keys().cloned()).join(", ");
        self.actions.push(Action::AlterDefaults(changes));
        Err(Progress::waiting("Configuring", format!("Changing {keys}.")))
    }

    /// Fails until the StatefulSet's revision is that of the template wanted now.
    fn apply_workload(&mut self, identity: &Identity, settings: &Settings) -> Result<(), Progress> {
        let objects = &self.observed.objects;
        self.apply(&build::config_map::config(&self.cluster, settings), &objects.config);
        self.apply(&build::service::headless(&self.cluster), &objects.headless);
        self.apply(&build::service::bootstrap(&self.cluster), &objects.bootstrap);

        let set = build::stateful_set::build(&self.cluster, &self.image(identity), settings);
        self.apply(&set, &objects.stateful_set);
        match self.settled_set() {
            Some(live) if Manifest::new(&set).was_applied_to(live) => Ok(()),
            _ => Err(Progress::waiting(
                "Applying",
                format!("Applying StatefulSet {}.", set.name_any()),
            )),
        }
    }

    fn roll(&mut self, identity: &Identity) -> Result<(), Progress> {
        let roll = Roll {
            names: &self.cluster.names,
            replicas: self.cluster.resource.spec.replicas,
            voters: identity.voters,
            pods: &self.pods,
            brokers: self.observed.brokers.as_ref(),
        };
        let Some(pod) = roll.next()? else { return Ok(()) };
        self.actions.push(Action::Restart(pod.clone()));
        Err(Progress::waiting("Restarting", format!("Restarting pod {}.", pod.name)))
    }

    fn publish_listeners(&mut self) {
        let bootstrap_servers = self.cluster.names.bootstrap_address(PLAIN).to_string();
        self.report.facts.listeners =
            vec![ListenerStatus { name: PLAIN.name.to_owned(), bootstrap_servers }];
    }

    fn apply<K: Resource<DynamicType = ()> + Serialize>(&mut self, wanted: &K, live: &Option<K>) {
        let manifest = Manifest::new(wanted);
        if !live.as_ref().is_some_and(|live| manifest.holds_for(live)) {
            self.actions.push(Action::Apply(manifest.into()));
        }
    }

    fn image(&self, identity: &Identity) -> String {
        let (spec, options) = (&self.cluster.resource.spec, self.cluster.options);
        let tagged = |tag| format!("{}:{tag}", options.image_repository);
        (spec.image.clone())
            .or_else(|| spec.version.as_ref().map(tagged))
            .or_else(|| identity.image.clone())
            .unwrap_or_else(|| tagged(&options.image_tag))
    }

    /// The template's image, once every broker is ready on it. An image that never came up is not
    /// remembered, so taking it out of the spec goes back to the one before.
    fn running_image(&self) -> Option<String> {
        let spec = self.settled_set()?.spec.as_ref()?;
        let running = self.pods.iter().filter(|pod| pod.is_updated && pod.is_ready()).count();
        let image = spec.template.spec.as_ref()?.containers.first()?.image.clone();
        image.filter(|_| running > 0 && spec.replicas == Some(running as i32))
    }

    /// The StatefulSet, unless its status is still about an earlier template.
    fn settled_set(&self) -> Option<&StatefulSet> {
        self.observed.objects.stateful_set.as_ref().filter(|set| {
            set.status.as_ref().and_then(|it| it.observed_generation) == set.metadata.generation
        })
    }

    fn claims(&self) -> impl Iterator<Item = &PersistentVolumeClaim> {
        self.observed.objects.claims.iter().filter(|it| it.metadata.deletion_timestamp.is_none())
    }

    fn warnings(&self, identity: &Identity, settings: &Settings) -> Vec<String> {
        let mut warnings = settings.warnings.clone();
        if let Ok(brokers) = &self.observed.brokers {
            warnings.extend(safety::warnings(brokers, identity.voters));
        }
        // Kubernetes has spelt the template's size the way it spells the claims'.
        let set = self.observed.objects.stateful_set.as_ref().and_then(|set| set.spec.as_ref());
        if let Some(template) = set.and_then(|spec| spec.volume_claim_templates.as_ref()?.first()) {
            let differing = self.claims().filter(|claim| !build::claim::follows(claim, template));
            warnings.extend(differing.map(|claim| {
                format!("Claim {} keeps a size or class other than the spec's.", claim.name_any())
            }));
        }
        warnings
    }
}
