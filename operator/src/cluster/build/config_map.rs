//! What brokers read as they start.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::ConfigMap;

use super::Cluster;
use crate::cluster::identity::Identity;
use crate::cluster::settings::{FILE_NAME, Settings};

pub(in crate::cluster) fn config(cluster: &Cluster, settings: &Settings) -> ConfigMap {
    build(cluster, cluster.names.brokers(), [(FILE_NAME.to_owned(), settings.file.clone())].into())
}

/// Apart from the configuration, so that it can be written while the spec is not valid.
pub(in crate::cluster) fn identity(cluster: &Cluster, identity: &Identity) -> ConfigMap {
    build(cluster, cluster.names.identity(), identity.entries())
}

fn build(cluster: &Cluster, name: String, data: BTreeMap<String, String>) -> ConfigMap {
    ConfigMap { metadata: cluster.metadata(name), data: Some(data), ..Default::default() }
}
