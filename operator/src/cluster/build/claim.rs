//! The brokers' claims. The StatefulSet makes them; the operator adds only to their metadata.

use k8s_openapi::api::core::v1::{
    PersistentVolumeClaim, PersistentVolumeClaimSpec, VolumeResourceRequirements,
};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use kube::api::ObjectMeta;
use kube::{Resource, ResourceExt};

use super::Cluster;
use crate::cluster::identity::Identity;
use crate::cluster::names::DATA_VOLUME;

/// Immutable in a StatefulSet, so it holds nothing that may change. Claims get the selector's labels.
pub(super) fn template(cluster: &Cluster) -> PersistentVolumeClaim {
    let storage = &cluster.resource.spec.storage;
    let requests = [("storage".to_owned(), Quantity(storage.size.clone()))];
    PersistentVolumeClaim {
        metadata: ObjectMeta { name: Some(DATA_VOLUME.to_owned()), ..Default::default() },
        spec: Some(PersistentVolumeClaimSpec {
            access_modes: Some(vec!["ReadWriteOnce".to_owned()]),
            storage_class_name: storage.class_name.clone(),
            resources: Some(VolumeResourceRequirements {
                requests: Some(requests.into()),
                limits: None,
            }),
            ..Default::default()
        }),
        status: None,
    }
}

/// The operator's part of `claim`: the cluster's identity, and whether it goes with the cluster.
pub(in crate::cluster) fn marked(
    cluster: &Cluster,
    claim: &PersistentVolumeClaim,
    identity: &Identity,
) -> PersistentVolumeClaim {
    let goes = cluster.resource.spec.storage.delete_with_cluster;
    let owner = cluster.resource.owner_ref(&()).filter(|_| goes);
    let metadata = ObjectMeta {
        name: Some(claim.name_any()),
        namespace: claim.namespace(),
        // Makes the apply fail, and not create a claim, if this one has just been deleted.
        uid: claim.uid(),
        annotations: Some(identity.annotations()),
        owner_references: owner.map(|owner| vec![owner]),
        ..Default::default()
    };
    PersistentVolumeClaim { metadata, ..Default::default() }
}

/// Whether `claim` has the template's size and class. One from an earlier cluster may not.
pub(in crate::cluster) fn follows(
    claim: &PersistentVolumeClaim,
    template: &PersistentVolumeClaim,
) -> bool {
    claim.spec.as_ref().zip(template.spec.as_ref()).is_some_and(|(claim, template)| {
        let class = &template.storage_class_name;
        claim.resources == template.resources
            && (class.is_none() || *class == claim.storage_class_name)
    })
}
