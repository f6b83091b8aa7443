//! The producer's machine on its network, for any task to send with.

use core::{borrow::Borrow, fmt, future::poll_fn, pin::pin, task::Poll, time::Duration};

use kafka_cluster::{
    ConfigError, Machine,
    embedded::{Buffers, Network, Runtime, Shared, seed},
};
use kafka_wire::records::Header;

use super::{
    error::Error,
    hosted::{Hosted, Trouble, Watched},
    storage::Storage,
};
use crate::{
    config::Config,
    error::SendError,
    event::RecordId,
    machine::Producer,
    outcome::Written,
    record::Record,
    storage::Fixed,
    transaction::{GroupMember, Offset, Remedy, TransactionError},
};

/// A runtime is never asked to sleep for longer.
const LONGEST_SLEEP: Duration = Duration::from_secs(60);

type Locked<'m, S> = Shared<Hosted<'m, S>, <S as Storage>::Buffers<'m>>;

/// A producer on the runtime `R`. Its tasks share it by reference. See the [module](super).
///
/// Nothing can be sent from a `Drop`, so [`close`](Self::close) it or [`flush`](Self::flush) it last.
///
/// On [`Fixed`] storage, `'m` is for how long it borrows its memory. On `Heap` it can be `'static`.
pub struct Client<'m, R: Runtime, S: Storage> {
    network: Network<R, Hosted<'m, S>, S::Buffers<'m>>,
    max_block: Duration,
}

#[cfg(feature = "alloc")]
impl<R: Runtime> Client<'static, R, crate::storage::Heap> {
    /// Makes a producer on the heap. With `std`, its timestamps come from the system's clock.
    pub fn new(config: &Config<'_>, runtime: R) -> Result<Self, ConfigError> {
        let producer = Producer::new(config, seed(&config.cluster, &runtime)?)?;
        let network = Network::new(runtime, Hosted::new(producer), Default::default());
        let client = Self { network, max_block: config.tuning.max_block };
        #[cfg(feature = "std")]
        config.tuning.notice.into_iter().for_each(crate::log::alert);
        #[cfg(feature = "std")]
        client.set_wall_clock(std::time::SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default());
        Ok(client)
    }
}

impl<
    'm,
    R: Runtime,
    const T: usize,
    const P: usize,
    const L: usize,
    const B: usize,
    const BYTES: usize,
    const N: usize,
    const TEXT: usize,
    const O: usize,
> Client<'m, R, Fixed<T, P, L, B, BYTES, N, TEXT, O>>
{
    /// Sets a [vacant](Producer::vacant) producer up in place, with no heap. Each connection has one send
    /// buffer, and so one request in flight.
    pub fn with_buffers<const RECEIVE: usize, const SEND: usize>(
        config: &Config<'_>,
        runtime: R,
        producer: &'m mut Producer<Fixed<T, P, L, B, BYTES, N, TEXT, O>>,
        buffers: &'m mut Buffers<L, 0, RECEIVE, SEND>,
    ) -> Result<Self, ConfigError> {
        producer.configure(&config.with_max_in_flight(1), seed(&config.cluster, &runtime)?)?;
        let network = Network::new(runtime, Hosted::new(producer), buffers.borrow());
        Ok(Self { network, max_block: config.tuning.max_block })
    }
}

impl<'m, R: Runtime, S: Storage> Client<'m, R, S> {
    /// Runs the network until the producer has closed. Give it a task of its own. If the future is
    /// dropped, every record that has not ended fails.
    pub fn run(&self) -> impl Future<Output = ()> {
        self.network.run()
    }

    /// Says what the time since 1970 is now. Until then, records have no timestamp unless they bring one.
    pub fn set_wall_clock(&self, wall: Duration) {
        self.network.with(|shared, now| shared.driver.producer().set_wall_clock(now, wall));
    }

