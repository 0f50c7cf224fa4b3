//! The parts of an X.509 certificate that rustls does not show, or does not read in version 1.

use std::ops::RangeInclusive;

use der::asn1::{AnyRef, BitStringRef, GeneralizedTime, UtcTime};
use der::{Decode, Reader, SliceReader};
use rustls::pki_types::SubjectPublicKeyInfoDer;

const VERSION_TAG: u8 = 0xa0;
const EXTENSIONS_TAG: u8 = 0xa3;
const TRUE: &[u8] = &[0x01, 1, 0xff];
/// The object identifiers 2.5.4.3, 2.5.29.15 and 2.5.29.19.
const COMMON_NAME: &[u8] = &[0x06, 3, 0x55, 4, 3];
const KEY_USAGE: &[u8] = &[0x06, 3, 0x55, 29, 15];
const BASIC_CONSTRAINTS: &[u8] = &[0x06, 3, 0x55, 29, 19];
/// In the first byte of a key's usage.
const SIGNS_CERTIFICATES: u8 = 0x04;

pub struct Certificate<'a> {
    pub is_version_1: bool,
    pub issuer: &'a [u8],
    pub subject: &'a [u8],
    /// In Unix seconds.
    pub validity: RangeInclusive<u64>,
    pub public_key: SubjectPublicKeyInfoDer<'a>,
    /// The bytes that the issuer signed.
    pub signed: &'a [u8],
    pub algorithm: &'a [u8],
    pub signature: &'a [u8],
    extensions: Option<&'a [u8]>,
}

impl<'a> Certificate<'a> {
    pub fn parse(der: &'a [u8]) -> Option<Self> {
        let [signed, algorithm, signature] = elements(der)?[..] else { return None };
        let fields = elements(signed)?;
        let has_version = fields.first()?.starts_with(&[VERSION_TAG]);
        let [_serial, _algorithm, issuer, validity, subject, public_key, ..] = fields[has_version.into()..] else {
            return None;
        };
        let [not_before, not_after] = elements(validity)?[..] else { return None };
        Some(Certificate {
            // It has neither a version nor extensions.
            is_version_1: fields.len() == 6,
            issuer,
            subject,
            validity: unix_seconds(not_before)?..=unix_seconds(not_after)?,
            public_key: public_key.into(),
            signed,
            algorithm: contents(algorithm)?,
            signature: BitStringRef::from_der(signature).ok()?.as_bytes()?,
            extensions: fields.last().filter(|field| field.starts_with(&[EXTENSIONS_TAG])).copied().and_then(contents),
        })
    }

    /// Whether it may sign other certificates, as OpenSSL judges one that is trusted.
    pub fn is_authority(&self) -> bool {
        let signs =
            |usage| contents(usage).and_then(|bits| bits.get(1)).is_some_and(|bits| bits & SIGNS_CERTIFICATES != 0);
        match (self.extension(KEY_USAGE).map(signs), self.extension(BASIC_CONSTRAINTS)) {
            (Some(false), _) => false,
            (_, Some(constraints)) => contents(constraints).is_some_and(|fields| fields.starts_with(TRUE)),
            (Some(true), None) => true,
            (None, None) => self.is_version_1 && self.subject == self.issuer,
        }
    }

    fn extension(&self, wanted: &[u8]) -> Option<&'a [u8]> {
        elements(self.extensions?)?.into_iter().find_map(|extension| match elements(extension)?[..] {
            [identifier, .., value] if identifier == wanted => contents(value),
            _ => None,
        })
    }
}

/// The first common name in a certificate's subject.
pub fn common_name(certificate: &[u8]) -> Option<&[u8]> {
    let mut attributes = elements(Certificate::parse(certificate)?.subject)?.into_iter().filter_map(elements).flatten();
    attributes.find_map(|attribute| match elements(attribute)?[..] {
        [COMMON_NAME, name] => contents(name),
        _ => None,
    })
}

/// The encoded members of a sequence or set.
fn elements(der: &[u8]) -> Option<Vec<&[u8]>> {
    let mut reader = SliceReader::new(contents(der)?).ok()?;
    std::iter::from_fn(|| (!reader.is_finished()).then(|| reader.tlv_bytes().ok())).collect()
}

fn contents(der: &[u8]) -> Option<&[u8]> {
    AnyRef::from_der(der).ok().map(AnyRef::value)
}

fn unix_seconds(der: &[u8]) -> Option<u64> {
    let short = UtcTime::from_der(der).map(|time| time.to_unix_duration());
    Some(short.or_else(|_| GeneralizedTime::from_der(der).map(|time| time.to_unix_duration())).ok()?.as_secs())
}
