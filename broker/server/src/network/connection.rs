//! One client's connection.
//!
//! Requests take effect in the order they came, and replies keep that order. A produce request takes
//! effect at once, so the next request is read while it waits for its replicas. Any other request
//! runs alone, after those before it have been answered.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::net::SocketAddr;
use std::pin::pin;

use bytes::Bytes;
use klamm_security::Stream;
use klamm_wire::{Api, RequestHeader};
use tokio::net::TcpStream;
use tokio::sync::Notify;
use tracing::{debug, info};

use super::Closed;
use super::idle::Idle;
use super::inbox::Inbox;
use super::listener::Shared;
use super::login::{self, Session};
use super::outbox::Outbox;
use crate::api::{Caller, PendingProduce, Reply, RequestError};
use crate::metrics::Open;

/// Beyond this many unanswered requests, the connection is left unread.
const MAX_IN_FLIGHT: usize = 64;

pub(super) struct Connection<'a> {
    stream: Stream,
    pub(super) inbox: Inbox<'a>,
    outbox: Outbox<'a>,
    idle: Idle,
    pub(super) caller: Caller,
    /// On a listener with SASL.
    pub(super) session: Option<Session<'a>>,
    producing: VecDeque<PendingProduce>,
}

pub(super) async fn serve(
    socket: TcpStream,
    peer: SocketAddr,
    shared: &Shared,
    caller: Caller,
    open: Open,
) {
    // On the heap, so that an idle connection does not carry the state of a handshake.
    let closed = match Box::pin(login::welcome(socket, shared, caller)).await {
        Ok(mut connection) => {
            let Err(closed) = connection.run().await;
            if !matches!(closed, Closed::Write(_) | Closed::Deaf | Closed::InTheWay) {
                // Writes before a bad request have taken effect, and their producer may still be listening.
                let _closing_either_way = connection.answer_produces().await;
            }
            closed
        }
        Err(closed) => closed,
    };
    if matches!(closed, Closed::Login(_)) {
        open.failed_to_log_in();
    }
    match closed {
        Closed::HungUp | Closed::Read(_) | Closed::Write(_) | Closed::Idle => {
            debug!(%peer, "a connection ended: {closed}")
        }
        _ => info!(%peer, "closing a connection: {closed}"),
    }
}

impl<'a> Connection<'a> {
    pub(super) fn new(stream: Stream, shared: &'a Shared, caller: Caller) -> Self {
        let limits = &caller.broker.config.limits;
        Self {
            stream,
            inbox: Inbox::new(&shared.requests, limits.request_bytes),
            outbox: Outbox::new(&shared.replies),
            idle: Idle::new(limits.idle_time),
            caller,
            session: None,
            producing: VecDeque::new(),
        }
    }

    async fn run(&mut self) -> Result<Infallible, Closed> {
        loop {
            // All that has arrived is handled first, so that its replies leave in one write.
            while self.may_read()
                && let Some(frame) = self.inbox.next_frame()?
            {
                self.handle(frame).await?;
            }
            while let Some(produce) = self.producing.pop_front_if(PendingProduce::poll_settled) {
                self.outbox.push(produce.into_reply(&self.caller));
            }
            self.flush().await?;

            let (may_read, oldest) = (self.may_read(), self.producing.front());
            let is_resting = self.caller.meter.is_resting();
            let next = async {
                match may_read {
                    true => self.inbox.receive(&mut self.stream).await,
                    false => Err(Box::pin(self.inbox.in_the_way()).await),
                }
            };
            tokio::select! {
                biased;
                Some(()) = async { oldest?.progress().await; Some(()) } => {}
                () = self.caller.meter.rested(), if is_resting => {}
                frame = next, if may_read || is_resting => self.handle(frame?).await?,
                () = self.idle.expired(), if oldest.is_none() => return Err(Closed::Idle),
            }
        }
    }

    fn may_read(&self) -> bool {
        self.producing.len() < MAX_IN_FLIGHT && !self.caller.meter.is_resting()
    }

    async fn handle(&mut self, mut frame: Bytes) -> Result<(), Closed> {
        let (size, is_produce) =
            (frame.len(), frame.starts_with(&Api::Produce.key().to_be_bytes()));
        if !is_produce {
            frame = self.inbox.detach(frame);
            self.answer_produces().await?;
        }
        let (header, body) = RequestHeader::decode(frame).map_err(RequestError::from)?;
        if let Some(session) = &mut self.session {
            if header.api() == Some(Api::SaslHandshake) {
                return Box::pin(login::renew(self, header, body)).await;
            }
            session.check(&self.caller.principal)?;
        }

        let mut stopwatch = self.caller.meter.begin(&self.caller.principal, &header);
        if matches!(header.api(), Some(Api::Produce | Api::AppendCopies)) {
            tokio::select! {
                biased;
                () = self.caller.meter.charge_produce(size) => {}
                closed = async { Box::pin(self.inbox.in_the_way()).await } => return Err(closed),
            }
        }
        if header.api() == Some(Api::Produce) {
            let pending = stopwatch.time(pin!(self.caller.produce(&header, body))).await?;
            self.producing.extend(pending);
            // With acks=0 there is no reply to do it.
            self.idle.restart();
        } else {
            let may_wait_long =
                matches!(header.api(), Some(Api::Fetch | Api::JoinGroup | Api::SyncGroup));
            let next_request = Notify::new();
            // On the heap, so that an idle connection does not carry the state of the largest handler.
            let mut answer = Box::pin(self.caller.answer(&header, body, &next_request));
            let reply = tokio::select! {
                biased;
                reply = stopwatch.time(answer.as_mut()) => reply?,
                closed = self.inbox.abandoned(&mut self.stream, &next_request), if may_wait_long => return Err(closed),
            };
            self.outbox.push(reply);
        }
        self.caller.meter.end(stopwatch);
        drop(header);
        self.inbox.finish();
        if is_produce { Ok(()) } else { self.flush().await }
    }

    async fn answer_produces(&mut self) -> Result<(), Closed> {
        while let Some(mut produce) = self.producing.pop_front() {
            while !produce.poll_settled() {
                self.flush().await?;
                produce.progress().await;
            }
            self.outbox.push(produce.into_reply(&self.caller));
        }
        self.flush().await
    }

    pub(super) async fn receive(&mut self) -> Result<Bytes, Closed> {
        let frame = self.inbox.receive(&mut self.stream).await?;
        Ok(self.inbox.detach(frame))
    }

    pub(super) async fn send(&mut self, reply: Reply) -> Result<(), Closed> {
        self.outbox.push(reply);
        self.flush().await
    }

    async fn flush(&mut self) -> Result<(), Closed> {
        self.outbox.send(&mut self.stream, &mut self.idle).await
    }
}
