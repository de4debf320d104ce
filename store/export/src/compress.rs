//! Compressing a stream in pieces, on several threads.
//!
//! Pieces have a fixed size and are compressed apart, so the output does not depend on how many
//! threads there are. Readers of gzip and zstd take such pieces for one stream.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex, PoisonError};

use hstore_store::disk::parallel;
use libdeflater::{CompressionLvl, Compressor};

const PIECE_SIZE: usize = 1 << 20;

/// A way to compress.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Codec {
    /// None at all.
    Plain,
    /// gzip, which every container tool reads.
    Gzip,
    /// zstd.
    Zstd,
}

/// Threads that work on pieces, and give the results back in order.
pub(crate) struct Workers<T> {
    jobs: Sender<(Vec<u8>, Sender<T>)>,
    pending: VecDeque<Receiver<T>>,
    limit: usize,
}

impl<T: Send + 'static> Workers<T> {
    /// They end when this is dropped.
    pub(crate) fn start(work: fn(Vec<u8>) -> T) -> io::Result<Self> {
        let (jobs, waiting) = mpsc::channel::<(Vec<u8>, Sender<T>)>();
        let waiting = Arc::new(Mutex::new(waiting));
        let threads = parallel::cpu_threads();
        for _ in 0..threads {
            let waiting = Arc::clone(&waiting);
            let next = move || (waiting.lock().unwrap_or_else(PoisonError::into_inner)).recv();
            std::thread::Builder::new().spawn(move || {
                while let Ok((piece, result)) = next() {
                    // Nobody waits for it if a write has failed meanwhile.
                    let _ = result.send(work(piece));
                }
            })?;
        }
        Ok(Self {
            jobs,
            pending: VecDeque::new(),
            limit: 4 * threads,
        })
    }

    /// Adds a piece. If many are under way, it waits for the oldest and returns that.
    pub(crate) fn submit(&mut self, piece: Vec<u8>) -> Option<T> {
        let (result, receiver) = mpsc::channel();
        (self.jobs.send((piece, result))).expect("the workers outlive their queue");
        self.pending.push_back(receiver);
        (self.pending.len() > self.limit).then(|| self.oldest())?
    }

    /// Waits for the oldest piece, if any is under way.
    pub(crate) fn oldest(&mut self) -> Option<T> {
        let receiver = self.pending.pop_front()?;
        Some(receiver.recv().expect("a worker does not panic"))
    }
}

/// Compresses what is written to it.
pub(crate) struct Encoder<W> {
    output: W,
    piece: Vec<u8>,
    workers: Workers<io::Result<Vec<u8>>>,
}

impl<W: Write> Encoder<W> {
    pub(crate) fn new(output: W, codec: Codec) -> io::Result<Self> {
        let workers = Workers::start(match codec {
            Codec::Plain => Ok,
            Codec::Gzip => |piece| gzip(&piece),
            Codec::Zstd => |piece| zstd::bulk::compress(&piece, zstd::DEFAULT_COMPRESSION_LEVEL),
        })?;
        Ok(Self {
            output,
            piece: Vec::with_capacity(PIECE_SIZE),
            workers,
        })
    }

    pub(crate) fn finish(mut self) -> io::Result<W> {
        self.submit()?;
        while let Some(compressed) = self.workers.oldest() {
            self.output.write_all(&compressed?)?;
        }
        Ok(self.output)
    }

    fn submit(&mut self) -> io::Result<()> {
        let piece = std::mem::replace(&mut self.piece, Vec::with_capacity(PIECE_SIZE));
        let compressed = self.workers.submit(piece);
        compressed.map_or(Ok(()), |compressed| self.output.write_all(&compressed?))
    }
}

impl<W: Write> Write for Encoder<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.piece.len() == PIECE_SIZE {
            self.submit()?;
        }
        let count = bytes.len().min(PIECE_SIZE - self.piece.len());
        self.piece.extend_from_slice(&bytes[..count]);
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The quickest that either shrinks its input, or only frames it.
fn compressor(shrinks: bool) -> Compressor {
    Compressor::new(CompressionLvl::new(i32::from(shrinks)).expect("0 and 1 are levels"))
}

fn gzip(piece: &[u8]) -> io::Result<Vec<u8>> {
    let mut compressor = compressor(!is_noise(piece));
    let mut output = vec![0; compressor.gzip_compress_bound(piece.len())];
    let length = compressor.gzip_compress(piece, &mut output);
    output.truncate(length.map_err(io::Error::other)?);
    Ok(output)
}

/// `piece` as a zlib stream, if that is shorter.
pub(crate) fn zlib(piece: &[u8]) -> Option<Vec<u8>> {
    if is_noise(piece) {
        return None;
    }
    let mut output = vec![0; piece.len().checked_sub(1)?];
    let length = compressor(true).zlib_compress(piece, &mut output).ok()?;
    output.truncate(length);
    Some(output)
}

/// Whether samples of a piece hold every byte about equally often, as compressed data does. Deflate
/// is at its slowest there, and gains nothing.
fn is_noise(piece: &[u8]) -> bool {
    let mut counts = [0_usize; 256];
    for &byte in piece.chunks(256).step_by(16).flatten() {
        counts[usize::from(byte)] += 1;
    }
    let total: usize = counts.iter().sum();
    let collisions: usize = counts.iter().map(|count| count * count).sum();
    total >= 4096 && collisions * 256 * 10 < total * total * 11
}
