//! Decides what to do about a user. No I/O.

use std::collections::BTreeSet;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use klamm_client::{QuotaChanges, QuotaRates};
use klamm_wire::ScramMechanism;
use klamm_wire::acl::{Acl, Permission};
use kube::ResourceExt;
use kube::core::FinalizerExt;

use super::configuration::Login;
use super::observe::{Access, Observed};
use super::password::Password;
use super::rules;
use super::secret::{self, Wanted};
use crate::api::{KafkaCluster, KafkaUser, UserFacts};
use crate::progress::{CLUSTER_NOT_FOUND, CLUSTER_NOT_READY, Progress};
use crate::report::Report;
use crate::secret::Secret;

pub(super) const FINALIZER: &str = "klamm.dev/revoke-user";

#[derive(Debug)]
pub(super) struct Plan {
    /// In the order in which they must be done.
    pub actions: Vec<Action>,
    pub report: Report<UserFacts>,
}

#[derive(Debug, PartialEq)]
pub(super) enum Action {
    AddFinalizer,
    RemoveFinalizer,
    CreateAcls(Vec<Acl>),
    DeleteAcls(Vec<Acl>),
    AlterQuotas(QuotaChanges),
    Store(Box<Secret>),
    SetPassword { password: Password, iterations: u32 },
    DeleteCredential(ScramMechanism),
}

pub(super) fn plan(user: &KafkaUser, observed: &Observed) -> Plan {
    let mut planner = Planner { user, observed, actions: Vec::new(), report: Report::last(user) };
    let outcome = match user.metadata.deletion_timestamp {
        None => planner.converge(),
        Some(_) => planner.finalize(),
    };
    planner.report.progress = outcome.err().unwrap_or(Progress::Ready);
    Plan { actions: planner.actions, report: planner.report }
}

/// A step that fails says why the user is not ready. What was planned before it is still done.
struct Planner<'a> {
    user: &'a KafkaUser,
    observed: &'a Observed,
    actions: Vec<Action>,
    report: Report<UserFacts>,
}

impl<'a> Planner<'a> {
    fn converge(&mut self) -> Result<(), Progress> {
        let principal = self.user.principal();
        if let Some(rival) = &self.observed.rival {
            self.report.facts = UserFacts::default();
            let message = format!("The older KafkaUser {rival} manages {principal}.");
            return Err(Progress::stalled("Conflict", message));
        }
        self.report.facts.principal = Some(principal.as_str().to_owned());
        let (cluster, access) = self.cluster()?;
        self.report.warnings = self.warnings(cluster);
        if !self.user.has_finalizer(FINALIZER) {
            self.actions.push(Action::AddFinalizer);
        }
        // First, so that denials and quotas bind the user from its first login, and so that a
        // right can be withdrawn even while its Secret cannot be written.
        let (mut acls, hosts) = (rules::acls(self.user), rules::require_valid_hosts(self.user));
        if hosts.is_err() {
            // The faulty rule may be a denial, so nothing is granted and no denial is lifted.
            let stays = |acl: &&Acl| acl.permission == Permission::Deny || acls.contains(acl);
            acls = access.acls.iter().filter(stays).cloned().collect();
        }
        self.set_rules(access, &acls, &rules::quotas(&self.user.spec.quotas));
        hosts.and(self.set_login(cluster, access))?;

        if !self.actions.is_empty() {
            return Err(Progress::waiting("Updating", "Changing the user to match the spec."));
        }
        Ok(())
    }

    /// Lets go at once when the cluster is gone or going, or its namespace would never be deleted.
    fn finalize(&mut self) -> Result<(), Progress> {
        if self.user.has_finalizer(FINALIZER) {
            if self.observed.rival.is_none() && self.observed.cluster.is_some() {
                // The broker that was asked may be behind, so what it says is not relied on.
                let (_, access) = self.cluster()?;
                self.actions.extend(ScramMechanism::ALL.map(Action::DeleteCredential));
                let mut access = access.clone();
                access.acls.extend(rules::acls(self.user));
                access.quotas.extend(rules::quotas(&self.user.spec.quotas));
                self.set_rules(&access, &BTreeSet::new(), &QuotaRates::new());
            }
            self.actions.push(Action::RemoveFinalizer);
        }
        Err(Progress::waiting("Deleting", "The resource is being deleted."))
    }

