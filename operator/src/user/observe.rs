//! Reads a user's cluster and Secrets, and asks the brokers what they know of it.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::ConfigMap;
use k8s_openapi::jiff::Timestamp;
use klamm_client::{Admin, ClientError, QuotaRates, UserCredentials};
use klamm_wire::Principal;
use klamm_wire::acl::{Acl, AclFilter};
use klamm_wire::quota::QuotaEntity;
use kube::ResourceExt;
use kube::core::FinalizerExt;

use super::plan::FINALIZER;
use crate::NAME;
use crate::api::{KafkaCluster, KafkaUser};
use crate::cluster::Names;
use crate::cluster::security::connect;
use crate::context::Context;
use crate::secret::Secret;

#[derive(Debug)]
pub(super) struct Observed {
    pub now: Timestamp,
    /// An older resource for the same principal. Two would undo each other's changes for ever.
    pub rival: Option<String>,
    /// `None` if it does not exist, or is being deleted.
    pub cluster: Option<KafkaCluster>,
    /// `None` until the cluster has been ready, and while it is stopped.
    pub access: Option<Result<Access, ClientError>>,
    pub secrets: Secrets,
}

/// What the brokers hold for the user.
#[derive(Clone, Debug, Default)]
pub(super) struct Access {
    pub credentials: UserCredentials,
    /// Brokers keep them for the operator even while they enforce none.
    pub acls: BTreeSet<Acl>,
    pub quotas: QuotaRates,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Secrets {
    /// Whatever has the name of the user's Secret, whether or not it is the user's.
    pub own: Option<Secret>,
    pub password: Option<Secret>,
    pub client_ca: Option<Secret>,
    /// Read only if a listener's certificate is supplied.
    pub bundle: Option<ConfigMap>,
}

/// Also returns the client that asked the brokers, for acting on what they said.
pub(super) async fn observe(
    context: &Context,
    user: &KafkaUser,
) -> kube::Result<(Observed, Admin)> {
    let namespace = user.namespace().unwrap_or_default();
    let rival = context.users.find(|it| it.0.as_ref().is_ok_and(|other| precedes(other, user)));
    let mut observed = Observed {
        now: Timestamp::now(),
        rival: rival.map(|rival| rival.name_any()),
        cluster: context.cluster(&namespace, &user.spec.cluster.name).await,
        access: None,
        secrets: Secrets::default(),
    };
    let is_open = |cluster: &&KafkaCluster| {
        let status = cluster.status.as_ref().filter(|_| !cluster.spec.stopped);
        status.is_some_and(|status| !status.facts.listeners.is_empty())
    };
    let Some(cluster) = observed.cluster.as_ref().filter(is_open) else {
        return Ok((observed, Admin::new(Vec::new(), NAME)));
    };
    let names = Names::new(cluster, &context.options);
    let admin = connect(context, cluster).await?;
    observed.access = Some(access(&admin, &user.principal()).await);
    observed.secrets = secrets(context, user, cluster, &names).await?;
    Ok((observed, admin))
}

/// Ages are in whole seconds. Of two that are as old, the one that has the principal keeps it.
fn precedes(other: &KafkaUser, user: &KafkaUser) -> bool {
    let rank =
        |it: &KafkaUser| (it.creation_timestamp(), !it.has_finalizer(FINALIZER), it.name_any());
    other.metadata.namespace == user.metadata.namespace
        && other.spec.cluster == user.spec.cluster
        && other.principal() == user.principal()
        && other.metadata.uid != user.metadata.uid
        && rank(other) < rank(user)
}

async fn access(admin: &Admin, principal: &Principal) -> Result<Access, ClientError> {
    let filter = AclFilter { principal: Some(principal.as_str().into()), ..Default::default() };
    let name = principal.name();
    Ok(Access {
        credentials: admin.describe_credentials(Some(name)).await?.remove(name).unwrap_or_default(),
        acls: admin.describe_acls(&filter).await?,
        quotas: admin.quotas_of(&QuotaEntity::user(name)).await?,
    })
}

async fn secrets(
    context: &Context,
    user: &KafkaUser,
    cluster: &KafkaCluster,
    names: &Names,
) -> kube::Result<Secrets> {
    let api = context.beside(user);
    let mut secrets = Secrets {
        own: Secret::read(&api, &user.secret_name()).await?,
        client_ca: Secret::read(&api, &names.client_ca()).await?,
        ..Default::default()
    };
    if let Some(source) = &user.spec.authentication.password_secret {
        secrets.password = Secret::read(&api, &source.name).await?;
    }
    if cluster.spec.listeners.iter().any(|listener| listener.secret_name().is_some()) {
        secrets.bundle = context.beside(user).get_opt(&names.ca_bundle()).await?;
    }
    Ok(secrets)
}
