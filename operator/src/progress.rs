//! How far a resource is from its spec, and the conditions that say so.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use k8s_openapi::jiff::Timestamp;

pub(crate) const READY: &str = "Ready";
const RECONCILING: &str = "Reconciling";
const STALLED: &str = "Stalled";

/// The most that an event's note holds. Messages quote users' text, which has no bound.
const MAX_MESSAGE_BYTES: usize = 1024;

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
}

impl Progress {
    pub(crate) fn waiting(reason: &'static str, message: impl ToString) -> Self {
        Self::Waiting { reason, message: message.to_string() }
    }

    pub(crate) fn stalled(reason: &'static str, message: impl ToString) -> Self {
        Self::Stalled { reason, message: message.to_string() }
    }

    pub(crate) fn reason(&self) -> &'static str {
        match self {
            Self::Ready => READY,
            Self::Waiting { reason, .. } | Self::Stalled { reason, .. } => reason,
        }
    }

    pub(crate) fn message(&self) -> &str {
        match self {
            Self::Ready => "",
            Self::Waiting { message, .. } | Self::Stalled { message, .. } => abridged(message),
        }
    }

    /// Exactly one of the three is true. Each keeps its time from `previous` unless it flips.
    pub(crate) fn conditions(
        &self,
        previous: &[Condition],
        generation: Option<i64>,
        now: Timestamp,
    ) -> Vec<Condition> {
        let holds = match self {
            Self::Ready => READY,
            Self::Waiting { .. } => RECONCILING,
            Self::Stalled { .. } => STALLED,
        };
        let condition = |type_: &str| {
            let status = if type_ == holds { "True" } else { "False" };
            let same = previous.iter().find(|old| old.type_ == type_ && old.status == status);
            let explains = type_ == holds || type_ == READY;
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
