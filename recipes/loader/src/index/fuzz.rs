//! The fuzzer's way in to the index, whose types are private.

use serde::{Serialize, de::DeserializeOwned};

use super::{OVERVIEW, Overview, SUMMARIES, Summary, pack::Pack};
use crate::record::{self, Record};

/// Reads `bytes` as a pack, and as each kind of value, since no fuzzer gets past a checksum.
///
/// # Panics
/// If something that was read does not survive being written and read again.
#[doc(hidden)]
pub fn fuzz_index(bytes: &[u8]) {
    if let Ok(pack) = Pack::from_bytes(bytes.to_vec()) {
        let values = ["", OVERVIEW, SUMMARIES].map(|key| pack.get(key));
        values.iter().flatten().for_each(|value| read_value(value));
    }
    let (first, second) = bytes.split_at(bytes.len() / 2);
    let pack = Pack::from_bytes(Pack::encode(vec![("a", first), ("b", second)]));
    let pack = pack.expect("it has just been encoded");
    assert_eq!(pack.get("a").as_deref(), Some(first));
    assert_eq!(pack.get("b").as_deref(), Some(second));
    read_value(bytes);
}

fn read_value(bytes: &[u8]) {
    write_again(record::decode::<Overview>(bytes));
    write_again(record::decode::<Vec<Summary>>(bytes));
    if let Some(record) = Record::from_bytes(bytes.to_vec()) {
        write_again(record.rules());
        write_again(record.search_text());
        write_again(record.details());
        write_again(Some(record.head));
    }
}

fn write_again<T: Serialize + DeserializeOwned>(value: Option<T>) {
    if let Some(written) = value.as_ref().map(record::encode) {
        let read: T = record::decode(&written).expect("what was written can be read");
        assert_eq!(record::encode(&read), written);
    }
}
