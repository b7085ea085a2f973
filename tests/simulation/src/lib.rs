//! A deterministic simulator for the code that keeps acknowledged records.
//!
//! It runs the production controller, replicas, logs and producer state. What is simulated is what
//! lies around them: the clock, the network, the [`disk`], the quorum as a log that commits late and
//! changes its leader, and each node's tasks. A seed decides everything, so it reproduces its run.
//!
//! A run has faults for a while, and then none. The checks in `checks` hold after every event, and
//! the run ends when the cluster is whole again.

mod checks;
pub mod disk;
mod faults;
mod node;
mod producer;
mod quorum;
mod scenario;
mod schedule;
mod summary;
mod world;

pub use checks::Violation;
pub use summary::Summary;
pub use world::run;
