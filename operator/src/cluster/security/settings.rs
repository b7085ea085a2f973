//! The nodes' settings for TLS, authentication and authorization, and the volume that they name.

use k8s_openapi::api::core::v1::{PodTemplateSpec, SecretVolumeSource, Volume};
use klamm_config::Overrides;
use klamm_config::node_keys::{
    ALLOW_EVERYONE_IF_NO_ACL_FOUND, AUTHORIZER_CLASS_NAME, STANDARD_AUTHORIZER, SUPER_USERS,
};
use klamm_wire::{Principal, ScramMechanism};

use super::{CLIENT_TRUST_FILE, INTERNAL_TRUST_FILE, MOUNT, NODE_FILE, listener_file};
use crate::api::{Authentication, KafkaCluster};
use crate::cluster::build::Cluster;
use crate::cluster::names::{CONTROLLER, REPLICATION};
use crate::manifest::digest;
use crate::{overrides, pods, properties};

const VOLUME: &str = "tls";
/// For the pod's group alone.
const FILE_MODE: i32 = 0o440;
/// A digest of `spec.authorization`, so that changing it makes a new revision.
const AUTHORIZATION_ANNOTATION: &str = "klamm.dev/authorization";

/// Only the internal listeners have this rule. No other can give these names: a certificate's has
/// an `=`, and a KafkaUser's has no `:`. So not even a client CA that signs for others makes a
/// super user.
const INTERNAL_NAMES_RULE: &str = "RULE:^CN=klamm-(broker|operator)$/klamm:$1/,DEFAULT";
const INTERNAL_NAMES: [&str; 2] = ["klamm:broker", "klamm:operator"];

/// Whether a key of `spec.config` would get in the way of these settings.
pub(in crate::cluster) fn is_owned(key: &str) -> bool {
    ["ssl.", "sasl.", "listener.name."].iter().any(|prefix| key.starts_with(prefix))
        || [AUTHORIZER_CLASS_NAME.name, SUPER_USERS.name].contains(&key)
}

/// Whether a key is about a listener that dedicated controllers do not have.
pub(in crate::cluster) fn is_for_brokers(key: &str) -> bool {
    let listener = key.strip_prefix("listener.name.").and_then(|rest| rest.split('.').next());
    listener.is_some_and(|name| name != CONTROLLER.name)
}

pub(in crate::cluster) fn settings(cluster: &KafkaCluster) -> Overrides {
    let mut settings = Overrides::new();
    let mut set = |listener: &str, key: &str, value: &str| {
        settings.insert(format!("listener.name.{listener}.{key}"), value.to_owned());
    };
    for port in [CONTROLLER, REPLICATION] {
        set(port.name, "ssl.keystore.location", &path(NODE_FILE));
        set(port.name, "ssl.truststore.location", &path(INTERNAL_TRUST_FILE));
        set(port.name, "ssl.client.auth", "required");
        set(port.name, "ssl.principal.mapping.rules", INTERNAL_NAMES_RULE);
    }
    for listener in &cluster.spec.listeners {
        let name = &listener.name;
        if listener.tls {
            set(name, "ssl.keystore.location", &path(&listener_file(listener)));
        }
        match listener.authentication() {
            Authentication::None => {}
            Authentication::ScramSha512 => {
                set(name, "sasl.enabled.mechanisms", ScramMechanism::Sha512.name());
            }
            Authentication::Tls => {
                set(name, "ssl.truststore.location", &path(CLIENT_TRUST_FILE));
                set(name, "ssl.client.auth", "required");
            }
        }
    }
    let authorization = &cluster.spec.authorization;
    if authorization.enabled {
        let names = INTERNAL_NAMES.into_iter().chain(authorization.super_user_names());
        let principals =
            Vec::from_iter(names.map(|name| Principal::user(name).as_str().to_owned()));
        settings.insert(AUTHORIZER_CLASS_NAME.name.to_owned(), STANDARD_AUTHORIZER.to_owned());
        settings.insert(SUPER_USERS.name.to_owned(), principals.join(";"));
    }
    settings
}

pub(super) fn tools_file() -> String {
    properties::render([
        ("security.protocol", "SSL"),
        ("ssl.keystore.type", "PEM"),
        ("ssl.keystore.location", &path(NODE_FILE)),
        ("ssl.truststore.type", "PEM"),
        ("ssl.truststore.location", &path(INTERNAL_TRUST_FILE)),
    ])
}

/// Gives a pod of any role its certificates.
pub(in crate::cluster) fn equip(cluster: &Cluster, template: &mut PodTemplateSpec) {
    let authorization = &cluster.resource.spec.authorization;
    if authorization.enabled {
        let metadata = template.metadata.get_or_insert_default();
        let revision = digest(&authorization.super_users);
        metadata
            .annotations
            .get_or_insert_default()
            .insert(AUTHORIZATION_ANNOTATION.into(), revision);
    }
    let pod = template.spec.get_or_insert_default();
    let source = SecretVolumeSource {
        secret_name: Some(cluster.names.node_certificates()),
        default_mode: Some(FILE_MODE),
        ..Default::default()
    };
    let volume = Volume { name: VOLUME.to_owned(), secret: Some(source), ..Default::default() };
    pod.volumes.get_or_insert_default().push(volume);
    if let Some(container) = pod.containers.first_mut() {
        container.volume_mounts.get_or_insert_default().push(pods::mount(VOLUME, MOUNT));
    }
}

/// Where the spec protects less than it seems to.
pub(in crate::cluster) fn warnings(cluster: &KafkaCluster) -> Vec<String> {
    let (listeners, authorization) = (&cluster.spec.listeners, &cluster.spec.authorization);
    let anonymous = Principal::anonymous();
    let is_anonymous_super = authorization.super_user_names().any(|it| it == anonymous.name());
    let any_authenticates = listeners.iter().any(|it| it.authentication() != Authentication::None);
    let mut warnings = Vec::new();
    if !authorization.enabled && (any_authenticates || !authorization.super_users.is_empty()) {
        warnings.push("authorization is not enabled, so every client may do anything.".to_owned());
    }
    let key = ALLOW_EVERYONE_IF_NO_ACL_FOUND;
    let given =
        cluster.spec.config.0.get(key.name).and_then(|it| overrides::text(it, key.kind).ok());
    if authorization.enabled && given.is_some_and(|it| it.eq_ignore_ascii_case("true")) {
        warnings.push(format!(
            "{} undercuts the ACLs: unless one is about the cluster, every client may grant itself any.",
            key.name
        ));
    }
    for listener in listeners.iter().filter(|it| it.authentication() == Authentication::None) {
        let consequence = match (authorization.enabled, is_anonymous_super) {
            (false, _) if !any_authenticates => continue,
            (false, _) => "no client needs the credentials that other listeners ask for",
            (true, true) => "it undercuts the ACLs: ANONYMOUS is a super user",
            (true, false) => "anyone may do what ACLs allow to User:ANONYMOUS or User:*",
        };
        warnings
            .push(format!("Listener {} has no authentication, so {consequence}.", listener.name));
    }
    warnings
}

fn path(file: &str) -> String {
    format!("{MOUNT}/{file}")
}
