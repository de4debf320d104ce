//! An image as a tar file that works wherever it is unpacked.
//!
//! It uses the libc of the machine that it lands on. Its script `run` gives the store a root of the
//! usual length there, and writes that into the files that name one.

use std::collections::BTreeSet;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use hstore_diagnostic::Result;
use hstore_spec::EnvOp;
use hstore_store::disk::FIXED_TIME;
use hstore_store::format::{MAX_HOME_LENGTH, ROOT_WIDTH, StoreRoot};
use memchr::memmem::Finder;

use crate::Image;
use crate::compress::{Codec, Encoder};
use crate::image::BILL;
use crate::members::{Member, Members};

/// What every machine has, by the names before `.so`. An older copy would break its own programs.
const EVERYWHERE: &str = "ld-linux-x86-64 ld-linux-aarch64 ld64 libc libm libmvec libdl librt \
    libpthread libutil libresolv libanl libgcc_s libstdc++";

/// Where the host's other libraries go. Like a store's own directories, it is no entry's name.
const HOST_LIBRARIES: &str = "host-libraries";

/// Writes the archive. All of it lies in one directory, which has the image's name.
pub fn write(image: &Image, codec: Codec, output: impl Write) -> Result<()> {
    let top = Path::new(&image.name);
    let mut members = Members::default();
    for entry in &image.entries {
        image.add_entry(&mut members, entry, &top.join("store"))?;
    }
    let mut more = Vec::new();
    for (name, path) in &image.host.libraries {
        let name = name.rsplit('/').next().unwrap_or(name);
        let stem = name.split(".so").next().unwrap_or(name);
        if !EVERYWHERE.split(' ').any(|known| known == stem) {
            let copy = top.join("store").join(HOST_LIBRARIES).join(name);
            members.add(copy, Member::of_host(path)?);
            more = vec![EnvOp::Append {
                name: "LD_LIBRARY_PATH".into(),
                value: format!("{}/{HOST_LIBRARIES}", image.root),
                separator: ":".into(),
            }];
        }
    }
    members.add(
        top.join(".hstore/env.sh"),
        Member::text(image.shell_code(&more)),
    );
    members.add(top.join(BILL), Member::text(image.bill.as_str()));

    let mut archive = tar::Builder::new(Encoder::new(output, codec)?);
    let mut search = Search::new(&image.root);
    members.append_to(&mut archive, |path, bytes| search.feed(path, bytes))?;
    let mut list = Vec::new();
    for path in &search.found {
        list.extend(
            path.strip_prefix(top)
                .unwrap_or(path)
                .as_os_str()
                .as_bytes(),
        );
        list.push(0);
    }
    // The script comes last, so an archive that was cut short has none.
    let last = [
        (".hstore/files", Member::text(list)),
        (".hstore/roots", Member::text(format!("{}\n", image.root))),
        ("run", Member::script(script())),
    ];
    let last = Members(last.map(|(name, member)| (top.join(name), member)).into());
    last.append_to(&mut archive, |_, _| ())?;
    archive.into_inner()?.finish()?;
    Ok(())
}

fn script() -> String {
    let longest = StoreRoot::in_home("/").expect("that path is short");
    include_str!("run.sh")
        .replace("@PADDING@", &longest.as_str()[1..])
        .replace("@MAX_LENGTH@", &MAX_HOME_LENGTH.to_string())
        .replace("@TIME@", &FIXED_TIME.to_string())
}

/// Finds the files that name the root, as they stream by.
struct Search<'a> {
    root: Finder<'a>,
    /// The end of the last piece, where a root may have begun.
    tail: Vec<u8>,
    found: BTreeSet<PathBuf>,
}

impl<'a> Search<'a> {
    fn new(root: &'a StoreRoot) -> Self {
        Self {
            root: Finder::new(root.as_str()),
            tail: Vec::new(),
            found: BTreeSet::new(),
        }
    }

    fn feed(&mut self, path: &Path, bytes: &[u8]) {
        self.tail.extend_from_slice(bytes);
        if self.root.find(&self.tail).is_some() && !self.found.contains(path) {
            self.found.insert(path.to_owned());
        }
        self.tail
            .drain(..self.tail.len().saturating_sub(ROOT_WIDTH - 1));
    }
}
