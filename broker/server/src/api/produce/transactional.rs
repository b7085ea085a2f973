//! What a produce request's transactional batches need before they are appended.

use std::collections::BTreeMap;

use klamm_coordinator::transactions::Protocol;
use klamm_replication::Verification;
use klamm_wire::batch::Header;
use klamm_wire::messages::{ProduceRequest, ProduceTopic};
use klamm_wire::{ApiError, ErrorCode, Str, topic_name};

use super::rights::Denials;
use crate::api::Caller;
use crate::replicas::{TopicRef, View};
use crate::transactions::{Verdict, Write};

const FIRST_VERSION_WITH_ABORTABLE: i16 = 11;
const FIRST_VERSION_THAT_ADDS_PARTITIONS: i16 = 12;

/// By each batch's place in the request: that of its topic, and its own there.
#[derive(Default)]
pub(super) struct Verdicts(BTreeMap<(usize, usize), Result<Option<Verification>, ApiError>>);

impl Verdicts {
    /// What to append a batch with.
    pub(super) fn take(&mut self, place: (usize, usize)) -> Result<Option<Verification>, ApiError> {
        self.0.remove(&place).unwrap_or(Ok(None))
    }
}

impl Caller {
    /// It waits for the coordinator only where a batch would open a transaction. The batches must be
    /// appended by the same view, since those whose partitions it lacks get no verdict.
    pub(super) async fn verify(
        &self,
        view: &View,
        request: &ProduceRequest,
        denials: &Denials,
        version: i16,
    ) -> Verdicts {
        let Some(transactional_id) = &request.transactional_id else { return Verdicts::default() };
        let protocol = match version {
            FIRST_VERSION_THAT_ADDS_PARTITIONS.. => Protocol::Version2,
            _ => Protocol::Classic,
        };
        let (places, writes) = writes(view, &request.topic_data, denials, version);
        let verdicts =
            Box::pin(self.broker.verifier.verify(transactional_id, protocol, &writes)).await;
        let verdicts = verdicts.into_iter().map(|verdict| explain(verdict, version));
        Verdicts(places.into_iter().zip(verdicts).collect())
    }
}

/// Leaves out what is going to be refused for another reason.
fn writes(
    view: &View,
    topics: &[ProduceTopic],
    denials: &Denials,
    version: i16,
) -> (Vec<(usize, usize)>, Vec<Write>) {
    let mut found = (Vec::new(), Vec::new());
    for (topic_place, ProduceTopic { name, topic_id, partition_data }) in topics.iter().enumerate()
    {
        if denials.check(topic_place).is_err() {
            continue;
        }
        let topic = TopicRef::in_version(version, name, *topic_id);
        let known = view.topic(&topic).ok().filter(|known| !topic_name::is_internal(&known.name));
        let Some(name) = known.map(|known| Str::from(&*known.name)) else { continue };
        for (place, partition) in partition_data.iter().enumerate() {
            let header = Header::parse(&partition.records.clone().into_bytes()).ok();
            let stamp = header.filter(Header::is_transactional).and_then(|header| header.producer);
            if let (Some(stamp), Ok((hosted, _))) = (stamp, view.replica(&topic, partition.index)) {
                let (topic, index, hosted) = (name.clone(), partition.index, hosted.clone());
                found.extend([((topic_place, place), Write { topic, index, hosted, stamp })]);
            }
        }
    }
    found
}

/// Puts a refusal in a code that a producer of this version acts on rightly.
fn explain(verdict: Verdict, version: i16) -> Result<Option<Verification>, ApiError> {
    const NOT_ADDED: &str = "The partition is not part of an ongoing transaction.";
    verdict.map_err(|code| match code {
        ErrorCode::TRANSACTION_ABORTABLE if version < FIRST_VERSION_WITH_ABORTABLE => {
            ApiError::new(ErrorCode::INVALID_TXN_STATE, NOT_ADDED)
        }
        ErrorCode::TRANSACTION_ABORTABLE => ApiError::new(code, NOT_ADDED),
        ErrorCode::CONCURRENT_TRANSACTIONS if version < FIRST_VERSION_THAT_ADDS_PARTITIONS => {
            ApiError::new(ErrorCode::NOT_ENOUGH_REPLICAS, "The last transaction is still ending.")
        }
        ErrorCode::COORDINATOR_NOT_AVAILABLE => ApiError::new(
            ErrorCode::NOT_ENOUGH_REPLICAS,
            "The transaction's coordinator is not available.",
        ),
        code => code.into(),
    })
}
