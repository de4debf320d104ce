//! OpenPGP keys, and the signed texts that Spack makes with `gpg --clearsign`.

use std::io::Read;
use std::path::Path;

use hstore_diagnostic::{Context as _, Result, bail, diagnostic, ensure};
use pgp::composed::{CleartextSignedMessage, Deserializable, SignedPublicKey};
use pgp::crypto::hash::HashAlgorithm;
use pgp::packet::{Packet, PacketParser, Signature, SignatureType};
use pgp::types::{KeyDetails, VerifyingKey};

/// The size in bytes of the largest file of keys.
const MAX_KEY_FILE_SIZE: u64 = 4 << 20;

const SIGNED_TEXT_HEADER: &str = "-----BEGIN PGP SIGNED MESSAGE-----";

/// A public key whose signatures of itself hold, and which has not revoked itself.
#[derive(Debug, Clone)]
pub struct Key(SignedPublicKey);

impl Key {
    /// The keys in a file, as `gpg --export` writes them, with or without `--armor`.
    pub fn read(path: &Path) -> Result<Vec<Self>> {
        let mut bytes = Vec::new();
        let file = fs_err::File::open(path)?;
        file.take(MAX_KEY_FILE_SIZE).read_to_end(&mut bytes)?;
        Self::parse(&bytes).with_context(|| format!("cannot use the key in {}", path.display()))
    }

    /// The same for the contents of such a file.
    pub fn parse(bytes: &[u8]) -> Result<Vec<Self>> {
        let keys = SignedPublicKey::from_reader_many(bytes)
            .and_then(|(keys, _)| keys.collect::<pgp::errors::Result<Vec<_>>>());
        let keys = keys
            .ok()
            .filter(|keys| !keys.is_empty())
            .context(diagnostic!(
                "it is no OpenPGP public key, or it was altered",
                hint = "the cache's owner gets the file with `spack gpg export FILE`"
            ))?;
        keys.into_iter().map(Self::checked).collect()
    }

    /// The sound keys of the keyring in gpg's folder `home`. gpg would write there, so it is not run.
    pub fn in_keyring(home: &Path) -> Result<Vec<Self>> {
        let read = |name| hstore_fs::optional(fs_err::read(home.join(name)));
        let (keybox, plain) = (read("pubring.kbx")?, read("pubring.gpg")?);
        let blocks = key_blocks(keybox.as_deref().unwrap_or_default()).chain(plain.as_deref());
        let keys = blocks.flat_map(|block| {
            // gpg keeps notes of its own between a key's packets, which would end the key there.
            let packets = PacketParser::new(block).flatten();
            let packets = packets.filter(|packet| !matches!(packet, Packet::Trust(_)));
            SignedPublicKey::from_packets(packets.map(Ok).peekable())
        });
        Ok(keys
            .filter_map(|key| Self::checked(key.ok()?).ok())
            .collect())
    }

    fn checked(mut key: SignedPublicKey) -> Result<Self> {
        // What others have certified cannot be checked without their keys, and decides nothing.
        let primary = key.primary_key.clone();
        for user in &mut key.details.users {
            user.signatures.retain(|it| may_be_by(it, &primary));
        }
        key.details.users.retain(|user| !user.signatures.is_empty());
        key.details.user_attributes.clear();
        let is_certified =
            !(key.details.users.is_empty() && key.details.direct_signatures.is_empty());
        ensure!(
            is_certified && key.verify_bindings().is_ok(),
            "the key was altered: its signature of itself does not hold",
            hint = "get it again from the cache's owner"
        );
        ensure!(
            key.details.revocation_signatures.is_empty(),
            "its owner has revoked the key",
            hint = "ask the cache's owner for the key that replaces it"
        );
        Ok(Self(key))
    }

    /// Its fingerprint, as gpg shows it.
    pub fn fingerprint(&self) -> String {
        format!("{:X}", self.0.fingerprint())
    }

    /// Who it says it belongs to.
    pub fn owner(&self) -> String {
        let user = self.0.details.users.first();
        let name = user.map(|user| String::from_utf8_lossy(user.id.id()));
        name.unwrap_or_default().replace(char::is_control, " ")
    }

    /// The text of a file that holds it.
    pub fn to_text(&self) -> Result<String> {
        let text = self.0.to_armored_string(Default::default());
        text.map_err(hstore_diagnostic::Error::foreign)
    }

