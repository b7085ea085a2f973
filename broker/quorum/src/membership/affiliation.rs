//! Which cluster this node belongs to. That is settled once, and kept in the identity file.

use std::sync::Arc;

use klamm_wire::ClusterId;
use parking_lot::Mutex;
use tokio::sync::SetOnce;
use tokio::task::spawn_blocking;

use crate::{DataDirectory, QuorumError};

pub(crate) struct Affiliation {
    directory: Arc<DataDirectory>,
    configured: Option<ClusterId>,
    recorded: SetOnce<ClusterId>,
    recording: Mutex<()>,
}

impl Affiliation {
    pub(crate) fn new(
        directory: Arc<DataDirectory>,
        configured: Option<ClusterId>,
    ) -> Result<Self, QuorumError> {
        let recorded = SetOnce::new_with(directory.cluster()?);
        Ok(Self { directory, configured, recorded, recording: Mutex::default() })
    }

    pub(crate) fn is_recorded(&self) -> bool {
        self.recorded.initialized()
    }

    /// The only cluster that this node may be part of, if there is one.
    pub(crate) fn expected(&self) -> Option<ClusterId> {
        self.recorded.get().copied().or(self.configured)
    }

    /// Waits until the node belongs to a cluster.
    pub(crate) async fn recorded(&self) -> ClusterId {
        *self.recorded.wait().await
    }

    /// Makes this a node of `cluster`, unless it is another's. Returns whether it is one now.
    pub(crate) async fn adopt(self: &Arc<Self>, cluster: ClusterId) -> Result<bool, QuorumError> {
        if !self.is_recorded() && self.configured.is_none_or(|configured| configured == cluster) {
            let this = self.clone();
            let recording = spawn_blocking(move || this.record(cluster));
            recording.await.map_err(|error| QuorumError::Internal(error.to_string()))??;
        }
        Ok(self.recorded.get() == Some(&cluster))
    }

    /// It runs to its end even if the caller gives up, so the file and the memory always agree.
    fn record(&self, cluster: ClusterId) -> Result<(), QuorumError> {
        let _alone = self.recording.lock();
        if !self.is_recorded() {
            self.directory.record_cluster(cluster)?;
            self.recorded.set(cluster).expect("it is set only here, under the lock");
        }
        Ok(())
    }
}
