//! Reconciles a `KafkaCluster` into StatefulSets, the objects around them, and partitions in place.

mod act;
mod brokers;
mod build;
mod factors;
mod identity;
mod image_check;
mod levels;
mod listeners;
mod names;
pub(crate) mod news;
mod observe;
mod ownership;
mod plan;
mod pod;
mod pool;
mod roll;
mod safety;
mod scale;
mod schedule;
pub(crate) mod security;
mod settings;
#[cfg(test)]
mod tests;
mod volumes;

use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use k8s_openapi::api::apps::v1::{Deployment, StatefulSet};
use k8s_openapi::api::core::v1::{ConfigMap, PersistentVolumeClaim, Pod, Secret, Service};
use k8s_openapi::api::networking::v1::NetworkPolicy;
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use kube::ResourceExt;
use kube::core::{DeserializeGuard, PartialObjectMeta};
use kube::runtime::controller::{self, Action};
use kube::runtime::reflector::ObjectRef;
use kube::runtime::{Controller, watcher};

pub(crate) use self::build::pod_template;
pub(crate) use self::listeners::Nodes;
pub(crate) use self::names::{METRICS, Names, client_ca_name};
pub(crate) use self::pod::why_not_running;
pub(crate) use self::pool::Role;
use crate::api::{ClusterFacts, KafkaCluster};
use crate::context::{Context, log_outcome};
use crate::error::Error;
use crate::pass::{Reconciled, reconcile};
use crate::progress::Progress;
use crate::report::Report;
use crate::watch::Changes;

/// Brokers cannot be watched, so a cluster that is on its way is asked again this soon.
const POLL: Duration = Duration::from_secs(1);
/// How stale the disruption budget may be, when an ISR shrinks with no pod changing.
const RESYNC: Duration = Duration::from_secs(10);
/// Pods change in bursts, and one pass serves a whole burst.
const DEBOUNCE: Duration = Duration::from_millis(100);
const CONCURRENCY: u16 = 16;

pub(crate) type Watched = DeserializeGuard<KafkaCluster>;

pub(crate) async fn run(context: Arc<Context>, changes: Changes<Watched>) {
    let ours = watcher::Config::default().labels(names::CLUSTER_LABEL);
    Controller::for_stream(changes, context.clusters.clone())
        .watches_stream(context.changes(&ours), cluster_of::<StatefulSet>)
        .watches_stream(context.changes(&ours), cluster_of::<Deployment>)
        .watches_stream(context.changes(&ours), cluster_of::<Pod>)
        .watches_stream(context.changes(&ours), cluster_of::<PersistentVolumeClaim>)
        .watches_stream(context.changes(&ours), cluster_of::<Service>)
        .watches_stream(context.changes(&ours), cluster_of::<ConfigMap>)
        .watches_stream(context.changes(&ours), cluster_of::<Secret>)
        .watches_stream(context.changes(&ours), cluster_of::<NetworkPolicy>)
        .watches_stream(context.changes(&ours), cluster_of::<PodDisruptionBudget>)
        .with_config(controller::Config::default().debounce(DEBOUNCE).concurrency(CONCURRENCY))
        .run(reconcile, |_, _, _| Action::requeue(RESYNC), context)
        .for_each(log_outcome)
        .await;
}

fn cluster_of<K>(object: PartialObjectMeta<K>) -> Option<ObjectRef<Watched>>
where
    K: kube::Resource,
{
    let name = object.labels().get(names::CLUSTER_LABEL)?;
    Some(ObjectRef::new(name).within(&object.namespace()?))
}

impl Reconciled<ClusterFacts> for KafkaCluster {
    const IS_FINALIZED: bool = false;

    async fn converge(
        &self,
        context: &Context,
        report: &mut Report<ClusterFacts>,
    ) -> Result<(), Error> {
        let (observed, admin) = observe::observe(context, self).await?;
        let plan = plan::plan(self, &context.options, &observed);
        *report = plan.report;
        act::act(context, self, &admin, plan.actions).await
    }

    fn pause(report: &Report<ClusterFacts>) -> Duration {
        match report.progress {
            Progress::Waiting { .. } => POLL,
            Progress::Ready | Progress::Stalled { .. } | Progress::Suspended { .. } => RESYNC,
        }
    }
}
