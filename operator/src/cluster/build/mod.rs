//! The objects of a cluster, with one module for each kind. Building needs no client.

pub(super) mod claim;
pub(super) mod config_map;
pub(super) mod disruption_budget;
pub(super) mod service;
pub(super) mod stateful_set;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::api::ObjectMeta;
use kube::{Resource, ResourceExt};

use super::names::Names;
use crate::Options;
use crate::api::KafkaCluster;

/// What every builder is given.
pub(super) struct Cluster<'a> {
    pub resource: &'a KafkaCluster,
    pub names: Names,
    pub options: &'a Options,
}

impl Cluster<'_> {
    /// For an object that is deleted with the cluster.
    fn metadata(&self, name: String) -> ObjectMeta {
        ObjectMeta {
            name: Some(name),
            namespace: self.resource.namespace(),
            labels: Some(self.names.labels()),
            owner_references: self.resource.controller_owner_ref(&()).map(|owner| vec![owner]),
            ..Default::default()
        }
    }

    fn selector(&self) -> LabelSelector {
        LabelSelector { match_labels: Some(self.names.selector()), ..Default::default() }
    }
}
