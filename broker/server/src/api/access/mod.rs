//! Authorization: what the ACLs let a caller do.
//!
//! The broker that takes a request decides, from its own image, and passes on to the controller only
//! what is allowed. It opens its listeners after it has applied its own registration, and with that
//! every ACL from before its start.
//!
//! Each API has a [`Rule`], without which its handler cannot be called. Produce and Fetch are the
//! exceptions: their handlers ask for each topic as they come to it.

mod denials;
mod rules;

use std::sync::Arc;

use klamm_config::{Listener, Listeners, NodeConfig, node_keys};
use klamm_metadata::{Image, Subject};
use klamm_wire::acl::{CLUSTER_NAME, Operation, ResourceType};
use klamm_wire::{Api, ApiError, ErrorCode};
use tracing::warn;

use self::denials::Denial;
pub(super) use self::denials::DenialLog;
pub(super) use self::rules::{Rule, enforce};
use super::Caller;
use crate::replicas::View;

/// The rights of a caller in one request, by one image.
pub(super) struct Access {
    subject: Subject,
    image: Arc<Image>,
    api: Api,
    /// Whether it came in on the listener that brokers use.
    is_inter_broker: bool,
    log: Arc<DenialLog>,
}

/// Whoever has set these most likely believes that the cluster is closed.
pub(super) fn warn_of_idle_settings(config: &NodeConfig) {
    for key in [node_keys::SUPER_USERS.name, node_keys::ALLOW_EVERYONE_IF_NO_ACL_FOUND.name] {
        if config.authorizer.is_none() && config.given.contains_key(key) {
            warn!("ignored: {key}; without authorizer.class.name, every caller may do everything");
        }
    }
}

impl Caller {
    /// `None` if the caller may do everything: it is a super user, or there is no authorizer.
    pub(super) fn subject(&self) -> Option<Subject> {
        let authorizer = self.broker.config.authorizer.as_ref()?;
        (!authorizer.super_users.contains(self.principal.as_str())).then(|| Subject {
            principal: self.principal.clone(),
            // A listener on every interface sees an IPv4 caller at a mapped IPv6 address.
            host: self.peer.to_canonical(),
            may_use_unguarded: authorizer.allows_unguarded,
        })
    }

    /// `None` if the caller may do everything.
    pub(super) fn access(&self, api: Api) -> Option<Access> {
        self.subject().map(|subject| self.rights(subject, api, &self.view()))
    }

    /// The same by the view that a handler acts on, where a topic's id is sure to have the same name.
    pub(super) fn access_in(&self, view: &View, api: Api) -> Option<Access> {
        self.subject().map(|subject| self.rights(subject, api, view))
    }

    /// Whether the caller is surely no broker, in a cluster without ACLs to say so: brokers prove
    /// who they are on their own listener, and it came in on another.
    pub(super) fn is_outsider(&self) -> bool {
        let NodeConfig { authorizer, listeners, .. } = &*self.broker.config;
        let is_guarded =
            |it: &Listener| it.name == listeners.inter_broker && it.security.authenticates();
        authorizer.is_none() && !self.is_inter_broker() && listeners.kafka.iter().any(is_guarded)
    }

    /// Whether the caller has shown a certificate on a listener that is set aside for brokers.
    pub(super) fn is_insider(&self) -> bool {
        let Listeners { kafka, inter_broker, .. } = &self.broker.config.listeners;
        let is_guarded = |it: &Listener| {
            it.name == *inter_broker && it.security.sasl.is_none() && it.security.authenticates()
        };
        **inter_broker == *self.listener && kafka.len() > 1 && kafka.iter().any(is_guarded)
    }

    fn is_inter_broker(&self) -> bool {
        let Listeners { inter_broker, inter_broker_extra, .. } = &self.broker.config.listeners;
        inter_broker_extra.iter().chain([inter_broker]).any(|name| **name == *self.listener)
    }

    fn rights(&self, subject: Subject, api: Api, view: &View) -> Access {
        Access {
            subject,
            image: view.image.clone(),
            api,
            is_inter_broker: self.is_inter_broker(),
            log: self.broker.denials.clone(),
        }
    }
}

impl Access {
    /// Logs nothing. It is for what is merely hidden, and for a right that another can stand in for.
    pub(super) fn allows(&self, operation: Operation, kind: ResourceType, name: &str) -> bool {
        self.image.acls().allows(&self.subject, operation, kind, name)
    }

    pub(super) fn allows_on_cluster(&self, operation: Operation) -> bool {
        self.allows(operation, ResourceType::Cluster, CLUSTER_NAME)
    }

    pub(super) fn sees_topic(&self, name: &str) -> bool {
        self.allows(Operation::Describe, ResourceType::Topic, name)
    }

    pub(super) fn on_topic(&self, operation: Operation, name: &str) -> Result<(), ApiError> {
        self.require(operation, ResourceType::Topic, name)
    }

    pub(super) fn on_cluster(&self, operation: Operation) -> Result<(), ApiError> {
        self.require(operation, ResourceType::Cluster, CLUSTER_NAME)
    }

    fn on_group(&self, operation: Operation, id: &str) -> Result<(), ApiError> {
        self.require(operation, ResourceType::Group, id)
    }

    pub(super) fn on_transaction(&self, operation: Operation, id: &str) -> Result<(), ApiError> {
        self.require(operation, ResourceType::TransactionalId, id)
    }

    /// For what a broker does, and an administrator may do in its place.
    pub(super) fn as_broker_or_admin(&self) -> Result<(), ApiError> {
        match self.allows_on_cluster(Operation::Alter) {
            true => Ok(()),
            false => self.on_cluster(Operation::ClusterAction),
        }
    }

    /// The right on the cluster covers every topic.
    pub(super) fn to_create(&self, topic: &str) -> Result<(), ApiError> {
        match self.allows_on_cluster(Operation::Create) {
            true => Ok(()),
            false => self.on_topic(Operation::Create, topic),
        }
    }

    /// A field of authorized operations: a bit for each that is allowed on the resource.
    pub(super) fn operations(&self, kind: ResourceType, name: &str) -> i32 {
        let allowed = kind.operations().iter().filter(|&&it| self.allows(it, kind, name));
        allowed.map(|it| it.bit()).sum()
    }

    fn require(
        &self,
        operation: Operation,
        kind: ResourceType,
        name: &str,
    ) -> Result<(), ApiError> {
        if self.allows(operation, kind, name) {
            return Ok(());
        }
        self.log.record(Denial { access: self, operation, kind, name });
        let (code, what) = match kind {
            ResourceType::Topic => (ErrorCode::TOPIC_AUTHORIZATION_FAILED, "topic"),
            ResourceType::Group => (ErrorCode::GROUP_AUTHORIZATION_FAILED, "group"),
            ResourceType::TransactionalId => {
                (ErrorCode::TRANSACTIONAL_ID_AUTHORIZATION_FAILED, "transactional id")
            }
            _ => (ErrorCode::CLUSTER_AUTHORIZATION_FAILED, "cluster"),
        };
        Err(ApiError::new(code, format!("The caller is not allowed {operation} on the {what}.")))
    }
}
