//! Tells the controller of each node whose process has ended, long before its session would.

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use klamm_metadata::Node;
use klamm_wire::BrokerEpoch;
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

use super::inbox::Event;
use crate::local::Local;
use crate::network::Peers;
use crate::raft::MemberId;

const REPORT_INTERVAL: Duration = Duration::from_secs(1);

/// Keeps one watcher for each active process. A watcher is given its epoch before it probes, so what
/// it finds is never held against a later process.
pub(super) async fn watch_nodes(local: &Local, events: &mpsc::Sender<Event>) -> Infallible {
    let (mut images, mut watchers) = (local.images.clone(), BTreeMap::new());
    loop {
        let image = images.borrow_and_update().clone();
        let others = image.nodes().filter(|node| node.id() != local.me.id.node);
        let active: BTreeSet<_> = others.filter(|node| node.is_active()).map(process).collect();
        watchers.retain(|process, _| active.contains(process));
        for (id, epoch) in active {
            watchers.entry((id, epoch)).or_insert_with(|| {
                let watcher = watch(local.peers.clone(), id, epoch, events.clone());
                AbortOnDropHandle::new(tokio::spawn(watcher))
            });
        }
        drop(image);
        if images.changed().await.is_err() {
            std::future::pending().await
        }
    }
}

fn process(node: &Node) -> (MemberId, BrokerEpoch) {
    (MemberId { node: node.id(), directory: node.registration.directory }, node.epoch)
}

/// Goes on after a report, because a heartbeat that was still on its way may undo the fencing.
async fn watch(peers: Arc<Peers>, id: MemberId, epoch: BrokerEpoch, events: mpsc::Sender<Event>) {
    loop {
        peers.gone(id).await;
        if events.send(Event::Down(id.node, epoch)).await.is_err() {
            return;
        }
        tokio::time::sleep(REPORT_INTERVAL).await;
    }
}
