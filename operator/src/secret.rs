//! Secrets, in a form that cannot be logged by accident.
//!
//! They are read one at a time and by name, so that the operator holds none for longer than a pass.
//! Only its own certificate and key for each cluster stay, in its connectors.

use std::collections::BTreeMap;
use std::fmt;

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1 as core;
use kube::api::{ObjectMeta, PostParams};
use kube::{Api, Client};
use sha2::{Digest, Sha256};
use tracing::info;

use crate::NAME;

/// The names of cert-manager and of Kubernetes' own TLS Secrets.
pub(crate) const CERTIFICATE: &str = "tls.crt";
pub(crate) const KEY: &str = "tls.key";
pub(crate) const TRUST: &str = "ca.crt";

const RENEWED_AT: &str = "klamm.dev/renewed-at";

#[derive(Clone, Default, PartialEq)]
pub(crate) struct Secret {
    pub metadata: ObjectMeta,
    pub files: Files,
}

#[derive(Clone, Default, PartialEq)]
pub(crate) struct Files(BTreeMap<String, ByteString>);

impl Secret {
    pub(crate) async fn read(api: &Api<core::Secret>, name: &str) -> kube::Result<Option<Self>> {
        let secret = api.get_opt(name).await?;
        Ok(secret
            .map(|it| Self { metadata: it.metadata, files: Files(it.data.unwrap_or_default()) }))
    }

    pub(crate) fn name(&self) -> &str {
        self.metadata.name.as_deref().unwrap_or_default()
    }

    pub(crate) fn annotation(&self, key: &str) -> Option<&str> {
        self.metadata.annotations.as_ref()?.get(key).map(String::as_str)
    }

    pub(crate) fn annotate(&mut self, key: &str, value: impl ToString) {
        self.metadata.annotations.get_or_insert_default().insert(key.into(), value.to_string());
    }

    /// Whether the spec asks for a renewal that this Secret has not had.
    pub(crate) fn predates(&self, renewed_at: Option<&str>) -> bool {
        renewed_at.is_some_and(|it| !it.is_empty() && Some(it) != self.annotation(RENEWED_AT))
    }

    pub(crate) fn note_renewal(&mut self, renewed_at: Option<&str>) {
        if let Some(request) = renewed_at.filter(|it| !it.is_empty()) {
            self.annotate(RENEWED_AT, request);
        }
    }

    /// What to write so that `live` becomes this, or `None` if it is. Others' labels, annotations
    /// and owners stay.
    pub(crate) fn replacing(self, live: Option<&Self>) -> Option<Self> {
        let Some(live) = live else { return Some(self) };
        let (mut metadata, ours) = (live.metadata.clone(), self.metadata);
        for (into, from) in
            [(&mut metadata.labels, ours.labels), (&mut metadata.annotations, ours.annotations)]
        {
            for (key, value) in from.into_iter().flatten() {
                into.get_or_insert_default().insert(key, value);
            }
        }
        let mut owners = metadata.owner_references.take().unwrap_or_default();
        let wanted = ours.owner_references.unwrap_or_default();
        owners
            .retain(|owner| !owner.api_version.starts_with("klamm.dev/") || wanted.contains(owner));
        let missing = Vec::from_iter(wanted.into_iter().filter(|owner| !owners.contains(owner)));
        owners.extend(missing);
        metadata.owner_references = Some(owners).filter(|owners| !owners.is_empty());
        Some(Self { metadata, files: self.files }).filter(|new| new != live)
    }

    /// Fails if the Secret has appeared or changed since it was read. An apply would overwrite a
    /// key that exists nowhere else.
    pub(crate) async fn write(self, client: &Client) -> kube::Result<()> {
        let name = self.name().to_owned();
        info!("writing Secret {name}");
        let namespace = self.metadata.namespace.clone().unwrap_or_default();
        let api = Api::<core::Secret>::namespaced(client.clone(), &namespace);
        let params = PostParams { field_manager: Some(NAME.to_owned()), dry_run: false };
        let secret = core::Secret {
            metadata: self.metadata,
            data: Some(self.files.0),
            ..Default::default()
        };
        match secret.metadata.resource_version {
            Some(_) => api.replace(&name, &params, &secret).await.map(drop),
            None => api.create(&params, &secret).await.map(drop),
        }
    }
}

impl Files {
    /// An empty file counts as none: cert-manager leaves `ca.crt` so for a public issuer.
    pub(crate) fn get(&self, name: &str) -> Option<&[u8]> {
        self.0.get(name).map(|bytes| &bytes.0[..]).filter(|bytes| !bytes.is_empty())
    }

    pub(crate) fn text(&self, name: &str) -> Option<&str> {
        str::from_utf8(self.get(name)?).ok()
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    /// Leaves out a file that would be empty.
    pub(crate) fn put(&mut self, name: impl Into<String>, contents: impl Into<Vec<u8>>) {
        let contents = contents.into();
        if !contents.is_empty() {
            self.0.insert(name.into(), ByteString(contents));
        }
    }

    /// Fit to publish only if the files hold nothing that could be guessed, such as a password.
    pub(crate) fn digest(&self) -> String {
        let mut digest = Sha256::new();
        for (name, contents) in &self.0 {
            digest.update(Sha256::digest(name));
            digest.update(Sha256::digest(&contents.0));
        }
        format!("{:.16x}", digest.finalize())
    }
}

/// Not even the annotations, where `kubectl apply` keeps a copy of the data.
impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Secret {}", self.name())
    }
}
