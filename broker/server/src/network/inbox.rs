//! Requests on their way from the socket, within the listener's budget.

use std::future::{pending, poll_fn};
use std::pin::pin;
use std::task::Poll;
use std::time::Duration;

use bytes::{BufMut, Bytes};
use klamm_security::Stream;
use klamm_wire::FrameBuffer;
use tokio::io::AsyncReadExt;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout_at};

use super::Closed;
use super::budget::{Budget, FREE, Lease};

/// While others wait for memory, a request must arrive by a quarter in each of these.
const STRIDE: Duration = Duration::from_secs(2);
const STRIDES: u32 = 4;
const GLANCE: Duration = Duration::from_millis(20);
/// How the hello of TLS starts, where a frame has its size.
const TLS_HELLO: usize = 0x1603;

pub(super) struct Inbox<'a> {
    buffer: FrameBuffer,
    lease: Lease<'a>,
    /// By when, and how much must then have arrived.
    milestone: Option<(Instant, usize)>,
}

impl<'a> Inbox<'a> {
    pub(super) fn new(budget: &'a Budget, limit: usize) -> Self {
        Self { buffer: FrameBuffer::new(limit), lease: budget.lease(), milestone: None }
    }

    pub(super) fn set_limit(&mut self, limit: usize) {
        self.buffer.set_limit(limit);
    }

    /// A frame that has arrived. It counts against the budget until the next call of a method here.
    pub(super) fn next_frame(&mut self) -> Result<Option<Bytes>, Closed> {
        let frame = self.buffer.next_frame().map_err(|error| match error.size >> 16 {
            TLS_HELLO => Closed::UnexpectedTls,
            _ => Closed::TooLarge(error),
        })?;
        if let Some(frame) = &frame {
            self.milestone = None;
            self.lease.hold(if frame.len() > FREE { self.buffer.allocated() } else { 0 });
        }
        Ok(frame)
    }

    /// For a frame whose request may wait: makes sure that it pins no more memory than is counted.
    pub(super) fn detach(&mut self, frame: Bytes) -> Bytes {
        if frame.len() > FREE {
            return frame;
        }
        let copy = Bytes::copy_from_slice(&frame);
        drop(frame);
        self.rest();
        copy
    }

    /// The last frame has been dealt with.
    pub(super) fn finish(&mut self) {
        if !self.lease.is_free() {
            self.lease.give_back_reserve();
            self.rest();
        }
    }

    fn rest(&mut self) {
        self.buffer.release();
        self.lease.hold(self.buffer.allocated());
    }

    /// If the future is dropped, what has arrived stays here.
    pub(super) async fn receive(&mut self, stream: &mut Stream) -> Result<Bytes, Closed> {
        loop {
            if let Some(frame) = self.next_frame()? {
                return Ok(frame);
            }
            if self.buffer.len() >= FREE {
                self.lease.hold(self.buffer.allocated());
                self.read_at_pace(stream).await?;
            } else {
                self.read(stream).await?;
            }
        }
    }

    async fn read_at_pace(&mut self, stream: &mut Stream) -> Result<(), Closed> {
        let size = self.buffer.claimed().unwrap_or(0);
        if self.room() == 0 {
            self.milestone = None;
            self.lease.await_room(size).await;
        }
        let stride = size / STRIDES as usize;
        let next = || (Instant::now() + STRIDE, self.buffer.len() + stride);
        let (time, bytes) = *self.milestone.get_or_insert_with(next);
        let Ok(outcome) = timeout_at(time, self.read(stream)).await else {
            self.milestone = None;
            let is_in_the_way = self.buffer.len() < bytes && self.lease.holds_up_others();
            return if is_in_the_way { Err(Closed::InTheWay) } else { Ok(()) };
        };
        outcome
    }

    /// How much may be read without waiting for memory.
    fn room(&self) -> usize {
        if self.lease.may_grow() {
            return usize::MAX;
        }
        // A buffer grows a little before it is full.
        FREE.max(self.buffer.allocated().saturating_sub(2 * FREE)).saturating_sub(self.buffer.len())
    }

    /// Reads once, if there is room.
    async fn read(&mut self, stream: &mut Stream) -> Result<(), Closed> {
        poll_fn(|context| {
            let room = self.room();
            if room == 0 {
                return Poll::Ready(Ok(()));
            }
            let read = pin!(stream.read_buf(&mut self.buffer.space().limit(room))).poll(context);
            if read.is_pending() {
                self.rest();
            }
            read.map(|read| match read.map_err(Closed::Read)? {
                0 => Err(Closed::HungUp),
                _ => Ok(()),
            })
        })
        .await
    }

    /// Resolves if a request that is waiting should be given up: its client has closed without
    /// sending another, or others have long needed its memory. Tells `next_request` when one comes.
    pub(super) async fn abandoned(&mut self, stream: &mut Stream, next_request: &Notify) -> Closed {
        let mut is_followed = !self.buffer.is_empty();
        if self.lease.is_free() && !is_followed {
            if let Err(closed) = self.read(stream).await {
                return closed;
            }
            self.rest();
            is_followed = true;
        }
        // A request that holds memory leaves none to read the next one into.
        let announce = async {
            if is_followed || stream.more().await.is_ok() {
                next_request.notify_one();
            }
            pending().await
        };
        tokio::select! {
            closed = announce => closed,
            closed = self.holds_up_others(STRIDE * STRIDES) => closed,
        }
    }

    /// Resolves as soon as others need the memory of a client that is waiting out its quota. That can
    /// take an hour, and is no fault of theirs.
    pub(super) async fn in_the_way(&self) -> Closed {
        self.holds_up_others(GLANCE).await
    }

    async fn holds_up_others(&self, interval: Duration) -> Closed {
        while !self.lease.is_free() {
            sleep(interval).await;
            if self.lease.holds_up_others() {
                return Closed::InTheWay;
            }
        }
        pending().await
    }
}
