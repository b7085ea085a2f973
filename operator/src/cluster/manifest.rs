//! An object as the operator wants it, and whether Kubernetes has it already.

use kube::api::{ApiResource, DynamicObject};
use kube::{Resource, ResourceExt};
use serde::Serialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

/// A digest of the manifest that was last applied. Only this shows that a field has been dropped.
const APPLIED: &str = "klamm.dev/applied";

#[derive(Clone, Debug)]
pub(super) struct Manifest {
    pub resource: ApiResource,
    pub object: DynamicObject,
}

impl Manifest {
    pub(super) fn new<K: Resource<DynamicType = ()> + Serialize>(wanted: &K) -> Self {
        let mut object: DynamicObject =
            serde_json::from_value(json!(wanted)).expect("every object has metadata");
        object.annotations_mut().insert(APPLIED.to_owned(), digest(wanted));
        Self { resource: ApiResource::erase::<K>(&()), object }
    }

    /// Whether `live` was last applied from this very manifest.
    pub(super) fn was_applied_to(&self, live: &impl Resource) -> bool {
        live.annotations().get(APPLIED) == self.object.annotations().get(APPLIED)
    }

    /// Whether it was, and nobody has changed one of its fields since.
    pub(super) fn holds_for(&self, live: &impl Serialize) -> bool {
        contains(&json!(live), &json!(self.object))
    }
}

pub(super) fn digest(value: &impl Serialize) -> String {
    format!("{:.16x}", Sha256::digest(json!(value).to_string()))
}

/// Defaults, and whatever others have added, make no difference.
fn contains(live: &Value, wanted: &Value) -> bool {
    match (live, wanted) {
        // Kubernetes respells quantities, `0.5` as `500m`, so those are left to the digest.
        (Value::Object(live), Value::Object(wanted)) => wanted.iter().all(|(key, wanted)| {
            key == "resources" || live.get(key).is_some_and(|live| contains(live, wanted))
        }),
        (Value::Array(live), Value::Array(wanted)) => {
            wanted.iter().all(|wanted| live.iter().any(|live| contains(live, wanted)))
        }
        _ => live == wanted,
    }
}
