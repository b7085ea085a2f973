//! Requests and responses. Fields keep the names and order of Kafka's schemas.

mod api_versions;
mod configs;
mod describe_topic_partitions;
mod fetch;
mod find_coordinator;
mod metadata;
mod offsets;
mod produce;
mod topics;

pub use api_versions::*;
pub use configs::*;
pub use describe_topic_partitions::*;
pub use fetch::*;
pub use find_coordinator::*;
pub use metadata::*;
pub use offsets::*;
pub use produce::*;
pub use topics::*;
