//! Reconciles a `KafkaUser` into a credential, ACLs, quotas and a Secret.

mod act;
mod configuration;
mod observe;
mod password;
mod plan;
mod rules;
mod secret;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, stream};
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use kube::core::{DeserializeGuard, PartialObjectMeta};
use kube::runtime::controller::{self, Action};
use kube::runtime::reflector::{ObjectRef, Store};
use kube::runtime::{Controller, watcher};

use crate::api::{KafkaUser, UserFacts};
use crate::cluster::client_ca_name;
use crate::cluster::news::News;
use crate::context::{Context, log_outcome};
use crate::error::Error;
use crate::pass::{Reconciled, reconcile};
use crate::progress::{CLUSTER_NOT_FOUND, CLUSTER_NOT_READY, Progress, SECRET_NOT_FOUND};
use crate::report::Report;
use crate::watch::Changes;

/// Brokers cannot be watched, so a user that is on its way is asked after again this soon.
const POLL: Duration = Duration::from_secs(2);
/// How long a change made behind the operator's back may last.
const RESYNC: Duration = Duration::from_secs(60);
/// Also bounds the connections to brokers.
const CONCURRENCY: u16 = 8;
/// `kubectl apply` copies a Secret's data into its metadata, so even a page of that can be large.
const SECRETS_PAGE_SIZE: u32 = 50;

type Watched = DeserializeGuard<KafkaUser>;

pub(crate) async fn run(context: Arc<Context>, changes: Changes<Watched>, clusters: News) {
    let (for_clusters, for_secrets) = (context.users.clone(), context.users.clone());
    let members = clusters.flat_map(move |cluster| {
        let is_member = |user: &KafkaUser| user.spec.cluster.name == cluster.name;
        stream::iter(find(&for_clusters, cluster.namespace.as_deref(), is_member))
    });
    // A password may be in any Secret. Only the metadata is watched, and none is kept.
    let secrets = context.changes(&watcher::Config::default().page_size(SECRETS_PAGE_SIZE));
    Controller::for_stream(changes, context.users.clone())
        .reconcile_on(members)
        .watches_stream(secrets, move |secret: PartialObjectMeta<Secret>| {
            let (namespace, name) = (secret.metadata.namespace.as_deref(), secret.name_any());
            find(&for_secrets, namespace, |user| reads(user, &name))
        })
        .with_config(controller::Config::default().concurrency(CONCURRENCY))
        .run(reconcile, |_, _, _| Action::requeue(POLL), context)
        .for_each(log_outcome)
        .await;
}

fn find(
    users: &Store<Watched>,
    namespace: Option<&str>,
    is_wanted: impl Fn(&KafkaUser) -> bool,
) -> Vec<ObjectRef<Watched>> {
    let is_found =
        |user: &KafkaUser| user.metadata.namespace.as_deref() == namespace && is_wanted(user);
    let found = users.state_filter(|watched| watched.0.as_ref().is_ok_and(is_found));
    found.iter().map(|user| ObjectRef::from_obj(&**user)).collect()
}

fn reads(user: &KafkaUser, secret: &str) -> bool {
    user.secret_name() == secret
        || user.spec.authentication.password_secret.as_ref().is_some_and(|it| it.name == secret)
        || client_ca_name(&user.spec.cluster.name) == secret
}

impl Reconciled<UserFacts> for KafkaUser {
    const IS_FINALIZED: bool = true;

    async fn converge(
        &self,
        context: &Context,
        report: &mut Report<UserFacts>,
    ) -> Result<(), Error> {
        let (observed, admin) = observe::observe(context, self).await?;
        let plan = plan::plan(self, &observed);
        *report = plan.report;
        for action in plan.actions {
            act::act(context, self, &admin, action).await?;
        }
        Ok(())
    }

    fn pause(report: &Report<UserFacts>) -> Duration {
        match report.progress {
            // Clusters and Secrets are watched.
            Progress::Waiting {
                reason: CLUSTER_NOT_FOUND | CLUSTER_NOT_READY | SECRET_NOT_FOUND,
                ..
            } => RESYNC,
            Progress::Waiting { .. } => POLL,
            Progress::Ready | Progress::Stalled { .. } | Progress::Suspended { .. } => RESYNC,
        }
    }
}
