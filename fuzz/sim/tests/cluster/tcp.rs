use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use kafka_sim::{Broker, Config};
use kafka_wire::List;
use kafka_wire::messages::fetch_request::{FetchPartition, FetchTopic};
use kafka_wire::messages::{ApiVersionsRequest, FetchRequest};

use crate::client::frame;

fn connect(broker: &Broker) -> TcpStream {
    let socket = TcpStream::connect(broker.bootstrap()).unwrap();
    socket.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    socket
}

fn read_frame(socket: &mut TcpStream) -> Vec<u8> {
    let mut len = [0; 4];
    socket.read_exact(&mut len).unwrap();
    let mut frame = vec![0; u32::from_be_bytes(len) as usize];
    socket.read_exact(&mut frame).unwrap();
    frame
}

#[test]
fn fetches_wait_on_the_real_clock_and_a_drop_hangs_up() {
    let broker = Broker::serve(Config::new().with_topics(&[("t", 1)]), 0).unwrap();
    let partitions = [FetchPartition::new()];
    let topics = [FetchTopic::new().with_topic("t").with_partitions(List::of(&partitions))];
    let request = FetchRequest::new().with_min_bytes(1).with_topics(List::of(&topics));
    let fetch = |wait_ms| frame(&request.with_max_wait_ms(wait_ms), 11);

    let mut socket = connect(&broker);
    socket.write_all(&[fetch(20), fetch(i32::MAX)].concat()).unwrap();
    let empty = read_frame(&mut socket);
    broker.with(|cluster, now| cluster.append(now, "t", 0, ["hello"])).unwrap();
    assert!(read_frame(&mut socket).len() > empty.len());

    let mut idle = connect(&broker);
    idle.write_all(&frame(&ApiVersionsRequest::new(), 0)).unwrap();
    read_frame(&mut idle);
    drop(broker);
    assert_eq!(idle.read(&mut [0]).unwrap(), 0);
}

#[test]
fn a_port_in_use_is_named() {
    let broker = Broker::serve(Config::new(), 0).unwrap();
    let port = connect(&broker).peer_addr().unwrap().port();
    let error = Broker::serve(Config::new(), port).unwrap_err();
    assert!(error.to_string().contains(&broker.bootstrap()));
}
