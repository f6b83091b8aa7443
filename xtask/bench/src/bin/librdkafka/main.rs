//! librdkafka as a client, through its C interface. The arguments begin with `consume`, `follow` or
//! `produce`, and the library's path.

use std::env;
use std::ffi::{CString, c_char, c_int, c_void};

use anyhow::{Result, bail, ensure};
use libloading::Library;

type Handle = *mut c_void;

/// Binds each function of the library to a local of the same name, less its prefix.
macro_rules! bind {
    ($library:ident: $($name:ident($($parameter:ty),*) $(-> $result:ty)?;)*) => {$(
        let $name: unsafe extern "C" fn($($parameter),*) $(-> $result)? =
            *$library.get(concat!("rd_kafka_", stringify!($name), "\0").as_bytes())?;
    )*};
}

mod consume;
mod produce;

fn main() -> Result<()> {
    let args: Vec<_> = env::args().skip(1).collect();
    let [role, path, rest @ ..] = &args[..] else { bail!("give ROLE LIBRARY") };
    // SAFETY: the path is librdkafka's, whose initialisers have no preconditions.
    let library = unsafe { Library::new(path) }?;
    match &**role {
        "consume" => consume::serve(&library, rest),
        "follow" => bench::following::serve(rest, |stay| consume::follow(&library, stay)),
        _ => produce::serve(&library, rest),
    }
}

/// # Safety
///
/// `library` must be librdkafka.
unsafe fn configure(library: &Library, settings: &[(&str, &str)]) -> Result<Handle> {
    // SAFETY: the signatures are those of `rdkafka.h`.
    unsafe {
        bind! { library:
            conf_new() -> Handle;
            conf_set(Handle, *const c_char, *const c_char, *mut c_char, usize) -> c_int;
        }
        let (config, mut error) = (conf_new(), [0; 256]);
        for &(key, value) in settings {
            let (name, value) = (CString::new(key)?, CString::new(value)?);
            ensure!(
                conf_set(config, name.as_ptr(), value.as_ptr(), error.as_mut_ptr(), 256) == 0,
                "{key}"
            );
        }
        Ok(config)
    }
}
