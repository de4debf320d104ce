//! The fuzzer's way in to the parsers that are private.

use std::collections::HashMap;
use std::path::Path;

use hstore_spec::EntryHash;

use crate::database::{self, Kind};
use crate::pack::{Pack, PackWriter};
use crate::{Key, archive, elf, keys};

/// Reads `bytes` as each kind of file that a tree or cache holds, in the empty folder `scratch`.
///
/// # Panics
/// If a row or a search path changes on its way, or an archive leaves its folder.
#[doc(hidden)]
pub fn fuzz_file(bytes: &[u8], scratch: &Path) {
    as_archive(bytes, scratch);
    as_index(bytes, &scratch.join("pack"));
    as_program(bytes.to_vec());
    hstore_fs::write(scratch.join("pubring.kbx"), bytes).unwrap();
    Key::in_keyring(scratch).unwrap();
    assert!(keys::signed_text(bytes, &[], "manifest").is_err());
}

fn as_archive(bytes: &[u8], scratch: &Path) {
    let (own, new) = (EntryHash::from_digest(&[0; 32]), scratch.join("new"));
    hstore_fs::create_dir(&new).unwrap();
    if let Ok(files) = archive::unpack(bytes, &scratch.join("top")) {
        let _ = files.relocate(own, &HashMap::from([(own, new.clone())]), &new);
    }
    assert_eq!(hstore_fs::names(scratch).unwrap(), ["new", "top"]);
}

fn as_index(bytes: &[u8], path: &Path) {
    let (mut writer, mut rows) = (PackWriter::new(), Vec::new());
    let _ = database::read(bytes, Kind::Tree, &mut |row| {
        writer.add(&row);
        rows.push(row);
    });
    writer.finish("stamp").save(path).unwrap();
    let pack = Pack::open(path, Some("stamp")).unwrap();
    for name in pack.names() {
        let block = pack.block(name).unwrap();
        assert!((block.offered()).all(|hash| rows.contains(&block.row(hash).unwrap())));
    }
    hstore_fs::write(path, bytes).unwrap();
    if let Some(pack) = Pack::open(path, None) {
        pack.names().for_each(|name| drop(pack.block(name)));
    }
}

fn as_program(mut bytes: Vec<u8>) {
    for path in elf::take_search_paths(&mut bytes) {
        let longer = [b"/a/longer/path:", &*path.text].concat();
        let _ = path.put_back(&mut bytes, &longer);
    }
}