    /// Accepts a record if that needs no wait. If it fails later, the next flush says so.
    #[inline]
    pub fn try_send<'h, H>(&self, record: &Record<'_, H>) -> Result<(), SendError>
    where
        H: IntoIterator<Item: Borrow<Header<'h>>> + Clone,
    {
        self.network.with(|shared, now| accept(shared, now, record).map(drop))
    }

    /// Accepts a record. It waits only while the memory is full, or the topic's partitions are not
    /// known, and for at most `max.block.ms`. If the record fails later, the next flush says so.
    pub async fn send<'h, H>(&self, record: &Record<'_, H>) -> Result<(), Error>
    where
        H: IntoIterator<Item: Borrow<Header<'h>>> + Clone,
    {
        match self.try_send(record) {
            Err(error) if error.is_temporary() => {
                self.begin()?.send(record, |_| Watched::Nothing).await
            }
            sent => Ok(sent?),
        }
    }

    /// Sends a record, and waits until it has ended. If the future is dropped after the record was
    /// accepted, the record is sent all the same.
    pub async fn deliver<'h, H>(&self, record: &Record<'_, H>) -> Result<Written, Error>
    where
        H: IntoIterator<Item: Borrow<Header<'h>>> + Clone,
    {
        let call = self.begin()?;
        call.send(record, Watched::Pending).await?;
        let ended = call.until(|shared, _| {
            let own = shared.driver.call(call.place)?;
            let outcome = match own.record {
                Watched::Ended(outcome) => outcome,
                Watched::Counted(failure) => Err(failure),
                Watched::Nothing | Watched::Pending(_) => return None,
            };
            own.record = Watched::Nothing;
            Some(outcome)
        });
        ended.await.map_err(|first| Error::Failed { records: 1, first })
    }

    /// Sends the records that were accepted so far without lingering, and waits until they have ended.
    /// It fails if any record has failed since the last flush, unless `deliver` is to say so.
    pub async fn flush(&self) -> Result<(), Error> {
        let call = self.begin()?;
        let flush = self.with(|producer, _| producer.flush());
        call.until_done(|producer| producer.is_flushed(flush)).await
    }

    /// Opens a [transaction](crate::transaction). The first call fences any earlier producer with this
    /// `transactional.id`. Each call for transactions waits for at most `max.block.ms`.
    pub async fn begin_transaction(&self) -> Result<(), Error> {
        self.transact(Producer::begin_transaction).await
    }

    /// Has the open transaction commit a consumer's offsets too. If the group refuses them, the commit
    /// fails.
    pub async fn send_offsets(
        &self,
        member: &GroupMember<'_>,
        offsets: &[Offset<'_>],
    ) -> Result<(), Error> {
        self.transact(|producer, now| producer.send_offsets(now, member, offsets)).await
    }

    /// Waits until the open transaction's records and offsets are written, and commits it. If the future
    /// is dropped, the commit goes on. Call this again for its outcome.
    pub async fn commit_transaction(&self) -> Result<(), Error> {
        self.transact(Producer::commit_transaction).await
    }

    /// Aborts the transaction, if one is under way.
    pub async fn abort_transaction(&self) -> Result<(), Error> {
        self.transact(Producer::abort_transaction).await
    }

    /// Takes no more records, flushes for up to `timeout`, and ends the network. If that aborts a
    /// transaction which has records or offsets, it fails.
    pub async fn close(&self, timeout: Duration) -> Result<(), Error> {
        self.with(|producer, now| producer.close(now, timeout));
        self.begin()?.until_done(|producer| producer.is_stopped()).await
    }

    /// The latest trouble with the connections or the buffers, unless a record has been written since.
    pub fn trouble(&self) -> Option<Trouble> {
        self.network.lock(|shared| shared.driver.trouble)
    }

    /// Lends the machine, with the time, as to change the login or to read statistics. `command` runs
    /// under the lock, so it must not call the client. Leave I/O and events to the client.
    pub fn with<U>(&self, command: impl FnOnce(&mut Producer<S>, Duration) -> U) -> U {
        self.network.with(|shared, now| {
            shared.notify();
            command(shared.driver.producer(), now)
        })
    }

    async fn transact(
        &self,
        call: impl Fn(&mut Producer<S>, Duration) -> Result<(), TransactionError>,
    ) -> Result<(), Error> {
        let attempt = |shared: &mut Locked<'m, S>, now| {
            let producer = shared.driver.producer();
            let (due, outcome) = (producer.next_batch_due(), call(producer, now));
            if producer.next_batch_due() != due {
                shared.notify();
            }
            outcome.map_err(Error::Transaction)
        };
        self.begin()?.retry(attempt).await
    }

    fn begin(&self) -> Result<Call<'_, 'm, R, S>, Error> {
        self.network
            .lock(|shared| shared.driver.begin_call())
            .map(|place| Call { client: self, place })
    }
}

