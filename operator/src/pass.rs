//! One pass over a resource, as far as it is the same for every kind.

use std::sync::Arc;
use std::time::{Duration, Instant};

use kube::core::DeserializeGuard;
use kube::core::object::HasStatus;
use kube::runtime::controller::Action;
use serde::Serialize;

use crate::api::Status;
use crate::context::Context;
use crate::error::Error;
use crate::report::{self, Report};
use crate::watch::Watchable;

/// One of Klamm's kinds, whose status has these `Facts`.
pub(crate) trait Reconciled<Facts>: Watchable + HasStatus<Status = Status<Facts>> {
    /// Whether one that is being deleted gets passes. Otherwise Kubernetes deletes what it owns.
    const IS_FINALIZED: bool;

    /// Observes, plans and acts. Until there is a plan, `report` says what was last reported.
    fn converge(
        &self,
        context: &Context,
        report: &mut Report<Facts>,
    ) -> impl Future<Output = Result<(), Error>> + Send;

    /// How long until the next pass, if nothing that is watched changes.
    fn pause(report: &Report<Facts>) -> Duration;
}

pub(crate) async fn reconcile<K, Facts>(
    watched: Arc<DeserializeGuard<K>>,
    context: Arc<Context>,
) -> kube::Result<Action>
where
    K: Reconciled<Facts>,
    Facts: Clone + Default + PartialEq + Serialize,
{
    let resource = match &watched.0 {
        Ok(resource) if !K::IS_FINALIZED && resource.meta().deletion_timestamp.is_some() => {
            return Ok(Action::await_change());
        }
        Ok(resource) => resource,
        Err(invalid) => {
            report::undecodable(&context, &*watched, &invalid.error).await;
            return Ok(Action::await_change());
        }
    };
    let (mut report, began) = (Report::last(resource), Instant::now());
    let outcome = resource.converge(&context, &mut report).await;
    report.conclude(&context, resource, outcome, began).await?;
    Ok(Action::requeue(K::pause(&report)))
}
