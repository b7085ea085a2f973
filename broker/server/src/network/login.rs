//! What comes before a connection's first request: TLS, and then SASL.

use std::collections::BTreeMap;
use std::io;
use std::time::{Duration, Instant};

use bytes::Bytes;
use klamm_config::{Mechanism, MechanismConfig, SaslConfig, Secret};
use klamm_metadata::Image;
use klamm_security::{Denial, SaslServer, Step, Stream, Users, scram};
use klamm_wire::messages::*;
use klamm_wire::{
    Api, ErrorCode, Frame, FrameTooLarge, Part, Principal, Request, RequestHeader, ScramCredential,
    ScramMechanism, decode_body,
};
use tokio::net::TcpStream;
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

use super::Closed;
use super::connection::Connection;
use super::listener::Shared;
use crate::api::{Caller, Reply, RequestError};
use crate::replicas::Views;

/// The fewest that clients accept. These passwords are in a file in the clear anyway.
const ITERATIONS_FOR_FILE: u32 = 4096;

#[derive(Debug, thiserror::Error)]
pub(super) enum LoginError {
    #[error("TLS: {0}")]
    Tls(io::Error),
    #[error("it took longer than connections.max.handshake.ms")]
    Slow,
    #[error("{0} (sasl.server.max.receive.size)")]
    TooLarge(FrameTooLarge),
    #[error("the API with key {0} came where SASL was due")]
    OutOfTurn(i16),
    #[error("the listener does not take the mechanism that was asked for")]
    Mechanism,
    #[error(transparent)]
    Denied(#[from] Denial),
    #[error("a connection cannot change its user or mechanism")]
    Changed,
    #[error("{0} has not logged in again within connections.max.reauth.ms")]
    Expired(Principal),
    #[error("the credential of {0} has been deleted")]
    Revoked(Principal),
}

/// One listener's mechanisms.
pub(super) struct Sasl(BTreeMap<Mechanism, Offer>);

struct Offer {
    config: MechanismConfig,
    /// Of the users in `config`.
    credentials: BTreeMap<String, ScramCredential>,
}

/// A login that has succeeded.
pub(super) struct Session<'a> {
    sasl: &'a Sasl,
    mechanism: Mechanism,
    expiry: Option<Instant>,
    /// Tells its credential from one that was made after a deletion. `None` for one in the file.
    since: Option<u64>,
    /// Its own, to know when there is something new to check.
    views: Views,
}

impl Sasl {
    pub(super) fn new(config: SaslConfig) -> Self {
        let offers = config.mechanisms.into_iter().map(|(mechanism, config)| {
            let credentials = config.passwords.iter().filter_map(|(user, password)| {
                let Mechanism::Scram(scram) = mechanism else { return None };
                let salt = scram::fresh_salt();
                let salted =
                    scram::salt_password(scram, password.expose(), &salt, ITERATIONS_FOR_FILE);
                Some((user.clone(), scram::credential(scram, &salt, &salted, ITERATIONS_FOR_FILE)))
            });
            (mechanism, Offer { credentials: credentials.collect(), config })
        });
        Self(offers.collect())
    }
}

struct Known<'a>(&'a Offer, &'a Image);

impl Users for Known<'_> {
    fn password(&self, user: &str) -> Option<&Secret> {
        self.0.config.passwords.get(user)
    }

    fn scram(&self, user: &str, mechanism: ScramMechanism) -> Option<&ScramCredential> {
        self.1.scram(user, mechanism).or(self.0.credentials.get(user))
    }
}

impl Session<'_> {
    /// Whether the login still holds.
    pub(super) fn check(&mut self, principal: &Principal) -> Result<(), LoginError> {
        if self.expiry.is_some_and(|expiry| expiry <= Instant::now()) {
            return Err(LoginError::Expired(principal.clone()));
        }
        if let Mechanism::Scram(scram) = self.mechanism
            && self.since.is_some()
            && self.views.has_changed().unwrap_or(false)
        {
            let view = self.views.borrow_and_update().clone();
            if view.image.credentials().since(principal.name(), scram) != self.since {
                return Err(LoginError::Revoked(principal.clone()));
            }
        }
        Ok(())
    }
}

