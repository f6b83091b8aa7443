//! The sockets, and what may be asked of them.

use std::collections::VecDeque;

use kafka_cluster::{Link, Transmit};
use kafka_wire::connection::frame;

use crate::input::Peer;

#[derive(Default)]
pub struct Host {
    sockets: Vec<Socket>,
    pub last_closed: Option<Link>,
}

pub struct Socket {
    pub link: Link,
    /// It is `None` until the connection is made.
    pub peer: Option<Peer>,
    /// The id that its peer gives.
    pub cluster_id: Option<String>,
    /// The cluster's id was known when the connection was made.
    pub was_id_known: bool,
    /// A corrupt reply may have told the cluster anything of who the peer is.
    pub is_garbled: bool,
    pub unanswered: VecDeque<Vec<u8>>,
}

impl Host {
    /// Gives the link, if it wrote to one.
    pub fn obey(&mut self, transmit: Transmit<'_>, buffer: &[u8]) -> Option<Link> {
        let (link, frame) = match transmit {
            Transmit::Connect { link, host, port, .. } => {
                assert!(!host.is_empty() && port != 0, "{transmit:?}");
                assert!(
                    self.sockets.iter().all(|it| it.link.index() != link.index()),
                    "{link:?} is in use"
                );
                self.sockets.push(Socket {
                    link,
                    peer: None,
                    cluster_id: None,
                    was_id_known: false,
                    is_garbled: false,
                    unanswered: VecDeque::new(),
                });
                return None;
            }
            Transmit::Close { link, .. } => {
                self.close(link);
                return None;
            }
            Transmit::Send { link, len, .. } => (link, buffer[..len].to_vec()),
            Transmit::SendShared { link, chunks, .. } => (link, chunks.concat()),
            _ => panic!("a cluster has no use for {transmit:?}"),
        };
        assert_eq!(frame::len(&frame, usize::MAX), Ok(Some(frame.len())));
        let socket = self.socket(link).expect("it writes only to a socket that the host has");
        assert!(socket.peer.is_some(), "{link:?} is not connected yet");
        socket.unanswered.push_back(frame);
        Some(link)
    }

    pub fn socket(&mut self, link: Link) -> Option<&mut Socket> {
        self.sockets.iter_mut().find(|socket| socket.link == link)
    }

    pub fn links(&self) -> Vec<Link> {
        self.sockets.iter().map(|socket| socket.link).collect()
    }

    pub fn pick(&self, choice: u8) -> Option<Link> {
        Some(self.sockets[usize::from(choice).checked_rem(self.sockets.len())?].link)
    }

    /// The host may have closed it already, if it failed while the cluster was giving it up.
    pub fn close(&mut self, link: Link) {
        self.sockets.retain(|socket| socket.link != link);
        self.last_closed = Some(link);
    }
}

impl Socket {
    /// Panics unless it leads to the cluster with this id.
    pub fn assert_is_ours(&self, id: Option<&str>) {
        match self.cluster_id.as_deref() {
            _ if self.is_garbled => {}
            None => assert!(!self.was_id_known, "a broker with no id is taken for {id:?}"),
            theirs => assert_eq!(theirs, id, "another cluster is used"),
        }
    }
}
