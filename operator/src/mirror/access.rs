//! How workers reach one of a mirror's two clusters.

use std::collections::BTreeMap;

use klamm_config::Properties;
use klamm_mirror::keys::{BOOTSTRAP_SERVERS, CLIENT_FILE};
use klamm_wire::Address;
use kube::ResourceExt;

use super::observe::Observed;
use crate::api::{KafkaCluster, MirrorSide};
use crate::cluster::{Names, Role};
use crate::progress::{CLUSTER_NOT_FOUND, CLUSTER_NOT_READY, Progress, SECRET_NOT_FOUND};
use crate::secret::{CERTIFICATE, KEY, Secret, TRUST};
use crate::{Options, pods};

const CLIENT_PROPERTIES: &str = "client.properties";
const BOOTSTRAP_BROKERS: usize = 3;

#[derive(Default)]
pub(super) struct Access<'a> {
    /// Without the alias before them.
    pub settings: BTreeMap<&'static str, String>,
    pub mounts: Vec<Mount<'a>>,
    /// If the spec names one.
    pub cluster: Option<&'a KafkaCluster>,
}

pub(super) struct Mount<'a> {
    pub volume: String,
    pub secret: &'a Secret,
}

impl<'a> Access<'a> {
    /// `role` is the side's field in the spec.
    pub(super) fn to(
        side: &MirrorSide,
        role: &str,
        options: &Options,
        observed: &'a Observed,
    ) -> Result<Self, Progress> {
        match side.cluster_name() {
            Some(name) => Self::to_cluster(name, role, options, observed),
            None => Self::to_address(side, role, observed),
        }
    }

    fn to_cluster(
        name: &str,
        role: &str,
        options: &Options,
        observed: &'a Observed,
    ) -> Result<Self, Progress> {
        let cluster = observed.clusters.get(name).ok_or_else(|| {
            let message = format!("The operator sees no KafkaCluster {name} in this namespace.");
            Progress::waiting(CLUSTER_NOT_FOUND, message)
        })?;
        let names = Names::new(cluster, options);
        let secret = observed.secrets.get(&names.operator_certificate());
        let mount = Mount::new(role, "tls", secret.ok_or_else(|| not_ready(cluster))?);
        let brokers = Role::Broker.nodes(cluster.spec.replicas).take(BOOTSTRAP_BROKERS);
        let addresses =
            Vec::from_iter(names.admin_addresses(brokers).iter().map(Address::to_string));
        let mut settings = BTreeMap::from(pods::mutual_tls(&mount.path()));
        settings.insert(BOOTSTRAP_SERVERS, addresses.join(","));
        Ok(Self { settings, mounts: vec![mount], cluster: Some(cluster) })
    }

    fn to_address(side: &MirrorSide, role: &str, observed: &'a Observed) -> Result<Self, Progress> {
        let mount = |name: &String, kind| {
            let missing =
                || Progress::waiting(SECRET_NOT_FOUND, format!("There is no Secret {name}."));
            Ok::<_, Progress>(Mount::new(
                role,
                kind,
                observed.secrets.get(name).ok_or_else(missing)?,
            ))
        };
        let (mut access, mut has_protocol) = (Self::default(), false);
        if let Some(list) = &side.bootstrap_servers {
            Address::parse_list(list).map_err(|error| {
                Progress::stalled("InvalidSpec", format!("spec.{role}.bootstrapServers: {error}"))
            })?;
            access.settings.insert(BOOTSTRAP_SERVERS, list.clone());
        }
        if let Some(name) = &side.secret_name {
            let mount = mount(name, "client")?;
            let file = mount.secret.files.get(CLIENT_PROPERTIES);
            let file = file.ok_or_else(|| lacks(name, CLIENT_PROPERTIES))?;
            // A worker says what is wrong with the file, without quoting a password.
            has_protocol = Properties::parse(CLIENT_PROPERTIES, file)
                .is_ok_and(|it| it.into_pairs().any(|(key, _)| key == "security.protocol"));
            access.settings.insert(CLIENT_FILE, format!("{}/{CLIENT_PROPERTIES}", mount.path()));
            access.mounts.push(mount);
        }
        if let Some(name) = &side.tls_secret_name {
            let mount = mount(name, "tls")?;
            let has = |key| mount.secret.files.get(key).is_some_and(|it| !it.is_empty());
            let (trusts, logs_in) = (has(TRUST), has(CERTIFICATE) && has(KEY));
            if !trusts && !logs_in {
                return Err(lacks(name, &format!("{TRUST}, or {CERTIFICATE} and {KEY}")));
            }
            let wanted = [!has_protocol, trusts, logs_in, logs_in];
            let settings = pods::mutual_tls(&mount.path()).into_iter().zip(wanted);
            access.settings.extend(settings.filter_map(|(it, is_wanted)| is_wanted.then_some(it)));
            access.mounts.push(mount);
        }
        Ok(access)
    }
}

impl<'a> Mount<'a> {
    fn new(role: &str, kind: &str, secret: &'a Secret) -> Self {
        Self { volume: format!("{role}-{kind}"), secret }
    }

    pub(super) fn path(&self) -> String {
        format!("/etc/klamm-{}", self.volume)
    }
}

pub(super) fn not_ready(cluster: &KafkaCluster) -> Progress {
    let message = format!("KafkaCluster {} has not become ready.", cluster.name_any());
    Progress::waiting(CLUSTER_NOT_READY, message)
}

fn lacks(secret: &str, keys: &str) -> Progress {
    Progress::stalled("InvalidSecret", format!("Secret {secret} must have {keys}."))
}
