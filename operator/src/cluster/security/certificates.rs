//! Works out a cluster's CAs and certificates. No I/O.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::ConfigMap;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::SignedDuration;
use kube::ResourceExt;

use super::delivery::{self, Nudge};
use super::settings::tools_file;
use super::*;
use crate::api::{CertificateAuthority, CertificateFacts};
use crate::cluster::build::Cluster;
use crate::cluster::listeners::Addresses;
use crate::cluster::pool::Role;
use crate::manifest::digest;
use crate::pki::{
    Authority, Certificate, Credential, PkiError, Source, Subject, Usage, read_certificates, to_pem,
};
use crate::progress::{Progress, SECRET_NOT_FOUND};
use crate::secret::{CERTIFICATE, Files, KEY, Secret, TRUST};

/// Leaves room for a suffix within the 64 bytes of a common name.
const MAX_CA_PREFIX: usize = 40;
/// Ample for a changed Secret to reach a pod that is not nudged.
const KUBELET_REFRESH: SignedDuration = SignedDuration::from_mins(5);

/// What to do about the certificates, in the order of the fields.
#[derive(Debug)]
pub(in crate::cluster) struct Kept {
    /// The CAs come first: nothing may be signed by a key that was never stored.
    pub writes: Vec<Secret>,
    pub bundle: ConfigMap,
    pub nudges: Vec<Nudge>,
    pub facts: CertificateFacts,
    pub warnings: Vec<String>,
    /// Fails if a broker could not start, for want of a certificate.
    pub usable: Result<(), Progress>,
    /// Fails until the certificates are those of the spec, and every node uses them.
    pub settled: Result<(), Progress>,
}

pub(in crate::cluster) struct Certificates<'a> {
    cluster: &'a Cluster<'a>,
    observed: &'a Observed,
    addresses: Addresses<'a>,
    /// The first supplied Secret that cannot be used. What it last supplied stays in use.
    problem: Option<Progress>,
    warnings: Vec<String>,
}

/// What the CAs give to nodes, to the operator and to clients.
struct Issued {
    mounted: Secret,
    operator: Secret,
    bundle: BTreeMap<String, String>,
    /// Of those in `mounted` and `operator`, the one that expires first.
    first_to_expire: Certificate,
    is_complete: bool,
}

/// The certificate of a listener that names a Secret.
struct Copied {
    credential: Credential,
    /// What its clients must trust.
    trust: Option<String>,
    /// Otherwise the Secret cannot be used, and this is what the brokers had.
    is_current: bool,
}

impl<'a> Certificates<'a> {
    /// Fails only if a CA is neither stored nor to be had.
    pub(in crate::cluster) fn plan(
        observed: &'a Observed,
        addresses: Addresses<'a>,
    ) -> Result<Kept, Progress> {
        let cluster = addresses.cluster;
        let mut this = Self { cluster, observed, addresses, problem: None, warnings: Vec::new() };
        let (mut internal, mut client) = this.authorities()?;
        let issued = this.issue(&internal, &client)?;
        let Issued { mut mounted, operator, bundle, first_to_expire, is_complete } = issued;

        let is_stored = |secret: &Option<Secret>, files: &Files| {
            secret.as_ref().is_some_and(|secret| secret.files == *files)
        };
        let is_written = is_stored(&observed.internal_ca, &internal.files())
            && is_stored(&observed.client_ca, &client.files())
            && is_stored(&observed.mounted, &mounted.files)
            && is_stored(&observed.operator, &operator.files);
        let facts = CertificateFacts {
            not_after: Time(first_to_expire.not_after()),
            client_ca_not_after: Time(client.certificate().not_after()),
            internal_ca_not_after: Time(internal.certificate().not_after()),
            revision: digest(&(mounted.files.digest(), operator.files.digest(), &bundle)),
        };
        let (nudges, behind) = match is_written {
            true => this.deliver(&mut mounted),
            false => (Vec::new(), Some("Issuing certificates.".to_owned())),
        };
        let pending = behind.or_else(|| this.advance(&mut internal, &mut client));

        let names = &cluster.names;
        let writes = [
            this.ca_secret(names.internal_ca(), &internal).replacing(observed.internal_ca.as_ref()),
            this.ca_secret(names.client_ca(), &client).replacing(observed.client_ca.as_ref()),
            mounted.replacing(observed.mounted.as_ref()),
            operator.replacing(observed.operator.as_ref()),
        ];
        let metadata = cluster.metadata(names.ca_bundle());
        let pending = pending.map(|message| Progress::waiting("RenewingCertificates", message));
        Ok(Kept {
            writes: writes.into_iter().flatten().collect(),
            bundle: ConfigMap { metadata, data: Some(bundle), ..Default::default() },
            nudges,
            facts,
            warnings: this.warnings,
            usable: this.problem.clone().filter(|_| !is_complete).map_or(Ok(()), Err),
            settled: this.problem.or(pending).map_or(Ok(()), Err),
        })
    }

