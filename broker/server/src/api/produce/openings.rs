//! Keeps an idempotent producer's first batches in order.
//!
//! A partition lets a producer that it does not know start at any sequence. If the first batch is
//! refused just before this broker becomes the leader, the second, already on its way, would be
//! stored, and the retry of the first would be out of order for good. So a connection remembers the
//! first batches that it has refused, and holds up those behind them.

use std::collections::BTreeSet;

use klamm_wire::ProducerId;
use klamm_wire::batch::ProducerStamp;

use crate::replicas::TopicRef;

/// Beyond this, a connection is no worse off than with Kafka.
const MAX_REMEMBERED: usize = 10_000;

#[derive(Default)]
pub(in crate::api) struct Openings(BTreeSet<(ProducerId, i16, TopicRef, i32)>);

impl Openings {
    /// Whether this is a later batch of a producer whose first one is still to be sent again.
    pub(super) fn holds_up(
        &self,
        (topic, index): (&TopicRef, i32),
        stamp: Option<ProducerStamp>,
    ) -> bool {
        (stamp.filter(|stamp| stamp.base_sequence > 0 && !self.0.is_empty()))
            .is_some_and(|stamp| self.0.contains(&(stamp.id, stamp.epoch, topic.clone(), index)))
    }

    pub(super) fn record(
        &mut self,
        (topic, index): (&TopicRef, i32),
        stamp: Option<ProducerStamp>,
        will_be_retried: bool,
    ) {
        let Some(stamp) = stamp.filter(|stamp| stamp.base_sequence == 0) else { return };
        let Some(topic) = topic.detached() else { return };
        let opening = (stamp.id, stamp.epoch, topic, index);
        if will_be_retried && self.0.len() < MAX_REMEMBERED {
            self.0.insert(opening);
        } else {
            self.0.remove(&opening);
        }
    }
}
