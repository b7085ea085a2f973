//! Founding a cluster. Two founders, or one that founds twice, would split the brain.
//!
//! The founder writes Raft's first entry and then the cluster's id, and sends nothing until it has
//! both. Every other node records the id before it takes an entry. So a log without an id is that of
//! a founder that crashed halfway, and of which no one has heard.

use std::collections::BTreeMap;

use klamm_config::QuorumConfig;
use klamm_wire::ClusterId;
use tokio::sync::watch;
use tracing::info;

use super::joining::Survey;
use crate::QuorumError;
use crate::local::Local;
use crate::raft::{Location, MemberId};

/// Founds a cluster if that falls to this node, once the survey shows that there is none.
pub(super) async fn form(
    local: &Local,
    config: &QuorumConfig,
    mut survey: watch::Receiver<Survey>,
) -> Result<(), QuorumError> {
    if local.affiliation.is_recorded() {
        return Ok(());
    }
    if !local.raft.is_initialized().await? {
        if config.initial_voters.keys().next() != Some(&local.me.id.node) {
            return Ok(());
        }
        let voters = loop {
            if let Some(voters) = founding_voters(local, config, &survey.borrow_and_update()) {
                break voters;
            }
            if survey.changed().await.is_err() {
                return Ok(());
            }
        };
        // Raft refuses if a cluster has reached this node in the meantime.
        if local.raft.initialize(voters).await.is_err() {
            return Ok(());
        }
    }
    let cluster = ClusterId::random(&mut rand::rng());
    if local.affiliation.adopt(cluster).await? {
        info!(%cluster, "forming a new cluster");
    }
    Ok(())
}

/// Every initial voter, if all of them are there and empty, and no seed has spoken of a cluster.
fn founding_voters(
    local: &Local,
    config: &QuorumConfig,
    survey: &Survey,
) -> Option<BTreeMap<MemberId, Location>> {
    if survey.found_cluster || survey.answers.values().any(Option::is_none) {
        return None;
    }
    let voter = |(&node, address)| {
        if node == local.me.id.node {
            return Some((local.me.id, local.me.location()));
        }
        let member = &survey.answers.get(address)?.as_ref()?.as_ref().ok()?.member;
        (member.id.node == node).then(|| (member.id, member.location()))
    };
    config.initial_voters.iter().map(voter).collect()
}
