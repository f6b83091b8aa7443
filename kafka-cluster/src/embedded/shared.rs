//! What the lock guards: the driver, and what its machine has asked for. Nothing here waits.

use core::{fmt, task::Waker, time::Duration};

use super::{
    driver::Driver,
    frames::{Frames, LentFrame},
    links::{Links, OwnedAddress},
    memory::{Buffer, Memory},
};
use crate::{Disconnect, Error, FrameId, Link, Machine, Transmit};

/// How long a request may wait for room behind those that its connection has yet to write. No other
/// request can be made meanwhile, so this must be far below any session timeout.
const LONGEST_WAIT_FOR_ROOM: Duration = Duration::from_secs(1);

/// A driver and its machine's frames, as [`Network::with`](super::Network::with) lends them.
pub struct Shared<T, M: Memory> {
    /// The driver.
    pub driver: T,
    pub(super) links: Links<M>,
    pub(super) memory: M,
    #[cfg(feature = "sasl-oauthbearer")]
    pub(super) tokens: super::token_requests::TokenRequests,
    frames: Frames<M>,
    /// Where the machine writes each request.
    request: M::Buffer,
    /// The request that is still in there.
    waiting: Option<WaitingRequest>,
    task: Task,
}

#[derive(Clone, Copy)]
struct WaitingRequest {
    link: Link,
    len: usize,
    deadline: Duration,
}

/// The future that runs the network.
enum Task {
    NotStarted,
    Running(Waker),
    Ended,
}

/// What the network's future is to do after a turn.
pub(super) enum Next {
    /// The connections have work.
    ServeLinks,
    SleepUntil(Duration),
    End,
}

impl<T: Driver, M: Memory> Shared<T, M> {
    /// Has the network poll its machine.
    pub fn notify(&self) {
        if let Task::Running(waker) = &self.task {
            waker.wake_by_ref();
        }
    }

    /// A frame that the machine keeps, unless it is lent already.
    pub fn lend(&mut self, frame: FrameId) -> Option<LentFrame<M>> {
        self.frames.lend(frame)
    }

    /// Ends a loan.
    pub fn take_back(&mut self, frame: LentFrame<M>) {
        self.frames.take_back(frame, &mut self.memory);
    }

    pub(super) fn new(driver: T, mut memory: M) -> Self {
        Self {
            driver,
            links: Links::EMPTY,
            #[cfg(feature = "sasl-oauthbearer")]
            tokens: Default::default(),
            frames: Frames::EMPTY,
            request: memory.take_send_buffer(),
            memory,
            waiting: None,
            task: Task::NotStarted,
        }
    }

    /// Says whether this is the first start.
    pub(super) fn start(&mut self) -> bool {
        let is_first = matches!(self.task, Task::NotStarted);
        if is_first {
            self.task = Task::Running(Waker::noop().clone());
        }
        is_first
    }

    pub(super) fn end(&mut self) {
        self.task = Task::Ended;
        self.driver.handle_end();
    }

    /// Does all that the machine asks, as far as that needs no stream.
    pub(super) fn turn(&mut self, now: Duration, waker: &Waker) -> Next {
        if let Task::Running(known) = &mut self.task {
            known.clone_from(waker);
        }
        // A caller that waits must count as alive before time passes.
        self.driver.wake_callers(now);
        let (mut has_work, mut has_failed) = (false, false);
        loop {
            if let Some(WaitingRequest { link, len, deadline }) = self.waiting {
                if !self.links.enqueue(link, &self.request[..len]) {
                    if now < deadline {
                        return if has_work {
                            Next::ServeLinks
                        } else {
                            Next::SleepUntil(deadline)
                        };
                    }
                    self.fail(now, link, Disconnect::Io);
                }
                (self.waiting, has_work) = (None, true);
            }
            match self.transmit(now) {
                Ok(true) => has_work = true,
                Err(error) if !has_failed => {
                    has_failed = true;
                    self.driver.handle_full(now, error);
                }
                Ok(false) | Err(_) if self.driver.wake_callers(now) => {}
                Ok(false) | Err(_) => break,
            }
        }
        if self.driver.machine().is_stopped() {
            Next::End
        } else if has_work {
            Next::ServeLinks
        } else {
            Next::SleepUntil(self.driver.machine().poll_timeout().unwrap_or(Duration::MAX))
        }
    }

    /// A connection could not be made, or has ended.
    pub(super) fn fail(&mut self, now: Duration, link: Link, cause: Disconnect) {
        self.links.close(link);
        self.driver.machine().handle_closed(now, link, cause);
    }

    /// Passes on the frame at the start of `buffer`, and swaps the buffer if the machine keeps it.
    pub(super) fn pass_on(
        &mut self,
        now: Duration,
        link: Link,
        buffer: &mut M::Buffer,
        len: usize,
    ) {
        if let Some(id) = self.driver.handle_frame(now, link, &buffer[..len]) {
            match self.frames.keep(id, buffer, len) {
                Ok(()) => *buffer = self.memory.take_receive_buffer(),
                Err(error) => self.driver.handle_full(now, error),
            }
        }
    }

    /// Does the next thing that the machine asks. Says whether there was one.
    fn transmit(&mut self, now: Duration) -> Result<bool, Error> {
        let deadline = now.saturating_add(LONGEST_WAIT_FOR_ROOM);
        match self.driver.machine().poll_transmit(now, &mut self.request) {
            Ok(None) => return Ok(false),
            Ok(Some(Transmit::Connect { link, host, port, first_address })) => {
                let address = OwnedAddress::new(host, port, first_address);
                let opened = self.links.open(link, address, &mut self.memory);
                opened.inspect_err(|_| self.fail(now, link, Disconnect::Io))?;
            }
            Ok(Some(Transmit::Send { link, len })) => {
                self.waiting = Some(WaitingRequest { link, len, deadline });
            }
            #[cfg(feature = "bytes")]
            Ok(Some(Transmit::SendShared { link, chunks })) => {
                let len = chunks.iter().map(bytes::Bytes::len).sum();
                make_room(&mut self.request, len)?;
                chunks.iter().fold(0, |start, chunk| {
                    self.request[start..][..chunk.len()].copy_from_slice(chunk);
                    start + chunk.len()
                });
                self.waiting = Some(WaitingRequest { link, len, deadline });
            }
            Ok(Some(Transmit::Close { link })) => self.links.close(link),
            Ok(Some(Transmit::Release { frame })) => self.frames.release(frame, &mut self.memory),
            #[cfg(feature = "sasl-oauthbearer")]
            Ok(Some(Transmit::FetchToken { source })) => {
                if let Task::Running(waker) = &self.task {
                    self.tokens.add(source, waker);
                }
            }
            Err(Error::BufferTooSmall { needed }) => make_room(&mut self.request, needed)?,
            Err(error) => return Err(error),
        }
        Ok(true)
    }
}

fn make_room(buffer: &mut impl Buffer, needed: usize) -> Result<(), Error> {
    buffer.grow(needed.next_power_of_two());
    if buffer.len() >= needed { Ok(()) } else { Err(Error::BufferTooSmall { needed }) }
}

impl<T: fmt::Debug, M: Memory> fmt::Debug for Shared<T, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Shared").field("driver", &self.driver).finish_non_exhaustive()
    }
}
