//! How clients reach a cluster: the Services of its listeners, and the addresses that these give.
//!
//! Services come first. Once each has its address, those are published for the pods to read as they
//! start (see [`crate::advertise`]), and only then may the StatefulSet change. A broker that
//! advertises anything else is restarted.

mod addresses;
mod nodes;
mod observe;
mod service;
#[cfg(test)]
mod tests;

use k8s_openapi::api::core::v1::PodTemplateSpec;

pub(super) use self::addresses::Addresses;
pub(crate) use self::nodes::Nodes;
pub(super) use self::observe::{Observed, observe};
pub(super) use self::service::services;
use super::build::Cluster;
use crate::api::Listener;
use crate::manifest::digest;
use crate::pods;

/// Holds the name of the listener that a Service is for.
const LISTENER_LABEL: &str = "klamm.dev/listener";
/// A digest of what a broker reads of its listeners as it starts.
pub(super) const LISTENERS_ANNOTATION: &str = "klamm.dev/listeners";

const BOOK_VOLUME: &str = "addresses";
const BOOK_MOUNT: &str = "/etc/klamm-addresses";
const BOOK_FILE: &str = "addresses.json";

/// Addresses, certificates and peers are not part of it, so changing them makes no new revision.
pub(super) fn revision(listeners: &[Listener]) -> String {
    let mut parts = Vec::from_iter(listeners.iter().map(|it| {
        (&it.name, it.port, it.has_services(), it.tls, format!("{:?}", it.authentication()))
    }));
    parts.sort();
    digest(&parts)
}

/// The label by which a listener's Services pick pods. Otherwise a listener that is exposed and secured
/// in one edit would lead strangers to the pods that have yet to restart.
fn protection(listener: &Listener) -> (String, String) {
    let label = format!("listener.klamm.dev/{}", listener.name);
    (label, format!("{}.{:?}", listener.protocol(), listener.authentication()))
}

/// Has the brokers' pods restart when their listeners change, and learn their addresses as they start.
pub(super) fn equip(cluster: &Cluster, template: &mut PodTemplateSpec) {
    let listeners = &cluster.resource.spec.listeners;
    let metadata = template.metadata.get_or_insert_default();
    let exposed = listeners.iter().filter(|listener| listener.has_services());
    metadata.labels.get_or_insert_default().extend(exposed.map(protection));
    let annotations = metadata.annotations.get_or_insert_default();
    annotations.insert(LISTENERS_ANNOTATION.to_owned(), revision(listeners));

    let pod = template.spec.get_or_insert_default();
    let has_services = listeners.iter().any(Listener::has_services);
    let Some(container) = pod.containers.first_mut().filter(|_| has_services) else { return };
    let book = format!("--addresses={BOOK_MOUNT}/{BOOK_FILE}");
    let wrapper = ["klamm-operator", "advertise", &book, "--"].map(str::to_owned);
    container.command.get_or_insert_default().splice(..0, wrapper);
    let place = [("NODE_NAME", "spec.nodeName"), ("HOST_IP", "status.hostIP")];
    let variables = place.map(|(name, path)| pods::field_variable(name, path));
    container.env.get_or_insert_default().extend(variables);
    let (volume, mount) =
        pods::mounted_config_map(BOOK_VOLUME, &cluster.names.addresses(), BOOK_MOUNT);
    container.volume_mounts.get_or_insert_default().push(mount);
    pod.volumes.get_or_insert_default().push(volume);
}
