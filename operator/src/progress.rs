//! How far a resource is from its spec, and the conditions that say so.

use std::collections::BTreeSet;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use k8s_openapi::jiff::Timestamp;

pub(crate) const READY: &str = "Ready";
pub(crate) const RECONCILING: &str = "Reconciling";
pub(crate) const STALLED: &str = "Stalled";

/// Reasons that several kinds give for waiting on another object.
pub(crate) const CLUSTER_NOT_FOUND: &str = "ClusterNotFound";
pub(crate) const CLUSTER_NOT_READY: &str = "ClusterNotReady";
pub(crate) const SECRET_NOT_FOUND: &str = "SecretNotFound";

/// The most that an event's note holds. Messages quote users' text, which has no bound.
const MAX_MESSAGE_BYTES: usize = 1024;
const MAX_LISTED: usize = 10;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Progress {
    Ready,
    /// On its way, with no help needed.
    Waiting {
        reason: &'static str,
        message: String,
    },
    /// Will get no further until someone changes something.
    Stalled {
        reason: &'static str,
        message: String,
    },
    /// Not running, or not looked after, because the spec says so.
    Suspended {
        reason: &'static str,
        message: String,
    },
}

impl Progress {
    pub(crate) fn waiting(reason: &'static str, message: impl ToString) -> Self {
        Self::Waiting { reason, message: message.to_string() }
    }

    pub(crate) fn stalled(reason: &'static str, message: impl ToString) -> Self {
        Self::Stalled { reason, message: message.to_string() }
    }

    pub(crate) fn suspended(reason: &'static str, message: impl ToString) -> Self {
        Self::Suspended { reason, message: message.to_string() }
    }

    pub(crate) fn reason(&self) -> &'static str {
        match self {
            Self::Ready => READY,
            Self::Waiting { reason, .. }
            | Self::Stalled { reason, .. }
            | Self::Suspended { reason, .. } => reason,
        }
    }

    pub(crate) fn message(&self) -> &str {
        match self {
            Self::Ready => "",
            Self::Waiting { message, .. }
            | Self::Stalled { message, .. }
            | Self::Suspended { message, .. } => abridged(message),
        }
    }

    /// At most one of the three is true. Each keeps its time from `previous` unless it flips.
    pub(crate) fn conditions(
        &self,
        previous: &[Condition],
        generation: Option<i64>,
        now: Timestamp,
    ) -> Vec<Condition> {
        let holds = match self {
            Self::Ready => Some(READY),
            Self::Waiting { .. } => Some(RECONCILING),
            Self::Stalled { .. } => Some(STALLED),
            Self::Suspended { .. } => None,
        };
        let condition = |type_: &str| {
            let status = if Some(type_) == holds { "True" } else { "False" };
            let same = previous.iter().find(|old| old.type_ == type_ && old.status == status);
            let explains = Some(type_) == holds || type_ == READY;
            Condition {
                type_: type_.to_owned(),
                status: status.to_owned(),
                reason: self.reason().to_owned(),
                message: if explains { self.message().to_owned() } else { String::new() },
                observed_generation: generation,
                last_transition_time: same
                    .map_or(Time(now), |old| old.last_transition_time.clone()),
            }
        };
        [READY, RECONCILING, STALLED].map(condition).into()
    }
}

/// The first few of `names`, for a message.
pub(crate) fn listed(names: impl IntoIterator<Item = impl ToString>) -> String {
    let names = BTreeSet::from_iter(names.into_iter().map(|name| name.to_string()));
    let named = Vec::from_iter(names.iter().take(MAX_LISTED).cloned()).join(", ");
    match names.len().saturating_sub(MAX_LISTED) {
        0 => named,
        more => format!("{named} and {more} more"),
    }
}

pub(crate) fn abridged(message: &str) -> &str {
    &message[..message.floor_char_boundary(MAX_MESSAGE_BYTES)]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_condition_that_flips_gets_a_new_time() {
        let at = |second| Timestamp::from_second(second).unwrap();
        let waiting = Progress::waiting("PodNotReady", "soon").conditions(&[], Some(1), at(1));
        let ready = Progress::Ready.conditions(&waiting, Some(1), at(2));
        let summary = ready.iter().map(|condition| {
            (&*condition.type_, &*condition.status, condition.last_transition_time.0)
        });
        assert_eq!(
            Vec::from_iter(summary),
            [(READY, "True", at(2)), (RECONCILING, "False", at(2)), (STALLED, "False", at(1))]
        );
        assert_eq!(Progress::Ready.conditions(&ready, Some(1), at(3)), ready);
    }

    #[test]
    fn a_long_message_is_cut_between_characters() {
        assert_eq!(Progress::stalled("InvalidConfig", "订".repeat(500)).message().len(), 1023);
    }
}
