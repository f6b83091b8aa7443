//! Where the network's buffers come from: the caller's arrays, or the heap.
//!
//! A buffer has one owner at a time, and moves: from a connection to the table of kept frames, on to
//! the application, and back. So a fetched frame is never copied, and needs no count of references.

use core::{
    array, fmt, mem,
    ops::DerefMut,
    pin::{Pin, pin},
    slice::ChunksExactMut,
    task::Context,
};

use embassy_futures::select::select_slice;

use crate::storage::{InlineList, List};

/// A choice of buffers. It is implemented by [`BorrowedBuffers`] and, with the `alloc` feature,
/// `HeapBuffers`.
pub trait Memory: Pool {}

impl<T: Pool> Memory for T {}

/// All its bytes can be written to. The default one has none.
pub trait Buffer: Default + DerefMut<Target = [u8]> {
    /// Becomes at least so long, if it can.
    fn grow(&mut self, _len: usize) {}

    /// Gives up what it has beyond about so many bytes, if it can.
    fn trim(&mut self, _len: usize) {}
}

pub trait Pool {
    type Buffer: Buffer;
    type Links<E>: List<E>;
    type Frames<E>: List<E>;
    /// One for each link, which `serve` makes from its index. None of them ever ends.
    type Futures<F>;

    /// It is called once for each link, and once for the buffer that the machine writes to.
    fn take_send_buffer(&mut self) -> Self::Buffer;

    fn take_receive_buffer(&mut self) -> Self::Buffer;

    fn put_receive_buffer(&mut self, buffer: Self::Buffer);

    fn futures<F>(serve: impl Fn(usize) -> F) -> Self::Futures<F>;

    /// Polls the future of every link that is in use, of which there are `count` so far.
    fn poll_links<F: Future>(
        futures: Pin<&mut Self::Futures<F>>,
        count: usize,
        serve: impl Fn(usize) -> F,
        cx: &mut Context<'_>,
    );
}

/// The buffers of a network with no heap. They are all zeros, so a `static` of them takes no flash.
///
/// | Parameter | Bounds |
/// |---|---|
/// | `LINKS` | connections |
/// | `FRAMES` | frames that the machine keeps |
/// | `RECEIVE` | a reply; there are `LINKS + FRAMES` of these buffers |
/// | `SEND` | a request; there are `LINKS + 1` of these |
pub struct Buffers<
    const LINKS: usize,
    const FRAMES: usize,
    const RECEIVE: usize = 4096,
    const SEND: usize = 1536,
> {
    arriving: [[u8; RECEIVE]; LINKS],
    kept: [[u8; RECEIVE]; FRAMES],
    unsent: [[u8; SEND]; LINKS],
    request: [u8; SEND],
}

impl<const L: usize, const F: usize, const R: usize, const S: usize> Buffers<L, F, R, S> {
    /// Buffers that hold nothing.
    pub const fn new() -> Self {
        const { assert!(R > 0 && S > 0, "RECEIVE and SEND must be at least 1") };
        Self { arriving: [[0; R]; L], kept: [[0; R]; F], unsent: [[0; S]; L], request: [0; S] }
    }

    /// Lends them to a [`Network`](super::Network).
    pub fn borrow(&mut self) -> BorrowedBuffers<'_, L, F> {
        BorrowedBuffers {
            request: &mut self.request,
            unsent: self.unsent.as_flattened_mut().chunks_exact_mut(S),
            arriving: self.arriving.as_flattened_mut().chunks_exact_mut(R),
            free: self.kept.each_mut().map(|buffer| &mut buffer[..]),
        }
    }
}

impl<const L: usize, const F: usize, const R: usize, const S: usize> Default
    for Buffers<L, F, R, S>
{
    fn default() -> Self {
        Self::new()
    }
}

/// The bytes may hold credentials.
impl<const L: usize, const F: usize, const R: usize, const S: usize> fmt::Debug
    for Buffers<L, F, R, S>
{
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Buffers").finish_non_exhaustive()
    }
}

