//! One budget of processes for all builds, kept as GNU make keeps it: a pipe with a byte for each.
//!
//! A build costs one token, and its `make` takes more from the same pipe. It is a pipe because
//! make 4.3 stops at the newer `fifo:` form.

use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::{AsRawFd, RawFd};

use fs_err::os::unix::fs::OpenOptionsExt;

/// The smallest pipe holds this many bytes, so returning a token never blocks.
const MAX_JOBS: usize = 4096;

/// A budget of processes.
#[derive(Debug)]
pub struct Jobserver {
    jobs: usize,
    reader: PipeReader,
    writer: PipeWriter,
    /// The same pipe opened again. Old makes fail if `reader` itself does not block.
    nonblocking: fs_err::File,
}

impl Jobserver {
    /// A budget of `jobs`. The first belongs to whoever runs first, and is never in the pipe.
    pub fn new(jobs: usize) -> io::Result<Self> {
        let (reader, writer) = io::pipe()?;
        let mut options = fs_err::OpenOptions::new();
        options.read(true).custom_flags(libc::O_NONBLOCK);
        let nonblocking = options.open(format!("/proc/self/fd/{}", reader.as_raw_fd()))?;
        let jobserver = Self {
            jobs: jobs.clamp(1, MAX_JOBS),
            reader,
            writer,
            nonblocking,
        };
        jobserver.refill()?;
        Ok(jobserver)
    }

    /// The size of the budget.
    pub fn jobs(&self) -> usize {
        self.jobs
    }

    /// Takes a token if one is free.
    pub(crate) fn try_take(&self) -> bool {
        matches!((&self.nonblocking).read(&mut [0]), Ok(1))
    }

    pub(crate) fn give_back(&self) -> io::Result<()> {
        (&self.writer).write_all(b"+")
    }

    /// Makes up for tokens that died with a build. Nobody may hold one meanwhile.
    pub(crate) fn refill(&self) -> io::Result<()> {
        while matches!((&self.nonblocking).read(&mut [0; MAX_JOBS]), Ok(1..)) {}
        (&self.writer).write_all(&vec![b'+'; self.jobs - 1])
    }

    /// The two ends, which a build must inherit at these numbers.
    pub(super) fn descriptors(&self) -> [RawFd; 2] {
        [self.reader.as_raw_fd(), self.writer.as_raw_fd()]
    }

    /// The value of `MAKEFLAGS` that leads make here.
    pub(super) fn make_flags(&self) -> String {
        let [reader, writer] = self.descriptors();
        format!("-j{} --jobserver-auth={reader},{writer}", self.jobs)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lost_tokens_come_back() {
        let jobserver = Jobserver::new(3).unwrap();
        let take_all = || {
            std::iter::repeat_with(|| jobserver.try_take())
                .take_while(|&t| t)
                .count()
        };
        assert_eq!(take_all(), 2);
        jobserver.give_back().unwrap();
        jobserver.refill().unwrap();
        assert_eq!(take_all(), 2);
    }
}
