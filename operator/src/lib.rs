//! Runs Klamm on Kubernetes: a `KafkaCluster` becomes brokers, and a `Topic` a topic on them.
//!
//! Each resource is reconciled in the same steps. *Observe* reads Kubernetes and the brokers.
//! *Plan* is a pure function from the spec and that observation to a list of actions. *Act* carries
//! them out, and *report* writes the status. Nothing is remembered from one pass to the next, so the
//! operator may die at any point, and a pass that finds nothing to do writes nothing.
//!
//! Brokers are reached only through `klamm_client`, and never depend on the operator.

mod api;
mod cluster;
mod context;
mod error;
mod options;
mod overrides;
mod progress;
mod report;
mod topic;

use std::sync::Arc;

use crate::context::Context;
pub use crate::options::Options;

/// The operator's name as a field manager, a reporter of events and a Kafka client.
const NAME: &str = "klamm-operator";

/// Reconciles resources in every namespace until SIGTERM or SIGINT.
pub async fn run(client: kube::Client, options: Options) {
    tracing::info!(version = env!("CARGO_PKG_VERSION"), "watching all namespaces");
    let context = Arc::new(Context { client, options });
    tokio::join!(cluster::run(context.clone()), topic::run(context));
}