    fn cluster(&self) -> Result<(&'a KafkaCluster, &'a Access), Progress> {
        let name = &self.user.spec.cluster.name;
        match (&self.observed.cluster, &self.observed.access) {
            (None, _) => Err(Progress::waiting(
                CLUSTER_NOT_FOUND,
                format!("There is no KafkaCluster {name} in this namespace."),
            )),
            (Some(cluster), _) if cluster.spec.stopped => Err(Progress::waiting(
                CLUSTER_NOT_READY,
                format!("KafkaCluster {name} is stopped."),
            )),
            (_, None) => Err(Progress::waiting(
                CLUSTER_NOT_READY,
                format!("KafkaCluster {name} has not become ready."),
            )),
            (_, Some(Err(error))) => Err(Progress::waiting("BrokersUnavailable", error)),
            (Some(cluster), Some(Ok(access))) => Ok((cluster, access)),
        }
    }

    fn set_rules(&mut self, access: &Access, acls: &BTreeSet<Acl>, quotas: &QuotaRates) {
        // New before old, so that a rule which is only reworded never lapses.
        let missing = Vec::from_iter(acls.difference(&access.acls).cloned());
        let surplus = Vec::from_iter(access.acls.difference(acls).cloned());
        self.actions.extend((!missing.is_empty()).then_some(Action::CreateAcls(missing)));
        self.actions.extend((!surplus.is_empty()).then_some(Action::DeleteAcls(surplus)));
        let keys = access.quotas.keys().chain(quotas.keys());
        let differing = keys.filter(|&key| access.quotas.get(key) != quotas.get(key));
        let changes =
            QuotaChanges::from_iter(differing.map(|it| (it.clone(), quotas.get(it).copied())));
        self.actions.extend((!changes.is_empty()).then_some(Action::AlterQuotas(changes)));
    }

    /// The Secret is written before the brokers are told, so no password is in force that is lost.
    fn set_login(&mut self, cluster: &KafkaCluster, access: &Access) -> Result<(), Progress> {
        let mut credentials = access.credentials.iter().copied();
        let in_force = credentials.find(|it| it.0 == ScramMechanism::Sha512).map(|it| it.1);
        // A user whose Secret cannot be kept current must not hold up the cluster's CA.
        let revision = self.report.facts.client_ca_revision.take();
        let Wanted { secret, login, iterations, client_ca_revision } =
            secret::wanted(self.user, cluster, self.observed, in_force)?;

        let facts = &mut self.report.facts;
        facts.secret_name = Some(secret.name().to_owned());
        let change = secret.replacing(self.observed.secrets.own.as_ref());
        facts.client_ca_revision =
            if change.is_none() { Some(client_ca_revision) } else { revision };
        self.actions.extend(change.map(|secret| Action::Store(secret.into())));

        match (login, iterations) {
            (Login::Certificate(credential), _) => {
                facts.certificate_not_after = Some(Time(credential.certificate.not_after()));
            }
            (Login::Password(password), Some(iterations)) if Some(iterations) != in_force => {
                self.actions.push(Action::SetPassword { password, iterations });
            }
            (Login::Password(_), _) => {}
        }
        let is_wanted = |mechanism| iterations.is_some() && mechanism == ScramMechanism::Sha512;
        let others = access.credentials.iter().map(|it| it.0).filter(|&it| !is_wanted(it));
        self.actions.extend(others.map(Action::DeleteCredential));
        Ok(())
    }

    fn warnings(&self, cluster: &KafkaCluster) -> Vec<String> {
        let (name, principal) = (cluster.name_any(), self.user.principal());
        let authorization = &cluster.spec.authorization;
        if !authorization.enabled {
            vec![format!("KafkaCluster {name} has no authorization, so this user may do anything.")]
        } else if authorization.super_user_names().any(|it| it == principal.name()) {
            vec![format!("{principal} is a super user of KafkaCluster {name}, so no ACL binds it.")]
        } else {
            Vec::new()
        }
    }
}
