use std::path::Path;
use std::time::Duration;

use klamm_config::{ClientAuth, Identity, Pem, TlsConfig};
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DistinguishedName, DnType, IsCa, KeyPair,
};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use super::*;
use crate::Stream;

struct Ca(CertifiedIssuer<'static, KeyPair>);

impl Ca {
    fn new() -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        Self(CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap())
    }

    fn trust(&self) -> Option<Pem> {
        Some(Pem::Text(self.0.pem().into()))
    }

    /// A key and a certificate for localhost.
    fn issue(&self, subject: &[(DnType, &str)]) -> [String; 2] {
        let (key, mut params) =
            (KeyPair::generate().unwrap(), CertificateParams::new(["localhost".into()]).unwrap());
        params.distinguished_name = DistinguishedName::new();
        subject
            .iter()
            .for_each(|(kind, value)| params.distinguished_name.push(kind.clone(), *value));
        [key.serialize_pem(), params.signed_by(&key, &self.0).unwrap().pem()]
    }
}

fn identity(pem: Pem) -> Option<Identity> {
    Some(Identity { key: pem.clone(), chain: pem })
}

fn with(pem: &str) -> TlsConfig {
    TlsConfig { identity: identity(Pem::Text(pem.into())), ..TlsConfig::default() }
}

/// The client's end, the server's end and the client's principal, or else the error of the end that
/// refused.
async fn connect(
    acceptor: &TlsAcceptor,
    client: &TlsConfig,
    host: &str,
) -> Result<(Stream, Stream, String), String> {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let socket = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
    let connector = TlsConnector::new(client).unwrap();
    let accept = acceptor.accept(listener.accept().await.unwrap().0);
    let (connected, accepted) = tokio::join!(connector.connect(host, socket), accept);
    let connected = connected.map_err(|it| it.to_string())?;
    let (accepted, principal) = accepted.map_err(|it| it.to_string())?;
    Ok((connected, accepted, principal.name().to_owned()))
}

async fn shake_hands(
    acceptor: &TlsAcceptor,
    client: &TlsConfig,
    host: &str,
) -> Result<String, String> {
    connect(acceptor, client, host).await.map(|(.., principal)| principal)
}

#[tokio::test]
async fn bytes_that_are_decrypted_but_not_yet_read_count_as_more() {
    let ca = Ca::new();
    let acceptor = TlsAcceptor::new(&with(&ca.issue(&[]).concat())).unwrap();
    let client = TlsConfig { trust: ca.trust(), ..TlsConfig::default() };
    let (mut client, mut server, _) = connect(&acceptor, &client, "localhost").await.unwrap();
    client.write_all(&[1, 2]).await.unwrap();
    client.flush().await.unwrap();

    let has_more =
        async |it: &Stream| tokio::time::timeout(Duration::ZERO, it.more()).await.is_ok();
    assert_eq!(server.read_u8().await.unwrap(), 1);
    assert!(has_more(&server).await);
    assert_eq!(server.read_u8().await.unwrap(), 2);
    assert!(!has_more(&server).await);
}

#[tokio::test]
async fn a_client_is_known_by_its_subject_if_a_trusted_ca_vouches_for_it() {
    let (ca, stranger) = (Ca::new(), Ca::new());
    let acceptor = |client_auth| {
        let server = with(&ca.issue(&[]).concat());
        TlsAcceptor::new(&TlsConfig { trust: ca.trust(), client_auth, ..server }).unwrap()
    };
    let (required, requested) = (acceptor(ClientAuth::Required), acceptor(ClientAuth::Requested));
    let subject = [
        (DnType::CustomDnType(vec![1, 2, 840, 113549, 1, 9, 1]), "a@b"),
        (DnType::OrganizationName, "Acme, Inc. "),
        (DnType::CommonName, "x,CN=admin"),
    ];
    let client =
        |issuer: &Ca| TlsConfig { trust: ca.trust(), ..with(&issuer.issue(&subject).concat()) };
    let nameless = TlsConfig { trust: ca.trust(), ..TlsConfig::default() };

    assert_eq!(
        shake_hands(&required, &client(&ca), "localhost").await.unwrap(),
        r"CN=x\,CN\=admin,O=Acme\, Inc.\ ,1.2.840.113549.1.9.1=#0c03614062"
    );
    assert_eq!(shake_hands(&requested, &nameless, "localhost").await.unwrap(), "ANONYMOUS");
    assert!(
        shake_hands(&required, &nameless, "localhost")
            .await
            .unwrap_err()
            .contains("no certificates")
    );
    assert!(shake_hands(&requested, &client(&stranger), "localhost").await.is_err());
}