    fn authorities(&mut self) -> Result<(Authority, Authority), Progress> {
        let (settings, observed) = (&self.cluster.resource.spec.certificates, self.observed);
        let mut both = |heeds_spec| {
            let internal = ("internal", &settings.internal_ca, INTERNAL_TRUST_FILE);
            let client = ("client", &settings.client_ca, CLIENT_TRUST_FILE);
            Ok::<_, Progress>((
                self.authority(internal, observed.internal_ca.as_ref(), heeds_spec)?,
                self.authority(client, observed.client_ca.as_ref(), heeds_spec)?,
            ))
        };
        let (internal, client) = both(true)?;
        if !internal.vouches_for(&client) {
            return Ok((internal, client));
        }
        let problem = Progress::stalled(
            "InvalidSecret",
            "The internal CA is or signs the client CA, so users could pose as brokers.",
        );
        let before = both(false).map_err(|_| problem.clone())?;
        self.problem = Some(problem);
        Ok(before)
    }

    fn authority(
        &mut self,
        (role, settings, trust_file): (&str, &CertificateAuthority, &str),
        live: Option<&Secret>,
        heeds_spec: bool,
    ) -> Result<Authority, Progress> {
        let now = self.observed.now;
        let stored = live.map(|it| Authority::read(&it.files).map_err(invalid(it.name())));
        let stored = stored.transpose()?;
        if !heeds_spec {
            return stored.ok_or_else(|| invalid(role)(PkiError::Missing(KEY.to_owned())));
        }
        let supplied = settings.secret_name.as_deref().map(|name| {
            self.supplied(name, |files| {
                let ca = Credential::read_authority(files)?;
                ca.require_authority(now).map(|()| ca)
            })
        });
        let name = self.cluster.resource.name_any();
        let name = &format!("{name:.MAX_CA_PREFIX$} {role} CA");
        let source = match &supplied {
            Some(Ok(ca)) => Source::Supplied(ca),
            Some(Err(problem)) => return stored.ok_or_else(|| problem.clone()),
            None => {
                let replaced_at = settings.replaced_at.as_deref();
                Source::Generated { name, lifetime: settings.lifetime(), replaced_at }
            }
        };
        let outcome = match stored {
            Some(mut stored) => stored.maintain(source, now).map(|()| stored),
            None => {
                let mounted = self.observed.mounted.as_ref();
                let trusted = mounted.and_then(|it| read_certificates(&it.files, trust_file).ok());
                Authority::found(source, trusted.unwrap_or_default(), now)
            }
        };
        outcome.map_err(invalid(name))
    }

