//! Plays a name server, for names that are slow or have several addresses.
//!
//! This program defines `getaddrinfo` itself, so that the linker binds every caller to it. It knows
//! numeric addresses and the names that it has been given, and never asks a real name server.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::net::IpAddr;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use std::{mem, ptr, thread};

use anyhow::{Result, ensure};
use libc::addrinfo;

#[derive(Clone)]
struct Host {
    delay: Duration,
    addresses: Vec<CString>,
}

static HOSTS: Mutex<BTreeMap<CString, Host>> = Mutex::new(BTreeMap::new());

/// From now on, a lookup of `name` takes `delay`, and gives these loopback addresses in this order.
pub fn add(name: &str, delay: Duration, addresses: &[&str]) -> Result<()> {
    ensure!(!addresses.is_empty(), "{name} has no address");
    let mut host = Host { delay, addresses: Vec::new() };
    for &address in addresses {
        ensure!(address.parse::<IpAddr>()?.is_loopback(), "{address} is not on loopback");
        host.addresses.push(CString::new(address)?);
    }
    hosts().insert(CString::new(name)?, host);
    Ok(())
}

fn hosts() -> MutexGuard<'static, BTreeMap<CString, Host>> {
    HOSTS.lock().unwrap_or_else(PoisonError::into_inner)
}

type Lookup = unsafe extern "C" fn(
    *const c_char,
    *const c_char,
    *const addrinfo,
    *mut *mut addrinfo,
) -> c_int;

/// # Safety
///
/// As for the C library's, and `name` and `hints` must not be null. The standard library keeps to
/// that.
#[unsafe(no_mangle)]
unsafe extern "C" fn getaddrinfo(
    name: *const c_char,
    service: *const c_char,
    hints: *const addrinfo,
    list: *mut *mut addrinfo,
) -> c_int {
    // SAFETY: the caller vouches for both pointers.
    let (name, mut hints) = unsafe { (CStr::from_ptr(name), *hints) };
    hints.ai_flags |= libc::AI_NUMERICHOST;
    let known = hosts().get(name).cloned();
    let host = known.unwrap_or(Host { delay: Duration::ZERO, addresses: vec![name.into()] });
    thread::sleep(host.delay);

    // SAFETY: the next definition is the C library's, which has this signature. The caller vouches
    // for `service` and `list`. glibc frees a list entry by entry, so lists can be joined.
    unsafe {
        let next = libc::dlsym(libc::RTLD_NEXT, c"getaddrinfo".as_ptr());
        let look_up = mem::transmute::<*mut c_void, Lookup>(next);
        let mut end = list;
        end.write(ptr::null_mut());
        for address in &host.addresses {
            let status = look_up(address.as_ptr(), service, &raw const hints, end);
            if status != 0 {
                return status;
            }
            while !(*end).is_null() {
                end = &raw mut (**end).ai_next;
            }
        }
    }
    0
}
