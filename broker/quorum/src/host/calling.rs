//! Takes a request to the controller, wherever that is.

use klamm_metadata::control::{Request, Response};
use tracing::debug;

use super::Decision;
use crate::backoff::Backoff;
use crate::local::Local;
use crate::raft::MemberId;

/// Tries until a controller answers, and returns when this node's image reflects the answer.
pub(crate) async fn call(local: &Local, request: &Request) -> Response {
    let Decision { response, version } = loop {
        let (leader, vote) = local.elected().await;
        let replaced = local.until(|it| (it.vote.committed && it.vote != vote).then_some(()));
        tokio::select! {
            biased;
            decision = call_leader(local, leader, request) => break decision,
            () = replaced => {}
        }
    };
    if local.images.clone().wait_for(|image| image.version() >= version).await.is_err() {
        std::future::pending().await
    }
    response
}

async fn call_leader(local: &Local, leader: MemberId, request: &Request) -> Decision {
    let mut backoff = Backoff::new();
    loop {
        let attempt = match leader == local.me.id {
            true => local.inbox.decide(request.clone()).await,
            false => local.peers.decide(leader, request.encode()).await,
        };
        match attempt {
            Ok(decision) => return decision,
            Err(error) => debug!(node = %leader.node, "no answer from the controller: {error}"),
        }
        backoff.pause().await;
    }
}
