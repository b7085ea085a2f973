//! One connection to one broker.

use std::io;
use std::time::{Duration, Instant};

use futures::FutureExt;
use klamm_security::{ClientSecurity, Denial, Login, SaslClient, Stream};
use klamm_wire::messages::{
    ApiVersion, ApiVersionsRequest, SaslAuthenticateRequest, SaslHandshakeRequest,
};
use klamm_wire::{
    Address, Api, ApiError, DecodeError, Frame, FrameBuffer, Part, Request, Str, decode_response,
    encode_request,
};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::framed::{ReadError, read_frame, write_all};

/// Far above any fetch that Klamm asks for. Memory is taken only as bytes arrive.
const MAX_RESPONSE_BYTES: usize = 1 << 30;
/// Far below the size that an alert of TLS seems to claim.
const MAX_FIRST_RESPONSE_BYTES: usize = 1 << 20;
/// The correlation id of a nudge. No call has it.
const NUDGE: i32 = -1;

#[derive(Debug, thiserror::Error)]
pub enum ConnectionError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Read(#[from] ReadError),
    #[error("the response is malformed: {0}")]
    Decode(#[from] DecodeError),
    #[error("the response belongs to another request")]
    Correlation,
    #[error("the broker refused to list its APIs: {0}")]
    Handshake(#[from] ApiError),
    #[error("the broker serves no version of {0:?} that Klamm speaks")]
    Unsupported(Api),
    #[error("the broker answered with what is not Kafka's protocol; it may expect TLS")]
    Garbled,
    #[error("the broker refused the login: {0}")]
    Refused(ApiError),
    #[error("the login failed: {0}")]
    Login(#[from] Denial),
}

impl ConnectionError {
    /// Whether another connection may do better, with nobody having acted.
    pub fn is_retriable(&self) -> bool {
        match self {
            // That is how TLS reports a certificate that either end does not accept.
            Self::Io(error) | Self::Read(ReadError::Io(error)) => {
                error.kind() != io::ErrorKind::InvalidData
            }
            Self::Read(_) => true,
            _ => false,
        }
    }
}

/// A connection that carries one request at a time.
///
/// It sets no deadlines: callers wrap calls in their own. After an error, or a call that was dropped
/// before it finished, the connection is out of step and must be dropped too.
pub struct Connection {
    stream: Stream,
    buffer: FrameBuffer,
    client_id: Str,
    correlation_id: i32,
    served: Vec<ApiVersion>,
    /// When to log in again, if the broker limits a session (KIP-368).
    renewal: Option<(Instant, Login)>,
}

impl Connection {
    /// Resolves `address` afresh, connects, learns which versions the broker serves, and logs in.
    pub async fn open(
        address: &Address,
        client_id: impl Into<Str>,
        security: &ClientSecurity,
    ) -> Result<Self, ConnectionError> {
        let socket = TcpStream::connect((address.host.as_str(), address.port)).await?;
        socket.set_nodelay(true)?;
        let stream = match &security.tls {
            Some(tls) => Box::pin(tls.connect(&address.host, socket)).await?,
            None => Stream::Plain(socket),
        };
        let mut connection = Self {
            stream,
            buffer: FrameBuffer::new(MAX_FIRST_RESPONSE_BYTES),
            client_id: client_id.into(),
            correlation_id: 0,
            served: Vec::new(),
            renewal: None,
        };
        let versions = match connection.exchange(&ApiVersionsRequest::default(), 0).await {
            Err(ConnectionError::Read(ReadError::TooLarge(_))) => Err(ConnectionError::Garbled),
            outcome => outcome,
        }?;
        versions.error_code.check(None)?;
        connection.served = versions.api_keys;
        connection.buffer.set_limit(MAX_RESPONSE_BYTES);
        if let Some(login) = &security.sasl {
            Box::pin(connection.log_in(login.clone())).await?;
        }
        Ok(connection)
    }

    async fn log_in(&mut self, login: Login) -> Result<(), ConnectionError> {
        let began = Instant::now();
        let request = SaslHandshakeRequest { mechanism: login.mechanism.name().into() };
        let offer = self.exchange(&request, self.version(Api::SaslHandshake)?).await?;
        let offered = match &offer.mechanisms[..] {
            [] => "the listener does not use SASL".to_owned(),
            mechanisms => format!("the listener takes {}", mechanisms.join(", ")),
        };
        offer.error_code.check(Some(&offered)).map_err(ConnectionError::Refused)?;

        let (mut next, mut lifetime) = (Some(SaslClient::new(&login)), 0);
        while let Some((client, message)) = next {
            let request = SaslAuthenticateRequest { auth_bytes: message.into() };
            let reply = self.exchange(&request, self.version(Api::SaslAuthenticate)?).await?;
            reply
                .error_code
                .check(reply.error_message.as_deref())
                .map_err(ConnectionError::Refused)?;
            (next, lifetime) = (client.step(&reply.auth_bytes)?, reply.session_lifetime_ms);
        }
        // Early enough that a request which starts just before is still in time.
        let renewal = began.checked_add(Duration::from_millis(lifetime.unsigned_abs()) / 2);
        self.renewal = renewal.filter(|_| lifetime > 0).map(|time| (time, login));
        Ok(())
    }

    /// Takes one of some idle connections, and drops those that the broker has closed meanwhile.
    pub fn take_open(idle: &mut Vec<Self>) -> Option<Self> {
        std::iter::from_fn(|| idle.pop()).find_map(|mut connection| {
            connection.stream.read(&mut [0]).now_or_never().is_none().then_some(connection)
        })
    }

    /// The APIs that the broker listed.
    pub fn served(&self) -> &[ApiVersion] {
        &self.served
    }

    /// The highest version of `api` that both sides speak.
    pub fn version(&self, api: Api) -> Result<i16, ConnectionError> {
        let theirs = self.served.iter().find(|served| served.api_key == api.key());
        theirs
            .and_then(|theirs| {
                api.versions()
                    .rfind(|ours| (theirs.min_version..=theirs.max_version).contains(ours))
            })
            .ok_or(ConnectionError::Unsupported(api))
    }

    pub async fn call<R: Request>(&mut self, request: &R) -> Result<R::Response, ConnectionError> {
        self.call_version(request, self.version(R::API)?).await
    }

    pub async fn call_version<R: Request>(
        &mut self,
        request: &R,
        version: i16,
    ) -> Result<R::Response, ConnectionError> {
        self.send(request, version).await?;
        self.receive::<R>(version).await
    }

    /// The first half of a call.
    ///
    /// # Panics
    /// If the request holds deferred records, which only a broker's replies may.
    pub async fn send<R: Request>(
        &mut self,
        request: &R,
        version: i16,
    ) -> Result<(), ConnectionError> {
        if let Some((_, login)) = self.renewal.take_if(|(time, _)| *time <= Instant::now()) {
            Box::pin(self.log_in(login)).await?;
        }
        self.write(request, version).await
    }

    async fn exchange<R: Request>(
        &mut self,
        request: &R,
        version: i16,
    ) -> Result<R::Response, ConnectionError> {
        self.write(request, version).await?;
        self.receive::<R>(version).await
    }

    async fn write<R: Request>(
        &mut self,
        request: &R,
        version: i16,
    ) -> Result<(), ConnectionError> {
        self.correlation_id = self.correlation_id.wrapping_add(1) & i32::MAX;
        self.write_frame(encode_request(request, version, self.correlation_id, &self.client_id))
            .await
    }

    /// Sends a trivial request behind the one that is under way. Its answer is passed over.
    pub async fn nudge(&mut self) -> Result<(), ConnectionError> {
        self.write_frame(encode_request(&ApiVersionsRequest::default(), 0, NUDGE, &self.client_id))
            .await
    }

    async fn write_frame(&mut self, frame: Frame) -> Result<(), ConnectionError> {
        let parts = frame.parts.into_iter().map(|part| match part {
            Part::Bytes(bytes) => bytes,
            Part::Gap(_) => panic!("a request cannot hold deferred records"),
        });
        write_all(&mut self.stream, &parts.collect::<Vec<_>>()).await?;
        Ok(self.stream.flush().await?)
    }

    /// The second half of a call. Unlike the others, it may be dropped and called again.
    pub async fn receive<R: Request>(
        &mut self,
        version: i16,
    ) -> Result<R::Response, ConnectionError> {
        let mut frame = read_frame(&mut self.stream, &mut self.buffer).await?;
        while frame.starts_with(&NUDGE.to_be_bytes()) {
            frame = read_frame(&mut self.stream, &mut self.buffer).await?;
        }
        match decode_response::<R>(frame, version)? {
            (correlation_id, response) if correlation_id == self.correlation_id => Ok(response),
            _ => Err(ConnectionError::Correlation),
        }
    }

    /// Whether a response has begun to arrive.
    pub fn is_receiving(&self) -> bool {
        !self.buffer.is_empty()
    }
}
