//! What apt, dpkg, rpm and Slurm print or keep.

pub(crate) fn check(bytes: &[u8]) {
    let (folder, file) = crate::scratch_file("status", bytes);
    fs_err::create_dir(folder.path().join("info")).unwrap();
    fs_err::write(folder.path().join("info/toy.list"), "/usr/bin/toy").unwrap();
    let text = String::from_utf8_lossy(bytes);
    hstore_builder::host::fuzz_databases(&text, folder.path());
    hstore_builder::schedule::slurm::fuzz_answer(&text);
    hstore_fetch::fuzz_apt(&text, &file);
}
