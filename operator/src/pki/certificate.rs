//! Reads and writes certificates and their keys.

use std::fmt;
use std::net::IpAddr;

use k8s_openapi::jiff::Timestamp;
use pem::{EncodeConfig, LineEnding, Pem};
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::server::ParsedCertificate;
use rustls::sign::CertifiedKey;
use x509_parser::prelude::{ASN1Time, GeneralName, X509Certificate, parse_x509_certificate};

use super::PkiError;
use crate::secret::{CERTIFICATE, Files, KEY, TRUST};

const CERTIFICATE_TAG: &str = "CERTIFICATE";

/// Known to parse.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Certificate(CertificateDer<'static>);

/// A key, its certificate, and the certificates above that.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Credential {
    pub certificate: Certificate,
    pub issuers: Vec<Certificate>,
    pub(super) key: PrivateKeyDer<'static>,
}

impl Certificate {
    pub(crate) fn der(&self) -> &CertificateDer<'static> {
        &self.0
    }

    pub(crate) fn not_before(&self) -> Timestamp {
        timestamp(self.parsed().validity().not_before)
    }

    pub(crate) fn not_after(&self) -> Timestamp {
        timestamp(self.parsed().validity().not_after)
    }

    pub(crate) fn require_valid_at(&self, now: Timestamp) -> Result<(), PkiError> {
        let (from, to) = (self.not_before(), self.not_after());
        match (from..to).contains(&now) {
            true => Ok(()),
            false => Err(PkiError::OutOfDate { from: from.to_string(), to: to.to_string() }),
        }
    }

    /// Whether it is in the last tenth of its life, by when whoever renews it should have.
    pub(crate) fn is_overdue(&self, now: Timestamp) -> bool {
        let end = self.not_after();
        end.duration_since(now) < end.duration_since(self.not_before()) / 10
    }

    pub(crate) fn is_signed_by(&self, issuer: &Self) -> bool {
        let (this, issuer) = (self.parsed(), issuer.parsed());
        this.issuer().as_raw() == issuer.subject().as_raw()
            && this.verify_signature(Some(issuer.public_key())).is_ok()
    }

    pub(crate) fn is_root(&self) -> bool {
        self.is_signed_by(self)
    }

    pub(crate) fn has_key_of(&self, other: &Self) -> bool {
        self.parsed().public_key() == other.parsed().public_key()
    }

    /// Whether a client that connects to `host` would accept it, wildcards included.
    pub(crate) fn serves(&self, host: &str) -> bool {
        let parsed = ParsedCertificate::try_from(&self.0).ok().zip(ServerName::try_from(host).ok());
        parsed.is_some_and(|(it, host)| rustls::client::verify_server_name(&it, &host).is_ok())
    }

    pub(super) fn common_name(&self) -> Option<String> {
        Some(self.parsed().subject().iter_common_name().next()?.as_str().ok()?.to_owned())
    }

    /// Whether each of `hosts` is among its alternative names, as it is written.
    pub(super) fn lists<'a>(&self, mut hosts: impl Iterator<Item = &'a String>) -> bool {
        let parsed = self.parsed();
        let extension = parsed.subject_alternative_name().ok().flatten();
        let names = extension.map_or(&[][..], |it| &it.value.general_names);
        hosts.all(|host| match host.parse() {
            Ok(IpAddr::V4(address)) => names.contains(&GeneralName::IPAddress(&address.octets())),
            Ok(IpAddr::V6(address)) => names.contains(&GeneralName::IPAddress(&address.octets())),
            Err(_) => names.contains(&GeneralName::DNSName(host)),
        })
    }

    pub(super) fn parsed(&self) -> X509Certificate<'_> {
        parse_x509_certificate(&self.0).expect("it parsed when it was read or made").1
    }
}

impl From<rcgen::Certificate> for Certificate {
    fn from(made: rcgen::Certificate) -> Self {
        Self(made.into())
    }
}

impl fmt::Debug for Certificate {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} until {}", self.parsed().subject(), self.not_after())
    }
}