/// Returns once the listener knows who is calling.
pub(super) async fn welcome(
    socket: TcpStream,
    shared: &Shared,
    mut caller: Caller,
) -> Result<Connection<'_>, Closed> {
    let patience = caller.broker.config.limits.handshake_time;
    within(patience, async {
        let stream = match &shared.tls {
            Some(tls) => {
                let (stream, principal) = tls.accept(socket).await.map_err(tls_failed)?;
                caller.principal = principal;
                stream
            }
            None => Stream::Plain(socket),
        };
        let mut connection = Connection::new(stream, shared, caller);
        if let Some(sasl) = &shared.sasl {
            log_in(&mut connection, sasl).await.map_err(|closed| match closed {
                Closed::TooLarge(error) => LoginError::TooLarge(error).into(),
                closed => closed,
            })?;
        }
        Ok(connection)
    })
    .await
}

/// A SaslHandshake on a connection that has logged in before (KIP-368).
pub(super) async fn renew(
    connection: &mut Connection<'_>,
    header: RequestHeader,
    body: Bytes,
) -> Result<(), Closed> {
    let Some(Session { sasl, .. }) = connection.session else { return Ok(()) };
    let patience = connection.caller.broker.config.limits.handshake_time;
    within(patience, authenticate(connection, sasl, header, body)).await
}

async fn within<T>(
    patience: Duration,
    login: impl Future<Output = Result<T, Closed>>,
) -> Result<T, Closed> {
    timeout(patience, login).await.or(Err(LoginError::Slow))?
}

/// A probe that connects and hangs up is no failure to report.
fn tls_failed(error: io::Error) -> Closed {
    match error.kind() {
        io::ErrorKind::UnexpectedEof | io::ErrorKind::ConnectionReset => Closed::Read(error),
        _ => LoginError::Tls(error).into(),
    }
}

async fn log_in<'a>(connection: &mut Connection<'a>, sasl: &'a Sasl) -> Result<(), Closed> {
    connection.inbox.set_limit(connection.caller.broker.config.limits.login_request_bytes);
    loop {
        let (header, body) =
            RequestHeader::decode(connection.receive().await?).map_err(RequestError::from)?;
        if header.api_key != Api::ApiVersions.key() {
            return authenticate(connection, sasl, header, body).await;
        }
        let reply = Box::pin(connection.caller.answer(&header, body, &Notify::new())).await?;
        connection.send(reply).await?;
    }
}

