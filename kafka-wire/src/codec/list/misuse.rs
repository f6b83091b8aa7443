//! Remembers that a list made with `from_fn` was iterated, until a write can report it.
//!
//! Such a list cannot lend its elements, which may borrow from the function's own variables. Its
//! type is that of every list, so the compiler cannot refuse the call, and an iterator has no way
//! to fail. Whatever the caller builds from the empty iteration looks sound, and no value links it
//! to the mistake. So the mistake is kept here, and the next message is refused in its place.
//!
//! A correct program never sets the flag.

#[cfg(feature = "std")]
mod flag {
    std::thread_local! {
        // For each thread, so that the error reaches the code that made the mistake.
        static FLAG: core::cell::Cell<bool> = const { core::cell::Cell::new(false) };
    }

    #[inline]
    pub fn get() -> bool {
        FLAG.get()
    }

    pub fn set(value: bool) {
        FLAG.set(value);
    }
}

#[cfg(not(feature = "std"))]
mod flag {
    use core::sync::atomic::{AtomicBool, Ordering};

    static FLAG: AtomicBool = AtomicBool::new(false);

    #[inline]
    pub fn get() -> bool {
        FLAG.load(Ordering::Relaxed)
    }

    pub fn set(value: bool) {
        FLAG.store(value, Ordering::Relaxed);
    }
}

#[cold]
#[inline(never)]
pub(super) fn note() {
    flag::set(true);
}

/// Whether there has been a mistake since the last call.
#[inline]
pub(crate) fn take() -> bool {
    let noted = flag::get();
    if noted {
        flag::set(false);
    }
    noted
}
