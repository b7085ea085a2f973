//! Turns the events that are waiting into one batch.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use klamm_metadata::control::Response;
use klamm_metadata::{Controller, Image};
use tokio::sync::{mpsc, oneshot};

use super::inbox::{CAPACITY, Decision, Event};
use crate::raft::EncodedBatch;

/// A batch with this many records takes no further event. One event may yield any number.
const FULL_BATCH: usize = 10_000;

pub(super) struct Round {
    pub(super) batch: Option<EncodedBatch>,
    /// Of the image once the batch is applied.
    pub(super) version: u64,
    pub(super) responses: Vec<(oneshot::Sender<Decision>, Response)>,
}

pub(super) struct Decider {
    controller: Controller,
    waiting: VecDeque<Event>,
    next_tick: Instant,
}

impl Decider {
    pub(super) fn new(controller: Controller, now: Instant) -> Self {
        Self { controller, waiting: VecDeque::new(), next_tick: now }
    }

    pub(super) fn push(&mut self, event: Event) {
        self.waiting.push_back(event);
    }

    pub(super) fn take_waiting(&mut self, queue: &mut mpsc::Receiver<Event>) {
        let room = CAPACITY.saturating_sub(self.waiting.len());
        self.waiting.extend(std::iter::from_fn(|| queue.try_recv().ok()).take(room));
    }

    /// How long the next round may be put off, if no event comes.
    pub(super) fn idle_time(&self, now: Instant) -> Duration {
        match self.waiting.is_empty() {
            true => self.next_tick.saturating_duration_since(now),
            false => Duration::ZERO,
        }
    }

    /// `now` is when the events were taken from the queue, so no heartbeat from before it is missed.
    pub(super) fn decide(&mut self, image: &Image, now: Instant) -> Round {
        let mut draft = self.controller.draft(image);
        let mut responses = Vec::new();
        while draft.record_count() < FULL_BATCH
            && let Some(event) = self.waiting.pop_front()
        {
            match event {
                Event::Request(request, caller) => {
                    responses.push((caller, self.controller.handle(&mut draft, request, now)));
                }
                Event::Down(node, epoch) => self.controller.node_is_down(&mut draft, node, epoch),
            }
        }
        if self.waiting.is_empty() && now >= self.next_tick {
            self.controller.tick(&mut draft, now);
            self.next_tick = now + self.controller.tick_interval();
        }
        let batch = draft.finish();
        let version = batch.as_ref().map_or(image.version(), |batch| batch.version);
        Round { batch: batch.map(EncodedBatch::from), version, responses }
    }
}