/// From the SaslHandshake on.
async fn authenticate<'a>(
    connection: &mut Connection<'a>,
    sasl: &'a Sasl,
    header: RequestHeader,
    body: Bytes,
) -> Result<(), Closed> {
    let config = connection.caller.broker.config.clone();
    connection.inbox.finish();
    connection.inbox.set_limit(config.limits.login_request_bytes);
    let request: SaslHandshakeRequest = expect(&header, body)?;
    let chosen = Mechanism::named(&request.mechanism).and_then(|it| sasl.0.get_key_value(&it));
    let response = SaslHandshakeResponse {
        error_code: chosen.map_or(ErrorCode::UNSUPPORTED_SASL_MECHANISM, |_| ErrorCode::NONE),
        mechanisms: sasl.0.keys().map(|mechanism| mechanism.name().into()).collect(),
    };
    connection
        .send(Reply::new::<SaslHandshakeRequest>(&response, header.version, header.correlation_id))
        .await?;
    let (&mechanism, offer) = chosen.ok_or(LoginError::Mechanism)?;

    let (mut views, mut server) = (connection.caller.views(), SaslServer::new(mechanism));
    // That of the first message, which is when SCRAM looks its user up.
    let mut first_view = None;
    let principal = loop {
        let (envelope, message) = Envelope::open(connection.receive().await?, header.version)?;
        let view = first_view.get_or_insert_with(|| views.borrow_and_update().clone());
        let step = server.step(&message, &Known(offer, &view.image)).map_err(LoginError::from);
        let earlier = connection
            .session
            .as_ref()
            .map(|it| (it.mechanism, connection.caller.principal.name()));
        let failure = match step {
            Ok(Step::Continue { reply, server: next }) => {
                server = next;
                connection.send(envelope.accept(reply, None)).await?;
                continue;
            }
            Ok(Step::Done { reply, user }) if earlier.is_none_or(|it| it == (mechanism, &user)) => {
                connection.send(envelope.accept(reply, offer.config.session)).await?;
                break Principal::user(&user);
            }
            Ok(Step::Done { .. }) => LoginError::Changed,
            Err(failure) => failure,
        };
        sleep(config.limits.failed_login_delay).await;
        if let Some(reply) = envelope.refuse(mechanism) {
            let _closing_either_way = connection.send(reply).await;
        }
        return Err(failure.into());
    };
    let since = match (mechanism, first_view) {
        (Mechanism::Scram(scram), Some(view)) => {
            view.image.credentials().since(principal.name(), scram)
        }
        _ => None,
    };
    let expiry = offer.config.session.map(|length| Instant::now() + length);
    connection.session = Some(Session { sasl, mechanism, expiry, since, views });
    connection.caller.principal = principal;
    connection.inbox.set_limit(config.limits.request_bytes);
    Ok(())
}

fn expect<R: Request>(header: &RequestHeader, body: Bytes) -> Result<R, Closed> {
    if header.api() != Some(R::API) {
        return Err(LoginError::OutOfTurn(header.api_key).into());
    }
    Ok(decode_body(R::API, header.version, body).map_err(RequestError::from)?)
}

/// What a mechanism's message came in, and so what its reply goes in.
enum Envelope {
    /// After version 0 of the handshake. It has no way to say that a login has failed.
    BareFrame,
    Request(RequestHeader),
}

impl Envelope {
    fn open(frame: Bytes, handshake_version: i16) -> Result<(Self, Bytes), Closed> {
        if handshake_version == 0 {
            return Ok((Self::BareFrame, frame));
        }
        let (header, body) = RequestHeader::decode(frame).map_err(RequestError::from)?;
        let request: SaslAuthenticateRequest = expect(&header, body)?;
        Ok((Self::Request(header), request.auth_bytes))
    }

    fn accept(self, message: Vec<u8>, session: Option<Duration>) -> Reply {
        let Self::Request(header) = self else {
            let framed = [&(message.len() as u32).to_be_bytes()[..], &message].concat();
            return Reply {
                frame: Frame { parts: vec![Part::Bytes(framed.into())], errors: Vec::new() },
                deferred: Vec::new(),
            };
        };
        let session_lifetime_ms = session.unwrap_or_default().as_millis() as i64;
        let response = SaslAuthenticateResponse {
            auth_bytes: message.into(),
            session_lifetime_ms,
            ..Default::default()
        };
        Reply::new::<SaslAuthenticateRequest>(&response, header.version, header.correlation_id)
    }

    /// The reason stays in the broker's log.
    fn refuse(self, mechanism: Mechanism) -> Option<Reply> {
        let Self::Request(header) = self else { return None };
        let message = format!(
            "Authentication failed: {} does not know that user and password.",
            mechanism.name()
        );
        let response = SaslAuthenticateResponse {
            error_code: ErrorCode::SASL_AUTHENTICATION_FAILED,
            error_message: Some(message.into()),
            ..Default::default()
        };
        Some(Reply::new::<SaslAuthenticateRequest>(
            &response,
            header.version,
            header.correlation_id,
        ))
    }
}
