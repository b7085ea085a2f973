//! One group's turn: what it may know, and the ways in which it can act.

use std::time::{Duration, Instant};

use klamm_config::GroupConfig;
use klamm_wire::{ApiError, Str};

use super::Response;
use super::catalog::Catalog;
use super::member_ids::MemberIds;
use super::overwritten::{Overwrite, Overwritten};
use super::record::Record;
use crate::{Now, Ticket};

/// A step's records are committed before any of its replies leave.
pub(super) struct Step<'a> {
    pub(super) group_id: &'a Str,
    pub(super) now: Now,
    pub(super) config: &'a GroupConfig,
    pub(super) catalog: &'a Catalog,
    pub(super) overwritten: &'a Overwritten,
    pub(super) member_ids: &'a mut MemberIds,
    pub(super) effects: Effects,
}

#[derive(Default)]
pub(super) struct Effects {
    pub(super) records: Vec<Record>,
    pub(super) overwrites: Vec<Overwrite>,
    pub(super) replies: Vec<(Ticket, Result<Response, ApiError>)>,
    /// The earliest deadline that was set.
    pub(super) alarm: Option<Instant>,
}

impl Step<'_> {
    pub(super) fn write(&mut self, record: Record) {
        self.effects.records.push(record);
    }

    pub(super) fn reply(&mut self, ticket: Ticket, response: impl Into<Response>) {
        self.effects.replies.push((ticket, Ok(response.into())));
    }

    pub(super) fn refuse(&mut self, ticket: Ticket, error: impl Into<ApiError>) {
        self.effects.replies.push((ticket, Err(error.into())));
    }

    /// A deadline, with an alarm set for it. Alarms are never cancelled: a group that is woken looks
    /// at the deadlines that it has by then, and sets the next.
    pub(super) fn deadline_after(&mut self, timeout: Duration) -> Instant {
        let deadline = self.now.instant + timeout;
        self.wake_at(deadline);
        deadline
    }

    /// Whether `deadline` has passed. If not, the group is woken when it has.
    pub(super) fn is_due(&mut self, deadline: Instant) -> bool {
        let is_due = deadline <= self.now.instant;
        if !is_due {
            self.wake_at(deadline);
        }
        is_due
    }

    fn wake_at(&mut self, time: Instant) {
        self.effects.alarm = Some(self.effects.alarm.map_or(time, |alarm| alarm.min(time)));
    }

    pub(super) fn new_member_id(&mut self, prefix: &str) -> Str {
        self.member_ids.next(prefix, self.now.time)
    }
}
