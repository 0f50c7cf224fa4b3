//! Traffic over TLS 1.3, with a client certificate.

use crate::options::Options;
use crate::scene::Traffic;
use crate::support::{Authority, Server};
use crate::{Figures, load};

pub fn cpu_per_command(server: &Server, traffic: &Traffic, size: u64, options: &Options) -> Figures {
    let (authority, mut request) = (Authority::default(), vec!["CONFIG".to_owned(), "SET".into()]);
    request.extend(authority.options().iter().map(|word| word.trim_start_matches("--").to_owned()));
    assert!(!server.client().call(&request).is_error(), "the server has no TLS");
    let port = server.open_port("tls-port");
    load::cpu_per_command(server, || authority.connect(port), traffic, size, options)
}
