//! What the pods that run `klamm` have alike.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::*;
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use klamm_telemetry::{LogFormat, Logging};

use crate::Options;
use crate::cluster::METRICS;
use crate::secret::{CERTIFICATE, KEY, TRUST};

pub(crate) fn container(options: &Options, image: &str) -> Container {
    Container {
        image: Some(image.to_owned()),
        image_pull_policy: Some(options.image_pull_policy.clone()),
        command: Some(vec!["klamm".to_owned()]),
        // Lets a status quote a process that will not start.
        termination_message_policy: Some("FallbackToLogsOnError".to_owned()),
        security_context: Some(SecurityContext {
            allow_privilege_escalation: Some(false),
            read_only_root_filesystem: Some(true),
            capabilities: Some(Capabilities { drop: Some(vec!["ALL".to_owned()]), add: None }),
            ..Default::default()
        }),
        ..Default::default()
    }
}

/// Has it log in the operator's own format.
pub(crate) fn logging(options: &Options) -> Option<EnvVar> {
    (options.logging.log_format == LogFormat::Json).then(|| EnvVar {
        name: Logging::VARIABLE.to_owned(),
        value: Some("json".to_owned()),
        value_from: None,
    })
}

pub(crate) fn metrics_port() -> ContainerPort {
    ContainerPort {
        name: Some(METRICS.name.to_owned()),
        container_port: METRICS.number.into(),
        ..Default::default()
    }
}

pub(crate) fn probe(path: &str, period_seconds: i32, failure_threshold: i32) -> Probe {
    Probe {
        http_get: Some(HTTPGetAction {
            path: Some(path.to_owned()),
            port: IntOrString::String(METRICS.name.to_owned()),
            ..Default::default()
        }),
        period_seconds: Some(period_seconds),
        timeout_seconds: Some(3),
        failure_threshold: Some(failure_threshold),
        ..Default::default()
    }
}

pub(crate) fn small_requests() -> BTreeMap<String, Quantity> {
    let requests = [("cpu", "10m"), ("memory", "32Mi")];
    requests.map(|(name, size)| (name.into(), Quantity(size.into()))).into()
}

/// A volume of a Secret, and its place in a container.
pub(crate) fn mounted_secret(name: &str, secret: &str, path: &str) -> (Volume, VolumeMount) {
    let source = SecretVolumeSource { secret_name: Some(secret.to_owned()), ..Default::default() };
    let volume = Volume { name: name.to_owned(), secret: Some(source), ..Default::default() };
    (volume, mount(name, path))
}

/// The same for a ConfigMap.
pub(crate) fn mounted_config_map(
    name: &str,
    config_map: &str,
    path: &str,
) -> (Volume, VolumeMount) {
    let source = ConfigMapVolumeSource { name: config_map.to_owned(), ..Default::default() };
    let volume = Volume { name: name.to_owned(), config_map: Some(source), ..Default::default() };
    (volume, mount(name, path))
}

pub(crate) fn mount(volume: &str, path: &str) -> VolumeMount {
    VolumeMount { name: volume.to_owned(), mount_path: path.to_owned(), ..Default::default() }
}

/// A variable that holds one of the pod's own fields.
pub(crate) fn field_variable(name: &str, path: &str) -> EnvVar {
    let field = ObjectFieldSelector { field_path: path.to_owned(), api_version: None };
    let source = EnvVarSource { field_ref: Some(field), ..Default::default() };
    EnvVar { name: name.to_owned(), value: None, value_from: Some(source) }
}

/// For a pod that is no node. Of the brokers' `podTemplate`, it takes what lets a pod of that image
/// start on those nodes.
pub(crate) fn beside_brokers(
    options: &Options,
    container: Container,
    brokers: &PodTemplateSpec,
) -> PodSpec {
    let given = brokers.spec.clone().unwrap_or_default();
    let secrets = options.image_pull_secrets.iter();
    let secrets = secrets.map(|name| LocalObjectReference { name: name.clone() });
    let secrets = Vec::from_iter(secrets.chain(given.image_pull_secrets.into_iter().flatten()));
    PodSpec {
        containers: vec![container],
        image_pull_secrets: Some(secrets).filter(|secrets| !secrets.is_empty()),
        service_account_name: given.service_account_name,
        node_selector: given.node_selector,
        tolerations: given.tolerations,
        automount_service_account_token: Some(false),
        enable_service_links: Some(false),
        security_context: Some(PodSecurityContext {
            run_as_non_root: Some(true),
            seccomp_profile: Some(SeccompProfile {
                type_: "RuntimeDefault".to_owned(),
                localhost_profile: None,
            }),
            ..Default::default()
        }),
        ..Default::default()
    }
}

/// The settings of a client whose Secret, in cert-manager's layout, is mounted at `folder`.
pub(crate) fn mutual_tls(folder: &str) -> [(&'static str, String); 4] {
    [
        ("security.protocol", "SSL".to_owned()),
        ("ssl.truststore.location", format!("{folder}/{TRUST}")),
        ("ssl.keystore.location", format!("{folder}/{CERTIFICATE}")),
        ("ssl.keystore.key.location", format!("{folder}/{KEY}")),
    ]
}
