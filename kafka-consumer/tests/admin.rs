//! The `Admin` of a consumer that speaks TLS.

use std::io::Read;
use std::net::TcpListener;
use std::thread;
use std::time::Duration;

use kafka_consumer::{Config, Tls, blocking::Consumer};

#[test]
fn it_never_falls_back_to_plaintext() {
    const TLS_HANDSHAKE: [u8; 2] = [22, 3];
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let tls = Tls::new(Some(include_bytes!("authority.pem"))).unwrap();
    // With nothing to read, the consumer itself does not connect.
    let admin = Consumer::new(&Config::new(&address).with_tls(&tls)).unwrap().admin().unwrap();
    let call = admin.with_timeout(Duration::from_secs(60)).list_topics();
    thread::spawn(|| call.wait());
    let mut start = [0; 2];
    listener.accept().unwrap().0.read_exact(&mut start).unwrap();
    assert_eq!(start, TLS_HANDSHAKE);
}