    fn issue(&mut self, internal: &Authority, client: &Authority) -> Result<Issued, Progress> {
        let (spec, names, observed) =
            (&self.cluster.resource.spec, &self.cluster.names, self.observed);
        let request = spec.certificates.renewed_at.as_deref();
        let mut mounted = self.secret(names.node_certificates());
        mounted.note_renewal(request);
        mounted.files.put(INTERNAL_TRUST_FILE, to_pem(internal.anchors()));
        mounted.files.put(CLIENT_TRUST_FILE, to_pem(client.anchors()));
        mounted.files.put(TOOLS_FILE, tools_file());

        // No probe can show that a node has ceased to trust a CA whose key is gone. A certificate
        // that is new with each change of trust does.
        let has_same_trust = |live: &&Secret| {
            [INTERNAL_TRUST_FILE, CLIENT_TRUST_FILE]
                .into_iter()
                .all(|file| live.files.get(file) == mounted.files.get(file))
        };
        let live =
            observed.mounted.as_ref().filter(|it| !it.predates(request)).filter(has_same_trust);
        let held = |file: &str| Credential::read(&live?.files, file, file).ok();
        let renew = |ca: &Authority, secret: String, held, subject: Subject| {
            let lifetime = spec.certificates.lifetime();
            ca.renew(held, &subject, lifetime, observed.now).map_err(invalid(&secret))
        };

        let hosts = BTreeSet::from_iter(
            [Role::Broker, Role::Controller].map(|role| names.pod_host(role, "*")),
        );
        let subject = Subject { common_name: NODE_NAME.to_owned(), usage: Usage::Both, hosts };
        let node = renew(internal, names.internal_ca(), held(NODE_FILE), subject)?;
        mounted.files.put(NODE_FILE, node.pem());

        let mut operator = self.secret(names.operator_certificate());
        operator.note_renewal(request);
        let own = observed.operator.as_ref().filter(|it| !it.predates(request));
        let own = own.and_then(|it| Credential::read(&it.files, CERTIFICATE, KEY).ok());
        let own = renew(internal, names.internal_ca(), own, Subject::client(OPERATOR_NAME))?;
        operator.files.put(CERTIFICATE, own.chain_pem());
        operator.files.put(KEY, own.key_pem());
        operator.files.put(TRUST, to_pem(internal.bundle()));

        let first_to_expire =
            std::cmp::min_by_key(node.certificate, own.certificate, Certificate::not_after);
        let bundle = [(TRUST.to_owned(), to_pem(client.bundle()))].into();
        let mut issued = Issued { mounted, operator, bundle, first_to_expire, is_complete: true };
        for listener in spec.listeners.iter().filter(|listener| listener.tls) {
            let file = listener_file(listener);
            let hosts = self.addresses.certificate_names(listener);
            let subject = Subject { common_name: names.brokers(), usage: Usage::Server, hosts };
            let own = || renew(client, names.client_ca(), held(&file), subject);
            let credential = match listener.secret_name().map(|name| self.copy(listener, name)) {
                None => Some(own()?),
                Some(None) => None,
                // The Secret has never supplied one, so the listener goes on as it did.
                Some(Some(Copied { credential, is_current: false, .. }))
                    if client.anchors().any(|ca| credential.certificate.is_signed_by(ca)) =>
                {
                    issued.bundle.insert(supplied_trust_key(listener), to_pem(client.bundle()));
                    Some(own()?)
                }
                Some(Some(Copied { credential, trust, .. })) => {
                    issued.bundle.extend(trust.map(|it| (supplied_trust_key(listener), it)));
                    Some(credential)
                }
            };
            issued.is_complete &= credential.is_some();
            if let Some(credential) = credential {
                issued.mounted.files.put(file, credential.pem());
                if credential.certificate.not_after() < issued.first_to_expire.not_after() {
                    issued.first_to_expire = credential.certificate;
                }
            }
        }
        Ok(issued)
    }

