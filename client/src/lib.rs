//! Talks to brokers over Kafka's protocol.
//!
//! This is the only way that one part of Klamm reaches a broker's Kafka listener. It knows nothing
//! of how a broker works inside, so it serves for Apache Kafka too.
//!
//! A [`Connection`] reaches one broker. A [`Cluster`] finds the broker that a request is for, and
//! tries again. [`Admin`] builds and reads the requests of administration. A [`Producer`] writes
//! records, a [`Consumer`] reads them, and a [`GroupConsumer`] does so as one of a group.

mod admin;
mod answers;
mod cluster;
mod connection;
mod consumer;
mod error;
mod framed;
mod group;
mod leaders;
mod offset_fetch;
mod partition;
mod producer;
mod retries;
mod settings;

pub use admin::{
    Admin, AlteredMirrors, ClusterDescription, ConfigChanges, ConfigResource, GroupDescription,
    GroupMember, Outcomes, Quorum, QuotaChanges, QuotaRates, Refusals, TopicDescription,
    UserCredentials,
};
pub use answers::Answers;
pub use cluster::{ClientConfig, Cluster, Route};
pub use connection::{Connection, ConnectionError};
pub use consumer::{ConsumeError, Consumer, ConsumerConfig, Fetched, Position, Reset, Start};
pub use error::ClientError;
pub use framed::{ReadError, write_all};
pub use group::{Assignor, GroupConfig, GroupConsumer, GroupProtocol, Subscription};
pub use klamm_security::ClientSecurity;
pub use partition::{TopicPartition, by_topic};
pub use producer::{Acks, Delivery, NewRecord, ProduceError, Producer, ProducerConfig};
pub use settings::SettingsError;

/// A duration as requests carry it.
pub fn millis(duration: std::time::Duration) -> i32 {
    duration.as_millis().try_into().unwrap_or(i32::MAX)
}
