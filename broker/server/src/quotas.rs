//! Holds clients to their quotas.
//!
//! A request is never refused for its quota. It is charged, its reply says for how long the client
//! should hold back, and its connection is left unread for that long (KIP-219). Connections that share
//! a quota each wait until their own charge is paid off, which shares it in order of arrival.

use std::collections::HashMap;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use klamm_metadata::QuotaBucket;
use klamm_wire::quota::QuotaKind;
use klamm_wire::{Api, Principal, RequestHeader};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until};

use crate::metrics::Counters;
use crate::replicas::Views;

/// How much of its quota a client may save up.
const BURST: Duration = Duration::from_secs(1);
/// As in Kafka. A longer wait would cost a consumer its place in its group.
const LONGEST_DELAY_FOR_TIME: Duration = Duration::from_secs(1);
/// Keeps the sums in range, whatever the quota.
const LONGEST_DELAY: Duration = Duration::from_hours(1);

/// All of one broker's.
#[derive(Default)]
pub(crate) struct Accounts(Mutex<HashMap<(QuotaKind, QuotaBucket), Arc<Account>>>);

/// What those who share one quota have used. A changed quota gets a new one.
struct Account {
    /// For each second: bytes, or percent of a second.
    rate: f64,
    paid_off: Mutex<Instant>,
}

impl Accounts {
    fn open(&self, kind: QuotaKind, (bucket, rate): (QuotaBucket, f64)) -> Arc<Account> {
        let mut accounts = self.0.lock();
        if accounts.len() == accounts.capacity() {
            let now = Instant::now();
            accounts.retain(|_, it| Arc::strong_count(it) > 1 || *it.paid_off.lock() > now);
            let in_use = accounts.len();
            accounts.reserve(in_use);
        }
        let fresh = || Arc::new(Account { rate, paid_off: Instant::now().into() });
        let account = accounts.entry((kind, bucket)).or_insert_with(fresh);
        if account.rate != rate {
            *account = fresh();
        }
        account.clone()
    }
}

impl Account {
    /// Returns when the next charge may come, unless that is at once.
    fn charge(&self, amount: f64, longest: Duration) -> Option<Instant> {
        let cost = Duration::try_from_secs_f64(amount / self.rate).unwrap_or(longest);
        let (now, mut paid_off) = (Instant::now(), self.paid_off.lock());
        *paid_off = (paid_off.max(now) + cost.min(longest + BURST)).min(now + longest + BURST);
        (*paid_off > now + BURST).then(|| *paid_off - BURST)
    }
}

/// One connection's standing.
pub(crate) struct Meter {
    accounts: Arc<Accounts>,
    counters: Arc<Counters>,
    /// Its own, to know when to look the quotas up again.
    views: Views,
    /// Whom `tabs` are for.
    caller: Option<(Principal, String)>,
    tabs: [Option<Tab>; QuotaKind::ALL.len()],
    /// The time of a request is known too late for its own reply, so the next one pays for it.
    unpaid_time: Duration,
    is_exempt: bool,
}

struct Tab {
    account: Arc<Account>,
    /// Until the first charge.
    is_new: bool,
    resting_until: Option<Instant>,
}

impl Meter {
    pub(crate) fn new(accounts: Arc<Accounts>, counters: Arc<Counters>, views: Views) -> Self {
        Self {
            accounts,
            counters,
            views,
            caller: None,
            tabs: Default::default(),
            unpaid_time: Duration::ZERO,
            is_exempt: false,
        }
    }

    pub(crate) fn begin(&mut self, principal: &Principal, header: &RequestHeader) -> Stopwatch {
        let client_id = header.client_id.as_deref().unwrap_or_default();
        if self.caller.as_ref().is_none_or(|(_, known)| known != client_id) {
            self.pay_for_time();
            self.caller = Some((principal.clone(), client_id.to_owned()));
            self.look_up();
        } else if self.views.has_changed().unwrap_or(false) {
            self.look_up();
        }
        self.pay_for_time();
        // Only brokers send these, and holding them back would hold up every client.
        self.is_exempt = matches!(
            (header.api(), header.version),
            (Some(Api::WriteTxnMarkers), _) | (Some(Api::AddPartitionsToTxn), 4..)
        );
        Stopwatch(self.tab(QuotaKind::Request).map(|_| Duration::ZERO))
    }

    /// For another request that turns out to be a broker's.
    pub(crate) fn exempt(&mut self) {
        self.is_exempt = true;
    }