#[tokio::test]
async fn without_the_check_of_its_name_a_server_must_still_be_trusted() {
    let ca = Ca::new();
    let acceptor = TlsAcceptor::new(&with(&ca.issue(&[]).concat())).unwrap();
    let client =
        |ca: &Ca, checks_host| TlsConfig { trust: ca.trust(), checks_host, ..TlsConfig::default() };
    assert!(
        shake_hands(&acceptor, &client(&ca, true), "other")
            .await
            .unwrap_err()
            .contains("not valid for name")
    );
    assert!(shake_hands(&acceptor, &client(&ca, false), "other").await.is_ok());
    assert!(shake_hands(&acceptor, &client(&Ca::new(), false), "localhost").await.is_err());
}

#[tokio::test]
async fn new_files_take_effect_and_broken_ones_do_not() {
    let (old, new, directory) = (Ca::new(), Ca::new(), tempfile::tempdir().unwrap());
    let path = directory.path().join("node.pem");
    let save = |path: &Path, parts: [String; 2]| std::fs::write(path, parts.concat()).unwrap();
    save(&path, old.issue(&[]));
    let config = TlsConfig { identity: identity(Pem::File(path.clone())), ..TlsConfig::default() };
    let acceptor = TlsAcceptor::new(&config).unwrap();
    let is_from = async |ca: &Ca| {
        tokio::time::sleep(reloading::CHECK_INTERVAL).await;
        let client = TlsConfig { trust: ca.trust(), ..TlsConfig::default() };
        shake_hands(&acceptor, &client, "localhost").await.is_ok()
    };

    let ([other_key, _], [key, certificate]) = (new.issue(&[]), new.issue(&[]));
    save(&path, [other_key, certificate.clone()]);
    assert!(is_from(&old).await);
    save(&path, [key, certificate]);
    assert!(is_from(&new).await);
}

#[test]
fn pem_reads_the_same_however_it_was_saved() {
    let [key, certificate] = Ca::new().issue(&[]);
    let clean = [&*key, &certificate].concat();
    for pem in [
        format!("\u{feff}{}", clean.replace('\n', "\r\n")),
        format!("Bag Attributes\n    friendlyName: node\n{certificate}\n\n{}", key.trim_end()),
        // As lines that are continued in a properties file arrive.
        clean.replace('\n', " "),
        clean.replace('\n', ""),
    ] {
        assert!(TlsAcceptor::new(&with(&pem)).is_ok(), "{pem}");
    }
}

#[test]
fn what_is_wrong_with_a_key_or_a_certificate_is_named() {
    let ca = Ca::new();
    let ([key, certificate], [other_key, _]) = (ca.issue(&[]), ca.issue(&[]));
    for (pem, cause) in [
        (certificate.clone(), "holds no private key"),
        (key.clone(), "holds no certificate"),
        (other_key + &certificate, "does not belong"),
        (key.replace("PRIVATE", "ENCRYPTED PRIVATE") + &certificate, "is encrypted"),
        (key.replacen("\nM", "\n!", 1) + &certificate, "is not valid PEM"),
    ] {
        let error = TlsAcceptor::new(&with(&pem)).err().unwrap().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[tokio::test]
async fn a_certificate_that_has_expired_replaces_none_that_works() {
    let (ca, file) = (Ca::new(), tempfile::NamedTempFile::new().unwrap());
    std::fs::write(&file, ca.issue(&[]).concat()).unwrap();
    let config =
        TlsConfig { identity: identity(Pem::File(file.path().into())), ..Default::default() };
    let acceptor = TlsAcceptor::new(&config).unwrap();

    let (key, mut params) =
        (KeyPair::generate().unwrap(), CertificateParams::new(["localhost".into()]).unwrap());
    params.not_after = rcgen::date_time_ymd(2001, 1, 1);
    std::fs::write(&file, key.serialize_pem() + &params.signed_by(&key, &ca.0).unwrap().pem())
        .unwrap();
    tokio::time::sleep(reloading::CHECK_INTERVAL).await;
    let client = TlsConfig { trust: ca.trust(), ..TlsConfig::default() };
    assert_eq!(shake_hands(&acceptor, &client, "localhost").await.unwrap(), "ANONYMOUS");
}