    /// A supplied certificate is checked and copied, not mounted, so a bad one reaches no broker.
    fn copy(&mut self, listener: &Listener, name: &str) -> Option<Copied> {
        let Observed { now, mounted, bundle: published, .. } = self.observed;
        let mut trust = None;
        let supplied = self.supplied(name, |files| {
            let credential = Credential::read(files, CERTIFICATE, KEY)?;
            credential.certificate.require_valid_at(*now)?;
            let roots = files.get(TRUST).map(|_| read_certificates(files, TRUST)).transpose()?;
            trust = roots.map(|roots| to_pem(&roots));
            Ok(credential)
        });
        let is_current = supplied.is_ok();
        let credential = supplied.ok().or_else(|| {
            let file = listener_file(listener);
            trust = published.as_ref().and_then(|it| supplied_trust(it, listener));
            Credential::read(&mounted.as_ref()?.files, &file, &file).ok()
        })?;
        let mut hosts = self.addresses.hosts_in_use(listener).into_iter();
        if let Some(host) = hosts.find(|host| !credential.certificate.serves(host)) {
            self.warnings.push(format!(
                "The certificate of listener {} is not for {host}, where its clients are sent.",
                listener.name
            ));
        }
        Some(Copied { credential, trust, is_current })
    }

    fn supplied(
        &mut self,
        name: &str,
        read: impl FnOnce(&Files) -> Result<Credential, PkiError>,
    ) -> Result<Credential, Progress> {
        // cert-manager may be about to make it.
        let missing = || Progress::waiting(SECRET_NOT_FOUND, format!("There is no Secret {name}."));
        let secret = self.observed.supplied.get(name).ok_or_else(missing);
        let outcome = secret.and_then(|secret| read(&secret.files).map_err(invalid(name)));
        match &outcome {
            Ok(found) if found.certificate.is_overdue(self.observed.now) => {
                let end = found.certificate.not_after();
                self.warnings.push(format!("The certificate in Secret {name} expires at {end}."));
            }
            Ok(_) => {}
            Err(problem) => self.problem = self.problem.take().or_else(|| Some(problem.clone())),
        }
        outcome
    }

    /// `mounted` is as it is stored. Also returns what is not known to use it.
    fn deliver(&self, mounted: &mut Secret) -> (Vec<Nudge>, Option<String>) {
        let Observed { mounted: live, probes, now, .. } = self.observed;
        if live.as_ref().is_some_and(delivery::is_delivered) {
            return (Vec::new(), None);
        }
        let listeners = &self.cluster.resource.spec.listeners;
        let (nudges, behind) =
            delivery::check(mounted, self.addresses.pods, listeners, probes, *now);
        if behind.is_none() {
            delivery::mark_delivered(mounted);
        }
        (nudges, behind)
    }

    /// Every node uses the present state. Says what is being done or waited for, if anything.
    fn advance(&self, internal: &mut Authority, client: &mut Authority) -> Option<String> {
        let (settings, now) = (&self.cluster.resource.spec.certificates, self.observed.now);
        let mut pending = None;
        // The nodes' and the operator's certificates are all new. The canary's may be on its way.
        let has_canary = self.cluster.resource.spec.canary.enabled;
        let least = if has_canary { KUBELET_REFRESH } else { SignedDuration::ZERO };
        let grace = Some(settings.internal_ca.grace_period.map_or(least, |it| it.0));
        if internal.has_step(grace, now) {
            internal.advance(grace, now);
            pending = Some("Replacing the internal CA.".to_owned());
        }
        let grace = settings.client_ca.grace_period.map(|it| it.0);
        if client.has_step(grace, now) {
            let revision = client.files().digest();
            if let Some((user, _)) = self.observed.users.iter().find(|(_, it)| **it != revision) {
                return Some(format!("The Secret of KafkaUser {user} lacks the newest client CA."));
            }
            client.advance(grace, now);
            pending = Some("Replacing the client CA.".to_owned());
        }
        pending
    }

    fn secret(&self, name: String) -> Secret {
        Secret { metadata: self.cluster.metadata(name), files: Files::default() }
    }

    /// It outlives the cluster whenever the claims do.
    fn ca_secret(&self, name: String, authority: &Authority) -> Secret {
        let mut metadata = self.cluster.metadata(name);
        let goes = self.cluster.resource.spec.storage.delete_with_cluster;
        metadata.owner_references.take_if(|_| !goes);
        Secret { metadata, files: authority.files() }
    }
}

fn invalid(name: &str) -> impl Fn(PkiError) -> Progress {
    move |error| Progress::stalled("InvalidSecret", format!("Secret {name} {error}."))
}
