//! `KafkaCluster`'s certificates, authorization and network policy.

use std::borrow::Cow;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::SignedDuration;
use kube::KubeSchema;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use super::listener::OBJECT_NAME;
use crate::pki::Lifetime;

const YEAR: SignedDuration = SignedDuration::from_hours(8760);
const DECADE: SignedDuration = SignedDuration::from_hours(87_600);

#[derive(Clone, Debug, Default, Deserialize, Serialize, KubeSchema)]
#[serde(rename_all = "camelCase")]
#[x_kube(
    validation = Rule::new("!has(self.validity) || duration(self.validity) >= duration('10m')")
        .message("validity must be at least 10m"),
    validation = Rule::new("!has(self.renewBefore) || duration(self.renewBefore) >= duration('5m') && duration(self.renewBefore) < duration(has(self.validity) ? self.validity : '8760h')")
        .message("renewBefore must be at least 5m, and less than validity"),
)]
pub(crate) struct Certificates {
    /// How long the certificates of brokers, users and the operator last. Unset: 8760h.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub validity: Option<Period>,
    /// How long before its end a certificate is renewed. Unset: a third of its validity.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub renew_before: Option<Period>,
    /// Any new value, such as the time, renews all these certificates now.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 64))]
    pub renewed_at: Option<String>,
    /// The CA that clients see. It signs the certificates of listeners and of users.
    #[serde(default)]
    pub client_ca: CertificateAuthority,
    /// The CA of the quorum and of replication. It signs those of nodes and of the operator.
    #[serde(default)]
    pub internal_ca: CertificateAuthority,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize, KubeSchema)]
#[serde(rename_all = "camelCase")]
#[x_kube(
    validation = Rule::new("!has(self.validity) || duration(self.validity) >= duration('10m')")
        .message("validity must be at least 10m"),
    validation = Rule::new("!has(self.renewBefore) || duration(self.renewBefore) >= duration('5m') && duration(self.renewBefore) < duration(has(self.validity) ? self.validity : '87600h')")
        .message("renewBefore must be at least 5m, and less than validity"),
    validation = Rule::new("!has(self.secretName) || !(has(self.validity) || has(self.renewBefore) || has(self.replacedAt))")
        .message("a CA that secretName supplies is replaced by changing that Secret"),
)]
pub(crate) struct CertificateAuthority {
    /// A Secret with a CA in tls.crt and tls.key, and with its root in ca.crt if it is not one
    /// itself. Unset: the operator makes the CA.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253), regex(pattern = OBJECT_NAME))]
    pub secret_name: Option<String>,
    /// How long a new CA lasts. Unset: 87600h.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub validity: Option<Period>,
    /// How long before its end the CA is replaced. Unset: a third of its validity.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub renew_before: Option<Period>,
    /// Any new value, such as the time, replaces the CA now.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 64))]
    pub replaced_at: Option<String>,
    /// How long brokers go on accepting the certificates of a CA that was replaced. Unset: until
    /// it expires for the client CA, and 0s for the internal one, or 5m while there is a canary.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub grace_period: Option<Period>,
}

/// A length of time as Kubernetes writes it, such as `720h` or `1h30m`.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
pub(crate) struct Period(pub SignedDuration);

#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Authorization {
    /// Whether clients may do only what ACLs allow them.
    #[serde(default)]
    pub enabled: bool,
    /// Users who may do anything: `admin` for a password, `CN=admin` for a certificate, and
    /// `ANONYMOUS` for every client of a listener without authentication.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(
        length(max = 100),
        inner(length(max = 512), pattern(r"^[^;\x00-\x20]([^;\x00-\x1f]*[^;\x00-\x20])?$"))
    )]
    pub super_users: Vec<String>,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub(crate) struct NetworkPolicySettings {
    /// Whether the operator keeps a NetworkPolicy for the cluster's pods.
    pub enabled: bool,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct CertificateFacts {
    /// When the first of the certificates of the nodes and the operator expires.
    pub not_after: Time,
    /// When the client CA expires.
    pub client_ca_not_after: Time,
    /// When the internal CA expires.
    pub internal_ca_not_after: Time,
    /// Changes whenever a certificate or a CA does.
    pub revision: String,
}

impl Certificates {
    pub(crate) fn lifetime(&self) -> Lifetime {
        lifetime(self.validity.map_or(YEAR, |it| it.0), self.renew_before)
    }
}

impl CertificateAuthority {
    pub(crate) fn lifetime(&self) -> Lifetime {
        lifetime(self.validity.map_or(DECADE, |it| it.0), self.renew_before)
    }
}

fn lifetime(validity: SignedDuration, renew_before: Option<Period>) -> Lifetime {
    Lifetime { validity, renew_before: renew_before.map_or(validity / 3, |it| it.0) }
}

impl Authorization {
    /// The names of `super_users`, which may be written as Kafka's principals too.
    pub(crate) fn super_user_names(&self) -> impl Iterator<Item = &str> {
        self.super_users.iter().map(|user| user.strip_prefix("User:").unwrap_or(user))
    }
}

impl Default for NetworkPolicySettings {
    fn default() -> Self {
        Self { enabled: true }
    }
}

impl JsonSchema for Period {
    fn schema_name() -> Cow<'static, str> {
        "Period".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "type": "string",
            "minLength": 2,
            "maxLength": 24,
            "pattern": "^([0-9]{1,6}h)?([0-9]{1,6}m)?([0-9]{1,8}s)?$",
        })
    }
}
