//! Talks to brokers over Kafka's protocol.
//!
//! This is the only way that one part of Klamm reaches a broker's Kafka listener. It knows nothing
//! of how a broker works inside, so it serves for Apache Kafka too.

mod admin;
mod connection;
mod framed;

pub use admin::{
    Admin, AdminError, ClusterDescription, ConfigChanges, ConfigResource, TopicDescription,
};
pub use connection::{Connection, ConnectionError};
pub use framed::{ReadError, read_frame, write_all};
