//! Serves `/metrics`, `/healthz` and `/readyz`, and `/status` for a process that has one.
//!
//! It has a thread of its own, which only moves bytes: pages are made on another, one at a time. So
//! the probes answer whatever the rest of the process does, and however many scrapes are waiting.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;
use std::{io, thread};

use bytes::Bytes;
use http_body_util::Full;
use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Response, StatusCode};
use hyper_util::rt::TokioIo;
use klamm_wire::Address;
use parking_lot::Mutex;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};
use tokio::task::{JoinHandle, spawn_blocking};
use tokio::time::{sleep, timeout};
use tracing::warn;

use crate::Page;

/// One more closes the oldest. Refusing it instead would let idle connections fail the probes.
const MAX_CONNECTIONS: usize = 64;
/// A connection serves one request, and has this long for it.
const CONNECTION_TIME: Duration = Duration::from_secs(30);
const MAX_REQUEST_BYTES: usize = 16 << 10;
/// So many pages may be in the making or on their way out. Further scrapes wait.
const MAX_PAGES: usize = 4;
/// Accepting fails when descriptors run out, and would fail again at once.
const ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(100);
const TEXT: &str = "text/plain; version=0.0.4; charset=utf-8";

/// The process that an endpoint tells of.
pub trait Observed: Send + Sync + 'static {
    /// Writes its metrics. It may block, and may use the endpoint's runtime to.
    fn write(&self, page: &mut Page);

    /// Why it is not ready, if it is not. This must not block.
    fn obstacle(&self) -> Option<&'static str> {
        None
    }

    /// What to serve at `/status`, if anything. This must not block either.
    fn status(&self) -> Option<String> {
        None
    }
}

/// Dropping it closes the listener.
pub struct Endpoint(Option<(oneshot::Sender<()>, thread::JoinHandle<()>)>);

impl Endpoint {
    /// An empty host is every interface, of both families on a machine that has IPv6.
    pub fn listen(address: &Address, observed: Arc<dyn Observed>) -> io::Result<Self> {
        let bind = |host| std::net::TcpListener::bind((host, address.port));
        let listener = match address.host.as_str() {
            "" => bind("::").or_else(|_| bind("0.0.0.0")),
            host => bind(host),
        };
        Self::start(listener?, observed)
    }

    pub fn start(listener: std::net::TcpListener, observed: Arc<dyn Observed>) -> io::Result<Self> {
        listener.set_nonblocking(true)?;
        let mut builder = tokio::runtime::Builder::new_current_thread();
        let runtime = builder.thread_name("klamm-scrape").enable_all().build()?;
        let listener = {
            let _context = runtime.enter();
            TcpListener::from_std(listener)?
        };
        let pages = Arc::new(Semaphore::new(MAX_PAGES));
        let site = Arc::new(Site { observed, pages, writing: Mutex::default() });
        let (stop, stopped) = oneshot::channel();
        let serve = move || {
            runtime.block_on(async {
                tokio::select! {
                    _ = stopped => {}
                    never = accept(listener, site) => match never {},
                }
            });
            runtime.shutdown_background();
        };
        Ok(Self(Some((stop, thread::Builder::new().name("klamm-metrics".into()).spawn(serve)?))))
    }
}

impl Drop for Endpoint {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.0.take() {
            drop(stop);
            let _a_panic_has_been_reported = thread.join();
        }
    }
}

async fn accept(listener: TcpListener, site: Arc<Site>) -> Infallible {
    let mut connections = VecDeque::<JoinHandle<_>>::new();
    loop {
        match listener.accept().await {
            Ok((stream, _)) => {
                connections.retain(|connection| !connection.is_finished());
                if connections.len() == MAX_CONNECTIONS
                    && let Some(oldest) = connections.pop_front()
                {
                    oldest.abort();
                    let _closed_either_way = oldest.await;
                }
                connections.push_back(tokio::spawn(site.clone().serve(stream)));
            }
            Err(error) => {
                warn!("cannot accept a connection for metrics: {error}");
                sleep(ACCEPT_RETRY_DELAY).await;
            }
        }
    }
}

struct Site {
    observed: Arc<dyn Observed>,
    pages: Arc<Semaphore>,
    writing: Mutex<()>,
}

