//! Certificates made on the spot, and a client that uses them.

use std::fs;
use std::net::TcpStream;
use std::sync::Arc;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};
use tempfile::TempDir;

use super::Client;

pub type TlsClient = Client<StreamOwned<ClientConnection, TcpStream>>;

/// Its directory holds `ca.crt`, and a `.crt` and a `.key` for `server`, `client` and whatever else it has issued.
pub struct Authority {
    issuer: CertifiedIssuer<'static, KeyPair>,
    dir: TempDir,
}

impl Default for Authority {
    fn default() -> Self {
        Authority::new(|_| {})
    }
}

impl Authority {
    pub fn new(adjust: impl FnOnce(&mut CertificateParams)) -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        adjust(&mut params);
        let issuer = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
        let authority = Authority { issuer, dir: TempDir::new().unwrap() };
        fs::write(authority.path("ca.crt"), authority.issuer.pem()).unwrap();
        authority.issue("server", |_| {});
        authority.issue("client", |_| {});
        authority
    }

    /// Writes a certificate for `localhost` with `name` as its common name, and its key.
    pub fn issue(&self, name: &str, adjust: impl FnOnce(&mut CertificateParams)) {
        let (mut params, key) = (CertificateParams::new(["localhost".into()]).unwrap(), KeyPair::generate().unwrap());
        params.distinguished_name.push(DnType::CommonName, name);
        adjust(&mut params);
        fs::write(self.path(&format!("{name}.crt")), params.signed_by(&key, &self.issuer).unwrap().pem()).unwrap();
        fs::write(self.path(&format!("{name}.key")), key.serialize_pem()).unwrap();
    }

    pub fn path(&self, file: &str) -> String {
        self.dir.path().join(file).to_str().expect("a path in UTF-8").into()
    }

    /// The options that give a server its certificate and make it trust this authority.
    pub fn options(&self) -> Vec<String> {
        let files = [("cert", "server.crt"), ("key", "server.key"), ("ca-cert", "ca.crt")];
        files.into_iter().flat_map(|(setting, file)| [format!("--tls-{setting}-file"), self.path(file)]).collect()
    }

    /// For a client that trusts this authority, and shows the certificate that some authority issued under a name.
    pub fn client_config(&self, identity: Option<(&Authority, &str)>) -> Arc<ClientConfig> {
        let mut roots = RootCertStore::empty();
        roots.add(self.issuer.der().clone()).unwrap();
        #[allow(deprecated, reason = "it is the provider that the server is built with")]
        let builder = ClientConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()));
        let builder = builder.with_safe_default_protocol_versions().unwrap().with_root_certificates(roots);
        let Some((issuer, name)) = identity else { return Arc::new(builder.with_no_client_auth()) };
        let certificate = CertificateDer::from_pem_file(issuer.path(&format!("{name}.crt"))).unwrap();
        let key = PrivateKeyDer::from_pem_file(issuer.path(&format!("{name}.key"))).unwrap();
        Arc::new(builder.with_client_auth_cert(vec![certificate], key).unwrap())
    }

    /// Connects with the certificate named `client`.
    pub fn connect(&self, port: u16) -> TlsClient {
        Client::connect_tls(port, &self.client_config(Some((self, "client"))))
    }
}

impl TlsClient {
    /// The handshake comes with the first request.
    pub fn connect_tls(port: u16, config: &Arc<ClientConfig>) -> Self {
        let connection = ClientConnection::new(Arc::clone(config), "localhost".try_into().unwrap()).unwrap();
        Client::over(StreamOwned::new(connection, Client::connect(port).socket))
    }
}
