//! Works out a user's Secret. No I/O.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::api::ObjectMeta;
use kube::{Resource, ResourceExt};

use super::configuration::{Configuration, JAAS, Login, PASSWORD, jaas};
use super::observe::{Observed, Secrets};
use super::password::{Password, next_iterations};
use crate::NAME;
use crate::api::{Authentication, KafkaCluster, KafkaUser, Listener, Proof};
use crate::cluster::security::supplied_trust;
use crate::pki::{Authority, Credential, Subject, to_pem};
use crate::progress::{CLUSTER_NOT_READY, Progress, SECRET_NOT_FOUND};
use crate::secret::{CERTIFICATE, KEY, Secret};

const ITERATIONS: &str = "klamm.dev/scram-iterations";

pub(super) struct Wanted {
    pub secret: Secret,
    pub login: Login,
    /// The mark of the password.
    pub iterations: Option<u32>,
    pub client_ca_revision: String,
}

/// `in_force` is the iterations of the credential that the brokers have.
pub(super) fn wanted(
    user: &KafkaUser,
    cluster: &KafkaCluster,
    observed: &Observed,
    in_force: Option<u32>,
) -> Result<Wanted, Progress> {
    let secrets = &observed.secrets;
    let own = secrets.own.as_ref().map(|secret| require_own(user, secret)).transpose()?;
    let (listener, bootstrap_servers) = listener(user, cluster)?;
    let not_ready = || {
        let message = format!("KafkaCluster {} has no client CA.", cluster.name_any());
        Progress::waiting(CLUSTER_NOT_READY, message)
    };
    let ca_files = &secrets.client_ca.as_ref().ok_or_else(not_ready)?.files;
    let ca = Authority::read(ca_files).map_err(|_| not_ready())?;

    let (username, mut secret) = (user.username(), empty(user));
    let (login, iterations) = match user.spec.authentication.kind {
        Proof::ScramSha512 => {
            let password = password(user, secrets)?;
            let recorded = own.and_then(|own| own.annotation(ITERATIONS)?.parse().ok());
            // `password` itself may be what has just been edited.
            let is_same =
                own.and_then(|own| own.files.text(JAAS)) == Some(&jaas(&username, &password));
            let kept = recorded.filter(|_| is_same);
            let iterations = kept.unwrap_or_else(|| next_iterations(recorded, in_force));
            secret.annotate(ITERATIONS, iterations);
            (Login::Password(password), Some(iterations))
        }
        Proof::Tls => {
            let settings = &cluster.spec.certificates;
            let request = settings.renewed_at.as_deref();
            let held = own.filter(|own| !own.predates(request));
            let held = held.and_then(|own| Credential::read(&own.files, CERTIFICATE, KEY).ok());
            secret.note_renewal(request);
            let renewed =
                ca.renew(held, &Subject::client(&username), settings.lifetime(), observed.now);
            (Login::Certificate(renewed.map_err(|_| not_ready())?), None)
        }
    };
    let trust = match listener.secret_name() {
        Some(_) => secrets.bundle.as_ref().and_then(|bundle| supplied_trust(bundle, listener)),
        None => listener.tls.then(|| to_pem(ca.bundle())),
    };
    let (protocol, username) = (listener.protocol(), &username);
    secret.files =
        Configuration { bootstrap_servers, protocol, trust, username, login: &login }.files();
    Ok(Wanted { secret, login, iterations, client_ca_revision: ca_files.digest() })
}

fn empty(user: &KafkaUser) -> Secret {
    let labels = [("app.kubernetes.io/managed-by", NAME), ("app.kubernetes.io/component", "user")];
    let metadata = ObjectMeta {
        name: Some(user.secret_name()),
        namespace: user.namespace(),
        labels: Some(labels.map(|(key, value)| (key.to_owned(), value.to_owned())).into()),
        owner_references: user.controller_owner_ref(&()).map(|owner| vec![owner]),
        ..Default::default()
    };
    Secret { metadata, ..Default::default() }
}

/// During a migration, another operator's Secret has the very same name.
fn require_own<'a>(user: &KafkaUser, secret: &'a Secret) -> Result<&'a Secret, Progress> {
    let (name, mut owners) = (secret.name(), secret.metadata.owner_references.iter().flatten());
    let is_namesake = |owner: &&OwnerReference| {
        owner.api_version == KafkaUser::api_version(&())
            && owner.kind == KafkaUser::kind(&())
            && owner.name == user.name_any()
    };
    match owners.find(is_namesake) {
        Some(owner) if Some(&owner.uid) == user.metadata.uid.as_ref() => Ok(secret),
        // Its password was revoked, and must not come back.
        Some(_) => Err(Progress::waiting(
            "EarlierUser",
            format!("Secret {name} of the deleted user has yet to go."),
        )),
        None => Err(Progress::stalled(
            "ForeignObject",
            format!(
                "Secret {name} is in the way: it is not this user's. spec.secretName can name another."
            ),
        )),
    }
}

/// With its bootstrap address.
fn listener<'a>(
    user: &KafkaUser,
    cluster: &'a KafkaCluster,
) -> Result<(&'a Listener, &'a str), Progress> {
    let (name, wanted) = (cluster.name_any(), user.spec.listener.as_ref());
    let authentication = match user.spec.authentication.kind {
        Proof::ScramSha512 => Authentication::ScramSha512,
        Proof::Tls => Authentication::Tls,
    };
    let fits = |it: &&Listener| {
        it.authentication() == authentication && wanted.is_none_or(|name| *name == it.name)
    };
    let listener = cluster.spec.listeners.iter().find(fits).ok_or_else(|| {
        let called = wanted.map(|name| format!(" {name}")).unwrap_or_default();
        let message = format!(
            "KafkaCluster {name} has no listener{called} with authentication {authentication:?}."
        );
        Progress::stalled("NoListener", message)
    })?;
    let mut open = cluster.status.iter().flat_map(|status| &status.facts.listeners);
    let status = open.find(|it| it.name == listener.name).ok_or_else(|| {
        let message = format!("Listener {} of KafkaCluster {name} is not open yet.", listener.name);
        Progress::waiting(CLUSTER_NOT_READY, message)
    })?;
    Ok((listener, &status.bootstrap_servers))
}

fn password(user: &KafkaUser, secrets: &Secrets) -> Result<Password, Progress> {
    let (secret, key) = match (&user.spec.authentication.password_secret, &secrets.own) {
        (Some(source), _) => {
            let message = format!("There is no Secret {} in this namespace.", source.name);
            let found = secrets.password.as_ref();
            (found.ok_or_else(|| Progress::waiting(SECRET_NOT_FOUND, message))?, &*source.key)
        }
        (None, Some(own)) if own.files.get(PASSWORD).is_some() => (own, PASSWORD),
        (None, _) => return Ok(Password::generate()),
    };
    Password::read(secret.files.get(key).unwrap_or_default()).map_err(|error| {
        Progress::stalled("InvalidSecret", format!("{key} in Secret {} {error}.", secret.name()))
    })
}