/// A page that holds its place until its last byte is sent.
struct Written {
    text: String,
    _place: Option<OwnedSemaphorePermit>,
}

impl AsRef<[u8]> for Written {
    fn as_ref(&self) -> &[u8] {
        self.text.as_bytes()
    }
}

impl Site {
    async fn serve(self: Arc<Self>, stream: TcpStream) {
        let service = service_fn(|request| {
            let site = self.clone();
            async move {
                let (status, body) = site.answer(request.uri().path()).await;
                let mut response = Response::new(Full::new(body));
                *response.status_mut() = status;
                response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(TEXT));
                Ok::<_, Infallible>(response)
            }
        });
        let mut http = http1::Builder::new();
        http.keep_alive(false).half_close(true).max_buf_size(MAX_REQUEST_BYTES);
        let served = http.serve_connection(TokioIo::new(stream), service);
        let _the_callers_own_trouble = timeout(CONNECTION_TIME, served).await;
    }

    async fn answer(self: Arc<Self>, path: &str) -> (StatusCode, Bytes) {
        match path {
            "/healthz" => (StatusCode::OK, "alive\n".into()),
            "/readyz" => match self.observed.obstacle() {
                None => (StatusCode::OK, "ready\n".into()),
                Some(reason) => (StatusCode::SERVICE_UNAVAILABLE, format!("{reason}\n").into()),
            },
            "/status" if let Some(status) = self.observed.status() => {
                (StatusCode::OK, status.into())
            }
            "/metrics" => {
                let place = self.pages.clone().acquire_owned().await.ok();
                let write = move || Written { text: self.write(), _place: place };
                match spawn_blocking(write).await {
                    Ok(written) => (StatusCode::OK, Bytes::from_owner(written)),
                    Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, error.to_string().into()),
                }
            }
            _ => (StatusCode::NOT_FOUND, "there are /metrics, /healthz and /readyz\n".into()),
        }
    }

    fn write(&self) -> String {
        let (_turn, mut page) = (self.writing.lock(), Page::default());
        self.observed.write(&mut page);
        page.process();
        page.into_text()
    }
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};
    use std::net::{SocketAddr, TcpListener, TcpStream};
    use std::sync::mpsc;

    use super::*;

    /// Says when a page is begun, and finishes none while the gate is held.
    struct Slow {
        begun: mpsc::Sender<()>,
        gate: Mutex<()>,
    }

    impl Observed for Slow {
        fn write(&self, _: &mut Page) {
            self.begun.send(()).unwrap();
            drop(self.gate.lock());
        }
    }

    fn ask(address: SocketAddr, path: &str) -> TcpStream {
        let mut stream = TcpStream::connect(address).unwrap();
        stream.write_all(format!("GET {path} HTTP/1.1\r\nHost: test\r\n\r\n").as_bytes()).unwrap();
        stream
    }

    fn answer(mut stream: TcpStream) -> String {
        let mut text = String::new();
        stream.read_to_string(&mut text).unwrap();
        text
    }

    #[test]
    fn probes_answer_while_scrapes_hang_and_idle_connections_fill_the_listener() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (address, (begun, has_begun)) = (listener.local_addr().unwrap(), mpsc::channel());
        let slow = Arc::new(Slow { begun, gate: Mutex::default() });
        let endpoint = Endpoint::start(listener, slow.clone()).unwrap();

        let gate = slow.gate.lock();
        let mut idle = [(); MAX_CONNECTIONS].map(|()| TcpStream::connect(address).unwrap());
        let scrapes = [(); 2 * MAX_PAGES].map(|()| ask(address, "/metrics"));
        has_begun.recv().unwrap();
        assert!(answer(ask(address, "/healthz")).ends_with("alive\n"));
        assert!(answer(ask(address, "/readyz")).ends_with("ready\n"));
        assert_eq!(idle[0].read(&mut [0]).unwrap(), 0, "the oldest connection has made room");
        assert!(has_begun.try_recv().is_err(), "one page is made at a time");

        drop(gate);
        assert!(scrapes.map(answer).iter().all(|page| page.contains("klamm_build_info")));
        drop(endpoint);
        assert!(TcpStream::connect(address).is_err());
    }
}
