//! Moves frames over a byte stream, for either end of a connection.

use std::future::poll_fn;
use std::io::{self, IoSlice};
use std::pin::pin;
use std::task::Poll;

use bytes::Bytes;
use klamm_wire::{FrameBuffer, FrameTooLarge};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("the connection was closed")]
    Closed,
    #[error(transparent)]
    TooLarge(#[from] FrameTooLarge),
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// Waits for the next frame. If the future is dropped, what has arrived stays in `buffer`.
pub(crate) async fn read_frame(
    stream: &mut (impl AsyncRead + Unpin),
    buffer: &mut FrameBuffer,
) -> Result<Bytes, ReadError> {
    poll_fn(|context| {
        loop {
            if let Some(frame) = buffer.next_frame()? {
                return Poll::Ready(Ok(frame));
            }
            let read = pin!(stream.read_buf(&mut buffer.space())).poll(context);
            // That is how TLS reports a peer that has closed without saying goodbye.
            let read = read.map_err(|error| match error.kind() {
                io::ErrorKind::UnexpectedEof => ReadError::Closed,
                _ => error.into(),
            })?;
            match read {
                Poll::Ready(0) => return Poll::Ready(Err(ReadError::Closed)),
                Poll::Ready(_) => {}
                Poll::Pending => {
                    buffer.release();
                    return Poll::Pending;
                }
            }
        }
    })
    .await
}

/// Writes `parts` with as few system calls as the stream allows.
pub async fn write_all(stream: &mut (impl AsyncWrite + Unpin), parts: &[Bytes]) -> io::Result<()> {
    // `send` goes straight to the socket, where `writev` goes through the file system's checks.
    if let [only] = parts {
        return stream.write_all(only).await;
    }
    let mut slices: Vec<_> =
        parts.iter().filter(|part| !part.is_empty()).map(|part| IoSlice::new(part)).collect();
    let mut unwritten = &mut slices[..];
    while !unwritten.is_empty() {
        match stream.write_vectored(unwritten).await? {
            0 => return Err(io::ErrorKind::WriteZero.into()),
            written => IoSlice::advance_slices(&mut unwritten, written),
        }
    }
    Ok(())
}
