//! How the operator proves itself to brokers.

use std::collections::HashMap;

use klamm_client::Admin;
use klamm_security::{ClientSecurity, Identity, Pem, TlsConfig, TlsConnector};
use klamm_wire::Address;
use kube::ResourceExt;
use kube::runtime::reflector::ObjectRef;
use parking_lot::Mutex;

use crate::NAME;
use crate::api::KafkaCluster;
use crate::cluster::{Names, Role};
use crate::context::Context;
use crate::secret::{CERTIFICATE, KEY, Secret, TRUST};

/// Spares a thousand topics from each reading the operator's Secret. By the cluster's namespace and
/// name, each with the revision of the certificates that it was made from.
#[derive(Default)]
pub(crate) struct Connectors(Mutex<HashMap<(String, String), (String, ClientSecurity)>>);

/// A super user's client for the brokers' replication listeners.
pub(crate) async fn connect(context: &Context, cluster: &KafkaCluster) -> kube::Result<Admin> {
    // Always in the same order, so that a pass mostly asks the broker that made the last change.
    let brokers = Role::Broker.nodes(cluster.spec.replicas);
    let addresses = Names::new(cluster, &context.options).admin_addresses(brokers);
    Ok(admin(client_security(context, cluster).await?, addresses))
}

/// The same for `addresses`, and a caller that has just read the operator's Secret.
pub(in crate::cluster) fn admin_from(secret: Option<&Secret>, addresses: Vec<Address>) -> Admin {
    admin(secret.and_then(security), addresses)
}

/// `None` until the operator has a certificate for the cluster.
async fn client_security(
    context: &Context,
    cluster: &KafkaCluster,
) -> kube::Result<Option<ClientSecurity>> {
    let facts = cluster.status.as_ref().and_then(|status| status.facts.certificates.as_ref());
    let Some(revision) = facts.map(|facts| &facts.revision) else { return Ok(None) };
    let key = (cluster.namespace().unwrap_or_default(), cluster.name_any());
    let known = context.connectors.0.lock().get(&key).cloned();
    if let Some((_, security)) = known.filter(|(made_from, _)| made_from == revision) {
        return Ok(Some(security));
    }

    let name = Names::new(cluster, &context.options).operator_certificate();
    let found = Secret::read(&context.beside(cluster), &name).await?.as_ref().and_then(security);
    let mut known = context.connectors.0.lock();
    known.retain(|(namespace, name), _| {
        context.clusters.get(&ObjectRef::new(name).within(namespace)).is_some()
    });
    known.extend(found.clone().map(|security| (key, (revision.clone(), security))));
    Ok(found)
}

/// Without a certificate there is nowhere to go, and each call says so.
fn admin(security: Option<ClientSecurity>, addresses: Vec<Address>) -> Admin {
    match security {
        Some(security) => Admin::secure(addresses, NAME, security),
        None => Admin::new(Vec::new(), NAME),
    }
}

/// A Secret that is damaged is written afresh by the cluster's next pass.
fn security(secret: &Secret) -> Option<ClientSecurity> {
    let pem = |name| Some(Pem::Text(secret.files.text(name)?.to_owned().into()));
    let config = TlsConfig {
        identity: Some(Identity { key: pem(KEY)?, chain: pem(CERTIFICATE)? }),
        trust: Some(pem(TRUST)?),
        ..Default::default()
    };
    Some(ClientSecurity { tls: Some(TlsConnector::new(&config).ok()?), sasl: None })
}
