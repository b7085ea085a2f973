//! `KafkaCluster`.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use kube::{CustomResource, KubeSchema};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use super::{Config, Status};

type ClusterStatus = Status<ClusterFacts>;

/// The cluster that is wanted.
#[derive(Clone, Debug, Deserialize, Serialize, CustomResource, KubeSchema)]
#[kube(
    group = "klamm.dev",
    version = "v1alpha1",
    kind = "KafkaCluster",
    doc = "A cluster of Klamm brokers. Clients connect to the Service NAME-bootstrap on port 9092.",
    namespaced,
    category = "klamm",
    shortname = "klc",
    status = "ClusterStatus",
    scale(spec_replicas_path = ".spec.replicas", status_replicas_path = ".status.replicas"),
    printcolumn(name = "Ready", type_ = "string", json_path = ".status.conditions[?(@.type==\"Ready\")].status"),
    printcolumn(name = "Reason", type_ = "string", json_path = ".status.conditions[?(@.type==\"Ready\")].reason"),
    printcolumn(name = "Brokers", type_ = "integer", json_path = ".spec.replicas"),
    printcolumn(name = "Available", type_ = "integer", json_path = ".status.readyReplicas"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"),
    printcolumn(name = "Image", type_ = "string", json_path = ".status.image", priority = "1"),
    printcolumn(name = "Message", type_ = "string", json_path = ".status.conditions[?(@.type==\"Ready\")].message", priority = "1"),
    // A pod's revision label is NAME-kafka-HASH, with ten characters of hash, and a label holds 63.
    validation = Rule::new("self.metadata.name.matches('^[a-z]([-a-z0-9]{0,44}[a-z0-9])?$')")
        .message("the name must start with a letter and have at most 46 letters, digits and hyphens"),
)]
#[serde(rename_all = "camelCase")]
pub(crate) struct KafkaClusterSpec {
    /// The number of brokers. It can rise but not fall. New brokers take only new partitions.
    #[serde(default = "default_replicas")]
    #[schemars(range(min = 1, max = 1000))]
    #[x_kube(validation = Rule::new("self >= oldSelf")
        .message("a cluster cannot shrink: partitions cannot be moved off a broker"))]
    pub replicas: i32,
    /// The tag of the brokers' image. Unset, a cluster keeps the image that it runs, and a new one
    /// takes the operator's. A change restarts the brokers one by one.
    #[schemars(pattern(r"^[A-Za-z0-9_][A-Za-z0-9_.-]{0,127}$"))]
    pub version: Option<String>,
    /// The brokers' image in full. It overrides `version`.
    #[schemars(pattern(r"^\S+$"))]
    pub image: Option<String>,
    /// Each broker's volume.
    #[serde(default)]
    pub storage: Storage,
    /// Keys of server.properties, as strings, numbers or booleans. Defaults for topics change live;
    /// a change of any other key restarts the brokers one by one.
    #[serde(default, skip_serializing_if = "Config::is_empty")]
    pub config: Config,
    /// Each broker's CPU and memory. If empty, it requests 100m and 128Mi, and has no limits.
    #[serde(default, skip_serializing_if = "Resources::is_empty")]
    pub resources: Resources,
}

#[derive(Clone, Debug, Deserialize, Serialize, KubeSchema)]
#[serde(rename_all = "camelCase")]
#[x_kube(validation = Rule::new("has(self.className) == has(oldSelf.className)")
    .message("className is immutable"))]
pub(crate) struct Storage {
    /// The size of each claim. It cannot be changed.
    #[serde(default = "default_size")]
    #[schemars(length(max = 32))]
    #[x_kube(
        validation = Rule::new("isQuantity(self) && quantity(self).isGreaterThan(quantity('0'))")
            .message("size must be a quantity above zero, such as 10Gi"),
        validation = Rule::new("!isQuantity(self) || quantity(self) == quantity(oldSelf)")
            .message("storage cannot be resized"),
    )]
    pub size: String,
    /// The claims' storage class. Unset: Kubernetes' default class. It cannot be changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253))]
    #[x_kube(validation = Rule::new("self == oldSelf").message("className is immutable"))]
    pub class_name: Option<String>,
    /// Whether deleting the cluster deletes its claims. Otherwise they stay, and a cluster made
    /// again under the same name takes them back.
    #[serde(default)]
    pub delete_with_cluster: bool,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
pub(crate) struct Resources {
    /// What is reserved for the container, as in a pod.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "quantities")]
    pub requests: Option<BTreeMap<String, Quantity>>,
    /// The most that the container may use, as in a pod. Memory includes its page cache.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "quantities")]
    pub limits: Option<BTreeMap<String, Quantity>>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ClusterFacts {
    /// The id that the cluster took when it formed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster_id: Option<String>,
    /// How many brokers have a pod.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replicas: Option<i32>,
    /// How many of those pods are ready.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ready_replicas: Option<i32>,
    /// How many brokers, counting from the first, vote in the quorum.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub voters: Option<i32>,
    /// The last image on which all brokers were ready.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub image: Option<String>,
    /// The replication factor for a Topic that names none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default_replication_factor: Option<i16>,
    /// Where clients connect. Listed from when the cluster is first ready.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub listeners: Vec<ListenerStatus>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ListenerStatus {
    /// The listener's name.
    pub name: String,
    /// The value for a client's bootstrap.servers.
    pub bootstrap_servers: String,
}

impl Default for Storage {
    fn default() -> Self {
        Self { size: default_size(), class_name: None, delete_with_cluster: false }
    }
}

impl Resources {
    pub(crate) fn is_empty(&self) -> bool {
        self.requests.iter().chain(&self.limits).all(BTreeMap::is_empty)
    }
}

fn default_replicas() -> i32 {
    3
}

fn default_size() -> String {
    "10Gi".to_owned()
}

/// The schema that comes with `Quantity` takes any string.
fn quantities(_: &mut SchemaGenerator) -> Schema {
    json_schema!({
        "type": "object",
        "additionalProperties": {
            "x-kubernetes-int-or-string": true,
            "pattern": r"^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$",
        },
    })
}
