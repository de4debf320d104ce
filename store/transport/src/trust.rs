//! Which servers' certificates are accepted.
//!
//! rustls takes a trusted certificate only as the issuer of others. curl also takes it as a server's
//! own, which is how a site runs a server with a self-signed one, so hstore does too.

use std::path::Path;
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
};

/// How a common name starts in DER: the object identifier 2.5.4.3.
const COMMON_NAME: [u8; 5] = [0x06, 0x03, 0x55, 0x04, 0x03];

/// TLS settings that trust the system's certificates, if it has any, and those in `ca_file`.
pub(super) fn settings(ca_file: Option<&Path>) -> Result<ClientConfig, String> {
    #[allow(
        deprecated,
        reason = "ring lacks post-quantum algorithms, but builds with only a C compiler"
    )]
    let provider = rustls::crypto::ring::default_provider();
    let mut trusted = ca_file.map(read).transpose()?.unwrap_or_default();
    trusted.extend(rustls_native_certs::load_native_certs().certs);
    let mut issuers = RootCertStore::empty();
    issuers.add_parsable_certificates(trusted.iter().cloned());
    let verifier = Verifier {
        trusted,
        issuers,
        algorithms: provider.signature_verification_algorithms,
    };
    Ok(ClientConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()
        .map_err(|error| format!("cannot set up TLS: {error}"))?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier))
        .with_no_client_auth())
}

fn read(path: &Path) -> Result<Vec<CertificateDer<'static>>, String> {
    let pem =
        fs_err::read(path).map_err(|error| format!("cannot use the `ca_file` setting: {error}"))?;
    let certificates: Option<Vec<_>> = CertificateDer::pem_slice_iter(&pem)
        .map(Result::ok)
        .collect();
    certificates
        .filter(|certificates| !certificates.is_empty())
        .ok_or_else(|| format!("{} holds no certificate in PEM form", path.display()))
}

#[derive(Debug)]
struct Verifier {
    trusted: Vec<CertificateDer<'static>>,
    issuers: RootCertStore,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        server: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let parsed = ParsedCertificate::try_from(certificate)?;
        let is_trusted_itself = self.trusted.contains(certificate);
        let chain = verify_server_cert_signed_by_trust_anchor(
            &parsed,
            &self.issuers,
            intermediates,
            now,
            self.algorithms.all,
        );
        match chain {
            Ok(()) => {}
            Err(error) if !lacks_only_an_issuer(&error) => return Err(error),
            Err(_) if is_trusted_itself => {}
            Err(_) => return Err(CertificateError::UnknownIssuer.into()),
        }
        match verify_server_name(&parsed, server) {
            Err(error)
                if !(is_trusted_itself
                    && lists_no_names(&error)
                    && has_common_name(certificate, &server.to_str())) =>
            {
                Err(error)
            }
            _ => Ok(ServerCertVerified::assertion()),
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

/// Whether a certificate is within its dates, which are checked first, but has no trusted issuer.
/// `openssl req -x509` marks what it makes as an authority's, and none is sought for that.
fn lacks_only_an_issuer(error: &Error) -> bool {
    match error {
        Error::InvalidCertificate(CertificateError::UnknownIssuer) => true,
        Error::InvalidCertificate(CertificateError::Other(other)) => {
            matches!(
                other.0.downcast_ref(),
                Some(webpki::Error::CaUsedAsEndEntity)
            )
        }
        _ => false,
    }
}

fn lists_no_names(error: &Error) -> bool {
    matches!(
        error,
        Error::InvalidCertificate(CertificateError::NotValidForNameContext { presented, .. })
            if presented.is_empty()
    )
}

/// Whether the subject is called `host`, which is all that `openssl req` writes unasked.
fn has_common_name(certificate: &CertificateDer<'_>, host: &str) -> bool {
    let Ok(certificate) = webpki::EndEntityCert::try_from(certificate) else {
        return false;
    };
    // The identifier is followed by the kind of string, its length and its text.
    let mut fields = (certificate.subject()).windows(COMMON_NAME.len() + 2 + host.len());
    fields.any(|field| {
        matches!(field.strip_prefix(&COMMON_NAME), Some([_, length, text @ ..])
            if usize::from(*length) == host.len() && text.eq_ignore_ascii_case(host.as_bytes()))
    })
}
