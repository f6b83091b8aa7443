//! One local port for each broker.

use std::io;
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::sync::{Mutex, PoisonError};
use std::thread;

use crate::relay;

const MAX_ROUTES: usize = 1024;

static ROUTES: Mutex<Vec<Route>> = Mutex::new(Vec::new());

struct Route {
    host: &'static str,
    port: u16,
    local_port: u16,
}

/// The local port to advertise for a broker, or -1 if it cannot have one.
pub fn local_port(host: &str, port: i32) -> i32 {
    let opened =
        u16::try_from(port).map_err(io::Error::other).and_then(|p| find_or_open(host, p, 0));
    opened.map_or_else(
        |error| {
            eprintln!("no route to {host:?} port {port}: {error}");
            -1
        },
        i32::from,
    )
}

/// The local port that leads to a broker. At first sight it listens on `wanted`, or with 0 on any.
pub fn find_or_open(host: &str, port: u16, wanted: u16) -> io::Result<u16> {
    let mut routes = ROUTES.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(route) = routes.iter().find(|route| (route.host, route.port) == (host, port)) {
        return Ok(route.local_port);
    }
    if routes.len() == MAX_ROUTES {
        return Err(io::Error::other("too many brokers"));
    }
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, wanted))?;
    let local_port = listener.local_addr()?.port();
    let host = &*host.to_owned().leak();
    routes.push(Route { host, port, local_port });
    println!("127.0.0.1:{local_port} leads to {host:?} port {port}");

    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            thread::spawn(move || match TcpStream::connect((host, port)) {
                Ok(broker) => relay::run(&client, &broker),
                Err(error) => eprintln!("cannot reach {host:?} port {port}: {error}"),
            });
        }
    });
    Ok(local_port)
}
