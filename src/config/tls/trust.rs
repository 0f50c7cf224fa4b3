//! Which peers are accepted. As in Redis, the authority decides: host names are not compared.
//!
//! rustls checks chains. It turns away two kinds of certificate that OpenSSL's commands make by default, and that
//! Redis installations are therefore full of. Those are checked here: a certificate that is itself trusted, as a
//! self-signed one is, and a version 1 certificate that a trusted authority has signed.

use std::sync::Arc;

use anyhow::ensure;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{self, CryptoProvider, WebPkiSupportedAlgorithms};
use rustls::pki_types::{CertificateDer, ServerName, SignatureVerificationAlgorithm, TrustAnchor, UnixTime};
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::server::{ParsedCertificate, WebPkiClientVerifier};
use rustls::{CertificateError, DigitallySignedStruct, DistinguishedName, Error, RootCertStore, SignatureScheme};

use super::Certificate;

#[derive(Debug)]
pub struct Trust {
    trusted: Vec<CertificateDer<'static>>,
    clients_must_show: bool,
    provider: Arc<CryptoProvider>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Trust {
    pub fn new(
        trusted: Vec<CertificateDer<'static>>,
        clients_must_show: bool,
        provider: &Arc<CryptoProvider>,
    ) -> anyhow::Result<Trust> {
        ensure!(trusted.iter().any(|der| Certificate::parse(der).is_some()), "no authority's certificate can be read");
        let algorithms = provider.signature_verification_algorithms;
        Ok(Trust { trusted, clients_must_show, provider: Arc::clone(provider), algorithms })
    }

    /// The trusted certificates that can vouch for others. rustls looks at neither the dates nor the role of a root.
    fn authorities(&self, now: UnixTime) -> impl Iterator<Item = (Certificate<'_>, TrustAnchor<'_>)> {
        self.trusted.iter().filter_map(move |der| {
            let authority = Certificate::parse(der)?;
            let counts = authority.is_authority() && authority.validity.contains(&now.as_secs());
            counts.then_some((authority, webpki::anchor_from_trusted_cert(der).ok()?))
        })
    }

    fn verify(
        &self,
        der: &CertificateDer,
        now: UnixTime,
        verify_chain: impl FnOnce(RootCertStore) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let verify_chain = || verify_chain(self.authorities(now).map(|(_, anchor)| anchor.to_owned()).collect());
        let Some(leaf) = Certificate::parse(der) else { return verify_chain() };
        let is_trusted_itself = self.trusted.contains(der);
        if !is_trusted_itself && !leaf.is_version_1 {
            verify_chain()
        } else if !is_trusted_itself && !self.has_signed(&leaf, now) {
            Err(CertificateError::UnknownIssuer.into())
        } else if !leaf.validity.contains(&now.as_secs()) {
            Err(CertificateError::Expired.into())
        } else {
            Ok(())
        }
    }

    fn has_signed(&self, leaf: &Certificate, now: UnixTime) -> bool {
        // Name constraints are not checked here, so an authority that has some does not count.
        let authorities = self.authorities(now).filter(|(_, anchor)| anchor.name_constraints.is_none());
        authorities.filter(|(authority, _)| authority.subject == leaf.issuer).any(|(authority, _)| {
            let named = self.algorithms.all.iter().filter(|known| *known.signature_alg_id() == *leaf.algorithm);
            is_signed_by(&authority, named, leaf.signed, leaf.signature)
        })
    }

    fn verify_tls12(&self, message: &[u8], der: &CertificateDer, signed: &DigitallySignedStruct) -> Proof {
        let Some(peer) = Certificate::parse(der).filter(|peer| peer.is_version_1) else {
            return crypto::verify_tls12_signature(message, der, signed, &self.algorithms);
        };
        let named = self.algorithms.mapping.iter().filter(|(scheme, _)| *scheme == signed.scheme);
        match is_signed_by(&peer, named.flat_map(|(_, algorithms)| *algorithms), message, signed.signature()) {
            true => Ok(HandshakeSignatureValid::assertion()),
            false => Err(CertificateError::BadSignature.into()),
        }
    }

    fn verify_tls13(&self, message: &[u8], der: &CertificateDer, signed: &DigitallySignedStruct) -> Proof {
        match Certificate::parse(der).filter(|peer| peer.is_version_1) {
            Some(peer) => {
                crypto::verify_tls13_signature_with_raw_key(message, &peer.public_key, signed, &self.algorithms)
            }
            None => crypto::verify_tls13_signature(message, der, signed, &self.algorithms),
        }
    }
}

/// That the peer holds its certificate's key.
type Proof = Result<HandshakeSignatureValid, Error>;

fn is_signed_by<'a>(
    signer: &Certificate,
    mut algorithms: impl Iterator<Item = &'a &'static dyn SignatureVerificationAlgorithm>,
    message: &[u8],
    signature: &[u8],
) -> bool {
    webpki::RawPublicKeyEntity::try_from(&signer.public_key)
        .is_ok_and(|key| algorithms.any(|&algorithm| key.verify_signature(algorithm, message, signature).is_ok()))
}

impl ClientCertVerifier for Trust {
    fn client_auth_mandatory(&self) -> bool {
        self.clients_must_show
    }

    /// With no hint, a client shows the certificate that it has, as it does to Redis.
    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        leaf: &CertificateDer,
        chain: &[CertificateDer],
        now: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        self.verify(leaf, now, |roots| {
            let verifier =
                WebPkiClientVerifier::builder_with_provider(roots.into(), Arc::clone(&self.provider)).build();
            verifier.or(Err(CertificateError::UnknownIssuer))?.verify_client_cert(leaf, chain, now).map(drop)
        })?;
        Ok(ClientCertVerified::assertion())
    }

    fn verify_tls12_signature(&self, message: &[u8], der: &CertificateDer, signed: &DigitallySignedStruct) -> Proof {
        self.verify_tls12(message, der, signed)
    }

    fn verify_tls13_signature(&self, message: &[u8], der: &CertificateDer, signed: &DigitallySignedStruct) -> Proof {
        self.verify_tls13(message, der, signed)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

impl ServerCertVerifier for Trust {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer,
        chain: &[CertificateDer],
        _: &ServerName,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        self.verify(leaf, now, |roots| {
            let leaf = ParsedCertificate::try_from(leaf)?;
            rustls::client::verify_server_cert_signed_by_trust_anchor(&leaf, &roots, chain, now, self.algorithms.all)
        })?;
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(&self, message: &[u8], der: &CertificateDer, signed: &DigitallySignedStruct) -> Proof {
        self.verify_tls12(message, der, signed)
    }

    fn verify_tls13_signature(&self, message: &[u8], der: &CertificateDer, signed: &DigitallySignedStruct) -> Proof {
        self.verify_tls13(message, der, signed)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