/// [`Buffers`] that are in use.
pub struct BorrowedBuffers<'m, const LINKS: usize, const FRAMES: usize> {
    request: &'m mut [u8],
    unsent: ChunksExactMut<'m, u8>,
    arriving: ChunksExactMut<'m, u8>,
    /// One that has been taken leaves an empty slice.
    free: [&'m mut [u8]; FRAMES],
}

impl<const L: usize, const F: usize> fmt::Debug for BorrowedBuffers<'_, L, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BorrowedBuffers").finish_non_exhaustive()
    }
}

impl Buffer for &mut [u8] {}

impl<'m, const L: usize, const F: usize> Pool for BorrowedBuffers<'m, L, F> {
    type Buffer = &'m mut [u8];
    type Links<E> = InlineList<E, L>;
    type Frames<E> = InlineList<E, F>;
    type Futures<T> = [T; L];

    fn take_send_buffer(&mut self) -> &'m mut [u8] {
        self.unsent.next().unwrap_or_else(|| mem::take(&mut self.request))
    }

    fn take_receive_buffer(&mut self) -> &'m mut [u8] {
        // The free ones go first, so that each has a place to come back to.
        let free = self.free.iter_mut().find(|buffer| !buffer.is_empty());
        free.map(mem::take).or_else(|| self.arriving.next()).unwrap_or_default()
    }

    fn put_receive_buffer(&mut self, buffer: &'m mut [u8]) {
        if let Some(place) = self.free.iter_mut().find(|place| place.is_empty()) {
            *place = buffer;
        }
    }

    fn futures<T>(serve: impl Fn(usize) -> T) -> [T; L] {
        array::from_fn(serve)
    }

    fn poll_links<T: Future>(
        futures: Pin<&mut [T; L]>,
        _: usize,
        _: impl Fn(usize) -> T,
        cx: &mut Context<'_>,
    ) {
        _ = pin!(select_slice(futures)).poll(cx);
    }
}

#[cfg(feature = "alloc")]
pub use self::heap::HeapBuffers;

#[cfg(feature = "alloc")]
mod heap {
    use alloc::{boxed::Box, vec::Vec};
    use core::{fmt, pin::Pin, task::Context};

    use super::{Buffer, Pool};

    const MOST_SPARES: usize = 2;

    /// Buffers that grow as needed, for any number of connections.
    #[derive(Default)]
    pub struct HeapBuffers {
        /// They stay at full length, so that none is zeroed twice.
        spares: Vec<Vec<u8>>,
    }

    impl fmt::Debug for HeapBuffers {
        fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.debug_struct("HeapBuffers").finish_non_exhaustive()
        }
    }

    impl Buffer for Vec<u8> {
        fn grow(&mut self, len: usize) {
            if len > self.len() {
                self.reserve_exact(len - self.len());
                self.resize(len, 0);
            }
        }

        fn trim(&mut self, len: usize) {
            if self.len() > len + len / 4 {
                self.truncate(len);
                self.shrink_to_fit();
            }
        }
    }

    impl Pool for HeapBuffers {
        type Buffer = Vec<u8>;
        type Links<E> = Vec<E>;
        type Frames<E> = Vec<E>;
        type Futures<F> = Vec<Pin<Box<F>>>;

        fn take_send_buffer(&mut self) -> Vec<u8> {
            Vec::new()
        }

        fn take_receive_buffer(&mut self) -> Vec<u8> {
            self.spares.pop().unwrap_or_default()
        }

        fn put_receive_buffer(&mut self, buffer: Vec<u8>) {
            if self.spares.len() < MOST_SPARES {
                self.spares.push(buffer);
            }
        }

        fn futures<F>(_: impl Fn(usize) -> F) -> Self::Futures<F> {
            Vec::new()
        }

        fn poll_links<F: Future>(
            mut futures: Pin<&mut Self::Futures<F>>,
            count: usize,
            serve: impl Fn(usize) -> F,
            cx: &mut Context<'_>,
        ) {
            let new = futures.len()..count;
            futures.extend(new.map(|index| Box::pin(serve(index))));
            futures.iter_mut().for_each(|link| _ = link.as_mut().poll(cx));
        }
    }
}
