//! The pods of brokers, and of dedicated controllers.
//!
//! Any change to the pod template restarts every broker, so it must depend on neither the number of
//! brokers nor the operator's version.

use k8s_openapi::DeepMerge;
use k8s_openapi::api::apps::v1::{StatefulSet, StatefulSetSpec, StatefulSetUpdateStrategy};
use k8s_openapi::api::core::v1::*;
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;

use super::{Cluster, claim, config_map};
use crate::api::Resources;
use crate::cluster::identity::CLUSTER_ID;
use crate::cluster::names::{self, KAFKA, METRICS};
use crate::cluster::pool::{Pool, Role};
use crate::cluster::settings::{self, CONTROLLERS_FILE_NAME, FILE_NAME, Settings};
use crate::cluster::{listeners, security, volumes};
use crate::manifest::digest;
use crate::pods;

const CONFIG_VOLUME: &str = "config";
const CONFIG_MOUNT: &str = "/etc/klamm";
/// A digest of the settings that need a restart, so that changing one makes a new revision.
const CONFIG_ANNOTATION: &str = "klamm.dev/config";
const RESTART_ANNOTATION: &str = "klamm.dev/restarted-at";
const ZONE_LABEL: &str = "topology.kubernetes.io/zone";
/// The image's user and group.
const NONROOT: i64 = 65532;
/// Time to hand over leadership and to flush a large page cache to a slow disk.
const GRACE_PERIOD_SECONDS: i64 = 120;

pub(in crate::cluster) fn build(
    cluster: &Cluster,
    Pool { role, size, .. }: Pool,
    image: &str,
    settings: &Settings,
) -> StatefulSet {
    let claims = volumes::of(cluster.resource, role).iter().map(claim::template).collect();
    let spec = StatefulSetSpec {
        replicas: Some(if cluster.is_stopped { 0 } else { size }),
        selector: cluster.selector(role),
        service_name: Some(cluster.names.pool(role)),
        // No broker is ready before a quorum of them runs.
        pod_management_policy: Some("Parallel".to_owned()),
        // Only the operator knows which broker may stop.
        update_strategy: Some(StatefulSetUpdateStrategy {
            type_: Some("OnDelete".to_owned()),
            rolling_update: None,
        }),
        template: template(cluster, role, image, settings),
        volume_claim_templates: Some(claims),
        ..Default::default()
    };
    StatefulSet { metadata: cluster.pool_metadata(role), spec: Some(spec), status: None }
}

/// The spec's `podTemplate` beats all but the labels and annotations that the operator goes by.
fn template(cluster: &Cluster, role: Role, image: &str, settings: &Settings) -> PodTemplateSpec {
    let mut template = PodTemplateSpec { metadata: None, spec: Some(pod(cluster, role, image)) };
    security::equip(cluster, &mut template);
    if role == Role::Broker {
        listeners::equip(cluster, &mut template);
    }
    template.merge_from(settings.pod_template.clone());
    let metadata = template.metadata.get_or_insert_default();
    metadata.labels.get_or_insert_default().extend(cluster.names.labels(role));
    let annotations = metadata.annotations.get_or_insert_default();
    annotations.insert(CONFIG_ANNOTATION.into(), digest(&settings.read_at_start));
    let restarted_at = Some(&cluster.resource.spec.restarted_at).filter(|text| !text.is_empty());
    annotations.extend(restarted_at.map(|text| (RESTART_ANNOTATION.into(), text.clone())));
    template
}

fn pod(cluster: &Cluster, role: Role, image: &str) -> PodSpec {
    let secrets = &cluster.options.image_pull_secrets;
    let secrets = secrets.iter().map(|name| LocalObjectReference { name: name.clone() });
    let config = ConfigMapVolumeSource { name: cluster.names.brokers(), ..Default::default() };
    PodSpec {
        containers: vec![container(cluster, role, image)],
        volumes: Some(vec![Volume {
            name: CONFIG_VOLUME.to_owned(),
            config_map: Some(config),
            ..Default::default()
        }]),
        affinity: Some(apart(cluster, role)),
        topology_spread_constraints: Some(vec![spread(cluster, role)]),
        image_pull_secrets: Some(Vec::from_iter(secrets)).filter(|secrets| !secrets.is_empty()),
        automount_service_account_token: Some(false),
        enable_service_links: Some(false),
        termination_grace_period_seconds: Some(GRACE_PERIOD_SECONDS),
        security_context: Some(PodSecurityContext {
            run_as_non_root: Some(true),
            run_as_user: Some(NONROOT),
            run_as_group: Some(NONROOT),
            fs_group: Some(NONROOT),
            // Otherwise every start waits for a walk over all segments.
            fs_group_change_policy: Some("OnRootMismatch".to_owned()),
            seccomp_profile: Some(SeccompProfile {
                type_: "RuntimeDefault".to_owned(),
                localhost_profile: None,
            }),
            ..Default::default()
        }),
        ..Default::default()
    }
}