    /// Whether `signature` holds for `text`, or `None` if it is another key's.
    fn judge(&self, signature: &Signature, text: &[u8]) -> Option<bool> {
        fn by(key: &impl VerifyingKey, signature: &Signature, text: &[u8]) -> Option<bool> {
            may_be_by(signature, key).then(|| signature.verify(key, text).is_ok())
        }
        let is_revocation = |it: &Signature| it.typ() == Some(SignatureType::SubkeyRevocation);
        let mut signing = self.0.public_subkeys.iter().filter(|subkey| {
            subkey.signatures.iter().any(|it| it.key_flags().sign())
                && !subkey.signatures.iter().any(is_revocation)
        });
        by(&self.0.primary_key, signature, text)
            .or_else(|| signing.find_map(|subkey| by(&subkey.key, signature, text)))
    }
}

impl std::fmt::Display for Key {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "the key {} of {}", self.fingerprint(), self.owner())
    }
}

/// The OpenPGP packets in a keybox. Each of its records starts with its length, its kind in the
/// fifth byte, and from the ninth where its packets are.
fn key_blocks(mut keybox: &[u8]) -> impl Iterator<Item = &[u8]> {
    const OPENPGP: u8 = 2;
    fn number(bytes: &[u8], at: usize) -> Option<usize> {
        Some(u32::from_be_bytes(*bytes.get(at..)?.first_chunk()?) as usize)
    }
    let records = std::iter::from_fn(move || {
        let length = number(keybox, 0).filter(|length| *length > 4)?;
        keybox.split_off(..length)
    });
    (records.filter(|record| record[4] == OPENPGP))
        .filter_map(|record| record.get(number(record, 8)?..)?.get(..number(record, 12)?))
}

fn may_be_by(signature: &Signature, key: &impl KeyDetails) -> bool {
    signature.issuer_fingerprint().contains(&&key.fingerprint())
        || signature.issuer_key_id().contains(&&key.legacy_key_id())
}

/// The text that one of `keys` has signed, from a file that is the `what` of some build.
pub(crate) fn signed_text(file: &[u8], keys: &[Key], what: &str) -> Result<String> {
    ensure!(
        file.starts_with(SIGNED_TEXT_HEADER.as_bytes()),
        "its {what} is not signed",
        hint = "the cache's owner signs builds with `spack buildcache push --force --key KEY`"
    );
    let message = parse(file).with_context(|| format!("the signature of its {what} is damaged"))?;
    let text = message.signed_text();
    let mut verdicts = Vec::new();
    for signature in message.signatures() {
        let is_weak = matches!(
            signature.hash_alg(),
            Some(HashAlgorithm::Md5 | HashAlgorithm::Sha1 | HashAlgorithm::Ripemd160)
        );
        let is_of_text = matches!(
            signature.typ(),
            Some(SignatureType::Text | SignatureType::Binary)
        );
        for holds in keys
            .iter()
            .filter_map(|key| key.judge(signature, text.as_bytes()))
        {
            if holds && is_of_text && !is_weak {
                return Ok(text);
            }
            verdicts.push(holds && is_weak);
        }
    }
    match verdicts.first() {
        Some(true) => bail!(
            "its {what} is signed with a digest that can be forged",
            hint = "the cache's owner must sign it again, with SHA-256 or better"
        ),
        Some(false) => bail!(
            "its {what} was altered after it was signed",
            hint = "the cache's owner can mend it with `spack buildcache push --force`"
        ),
        None => bail!(
            "it is signed by the unknown key {}",
            message.signatures().first().map(issuer).unwrap_or_default(),
            hint = "if you trust that key, give its file to `hstore cache add --spack --key`"
        ),
    }
}

/// The contents of a file that may be signed, and that nothing has to vouch for.
pub(crate) fn any_text(file: Vec<u8>) -> Vec<u8> {
    parse(&file).map_or(file, |message| message.signed_text().into_bytes())
}

fn parse(file: &[u8]) -> Option<CleartextSignedMessage> {
    let (message, _) = CleartextSignedMessage::from_armor(file).ok()?;
    Some(message)
}

fn issuer(signature: &Signature) -> String {
    match signature.issuer_fingerprint().first() {
        Some(fingerprint) => format!("{fingerprint:X}"),
        None => (signature.issuer_key_id().first())
            .map(|id| id.to_string().to_uppercase())
            .unwrap_or_default(),
    }
}