    pub(crate) fn end(&mut self, Stopwatch(time): Stopwatch) {
        self.unpaid_time = time.filter(|_| !self.is_exempt).unwrap_or_default();
    }

    pub(crate) async fn charge_produce(&mut self, bytes: usize) {
        self.await_credit(QuotaKind::Produce).await;
        self.charge(QuotaKind::Produce, bytes as f64, LONGEST_DELAY);
    }

    /// How many bytes a fetch should be held to, so that its delay stays short.
    pub(crate) async fn fetch_allowance(&mut self) -> i32 {
        self.await_credit(QuotaKind::Fetch).await;
        self.tab(QuotaKind::Fetch)
            .map_or(i32::MAX, |tab| (tab.account.rate * BURST.as_secs_f64()) as i32)
    }

    pub(crate) fn charge_fetch(&mut self, bytes: usize) {
        self.charge(QuotaKind::Fetch, bytes as f64, LONGEST_DELAY);
    }

    /// For the reply to the request at hand.
    pub(crate) fn throttle_time_ms(&self) -> i32 {
        let left = self.resting_until().map(|until| until - Instant::now()).unwrap_or_default();
        left.as_nanos().div_ceil(1_000_000) as i32
    }

    /// Whether the connection must be left unread until it has [`rested`](Self::rested).
    pub(crate) fn is_resting(&self) -> bool {
        self.resting_until().is_some()
    }

    /// It ends early if the quota is changed.
    pub(crate) async fn rested(&mut self) {
        while let Some(until) = self.resting_until() {
            tokio::select! {
                () = sleep_until(until) => self.tabs.iter_mut().flatten().for_each(|tab| tab.resting_until = None),
                Ok(()) = self.views.changed() => self.look_up(),
            }
        }
    }

    /// A client must not escape its delay by connecting again, or by changing its id.
    async fn await_credit(&mut self, kind: QuotaKind) {
        if self.tab(kind).is_some_and(|tab| std::mem::take(&mut tab.is_new)) {
            self.charge(kind, 0.0, LONGEST_DELAY);
            Box::pin(self.rested()).await;
        }
    }

    fn pay_for_time(&mut self) {
        let time = std::mem::take(&mut self.unpaid_time);
        if !time.is_zero() {
            self.charge(QuotaKind::Request, time.as_secs_f64() * 100.0, LONGEST_DELAY_FOR_TIME);
        }
    }

    fn charge(&mut self, kind: QuotaKind, amount: f64, longest: Duration) {
        if let Some(tab) = self.tab(kind) {
            let before = tab.resting_until;
            tab.resting_until = tab.account.charge(amount, longest);
            if let Some(until) = tab.resting_until {
                let now = Instant::now();
                self.counters.clients.throttled(kind, until - before.map_or(now, |it| it.max(now)));
            }
        }
    }

    fn resting_until(&self) -> Option<Instant> {
        self.tabs.iter().flatten().filter_map(|tab| tab.resting_until).max()
    }

    fn tab(&mut self, kind: QuotaKind) -> Option<&mut Tab> {
        QuotaKind::ALL.iter().zip(&mut self.tabs).find(|(it, _)| **it == kind)?.1.as_mut()
    }

    fn look_up(&mut self) {
        let view = self.views.borrow_and_update().clone();
        let Some((principal, client_id)) = &self.caller else { return };
        for (kind, tab) in QuotaKind::ALL.into_iter().zip(&mut self.tabs) {
            let quota = view.image.quota(kind, principal.name(), client_id);
            *tab = quota.map(|quota| {
                let account = self.accounts.open(kind, quota);
                let kept = tab.take().filter(|tab| Arc::ptr_eq(&tab.account, &account));
                kept.unwrap_or(Tab { account, is_new: true, resting_until: None })
            });
        }
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        self.pay_for_time();
    }
}

/// Adds up the time for which a request keeps a thread busy, if there is a quota on that.
pub(crate) struct Stopwatch(Option<Duration>);

impl Stopwatch {
    /// `work` comes pinned, since a handler is too large to move for each request.
    pub(crate) fn time<F: Future>(
        &mut self,
        mut work: Pin<&mut F>,
    ) -> impl Future<Output = F::Output> {
        poll_fn(move |context| {
            let Some(busy) = &mut self.0 else { return work.as_mut().poll(context) };
            let began = Instant::now();
            let poll = work.as_mut().poll(context);
            *busy += began.elapsed();
            poll
        })
    }
}