impl Credential {
    /// The key and the chain may be in one file.
    pub(crate) fn read(files: &Files, chain: &str, key: &str) -> Result<Self, PkiError> {
        let mut issuers = read_certificates(files, chain)?;
        let certificate = issuers.remove(0);
        let unusable = || PkiError::Key(key.to_owned());
        let section =
            sections(files, key)?.into_iter().find(|it| it.tag().ends_with("PRIVATE KEY"));
        let key = section.and_then(|it| PrivateKeyDer::try_from(it.into_contents()).ok());
        let credential = Self { certificate, issuers, key: key.ok_or_else(unusable)? };
        match credential.certified_key() {
            Ok(_) => Ok(credential),
            Err(rustls::Error::InconsistentKeys(_)) => Err(PkiError::Mismatch),
            Err(rustls::Error::InvalidCertificate(_)) => Err(PkiError::Certificate(chain.into())),
            Err(_) => Err(unusable()),
        }
    }

    /// A CA in cert-manager's layout, with the root that clients are to trust last in its issuers.
    pub(crate) fn read_authority(files: &Files) -> Result<Self, PkiError> {
        let mut ca = Self::read(files, CERTIFICATE, KEY)?;
        if files.get(TRUST).is_some() {
            let roots = read_certificates(files, TRUST)?;
            let top = ca.issuers.last().unwrap_or(&ca.certificate).clone();
            ca.issuers.extend(roots.into_iter().find(|it| !top.is_root() && top.is_signed_by(it)));
        }
        Ok(ca)
    }

    pub(crate) fn chain(&self) -> impl Iterator<Item = &Certificate> {
        [&self.certificate].into_iter().chain(&self.issuers)
    }

    pub(crate) fn chain_pem(&self) -> String {
        to_pem(self.chain())
    }

    pub(crate) fn key_pem(&self) -> String {
        let tag = match self.key {
            PrivateKeyDer::Pkcs1(_) => "RSA PRIVATE KEY",
            PrivateKeyDer::Sec1(_) => "EC PRIVATE KEY",
            _ => "PRIVATE KEY",
        };
        encode(tag, self.key.secret_der())
    }

    /// Both in one file, so that no reader finds a key beside the certificate of another.
    pub(crate) fn pem(&self) -> String {
        self.key_pem() + &self.chain_pem()
    }

    pub(crate) fn certified_key(&self) -> Result<CertifiedKey, rustls::Error> {
        let chain = self.chain().map(|certificate| certificate.0.clone()).collect();
        CertifiedKey::from_der(chain, self.key.clone_key(), &default_provider())
    }
}

impl Clone for Credential {
    fn clone(&self) -> Self {
        let (certificate, issuers) = (self.certificate.clone(), self.issuers.clone());
        Self { certificate, issuers, key: self.key.clone_key() }
    }
}

/// The certificates in a file. There is at least one.
pub(crate) fn read_certificates(files: &Files, name: &str) -> Result<Vec<Certificate>, PkiError> {
    let found = sections(files, name)?.into_iter().filter(|it| it.tag() == CERTIFICATE_TAG);
    let found = Vec::from_iter(found.map(|it| CertificateDer::from(it.into_contents())));
    if found.is_empty() || found.iter().any(|der| parse_x509_certificate(der).is_err()) {
        return Err(PkiError::Certificate(name.to_owned()));
    }
    Ok(found.into_iter().map(Certificate).collect())
}

pub(crate) fn to_pem<'a>(certificates: impl IntoIterator<Item = &'a Certificate>) -> String {
    certificates.into_iter().map(|certificate| encode(CERTIFICATE_TAG, &certificate.0)).collect()
}

/// Empty if the file is malformed: the parser's own error could quote a key.
fn sections(files: &Files, name: &str) -> Result<Vec<Pem>, PkiError> {
    let contents = files.get(name).ok_or_else(|| PkiError::Missing(name.to_owned()))?;
    Ok(pem::parse_many(contents).unwrap_or_default())
}

fn encode(tag: &str, der: &[u8]) -> String {
    pem::encode_config(&Pem::new(tag, der), EncodeConfig::new().set_line_ending(LineEnding::LF))
}

/// The last day of the year 9999, which stands for "never", is past what a timestamp holds.
fn timestamp(time: ASN1Time) -> Timestamp {
    Timestamp::from_second(time.timestamp()).unwrap_or(Timestamp::MAX)
}