fn container(cluster: &Cluster, role: Role, image: &str) -> Container {
    let ports = names::listeners(cluster.resource, role).into_iter().chain([METRICS]).map(|port| {
        ContainerPort {
            name: Some(port.name.to_owned()),
            container_port: port.number.into(),
            ..Default::default()
        }
    });
    let volumes = volumes::of(cluster.resource, role);
    let mounts = volumes.iter().map(|volume| pods::mount(&volume.name, &volume.mount));
    let spec = &cluster.resource.spec;
    Container {
        name: KAFKA.to_owned(),
        args: Some(arguments(cluster, role)),
        env: Some(variables(cluster).into_iter().chain(pods::logging(cluster.options)).collect()),
        ports: Some(ports.collect()),
        volume_mounts: Some(mounts.chain([pods::mount(CONFIG_VOLUME, CONFIG_MOUNT)]).collect()),
        resources: Some(resources(match role {
            Role::Broker => &spec.resources,
            Role::Controller => &spec.controllers.resources,
        })),
        readiness_probe: Some(pods::probe("/readyz", 1, 3)),
        liveness_probe: Some(pods::probe("/healthz", 10, 6)),
        ..pods::container(cluster.options, image)
    }
}

/// Kubernetes expands `$(NAME)` here, so nothing from a spec's `config` may appear.
fn arguments(cluster: &Cluster, role: Role) -> Vec<String> {
    let per_pod = settings::per_pod(cluster, role, "$(POD_NAME)", "$(CLUSTER_ID)");
    let overrides =
        per_pod.iter().flat_map(|(key, value)| ["--override".to_owned(), format!("{key}={value}")]);
    let own = format!("--await-overrides={CONFIG_MOUNT}/{}", config_map::own_file("$(POD_NAME)"));
    let shared = if role == Role::Broker { FILE_NAME } else { CONTROLLERS_FILE_NAME };
    ["broker".to_owned(), format!("{CONFIG_MOUNT}/{shared}"), own]
        .into_iter()
        .chain(overrides)
        .collect()
}

fn variables(cluster: &Cluster) -> Vec<EnvVar> {
    // A variable is read afresh each time the container starts. A mounted file can lag by a minute,
    // in which a wiped broker would still think itself free to form a cluster.
    let cluster_id = EnvVarSource {
        config_map_key_ref: Some(ConfigMapKeySelector {
            name: cluster.names.identity(),
            key: CLUSTER_ID.to_owned(),
            optional: None,
        }),
        ..Default::default()
    };
    vec![
        pods::field_variable("POD_NAME", "metadata.name"),
        EnvVar { name: "CLUSTER_ID".to_owned(), value: None, value_from: Some(cluster_id) },
    ]
}

fn resources(given: &Resources) -> ResourceRequirements {
    let Resources { mut requests, limits } = given.clone();
    if given.is_empty() {
        let modest = [("cpu", "100m"), ("memory", "128Mi")];
        requests = Some(modest.map(|(name, size)| (name.into(), Quantity(size.into()))).into());
    }
    ResourceRequirements { requests, limits, claims: None }
}

/// A wish and not a rule, so that three brokers still fit on a laptop's one node.
fn apart(cluster: &Cluster, role: Role) -> Affinity {
    let term = PodAffinityTerm {
        label_selector: Some(cluster.selector(role)),
        topology_key: "kubernetes.io/hostname".to_owned(),
        ..Default::default()
    };
    let wish = WeightedPodAffinityTerm { weight: 100, pod_affinity_term: term };
    Affinity {
        pod_anti_affinity: Some(PodAntiAffinity {
            preferred_during_scheduling_ignored_during_execution: Some(vec![wish]),
            required_during_scheduling_ignored_during_execution: None,
        }),
        ..Default::default()
    }
}

/// Over racks, or else over zones. A wish too, so that a broker can be placed while a zone is down.
fn spread(cluster: &Cluster, role: Role) -> TopologySpreadConstraint {
    let rack = cluster.resource.spec.rack.as_ref();
    TopologySpreadConstraint {
        label_selector: Some(cluster.selector(role)),
        topology_key: rack.map_or(ZONE_LABEL, |rack| &rack.topology_key).to_owned(),
        max_skew: 1,
        when_unsatisfiable: "ScheduleAnyway".to_owned(),
        ..Default::default()
    }
}
