//! Lets one of the operator's replicas act, and keeps the others waiting.
//!
//! Each write of the Lease names the version that it was made from, so of two candidates only one
//! succeeds. No two clocks are compared: a candidate counts from when it saw the Lease change, and
//! the holder from before it asked for that change, and for a shorter time.

use std::time::Duration;

use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use k8s_openapi::jiff::Timestamp;
use kube::api::{ObjectMeta, PostParams};
use kube::{Api, Client};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep, timeout, timeout_at};
use tracing::{info, warn};

use crate::{NAME, Options};

/// How long a Lease must stand still before another may take it.
const DURATION: Duration = Duration::from_secs(20);
/// How long its holder acts without renewing it. The rest is for requests that are on their way.
const TENURE: Duration = Duration::from_secs(15);
const INTERVAL: Duration = Duration::from_secs(2);

#[derive(Debug, thiserror::Error)]
pub enum Deposed {
    #[error("the Lease has passed to {0}")]
    Replaced(String),
    #[error("the Lease could not be renewed for {TENURE:?}")]
    Expired,
}

pub(crate) struct Election {
    leases: Api<Lease>,
    name: String,
    identity: String,
    /// When this process must stop acting.
    deadline: Mutex<Instant>,
}

impl Election {
    pub(crate) fn new(client: Client, options: &Options) -> Self {
        let identity = options.identity.clone();
        Self {
            leases: Api::default_namespaced(client),
            name: options.lease.clone(),
            identity: identity.unwrap_or_else(|| format!("{:016x}", rand::random::<u64>())),
            deadline: Mutex::new(Instant::now()),
        }
    }

    /// Returns once this process holds the Lease.
    pub(crate) async fn win(&self) {
        let mut sighting = None;
        loop {
            match timeout(TENURE, self.stand(&mut sighting)).await {
                Ok(Ok(true)) => return info!(identity = self.identity, "leading"),
                Ok(Ok(false)) | Err(_) => {}
                Ok(Err(error)) => warn!("cannot take Lease {}: {error}", self.name),
            }
            sleep(INTERVAL).await;
        }
    }

    /// Renews the Lease for as long as it can.
    pub(crate) async fn hold(&self) -> Deposed {
        loop {
            let renewal = async {
                sleep(INTERVAL).await;
                let lease = self.leases.get_opt(&self.name).await?;
                match holder(lease.as_ref()).filter(|holder| *holder != self.identity) {
                    Some(other) => Ok(Some(other.to_owned())),
                    None => self.claim(lease).await.map(|()| None),
                }
            };
            match timeout_at(self.deadline(), renewal).await {
                Ok(Ok(None)) => {}
                Ok(Ok(Some(other))) => return self.step_down(Deposed::Replaced(other)),
                Ok(Err(error)) => warn!("cannot renew Lease {}: {error}", self.name),
                Err(_) => return self.step_down(Deposed::Expired),
            }
        }
    }

    /// To be awaited before each change. In a process that is no longer the leader it never returns:
    /// one that wakes from a long pause may get here before [`hold`](Self::hold) has ended it.
    pub(crate) async fn confirm(&self) {
        if Instant::now() >= self.deadline() {
            std::future::pending().await
        }
    }

    /// Stops acting, and spares the next leader the wait.
    pub(crate) async fn resign(&self) {
        self.step_down(());
        let release = async {
            let mut lease = self.leases.get(&self.name).await?;
            if holder(Some(&lease)) == Some(&self.identity) {
                lease.spec.get_or_insert_default().holder_identity = None;
                self.leases.replace(&self.name, &params(), &lease).await?;
            }
            kube::Result::Ok(())
        };
        if let Ok(Err::<_, kube::Error>(error)) = timeout(INTERVAL, release).await {
            warn!("cannot release Lease {}: {error}", self.name);
        }
    }

    /// `sighting` is the Lease as it was last seen, and since when it has been so.
    async fn stand(&self, sighting: &mut Option<(Option<Lease>, Instant)>) -> kube::Result<bool> {
        let lease = self.leases.get_opt(&self.name).await?;
        let had_holder = sighting.as_ref().is_some_and(|(seen, _)| holder(seen.as_ref()).is_some());
        // Deleting a Lease does not stop its holder, so that is waited out like its silence.
        if lease.is_some() || !had_holder {
            sighting.take_if(|(seen, _)| *seen != lease);
        }
        let (seen, since) = sighting.get_or_insert_with(|| (lease.clone(), Instant::now()));
        if !is_free(seen.as_ref(), &self.identity, since.elapsed()) {
            return Ok(false);
        }
        match self.claim(lease).await {
            Err(kube::Error::Api(status)) if status.code == 409 => Ok(false),
            outcome => outcome.map(|()| true),
        }
    }

    /// Fails if the Lease is no longer as `read`.
    async fn claim(&self, read: Option<Lease>) -> kube::Result<()> {
        let asked = Instant::now();
        let spec = Some(claimed(read.as_ref(), &self.identity, Timestamp::now()));
        match read {
            Some(Lease { metadata, .. }) => {
                self.leases.replace(&self.name, &params(), &Lease { metadata, spec }).await?
            }
            None => {
                let metadata = ObjectMeta { name: Some(self.name.clone()), ..Default::default() };
                self.leases.create(&params(), &Lease { metadata, spec }).await?
            }
        };
        self.act_until(asked + TENURE);
        Ok(())
    }

    fn step_down<T>(&self, cause: T) -> T {
        self.act_until(Instant::now());
        cause
    }

    fn deadline(&self) -> Instant {
        *self.deadline.lock()
    }

    fn act_until(&self, deadline: Instant) {
        *self.deadline.lock() = deadline;
    }
}

fn params() -> PostParams {
    PostParams { field_manager: Some(NAME.to_owned()), dry_run: false }
}

fn holder(lease: Option<&Lease>) -> Option<&str> {
    lease?.spec.as_ref()?.holder_identity.as_deref().filter(|holder| !holder.is_empty())
}

/// A Lease in this pod's own name is that of a process which has ended.
fn is_free(lease: Option<&Lease>, identity: &str, unchanged_for: Duration) -> bool {
    holder(lease).is_none_or(|holder| holder == identity) || unchanged_for >= DURATION
}

fn claimed(lease: Option<&Lease>, identity: &str, now: Timestamp) -> LeaseSpec {
    let mut spec = lease.and_then(|lease| lease.spec.clone()).unwrap_or_default();
    if holder(lease) != Some(identity) {
        spec.holder_identity = Some(identity.to_owned());
        spec.acquire_time = Some(MicroTime(now));
        spec.lease_transitions = Some(spec.lease_transitions.map_or(0, |it| it.saturating_add(1)));
    }
    spec.lease_duration_seconds = Some(DURATION.as_secs() as i32);
    spec.renew_time = Some(MicroTime(now));
    spec
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lease_is_taken_only_once_its_holder_has_stopped_acting() {
        let spec = Some(claimed(None, "a", Timestamp::UNIX_EPOCH));
        let lease = Lease { spec, ..Default::default() };
        assert!(!is_free(Some(&lease), "b", TENURE));
        assert!(is_free(Some(&lease), "b", DURATION));
        assert!(is_free(Some(&lease), "a", Duration::ZERO));
        assert!(is_free(None, "b", Duration::ZERO));

        let transitions = |by| claimed(Some(&lease), by, Timestamp::MAX).lease_transitions;
        assert_eq!([transitions("a"), transitions("b")], [Some(0), Some(1)]);
    }
}
