use std::io::Write;
use std::os::unix::fs::{MetadataExt, PermissionsExt};

use ::tar::{EntryType, Header};
use hstore_store::disk;
use walkdir::WalkDir;

use super::*;

const SMALL: Limits = Limits {
    bytes: 4096,
    entries: 8,
    depth: 4,
};

/// Writes names as they are, which the tar library's own builder would refuse to.
fn tar_of(entries: &[(EntryType, &str, &str)]) -> Vec<u8> {
    let mut builder = ::tar::Builder::new(Vec::new());
    for (kind, name, text) in entries {
        let is_link = matches!(kind, EntryType::Symlink | EntryType::Link);
        let (target, contents) = if is_link { (*text, "") } else { ("", *text) };
        let mut header = Header::new_gnu();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.as_old_mut().linkname[..target.len()].copy_from_slice(target.as_bytes());
        header.set_entry_type(*kind);
        header.set_mode(0o4700);
        header.set_mtime(1_000_000_000);
        header.set_size(contents.len() as u64);
        header.set_cksum();
        builder.append(&header, contents.as_bytes()).unwrap();
    }
    builder.into_inner().unwrap()
}

/// The files that unpacking leaves anywhere in a scratch directory, or why it failed.
fn unpack(bytes: &[u8]) -> String {
    let scratch = tempfile::tempdir().unwrap();
    let archive = tempfile::NamedTempFile::new().unwrap();
    disk::write(archive.path(), bytes).unwrap();
    let mut tree = Tree::new(&scratch.path().join("in"), SMALL).unwrap();
    let outcome = extract(archive.path(), "notes.txt.gz", &mut tree);
    assert_eq!(disk::names(scratch.path()).unwrap(), ["in"]);
    if let Err(error) = outcome {
        return error.to_string();
    }
    let items = WalkDir::new(scratch.path())
        .sort_by_file_name()
        .into_iter()
        .map(Result::unwrap);
    let files = items.filter(|item| item.file_type().is_file()).map(|item| {
        let mode = item.metadata().unwrap().permissions().mode() & 0o7777;
        let text = fs_err::read_to_string(item.path()).unwrap();
        format!("{} {mode:o} {text}", item.file_name().display())
    });
    files.collect::<Vec<_>>().join(", ")
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn every_compression_is_told_by_its_contents() {
    let plain = tar_of(&[
        (EntryType::Regular, "./top/a", "one"),
        (EntryType::Link, "top/b", "top/a"),
    ]);
    let mut bzip2 = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast());
    bzip2.write_all(&plain).unwrap();
    let mut xz =
        lzma_rust2::XzWriter::new(Vec::new(), lzma_rust2::XzOptions::with_preset(0)).unwrap();
    xz.write_all(&plain).unwrap();
    let in_two_members = [gzip(&plain[..700]), gzip(&plain[700..])].concat();
    let zstd = zstd::encode_all(plain.as_slice(), 1).unwrap();
    for bytes in [
        in_two_members,
        bzip2.finish().unwrap(),
        xz.finish().unwrap(),
        zstd,
        plain,
    ] {
        assert_eq!(unpack(&bytes), "a 755 one, b 755 one");
    }
}

#[test]
fn a_compressed_file_that_is_no_archive_loses_its_extension() {
    assert_eq!(unpack(&gzip(b"text")), "notes.txt 644 text");
}

#[test]
fn a_zip_is_held_to_the_same_rules() {
    let zip_of = |name: &str| {
        let mut writer = ::zip::ZipWriter::new(Cursor::new(Vec::new()));
        writer
            .start_file(
                name,
                ::zip::write::SimpleFileOptions::default().unix_permissions(0o700),
            )
            .unwrap();
        writer.write_all(b"one").unwrap();
        writer.finish().unwrap().into_inner()
    };
    assert_eq!(unpack(&zip_of("top/a")), "a 755 one");
    assert_eq!(
        unpack(&zip_of("../a")),
        "the entry `../a` lies outside the archive's directory"
    );
}

#[test]
fn nothing_is_written_outside_or_through_a_link() {
    use EntryType::{Block, Char, Fifo, Link, Regular, Symlink};
    let outcomes = [
        &[(Regular, "a/../../out", "x")][..],
        &[(Symlink, "up", ".."), (Regular, "up/out", "x")],
        &[
            (Symlink, "a", "../out"),
            (Regular, "a", "replaces the link"),
        ],
        &[(Link, "a", "../out")],
        &[(Symlink, "up", ".."), (Link, "a", "up/out")],
        &[(Fifo, "pipe", "")],
        &[(Char, "tty", "")],
        &[(Block, "disk", "")],
    ]
    .map(|entries| unpack(&tar_of(entries)));
    insta::assert_snapshot!(outcomes.join("\n"), @r"
    the entry `a/../../out` lies outside the archive's directory
    the entry `up/out` lies below `up`, which is not a directory
    a 755 replaces the link
    the entry `../out` lies outside the archive's directory
    the entry `up/out` lies below `up`, which is not a directory
    the entry `pipe` is not a file, a directory or a link
    the entry `tty` is not a file, a directory or a link
    the entry `disk` is not a file, a directory or a link
    ");
}

#[test]
fn files_and_directories_keep_their_times() {
    let scratch = tempfile::tempdir().unwrap();
    let (archive, root) = (scratch.path().join("archive"), scratch.path().join("in"));
    let entries = [
        (EntryType::Directory, "doc", ""),
        (EntryType::Regular, "doc/implied/a", ""),
    ];
    disk::write(&archive, tar_of(&entries)).unwrap();
    extract(&archive, "archive", &mut Tree::new(&root, SMALL).unwrap()).unwrap();
    let times = ["doc", "doc/implied", "doc/implied/a"]
        .map(|name| fs_err::metadata(root.join(name)).unwrap().mtime());
    assert_eq!(times, [1_000_000_000, 315_532_800, 1_000_000_000]);
}

#[test]
fn each_limit_is_enforced() {
    use EntryType::{GNULongName, Regular};
    let outcomes = [
        tar_of(&[(Regular, "a", &"x".repeat(4097))]),
        gzip(&[b'x'; 4097]),
        tar_of(&[(Regular, "a", ""); 9]),
        tar_of(&[(Regular, "a/b/c/d/e", "")]),
        tar_of(&[
            (GNULongName, "././@LongLink", &"x".repeat(2 << 20)),
            (Regular, "a", ""),
        ]),
        b"LZIP\x01\x1d".to_vec(),
        [
            &b"PK\x03\x04PK\x06\x06"[..],
            &[0; 28],
            &9_u64.to_le_bytes(),
            &[0; 58],
        ]
        .concat(),
    ]
    .map(|bytes| unpack(&bytes));
    insta::assert_snapshot!(outcomes.join("\n"), @r"
    it passes the limit of 4096 unpacked bytes
    it passes the limit of 4096 unpacked bytes
    it passes the limit of 8 entries
    it passes the limit of 4 nested directories
    an entry's header passes the limit of 1048576 bytes
    its dictionary passes the limit of 200 MiB
    it passes the limit of 8 entries
    ");
}

#[test]
fn a_truncated_archive_is_an_error() {
    let bytes = tar_of(&[(EntryType::Regular, "a", &"x".repeat(2000))]);
    assert_eq!(unpack(&bytes[..1000]), "unexpected EOF during skip");
}
