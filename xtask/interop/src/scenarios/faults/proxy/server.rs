//! A listener on loopback, with a thread for each connection.

use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};

use anyhow::{Context, Result};

/// Once it is dropped, new connections are refused. Open ones go on.
pub struct Server {
    address: SocketAddr,
    is_stopping: Arc<AtomicBool>,
    acceptor: Option<JoinHandle<()>>,
}

impl Server {
    pub fn start(
        address: &str,
        serve: impl Fn(TcpStream) + Clone + Send + 'static,
    ) -> Result<Self> {
        let listener = TcpListener::bind(address).with_context(|| format!("binding {address}"))?;
        let (address, is_stopping) = (listener.local_addr()?, Arc::new(AtomicBool::new(false)));
        let must_stop = is_stopping.clone();
        let acceptor = thread::spawn(move || {
            let sockets = listener.incoming().take_while(|_| !must_stop.load(Ordering::SeqCst));
            for socket in sockets.flatten() {
                let serve = serve.clone();
                thread::spawn(move || serve(socket));
            }
        });
        Ok(Self { address, is_stopping, acceptor: Some(acceptor) })
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.is_stopping.store(true, Ordering::SeqCst);
        // Only a connection wakes the thread that accepts.
        if let (Ok(_), Some(acceptor)) = (TcpStream::connect(self.address), self.acceptor.take()) {
            let _ = acceptor.join();
        }
    }
}