#[inline]
fn accept<'h, S: Storage, H>(
    shared: &mut Locked<'_, S>,
    now: Duration,
    record: &Record<'_, H>,
) -> Result<RecordId, SendError>
where
    H: IntoIterator<Item: Borrow<Header<'h>>> + Clone,
{
    let producer = shared.driver.producer();
    let (due, sent) = (producer.next_batch_due(), producer.send(now, record));
    if !sent.is_ok_and(|id| id.index() > 0) || producer.next_batch_due() != due {
        shared.notify();
    }
    sent
}

/// A call's place among those that wait, which it gives up even if its future is dropped.
struct Call<'c, 'm, R: Runtime, S: Storage> {
    client: &'c Client<'m, R, S>,
    place: usize,
}

impl<'m, R: Runtime, S: Storage> Call<'_, 'm, R, S> {
    async fn send<'h, H>(
        &self,
        record: &Record<'_, H>,
        watch: fn(RecordId) -> Watched,
    ) -> Result<(), Error>
    where
        H: IntoIterator<Item: Borrow<Header<'h>>> + Clone,
    {
        let attempt = |shared: &mut Locked<'m, S>, now| {
            let id = accept(shared, now, record)?;
            shared.driver.call(self.place).into_iter().for_each(|own| own.record = watch(id));
            Ok(())
        };
        self.retry(attempt).await
    }

    /// Repeats `attempt` for up to `max.block.ms` while its refusal is temporary.
    async fn retry(
        &self,
        mut attempt: impl FnMut(&mut Locked<'m, S>, Duration) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let runtime = self.client.network.runtime();
        let deadline = runtime.now().saturating_add(self.client.max_block);
        let mut sent = pin!(self.until(|shared, now| {
            Some(attempt(shared, now))
                .filter(|it| now >= deadline || !it.is_err_and(|it| it.remedy() == Remedy::Retry))
        }));
        loop {
            let mut timer =
                pin!(runtime.sleep(deadline.saturating_sub(runtime.now()).min(LONGEST_SLEEP)));
            let either = poll_fn(|cx| match sent.as_mut().poll(cx) {
                Poll::Ready(outcome) => Poll::Ready(Some(outcome)),
                Poll::Pending => timer.as_mut().poll(cx).map(|()| None),
            });
            if let Some(outcome) = either.await {
                return outcome;
            }
        }
    }

    async fn until_done(&self, is_done: impl Fn(&Producer<S>) -> bool) -> Result<(), Error> {
        let told = self.client.network.lock(|shared| shared.driver.told);
        self.until(|shared, now| {
            let is_done = is_done(shared.driver.producer());
            // Records may have ended since the network last took the reports.
            if is_done && shared.driver.take_events() {
                shared.notify();
            }
            is_done.then(|| {
                shared.driver.take_failed(told)?;
                shared.driver.producer().check_transaction(now).map_err(Error::Transaction)
            })
        })
        .await
    }

    fn until<U>(
        &self,
        mut find: impl FnMut(&mut Locked<'m, S>, Duration) -> Option<U>,
    ) -> impl Future<Output = U> {
        poll_fn(move |cx| {
            self.client.network.with(|shared, now| {
                if let Some(own) = shared.driver.call(self.place) {
                    own.waker.clone_from(cx.waker());
                }
                find(shared, now).map_or(Poll::Pending, Poll::Ready)
            })
        })
    }
}

impl<R: Runtime, S: Storage> Drop for Call<'_, '_, R, S> {
    fn drop(&mut self) {
        self.client.network.lock(|shared| shared.driver.end_call(self.place));
    }
}

impl<R: Runtime, S: Storage> fmt::Debug for Client<'_, R, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client").finish_non_exhaustive()
    }
}
