//! Replies on their way to the socket.

use std::io;

use bytes::Bytes;
use klamm_client::write_all;
use klamm_log::Slice;
use klamm_wire::Part;
use tokio::net::TcpStream;

use crate::api::Reply;

#[derive(Default)]
pub(super) struct Outbox {
    parts: Vec<Bytes>,
    /// Each with how many of the parts come before it.
    slices: Vec<(usize, Slice)>,
}

impl Outbox {
    pub(super) fn push(&mut self, reply: Reply) {
        let mut deferred = reply.deferred.into_iter();
        for part in reply.frame.parts {
            match part {
                Part::Bytes(bytes) => self.parts.push(bytes),
                Part::Gap(_) => self
                    .slices
                    .push((self.parts.len(), deferred.next().expect("each gap has its slice"))),
            }
        }
    }

    /// After an error, part of a frame may have been sent, and the connection must be closed.
    pub(super) async fn send(&mut self, stream: &mut TcpStream) -> io::Result<()> {
        let has_files = !self.slices.is_empty();
        let mut sent = 0;
        if has_files {
            zero_copy::cork(stream, true)?;
        }
        for (position, slice) in self.slices.drain(..) {
            write_all(stream, &self.parts[sent..position]).await?;
            zero_copy::send(stream, &slice).await?;
            sent = position;
        }
        write_all(stream, &self.parts[sent..]).await?;
        self.parts.clear();
        if has_files { zero_copy::cork(stream, false) } else { Ok(()) }
    }
}

#[cfg(target_os = "linux")]
mod zero_copy {
    use tokio::io::Interest;

    use super::{Slice, TcpStream, io};

    /// While corked, the few bytes around each file range do not leave as packets of their own.
    pub(super) fn cork(stream: &TcpStream, corked: bool) -> io::Result<()> {
        Ok(rustix::net::sockopt::set_tcp_cork(stream, corked)?)
    }

    pub(super) async fn send(stream: &TcpStream, slice: &Slice) -> io::Result<()> {
        let (file, mut position) = (slice.file.descriptor()?, slice.position);
        let end = position + slice.length as u64;
        while position < end {
            let rest = (end - position) as usize;
            let send = || Ok(rustix::fs::sendfile(stream, &file, Some(&mut position), rest)?);
            if stream.async_io(Interest::WRITABLE, send).await? == 0 {
                return Err(io::Error::other("the log was truncated while it was being sent"));
            }
        }
        Ok(())
    }
}

/// Elsewhere a fetch loads its records, and defers none.
#[cfg(not(target_os = "linux"))]
mod zero_copy {
    use super::{Slice, TcpStream, io};

    pub(super) fn cork(_: &TcpStream, _: bool) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub(super) async fn send(_: &TcpStream, _: &Slice) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}
