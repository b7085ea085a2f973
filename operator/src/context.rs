//! What every reconcile is given.

use k8s_openapi::NamespaceResourceScope;
use kube::runtime::{controller, watcher};
use kube::{Api, Client, Resource, ResourceExt};
use tracing::{debug, warn};

use crate::Options;

pub(crate) struct Context {
    pub client: Client,
    pub options: Options,
}

/// A kind of object that lives in a namespace and is known at compile time.
pub(crate) trait Namespaced:
    Resource<Scope = NamespaceResourceScope, DynamicType = ()>
{
}

impl<K: Resource<Scope = NamespaceResourceScope, DynamicType = ()>> Namespaced for K {}

impl Context {
    /// The objects of one kind in the namespace of `neighbour`.
    pub(crate) fn beside<K: Namespaced>(&self, neighbour: &impl Namespaced) -> Api<K> {
        Api::namespaced(self.client.clone(), &neighbour.namespace().unwrap_or_default())
    }
}

/// Logs what a controller yields. It goes on after each of these by itself.
pub(crate) async fn log_outcome<T>(
    outcome: Result<T, controller::Error<kube::Error, watcher::Error>>,
) {
    match outcome {
        Ok(_) => {}
        // The objects of a deleted resource outlast it for a moment.
        Err(error @ controller::Error::ObjectNotFound(_)) => debug!("{error}"),
        Err(error) => warn!("{error}"),
    }
}
