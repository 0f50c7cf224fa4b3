//! `tls-protocols`, `tls-ciphers` and `tls-ciphersuites`, which are written in OpenSSL's words.

use anyhow::{Result, bail, ensure};
use rustls::SupportedCipherSuite;
use rustls::crypto::ring::cipher_suite::*;
use rustls::crypto::{CryptoProvider, ring};

use crate::config::Config;

/// A suite's name, and the keywords that select it along with others.
type Row = (&'static str, &'static str, SupportedCipherSuite);

const ALL_OF_TLS12: &str = "ALL DEFAULT HIGH TLSv1.2 ECDH ECDHE EECDH kECDHE kEECDH";
#[rustfmt::skip]
static TLS12: [Row; 6] = [
    ("ECDHE-ECDSA-AES256-GCM-SHA384", "aECDSA ECDSA AES AESGCM AES256", TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384),
    ("ECDHE-RSA-AES256-GCM-SHA384", "aRSA AES AESGCM AES256", TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384),
    ("ECDHE-ECDSA-CHACHA20-POLY1305", "aECDSA ECDSA CHACHA20", TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256),
    ("ECDHE-RSA-CHACHA20-POLY1305", "aRSA CHACHA20", TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256),
    ("ECDHE-ECDSA-AES128-GCM-SHA256", "aECDSA ECDSA AES AESGCM AES128", TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256),
    ("ECDHE-RSA-AES128-GCM-SHA256", "aRSA AES AESGCM AES128", TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256),
];
static TLS13: [Row; 3] = [
    ("TLS_AES_256_GCM_SHA384", "", TLS13_AES_256_GCM_SHA384),
    ("TLS_CHACHA20_POLY1305_SHA256", "", TLS13_CHACHA20_POLY1305_SHA256),
    ("TLS_AES_128_GCM_SHA256", "", TLS13_AES_128_GCM_SHA256),
];

/// A version that is left with no suites is not offered.
pub fn provider(config: &Config) -> Result<CryptoProvider> {
    let mut wanted = [config.tls_protocols.is_empty(); 2];
    for version in config.tls_protocols.split_ascii_whitespace() {
        match &*version.to_ascii_lowercase() {
            "tlsv1.3" => wanted[0] = true,
            "tlsv1.2" => wanted[1] = true,
            "tlsv1" | "tlsv1.1" => {}
            _ => bail!("tls-protocols takes TLSv1.2 and TLSv1.3"),
        }
    }
    let lists =
        [("tls-ciphersuites", &config.tls_ciphersuites, &TLS13[..]), ("tls-ciphers", &config.tls_ciphers, &TLS12)];
    let mut cipher_suites = Vec::new();
    for ((setting, list, rows), _) in lists.into_iter().zip(wanted).filter(|&(_, is_wanted)| is_wanted) {
        let chosen = if list.is_empty() { rows.iter().collect() } else { choose(list, rows) };
        let names = || rows.iter().map(|row| row.0).collect::<Vec<_>>().join(":");
        ensure!(!chosen.is_empty(), "{setting} selects none of {}", names());
        cipher_suites.extend(chosen.iter().map(|row| row.2));
    }
    ensure!(!cipher_suites.is_empty(), "tls-protocols must include TLSv1.2 or TLSv1.3");
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, but it builds with a C compiler alone")]
    Ok(CryptoProvider { cipher_suites, ..ring::default_provider() })
}

/// Follows a cipher list. As in OpenSSL, an unknown word selects nothing.
fn choose<'a>(list: &str, rows: &'a [Row]) -> Vec<&'a Row> {
    let (mut chosen, mut banned) = (Vec::<&Row>::new(), Vec::new());
    for item in list.split([':', ',', ' ']) {
        let words = item.trim_start_matches(['!', '-', '+']).split('@').next().unwrap_or_default();
        let selects = |&&(name, keywords, suite): &&Row| {
            let shared = ALL_OF_TLS12.split(' ').filter(|_| suite.tls13().is_none());
            let known = keywords.split_whitespace().chain(shared).chain([name]);
            words.split('+').all(|word| known.clone().any(|known| known == word))
        };
        match item.chars().next() {
            Some('!') => banned.extend(rows.iter().filter(selects).map(|row| row.0)),
            Some('-') => chosen.retain(|row| !selects(row)),
            Some('+') => chosen.sort_by_key(selects),
            _ => {
                let is_new = |row: &&Row| chosen.iter().all(|old| old.0 != row.0);
                let added: Vec<_> = rows.iter().filter(selects).filter(is_new).collect();
                chosen.extend(added);
            }
        }
    }
    chosen.retain(|row| !banned.contains(&row.0));
    chosen
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cipher_lists_are_read_as_openssl_reads_them() {
        let names = |list| choose(list, &TLS12).iter().map(|row| row.0).collect::<Vec<_>>().join(":");
        assert_eq!(choose("DEFAULT:!MEDIUM:@STRENGTH", &TLS12).len(), 6);
        assert_eq!(names("EECDH+aRSA+AESGCM:+AES256"), "ECDHE-RSA-AES128-GCM-SHA256:ECDHE-RSA-AES256-GCM-SHA384");
        assert_eq!(names("HIGH:!AES:-ECDSA:AES"), "ECDHE-RSA-CHACHA20-POLY1305");
        assert_eq!(names("RC4-MD5::RSA"), "");
    }
}
