//! Builds and reads the requests of administration, with one file for each subject.

mod acls;
mod configs;
mod credentials;
mod features;
mod groups;
mod leaders;
mod membership;
mod mirrors;
mod offsets;
mod quotas;
mod replicas;
mod topics;

use std::collections::BTreeMap;
use std::time::Duration;

use klamm_security::ClientSecurity;
use klamm_wire::{Address, ApiError, Str};

pub use self::configs::{ConfigChanges, ConfigResource};
pub use self::credentials::UserCredentials;
pub use self::groups::{GroupDescription, GroupMember};
pub use self::leaders::Outcomes;
pub use self::membership::Quorum;
pub use self::mirrors::AlteredMirrors;
pub use self::quotas::{QuotaChanges, QuotaRates};
pub use self::topics::{ClusterDescription, TopicDescription};
use crate::{ClientConfig, Cluster, TopicPartition, millis};

/// The time that a response is given to arrive, once the broker has given up.
const TRANSIT: Duration = Duration::from_secs(2);

/// The partitions for which a change was refused. For the others it was made.
pub type Refusals = BTreeMap<TopicPartition, ApiError>;

/// Typed administration, with the routing and the patience of its [`Cluster`].
pub struct Admin {
    cluster: Cluster,
}

impl From<Cluster> for Admin {
    fn from(cluster: Cluster) -> Self {
        Self { cluster }
    }
}

impl Admin {
    /// For a caller with a loop of its own: each call goes to the first bootstrap address that
    /// answers, has a short deadline and is tried once.
    pub fn new(bootstrap: Vec<Address>, client_id: impl Into<Str>) -> Self {
        Self::secure(bootstrap, client_id, ClientSecurity::default())
    }

    /// Like [`new`](Self::new), with TLS or a login.
    pub fn secure(
        bootstrap: Vec<Address>,
        client_id: impl Into<Str>,
        security: ClientSecurity,
    ) -> Self {
        Self::from(Cluster::new(ClientConfig {
            security,
            connect_timeout: Duration::from_secs(2),
            request_timeout: Duration::from_secs(7),
            patience: Duration::ZERO,
            is_bootstrap_only: true,
            ..ClientConfig::new(bootstrap, client_id)
        }))
    }

    pub fn cluster(&self) -> &Cluster {
        &self.cluster
    }

    /// How long a broker may work on a request: less than we wait, so that its own account of a
    /// delay arrives first.
    fn timeout_ms(&self) -> i32 {
        let wait = self.cluster.config().request_timeout;
        millis(wait - TRANSIT.min(wait / 2))
    }
}
