//! What a piece of work takes of the brokers, and of the clock.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::{GB, MB};
use crate::cluster::Cluster;

pub(super) struct Cost {
    cpu: Duration,
    elapsed: Duration,
}

impl Cost {
    pub(super) fn of(cluster: &Cluster, work: impl FnOnce() -> Result<()>) -> Result<Self> {
        let (cpu_before, start) = (cluster.cpu()?, Instant::now());
        work()?;
        Ok(Self { elapsed: start.elapsed(), cpu: cluster.cpu()? - cpu_before })
    }

    /// For work that kept the brokers waiting for so long.
    pub(super) fn less(self, pause: Duration) -> Self {
        Self { elapsed: self.elapsed - pause, ..self }
    }

    pub(super) fn cpu_per_gb(&self, bytes: usize) -> f64 {
        GB / self.per_cpu_second(bytes)
    }

    pub(super) fn mb_per_second(&self, bytes: usize) -> f64 {
        self.per_second(bytes) / MB
    }

    pub(super) fn per_cpu_second(&self, count: usize) -> f64 {
        count as f64 / self.cpu.as_secs_f64()
    }

    pub(super) fn per_second(&self, count: usize) -> f64 {
        count as f64 / self.elapsed.as_secs_f64()
    }
}
