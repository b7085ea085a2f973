//! Reconciles a `MirrorMaker` into a Deployment of workers, and tells what they say.
//!
//! The workers do everything to the clusters, a promotion included, so none of it needs the operator.

mod access;
mod build;
mod file;
mod observe;
mod plan;
mod summary;
#[cfg(test)]
mod tests;
mod workers;

use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, stream};
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{ConfigMap, Pod};
use kube::ResourceExt;
use kube::core::{DeserializeGuard, PartialObjectMeta};
use kube::runtime::controller::{self, Action};
use kube::runtime::reflector::ObjectRef;
use kube::runtime::{Controller, watcher};

use crate::api::{MirrorFacts, MirrorMaker};
use crate::cluster::news::News;
use crate::context::{Context, log_outcome};
use crate::error::Error;
use crate::pass::{Reconciled, reconcile};
use crate::progress::Progress;
use crate::report::Report;
use crate::watch::Changes;

/// Holds the mirror's name.
pub(crate) const MIRROR_LABEL: &str = "klamm.dev/mirror";

/// Workers cannot be watched, so a mirror that is on its way is asked after again this soon.
const POLL: Duration = Duration::from_secs(1);
/// How long a problem, or a change to a Secret, may go unnoticed.
const RESYNC: Duration = Duration::from_secs(5);
const DEBOUNCE: Duration = Duration::from_millis(100);
const CONCURRENCY: u16 = 8;

type Watched = DeserializeGuard<MirrorMaker>;

pub(crate) async fn run(context: Arc<Context>, changes: Changes<Watched>, clusters: News) {
    let mirrors = context.mirrors.clone();
    let affected = clusters.flat_map(move |cluster| {
        let names_it = |mirror: &MirrorMaker| {
            mirror.metadata.namespace == cluster.namespace
                && mirror.sides().iter().any(|side| side.cluster_name() == Some(&cluster.name))
        };
        let affected = mirrors.state_filter(|it| it.0.as_ref().is_ok_and(names_it));
        stream::iter(affected).map(|mirror| ObjectRef::from_obj(&*mirror))
    });
    let ours = watcher::Config::default().labels(MIRROR_LABEL);
    Controller::for_stream(changes, context.mirrors.clone())
        .reconcile_on(affected)
        .watches_stream(context.changes(&ours), mirror_of::<Deployment>)
        .watches_stream(context.changes(&ours), mirror_of::<ConfigMap>)
        .watches_stream(context.changes(&ours), mirror_of::<Pod>)
        .with_config(controller::Config::default().debounce(DEBOUNCE).concurrency(CONCURRENCY))
        .run(reconcile, |_, _, _| Action::requeue(RESYNC), context)
        .for_each(log_outcome)
        .await;
}

fn mirror_of<K: kube::Resource>(object: PartialObjectMeta<K>) -> Option<ObjectRef<Watched>> {
    Some(ObjectRef::new(object.labels().get(MIRROR_LABEL)?).within(&object.namespace()?))
}

impl Reconciled<MirrorFacts> for MirrorMaker {
    // Kubernetes deletes the workers, and the copies stay as they are.
    const IS_FINALIZED: bool = false;

    async fn converge(
        &self,
        context: &Context,
        report: &mut Report<MirrorFacts>,
    ) -> Result<(), Error> {
        let observed = observe::observe(context, self).await?;
        let plan = plan::plan(self, &context.options, &observed);
        *report = plan.report;
        for manifest in plan.manifests {
            context.election.confirm().await;
            manifest.apply(&context.client).await?;
        }
        Ok(())
    }

    fn pause(report: &Report<MirrorFacts>) -> Duration {
        match report.progress {
            Progress::Waiting { .. } => POLL,
            Progress::Ready | Progress::Stalled { .. } | Progress::Suspended { .. } => RESYNC,
        }
    }
}
