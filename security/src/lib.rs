//! TLS and SASL, for both ends of a connection.
//!
//! The SASL mechanisms do no I/O: each takes the other end's message and returns its own. Carrying
//! them in Kafka's requests is up to the client and the server. No error names a secret.

mod sasl;
pub mod scram;
mod stream;
mod tls;

use klamm_config::ClientSecurityConfig;
pub use klamm_config::{Identity, Login, Pem, TlsConfig};

pub use crate::sasl::{Denial, SaslClient, SaslServer, Step, Users};
pub use crate::stream::Stream;
pub use crate::tls::{TlsAcceptor, TlsConnector, TlsError};

/// What a client does on each connection before its first request. The default is nothing.
#[derive(Clone, Debug, Default)]
pub struct ClientSecurity {
    pub tls: Option<TlsConnector>,
    pub sasl: Option<Login>,
}

impl ClientSecurity {
    /// Reads the files that `config` names.
    pub fn new(config: &ClientSecurityConfig) -> Result<Self, TlsError> {
        let tls = config.tls.as_ref().map(TlsConnector::new).transpose()?;
        Ok(Self { tls, sasl: config.login.clone() })
    }
}
