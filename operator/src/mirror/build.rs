//! A mirror's ConfigMap and Deployment.

use std::collections::BTreeMap;

use k8s_openapi::api::apps::v1::{Deployment, DeploymentSpec};
use k8s_openapi::api::core::v1::*;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::api::ObjectMeta;
use kube::{Resource, ResourceExt};

use super::MIRROR_LABEL;
use super::access::Mount;
use crate::api::MirrorMaker;
use crate::manifest::digest;
use crate::{NAME, Options, pods};

pub(super) const CONTAINER: &str = "mirror";
/// On a pod: a digest of its spec and of all that it reads as it starts.
pub(super) const REVISION: &str = "klamm.dev/revision";

const CONFIG_VOLUME: &str = "config";
const CONFIG_MOUNT: &str = "/etc/klamm";
const FILE_NAME: &str = "mirror.properties";

/// What a worker is made from.
pub(super) struct Parts<'a> {
    pub image: String,
    pub file: String,
    pub mounts: Vec<Mount<'a>>,
    /// That of the target's brokers.
    pub pod_template: PodTemplateSpec,
}

pub(super) fn name(mirror: &MirrorMaker) -> String {
    format!("{}-{CONTAINER}", mirror.name_any())
}

pub(super) fn config_map(mirror: &MirrorMaker, parts: &Parts) -> ConfigMap {
    let data = Some([(FILE_NAME.to_owned(), parts.file.clone())].into());
    ConfigMap { metadata: metadata(mirror), data, ..Default::default() }
}

/// It is rolled, since an old pod on a node that is lost must not hold up a failover. Returns its
/// revision too.
pub(super) fn deployment(
    mirror: &MirrorMaker,
    options: &Options,
    parts: &Parts,
    replicas: i32,
) -> (Deployment, String) {
    let pod = pod(mirror, options, parts);
    let secrets = parts.mounts.iter().map(|it| &it.secret.metadata.resource_version);
    let revision = digest(&(&pod, &parts.file, Vec::from_iter(secrets)));
    let pod_metadata = ObjectMeta {
        labels: metadata(mirror).labels,
        annotations: Some([(REVISION.to_owned(), revision.clone())].into()),
        ..Default::default()
    };
    let spec = DeploymentSpec {
        replicas: Some(replicas),
        selector: LabelSelector { match_labels: Some(selector(mirror)), ..Default::default() },
        template: PodTemplateSpec { metadata: Some(pod_metadata), spec: Some(pod) },
        ..Default::default()
    };
    (Deployment { metadata: metadata(mirror), spec: Some(spec), status: None }, revision)
}

fn pod(mirror: &MirrorMaker, options: &Options, parts: &Parts) -> PodSpec {
    let config = pods::mounted_config_map(CONFIG_VOLUME, &name(mirror), CONFIG_MOUNT);
    let secrets = parts
        .mounts
        .iter()
        .map(|it| pods::mounted_secret(&it.volume, it.secret.name(), &it.path()));
    let (volumes, mounts) = [config].into_iter().chain(secrets).unzip();

    let given = mirror.spec.resources.clone();
    let requests = if given.is_empty() { Some(pods::small_requests()) } else { given.requests };
    let container = Container {
        name: CONTAINER.to_owned(),
        args: Some(vec!["mirror".into(), "run".into(), format!("{CONFIG_MOUNT}/{FILE_NAME}")]),
        env: Some(pods::logging(options).into_iter().collect()),
        ports: Some(vec![pods::metrics_port()]),
        volume_mounts: Some(mounts),
        resources: Some(ResourceRequirements { requests, limits: given.limits, claims: None }),
        readiness_probe: Some(pods::probe("/readyz", 1, 3)),
        liveness_probe: Some(pods::probe("/healthz", 10, 6)),
        ..pods::container(options, &parts.image)
    };
    PodSpec {
        volumes: Some(volumes),
        ..pods::beside_brokers(options, container, &parts.pod_template)
    }
}

fn selector(mirror: &MirrorMaker) -> BTreeMap<String, String> {
    [(MIRROR_LABEL.to_owned(), mirror.name_any())].into()
}

pub(super) fn metadata(mirror: &MirrorMaker) -> ObjectMeta {
    let common = [("name", "klamm"), ("component", CONTAINER), ("managed-by", NAME)];
    let mut labels = selector(mirror);
    labels.extend(common.map(|(key, it)| (format!("app.kubernetes.io/{key}"), it.to_owned())));
    ObjectMeta {
        name: Some(name(mirror)),
        namespace: mirror.namespace(),
        labels: Some(labels),
        owner_references: mirror.controller_owner_ref(&()).map(|owner| vec![owner]),
        ..Default::default()
    }
}
