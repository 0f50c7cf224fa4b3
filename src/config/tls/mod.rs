//! The `tls-*` settings with their files read, in the form that rustls takes.

mod certificate;
mod ciphers;
mod sessions;
mod trust;

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use rustls::client::Resumption;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::NoServerSessionStorage;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ClientConfig, ServerConfig};

use self::certificate::Certificate;
pub use self::certificate::common_name;
use self::sessions::Sessions;
use self::trust::Trust;
use super::{Config, TlsAuthClients};

#[derive(Clone)]
pub struct Tls {
    /// There is one while `tls-port` is set.
    pub incoming: Option<Arc<ServerConfig>>,
    /// There is one while `tls-replication` or `tls-cluster` is set.
    pub outgoing: Option<Arc<ClientConfig>>,
}

impl Config {
    /// Reads the certificates and keys anew, if anything uses TLS.
    pub fn load_tls(&mut self) -> Result<()> {
        let (accepts, dials) = (self.tls_port != 0, self.tls_replication || self.tls_cluster);
        self.tls = None;
        if accepts || dials {
            let provider = Arc::new(ciphers::provider(self)?);
            let incoming = accepts.then(|| incoming(self, &provider)).transpose()?;
            let outgoing = dials.then(|| outgoing(self, &provider)).transpose()?;
            self.tls = Some(Tls { incoming, outgoing });
        }
        Ok(())
    }
}

fn incoming(config: &Config, provider: &Arc<CryptoProvider>) -> Result<Arc<ServerConfig>> {
    let identity = identity(config, &config.tls_cert_file, &config.tls_key_file, provider)?;
    let builder = ServerConfig::builder_with_provider(Arc::clone(provider)).with_safe_default_protocol_versions()?;
    let builder = match config.tls_auth_clients {
        TlsAuthClients::No => builder.with_no_client_auth(),
        _ => builder.with_client_cert_verifier(trust(config, provider).context("tls-auth-clients is on")?),
    };
    let mut server = builder.with_cert_resolver(identity);
    server.ignore_client_order = config.tls_prefer_server_ciphers;
    server.session_storage = match config.tls_session_caching {
        true => Arc::new(Sessions::new(config)),
        false => Arc::new(NoServerSessionStorage {}),
    };
    Ok(Arc::new(server))
}

fn outgoing(config: &Config, provider: &Arc<CryptoProvider>) -> Result<Arc<ClientConfig>> {
    let builder = ClientConfig::builder_with_provider(Arc::clone(provider))
        .with_safe_default_protocol_versions()?
        .dangerous()
        .with_custom_certificate_verifier(trust(config, provider)?);
    let pairs =
        [(&config.tls_client_cert_file, &config.tls_client_key_file), (&config.tls_cert_file, &config.tls_key_file)];
    let mut client = match pairs.into_iter().find(|(chain, key)| !chain.is_empty() || !key.is_empty()) {
        Some((chain, key)) => builder.with_client_cert_resolver(identity(config, chain, key, provider)?),
        None => builder.with_no_client_auth(),
    };
    client.resumption = Resumption::disabled();
    Ok(Arc::new(client))
}

fn identity(config: &Config, chain: &str, key: &str, provider: &CryptoProvider) -> Result<Arc<SingleCertAndKey>> {
    ensure!(!chain.is_empty() && !key.is_empty(), "TLS needs both a certificate file and a key file");
    let (chain_path, key_path) = (config.dir.join(chain), config.dir.join(key));
    let chain = read_certificates(&chain_path)?;
    let text = read(&key_path)?;
    ensure!(
        memchr::memmem::find(&text, b"ENCRYPTED").is_none(),
        "the key in {key_path:?} is encrypted, which keybell does not support: decrypt it with `openssl pkey`"
    );
    // The parser's own errors may quote a line of the key.
    let key = PrivateKeyDer::from_pem_slice(&text).ok().with_context(|| format!("{key_path:?} holds no PEM key"))?;
    let key = provider.key_provider.load_private_key(key).with_context(|| {
        format!("the key in {key_path:?} is not RSA of 2048 to 4096 bits, ECDSA on P-256 or P-384, or Ed25519")
    })?;
    let leaf =
        Certificate::parse(&chain[0]).with_context(|| format!("the certificate in {chain_path:?} is damaged"))?;
    ensure!(
        key.public_key().is_none_or(|public_key| public_key == leaf.public_key),
        "the key in {key_path:?} does not belong to the first certificate in {chain_path:?}"
    );
    Ok(Arc::new(CertifiedKey::new(chain, key).into()))
}

fn trust(config: &Config, provider: &Arc<CryptoProvider>) -> Result<Arc<Trust>> {
    let (file, dir) = (&config.tls_ca_cert_file, &config.tls_ca_cert_dir);
    ensure!(!file.is_empty() || !dir.is_empty(), "checking a peer needs tls-ca-cert-file or tls-ca-cert-dir");
    let mut authorities = if file.is_empty() { Vec::new() } else { read_certificates(&config.dir.join(file))? };
    if !dir.is_empty() {
        let dir = config.dir.join(dir);
        for entry in dir.read_dir().with_context(|| format!("cannot read {dir:?}"))? {
            let path = entry?.path();
            // As for OpenSSL, only the links that `openssl rehash` makes count: other files there are not trusted.
            if path.extension().is_some_and(|ending| ending.as_encoded_bytes().iter().all(u8::is_ascii_digit))
                && path.file_stem().is_some_and(|hash| hash.len() == 8)
            {
                authorities.extend(read_certificates(&path)?);
            }
        }
        ensure!(!authorities.is_empty(), "{dir:?} lists no certificates: run `openssl rehash` on it");
    }
    Trust::new(authorities, config.tls_auth_clients == TlsAuthClients::Yes, provider).map(Arc::new)
}

/// At least one.
fn read_certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let certificates = CertificateDer::pem_slice_iter(&read(path)?).collect::<Result<Vec<_>, _>>();
    certificates.ok().filter(|all| !all.is_empty()).with_context(|| format!("{path:?} holds no PEM certificates"))
}

fn read(path: &Path) -> Result<Vec<u8>> {
    // CONFIG SET reads while everyone waits, and a pipe or a device might never end.
    ensure!(!path.exists() || path.is_file(), "{path:?} is not a regular file");
    std::fs::read(path).with_context(|| format!("cannot read {path:?}"))
}
