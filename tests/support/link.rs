//! For tests of replication: a link that can be broken, and waiting until it has done its work.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;

use parking_lot::{Condvar, Mutex};

use super::{Reply, Server, wait_until};

/// Stands between a replica and its primary. It also keeps its port while the primary restarts on another.
pub struct Cable {
    pub port: u16,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    changed: Condvar,
    is_dropped: AtomicBool,
}

#[derive(Default)]
struct State {
    /// Connections are refused without one.
    primary: Option<u16>,
    sockets: Vec<TcpStream>,
    /// How many more bytes reach the replica, and what happens then.
    fuse: Option<(usize, Fault)>,
    breaks: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    /// The connection ends. The next one works.
    Break,
    /// Nothing more gets through until `mend`.
    Stall,
}

impl Cable {
    /// Makes `replica` follow `primary` through a new cable.
    pub fn connect(primary: &Server, replica: &Server) -> Cable {
        let cable = Cable::to(primary);
        follow(replica, cable.port);
        cable
    }

    pub fn to(primary: &Server) -> Cable {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).expect("listen");
        let cable = Cable { port: listener.local_addr().expect("an address").port(), shared: Arc::default() };
        cable.plug_into(primary);
        let shared = Arc::clone(&cable.shared);
        thread::spawn(move || {
            let replicas = listener.incoming().map_while(Result::ok).take_while(|_| !shared.is_dropped.load(SeqCst));
            replicas.for_each(|replica| _ = shared.carry(replica));
        });
        cable
    }

    pub fn plug_into(&self, primary: &Server) {
        self.shared.state.lock().primary = Some(primary.port);
    }

    /// Ends the connection, and refuses others until `plug_into`.
    pub fn unplug(&self) {
        let mut state = self.shared.state.lock();
        state.primary = None;
        state.cut();
    }

    pub fn fail_after(&self, bytes: usize, fault: Fault) {
        self.shared.state.lock().fuse = Some((bytes, fault));
    }

    pub fn mend(&self) {
        self.shared.state.lock().fuse = None;
        self.shared.changed.notify_all();
    }

    /// How often `Fault::Break` has struck.
    pub fn breaks(&self) -> usize {
        self.shared.state.lock().breaks
    }
}

impl Drop for Cable {
    fn drop(&mut self) {
        self.unplug();
        self.mend();
        self.shared.is_dropped.store(true, SeqCst);
        drop(TcpStream::connect((Ipv4Addr::LOCALHOST, self.port)));
    }
}

impl Shared {
    fn carry(self: &Arc<Self>, replica: TcpStream) -> Option<()> {
        let mut state = self.state.lock();
        let primary = TcpStream::connect((Ipv4Addr::LOCALHOST, state.primary?)).ok()?;
        for (from, to, is_downstream) in [(&primary, &replica, true), (&replica, &primary, false)] {
            let (shared, mut from, mut to) = (Arc::clone(self), from.try_clone().ok()?, to.try_clone().ok()?);
            to.set_nodelay(true).ok()?;
            thread::spawn(move || {
                let mut buffer = vec![0; 64 * 1024];
                while let Ok(len @ 1..) = from.read(&mut buffer) {
                    let bytes = &buffer[..len];
                    if !(if is_downstream { shared.pass(bytes, &mut to) } else { to.write_all(bytes).is_ok() }) {
                        break;
                    }
                }
                [from, to].iter().for_each(|socket| _ = socket.shutdown(Shutdown::Both));
            });
        }
        state.sockets.extend([primary, replica]);
        Some(())
    }

    /// Says whether the connection goes on.
    fn pass(&self, mut bytes: &[u8], replica: &mut TcpStream) -> bool {
        while !bytes.is_empty() {
            let mut state = self.state.lock();
            self.changed.wait_while(&mut state, |state| state.fuse == Some((0, Fault::Stall)));
            if state.fuse.take_if(|(left, _)| *left == 0).is_some() {
                state.breaks += 1;
                return false;
            }
            let len = state.fuse.map_or(bytes.len(), |(left, _)| left.min(bytes.len()));
            state.fuse.iter_mut().for_each(|(left, _)| *left -= len);
            drop(state);
            if replica.write_all(bytes.split_off(..len).expect("they are there")).is_err() {
                return false;
            }
        }
        true
    }
}

impl State {
    fn cut(&mut self) {
        self.sockets.drain(..).for_each(|socket| _ = socket.shutdown(Shutdown::Both));
    }
}

pub fn follow(replica: &Server, port: u16) {
    assert_eq!(replica.client().run(&format!("REPLICAOF 127.0.0.1 {port}")), Reply::ok());
}

/// Waits until the replica has applied all that the primary has done so far.
#[track_caller]
pub fn catch_up(primary: &Server, replica: &Server) {
    let (mut primary, mut client) = (primary.client(), replica.client());
    wait_until("the replica has caught up", || {
        let [wanted, seen] = [&mut primary, &mut client].map(|client| client.run("INFO replication"));
        assert!(!seen.text().contains("master_link_stopped:1"), "{}", replica.log());
        let offset = |info: &Reply| info.info_field("master_repl_offset").parse::<u64>().expect("an offset");
        seen.text().contains("master_link_status:up")
            && seen.info_field("master_replid") == wanted.info_field("master_replid")
            && offset(&seen) >= offset(&wanted)
    });
}
