//! Reconciles a `Topic` into a topic of its cluster.

mod act;
mod observe;
mod plan;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, stream};
use klamm_client::Admin;
use kube::core::DeserializeGuard;
use kube::runtime::Controller;
use kube::runtime::controller::{self, Action};
use kube::runtime::reflector::ObjectRef;

use self::plan::Plan;
use crate::api::{Topic, TopicFacts};
use crate::cluster::news::News;
use crate::context::{Context, log_outcome};
use crate::error::Error;
use crate::pass::{Reconciled, reconcile};
use crate::progress::{CLUSTER_NOT_FOUND, CLUSTER_NOT_READY, Progress};
use crate::report::Report;
use crate::watch::Changes;

/// Brokers cannot be watched, so a topic that is on its way is asked after again this soon.
const POLL: Duration = Duration::from_secs(2);
/// How soon a promotion is noticed.
const MIRROR_POLL: Duration = Duration::from_secs(10);
/// How long a change made behind the operator's back may last.
const RESYNC: Duration = Duration::from_secs(60);
/// Also bounds the connections to brokers.
const CONCURRENCY: u16 = 16;

type Watched = DeserializeGuard<Topic>;

pub(crate) async fn run(context: Arc<Context>, changes: Changes<Watched>, clusters: News) {
    let topics = context.topics.clone();
    let members = clusters.flat_map(move |cluster| {
        let cluster = (cluster.namespace.as_deref().unwrap_or_default(), &*cluster.name);
        let members =
            topics.state_filter(|it| it.0.as_ref().is_ok_and(|it| it.cluster() == cluster));
        stream::iter(members).map(|topic| ObjectRef::from_obj(&*topic))
    });
    Controller::for_stream(changes, context.topics.clone())
        .reconcile_on(members)
        .with_config(controller::Config::default().concurrency(CONCURRENCY))
        .run(reconcile, |_, _, _| Action::requeue(POLL), context)
        .for_each(log_outcome)
        .await;
}

impl Reconciled<TopicFacts> for Topic {
    const IS_FINALIZED: bool = true;

    /// A change to the topic takes effect at once, so it is looked at again before anything is reported.
    /// That halves the writes to Kubernetes.
    async fn converge(
        &self,
        context: &Context,
        report: &mut Report<TopicFacts>,
    ) -> Result<(), Error> {
        let (mut observed, admin) = observe::observe(context, self).await?;
        let mut plan = plan::plan(self, &observed);
        if !plan.actions.is_empty() && plan.actions.iter().all(plan::Action::is_on_brokers) {
            carry_out(context, self, &admin, plan, report).await?;
            observed.refresh(&admin, self).await;
            plan = plan::plan(self, &observed);
        }
        carry_out(context, self, &admin, plan, report).await
    }

    fn pause(report: &Report<TopicFacts>) -> Duration {
        match report.progress {
            // Clusters are watched, so a thousand topics need not keep asking after one.
            Progress::Waiting { reason: CLUSTER_NOT_FOUND | CLUSTER_NOT_READY, .. } => RESYNC,
            Progress::Waiting { .. } => POLL,
            _ if report.facts.mirror_of.is_some() => MIRROR_POLL,
            Progress::Ready | Progress::Stalled { .. } | Progress::Suspended { .. } => RESYNC,
        }
    }
}

async fn carry_out(
    context: &Context,
    topic: &Topic,
    admin: &Admin,
    plan: Plan,
    report: &mut Report<TopicFacts>,
) -> Result<(), Error> {
    *report = plan.report;
    for action in plan.actions {
        act::act(context, topic, admin, action).await?;
    }
    Ok(())
}
