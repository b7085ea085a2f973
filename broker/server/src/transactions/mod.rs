//! This node's part in transactions: as a coordinator, on `__transaction_state`, and as the leader of
//! partitions that are written in them.

mod markers;
mod verifier;

use std::sync::Arc;
use std::time::Instant;

use futures::FutureExt;
use futures::future::BoxFuture;
use klamm_config::TransactionConfig;
use klamm_coordinator::Now;
use klamm_coordinator::transactions::{
    Delivery, Filter, Loader, Operation, Request, Response, Shard,
};
use klamm_metadata::Image;
use klamm_replication::Appended;
use klamm_wire::messages::ListedTransaction;
use klamm_wire::topic_name::TRANSACTION_STATE;
use klamm_wire::{ApiError, ErrorCode, Offset};
use tracing::info;

pub(crate) use self::markers::Markers;
pub(crate) use self::verifier::{Verdict, Verifier, Write};
use crate::coordinators::{Call, Coordinators, Reply, Service, Serving, Term, in_kind, now};
use crate::replicas::Hosted;

pub(crate) type Transactions = Coordinators<TransactionService>;

pub(crate) struct TransactionService {
    pub(crate) config: TransactionConfig,
    pub(crate) markers: Arc<Markers>,
}

pub(crate) enum TransactionCall {
    Ask(Request, Reply<Response>),
    Delivered(Delivery),
}

impl Call for TransactionCall {
    fn is_for_a_change(&self) -> bool {
        matches!(self, Self::Ask(request, _) if request.is_for_a_change())
    }

    fn refuse(self, error: ApiError) {
        match self {
            Self::Ask(_, reply) => reply.send(Err(error)),
            Self::Delivered(_) => unreachable!("only the shard that sent it gets it, and takes it"),
        }
    }
}

impl Service for TransactionService {
    const TOPIC: &str = TRANSACTION_STATE;
    type Loader = Loader;
    type Shard = Shard;
    type Call = TransactionCall;

    fn finish(&self, loader: Loader, end: Offset, term: Term, image: Arc<Image>) -> Shard {
        let shard = loader.finish(end, term.epoch, self.config, image, now());
        if let ids @ 1.. = shard.size() {
            info!(partition = term.partition.index, ids, "loaded transactional ids");
        }
        shard
    }

    fn take(&self, call: TransactionCall, serving: &mut Serving<Shard>, now: Now) {
        match call {
            TransactionCall::Ask(request, reply) => {
                let ticket = serving.ticket_for(reply);
                serving.shard.handle_request(ticket, request, now);
            }
            TransactionCall::Delivered(delivery) => serving.shard.handle_delivered(&delivery, now),
        }
    }

    fn poll_errand(&self, shard: &mut Shard) -> Option<BoxFuture<'static, TransactionCall>> {
        let (delivery, markers) = (shard.poll_delivery()?, self.markers.clone());
        let deliver = async move {
            markers.deliver(&delivery).await;
            TransactionCall::Delivered(delivery)
        };
        Some(deliver.boxed())
    }
}

impl Transactions {
    /// Puts a request to the coordinator of its transactional id, if that is on this node.
    pub(crate) async fn ask<O: Operation>(&self, operation: O) -> Result<O::Output, ErrorCode> {
        let request: Request = operation.into();
        let id = request.transactional_id().filter(|id| !id.is_empty());
        let home = self.home_of(id.ok_or(ErrorCode::INVALID_REQUEST)?);
        let answer = self.call(home, |reply| TransactionCall::Ask(request, reply)).await;
        answer.map(in_kind).map_err(|error| error.code)
    }

    /// The transactions of every coordinator on this node.
    pub(crate) async fn list(&self, filter: Filter) -> Result<Vec<ListedTransaction>, ApiError> {
        let ask = |reply| TransactionCall::Ask(filter.clone().into(), reply);
        Ok(self.call_all(ask).await?.into_iter().flat_map(in_kind::<Vec<_>, _>).collect())
    }
}

/// A marker or a batch of offsets that is in its leader's log.
pub(crate) struct Unacknowledged {
    pub(crate) hosted: Arc<Hosted>,
    pub(crate) appended: Appended,
}

impl Unacknowledged {
    pub(crate) async fn acknowledgement(self, deadline: Instant) -> Result<(), ErrorCode> {
        self.hosted.acknowledgement(self.appended, deadline).await
    }
}
