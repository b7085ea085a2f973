//! Runs Klamm on Kubernetes: a `KafkaCluster` becomes brokers, a `Topic` a topic on them, a
//! `KafkaUser` one of their users, and a `MirrorMaker` the workers that copy topics to them.
//!
//! Each resource is reconciled in the same steps. *Observe* reads Kubernetes and the brokers.
//! *Plan* is a pure function from the spec and that observation to a list of actions. *Act* carries
//! them out, and *report* writes the status. A pass leaves nothing behind in memory but caches, so
//! the operator may die at any point, and a pass that finds nothing to do writes nothing.
//!
//! Requests reach brokers only through `klamm_client`; the probes of their certificates end at the
//! TLS handshake. Brokers never depend on the operator.

mod advertise;
mod api;
mod cluster;
mod context;
mod election;
mod error;
mod finalizer;
mod manifest;
mod metrics;
mod mirror;
mod options;
mod overrides;
mod pass;
mod pki;
mod pods;
mod progress;
mod properties;
mod quantity;
mod report;
mod secret;
mod topic;
mod user;
mod watch;

use std::sync::Arc;

pub use crate::advertise::Advertise;
use crate::context::Context;
pub use crate::election::Deposed;
use crate::election::Election;
pub use crate::metrics::Metrics;
pub use crate::options::Options;

/// The operator's name as a field manager, a reporter of events and a Kafka client.
const NAME: &str = "klamm-operator";

/// Waits to be elected, and then reconciles resources, until `stop` resolves. The process must end
/// when this returns: passes are cut short wherever they are.
pub async fn run(
    client: kube::Client,
    options: Options,
    metrics: Arc<Metrics>,
    stop: impl Future<Output = ()>,
) -> Result<(), Deposed> {
    tracing::info!(version = env!("CARGO_PKG_VERSION"), namespaces = ?options.namespaces, "started");
    let election = Arc::new(Election::new(client.clone(), &options));
    let lead = async {
        election.win().await;
        tokio::select! {
            deposed = election.hold() => Err(deposed),
            () = reconcile(client, options, election.clone(), metrics) => Ok(()),
        }
    };
    tokio::select! {
        outcome = lead => outcome?,
        () = stop => {}
    }
    election.resign().await;
    Ok(())
}

async fn reconcile(
    client: kube::Client,
    options: Options,
    election: Arc<Election>,
    metrics: Arc<Metrics>,
) {
    let (clusters, cluster_changes) = watch::resources(&client, &options);
    let (topics, topic_changes) = watch::resources(&client, &options);
    let (users, user_changes) = watch::resources(&client, &options);
    let (mirrors, mirror_changes) = watch::resources(&client, &options);
    metrics.watch(&clusters);
    metrics.watch(&topics);
    metrics.watch(&users);
    metrics.watch(&mirrors);
    let (connectors, nodes) = Default::default();
    let context = Arc::new(Context {
        client,
        options,
        election,
        metrics,
        clusters,
        topics,
        users,
        mirrors,
        connectors,
        nodes,
    });
    let (cluster_changes, [for_topics, for_users, for_mirrors]) =
        cluster::news::tap(cluster_changes, context.clusters.clone());
    tokio::join!(
        cluster::run(context.clone(), cluster_changes),
        topic::run(context.clone(), topic_changes, for_topics),
        user::run(context.clone(), user_changes, for_users),
        mirror::run(context.clone(), mirror_changes, for_mirrors),
    );
}
